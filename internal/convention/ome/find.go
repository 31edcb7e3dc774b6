package ome

import (
	"context"
	"slices"

	"github.com/zarrfs/zarrfs/internal/catalog"
)

// A Found is an image together with one of its levels.
type Found struct {
	Image
	// Group is the path of the image's group.
	Group string
	Level Level
}

// Find returns the axes and the level of the array at path, or no axes if it is
// not a level of a valid image. The error is for a store that failed.
func Find(ctx context.Context, tree catalog.Tree, path string) ([]Axis, Level, error) {
	found, err := FindImage(ctx, tree, path)
	if found == nil {
		return nil, Level{}, err
	}
	return found.Axes, found.Level, nil
}

// FindImage is like [Find], but returns the whole image, or nil.
func FindImage(ctx context.Context, tree catalog.Tree, path string) (*Found, error) {
	for group, key := range catalog.Above(path) {
		node, err := tree.Node(ctx, group)
		if err != nil {
			return nil, err
		}
		if node.Group == nil {
			continue
		}
		images, _ := Parse(node.Attributes())
		for _, image := range images {
			if at := slices.IndexFunc(image.Levels, func(level Level) bool { return level.Path == key }); at >= 0 {
				return &Found{Image: image, Group: group, Level: image.Levels[at]}, nil
			}
		}
	}
	return nil, nil
}
