package ome

import (
	"context"
	"fmt"
	"math"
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
	root, _ := namespace(attributes)
	root = root.Clone()
	documents := multiscales(root)
	for i := range documents {
		if err := moveImage(&documents[i], len(images[i].Axes), cuts); err != nil {
			return attributes, err
		}
	}
	root.Set("multiscales", documents)
	cutChannels(&root, images[0], cuts)
	return withNamespace(attributes, root), nil
}

// withNamespace is the inverse of namespace.
func withNamespace(attributes, root meta.Object) meta.Object {
	if _, nested := namespace(attributes); !nested {
		return root
	}
	attributes = attributes.Clone()
	attributes.Set("ome", root)
	return attributes
}

// KeepLevels returns the attributes of a group that is left with only some of its levels, since
// readers refuse an image that names a missing one. A group without any is no image.
func KeepLevels(attributes meta.Object, isKept func(level string) bool) meta.Object {
	images, _ := Parse(attributes) // what is invalid stays as it is
	losesLevel := func(image Image) bool {
		return slices.ContainsFunc(image.Levels, func(level Level) bool { return !isKept(level.Path) })
	}
	if !slices.ContainsFunc(images, losesLevel) {
		return attributes
	}
	root, _ := namespace(attributes)
	root = root.Clone()
	var documents []meta.Object
	for _, document := range multiscales(root) {
		datasets := slices.DeleteFunc(objects(document, "datasets"), func(dataset meta.Object) bool {
			key, _ := dataset.Value("path").(string)
			return !isKept(cleanPath(key))
		})
		if len(datasets) > 0 {
			document.Set("datasets", datasets)
			documents = append(documents, document)
		}
	}
	root.Set("multiscales", documents)
	if len(documents) == 0 {
		root.Delete("multiscales")
		root.Delete("omero")
	}
	return withNamespace(attributes, root)
}

// Cover returns the elements along an axis of l, which has that length, that overlap those from
// start to stop of base. Both levels must have a Scale.
func (l Level) Cover(base Level, axis int, length, start, stop int64) (coverStart, coverStop int64) {
	factor, shift := base.Scale[axis]/l.Scale[axis], 0.0
	// Many writers give all levels one translation, and mean that their corners line up.
	if !slices.Equal(l.Translation, base.Translation) {
		shift = (base.Translation[axis]-l.Translation[axis])/l.Scale[axis] + (1-factor)/2
	}
	// The conversion forbids a fused multiply-add, so all machines agree to the bit.
	edge := func(index int64) float64 { return min(max(float64(factor*float64(index))+shift, 0), float64(length)) }
	const margin = 1e-6 // an edge that was rounded must not bring in a further element
	coverStart = int64(math.Floor(edge(start) + margin))
	if start == stop {
		return coverStart, coverStart
	}
	return coverStart, max(int64(math.Ceil(edge(stop)-margin)), coverStart)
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
	steps := []meta.Object{step("scale", level.Scale), step("translation", level.Translation)}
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
	axis, omero := image.channelAxis(), omeroOf(*root)
	if axis < 0 || len(image.Channels) == 0 {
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
