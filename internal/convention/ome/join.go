package ome

import (
	"iter"
	"slices"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// JoinChannels returns the attributes of the first of some groups that are joined along a
// dimension. If that is the channel axis of its image, they describe the channels of all, or
// of none unless each is described. Only then is others used. shapeOf returns the joined
// shape of a level, or nil.
func JoinChannels(first meta.Object, others iter.Seq2[meta.Object, error], dimension string, shapeOf func(level string) []int64) (meta.Object, error) {
	images, _ := Parse(first) // what is invalid stays as it is
	if len(images) == 0 || len(images[0].Channels) == 0 {
		return first, nil
	}
	axis := images[0].channelAxis()
	if axis < 0 || images[0].Axes[axis].Name != dimension {
		return first, nil
	}
	root, _ := namespace(first)
	root = root.Clone()
	omero := omeroOf(root)
	channels := objects(omero, "channels")
	for attributes, err := range others {
		if err != nil {
			return meta.Object{}, err
		}
		otherRoot, _ := namespace(attributes)
		channels = append(channels, objects(omeroOf(otherRoot), "channels")...)
	}
	omero.Set("channels", channels)
	root.Set("omero", omero)
	fits := func(level Level) bool {
		shape := shapeOf(level.Path)
		return axis < len(shape) && shape[axis] == int64(len(channels))
	}
	if !slices.ContainsFunc(images[0].Levels, fits) { // some would get the names of others
		root.Delete("omero")
	}
	return withNamespace(first, root), nil
}
