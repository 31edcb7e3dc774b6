package ome

import (
	"slices"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Namespace returns the attribute "ome", in version 0.5, of a group that holds these images.
// It leaves out their channels.
func Namespace(images ...Image) meta.Object {
	var documents []meta.Object
	for _, image := range images {
		documents = append(documents, image.document())
	}
	var root meta.Object
	root.Set("version", "0.5")
	root.Set("multiscales", documents)
	return root
}

func (image Image) document() (document meta.Object) {
	var axes, datasets []meta.Object
	for _, axis := range image.Axes {
		var entry meta.Object
		entry.Set("name", axis.Name)
		if axis.Type != "" {
			entry.Set("type", axis.Type)
		}
		if axis.Unit != "" {
			entry.Set("unit", axis.Unit)
		}
		axes = append(axes, entry)
	}
	for _, level := range image.Levels {
		var dataset meta.Object
		dataset.Set("path", level.Path)
		dataset.Set("coordinateTransformations", level.steps())
		datasets = append(datasets, dataset)
	}
	if image.Name != "" {
		document.Set("name", image.Name)
	}
	document.Set("axes", axes)
	document.Set("datasets", datasets)
	return document
}

func (level Level) steps() []meta.Object {
	steps := []meta.Object{step("scale", level.Scale)}
	if slices.ContainsFunc(level.Translation, func(shift float64) bool { return shift != 0 }) {
		steps = append(steps, step("translation", level.Translation))
	}
	return steps
}

// step returns a transformation of the type "scale" or "translation".
func step(kind string, values []float64) (object meta.Object) {
	object.Set("type", kind)
	object.Set(kind, values)
	return object
}
