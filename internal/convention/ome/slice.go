package ome

import (
	"context"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Slice returns the attributes of the group at path as they must be once every
// array is cut to its window: the translation of each level is moved, and only the
// channels that remain are listed. Those of what is no valid image stay as they are.
func Slice(ctx context.Context, tree catalog.Tree, path string, attributes meta.Object,
	window func(ctx context.Context, path string, array *meta.Array) (grid.Box, error),
) (meta.Object, error) {
	images, _ := Parse(attributes)
	cuts := map[string]grid.Box{}
	for _, image := range images {
		for _, level := range image.Levels {
			node, err := tree.Node(ctx, store.Join(path, level.Path))
			if err != nil {
				return meta.Object{}, err
			}
			if node.Array == nil {
				continue
			}
			box, err := window(ctx, store.Join(path, level.Path), node.Array)
			if err != nil {
				return meta.Object{}, err
			}
			if !slices.Equal(box.Shape(), node.Array.Shape) {
				cuts[level.Path] = box
			}
		}
	}
	if len(cuts) == 0 {
		return attributes, nil
	}
	root, nested := namespace(attributes)
	root = root.Clone()
	documents := multiscales(root)
	for i := range documents {
		if err := moveImage(&documents[i], len(images[i].Axes), cuts); err != nil {
			return attributes, err
		}
	}
	root.Set("multiscales", documents)
	cutChannels(&root, images[0], cuts)
	if !nested {
		return root, nil
	}
	attributes = attributes.Clone()
	attributes.Set("ome", root)
	return attributes, nil
}

func moveImage(document *meta.Object, rank int, cuts map[string]grid.Box) error {
	datasets := objects(*document, "datasets")
	for i := range datasets {
		key, _ := datasets[i].Value("path").(string)
		origin := cuts[cleanPath(key)].Start
		if !slices.ContainsFunc(origin, func(start int64) bool { return start != 0 }) {
			continue
		}
		var steps []transformation
		if err := datasets[i].Decode("coordinateTransformations", &steps); err != nil {
			return err
		}
		var level Level
		level.Scale, level.Translation = compose(steps, rank)
		if len(level.Scale) != len(origin) {
			return fmt.Errorf("cannot move the OME level %q with the slice: it needs a scale for each of its %d axes", key, len(origin))
		}
		setMapping(&datasets[i], level.From(origin), document.Has("coordinateSystems"))
	}
	document.Set("datasets", datasets)
	return nil
}

// setMapping replaces a dataset's transformations. Version 0.6 wants them as
// one sequence, which keeps the name, input and output of what it replaces.
func setMapping(dataset *meta.Object, level Level, asSequence bool) {
	steps := make([]meta.Object, 2)
	steps[0].Set("type", "scale")
	steps[0].Set("scale", level.Scale)
	steps[1].Set("type", "translation")
	steps[1].Set("translation", level.Translation)
	if old := objects(*dataset, "coordinateTransformations"); asSequence && len(old) > 0 {
		sequence := old[0]
		sequence.Delete("scale")
		sequence.Delete("translation")
		sequence.Set("type", "sequence")
		sequence.Set("transformations", steps)
		steps = []meta.Object{sequence}
	}
	dataset.Set("coordinateTransformations", steps)
}

func cutChannels(root *meta.Object, image Image, cuts map[string]grid.Box) {
	axis := slices.IndexFunc(image.Axes, func(a Axis) bool { return a.Type == "channel" || a.Type == "" && a.Name == "c" })
	var omero meta.Object
	if axis < 0 || len(image.Channels) == 0 || root.Decode("omero", &omero) != nil {
		return
	}
	for _, level := range image.Levels {
		if box := cuts[level.Path]; axis < len(box.Start) {
			channels := objects(omero, "channels")
			count := int64(len(channels))
			omero.Set("channels", channels[min(box.Start[axis], count):min(box.Stop[axis], count)])
			root.Set("omero", omero)
			return
		}
	}
}
