package copy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/source/layout"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/composite"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// cut returns tree as the parts of l.
func (c *Copy) cut(ctx context.Context, tree store.Dir, l *layout.Layout) (composite.Parts, error) {
	for _, array := range l.Arrays {
		if _, err := store.Resolve(ctx, tree, array.Path); !errors.Is(err, store.ErrNotFound) {
			return composite.Parts{}, cmp.Or(err, array.Origin.Errorf("this generated array would hide the source's; remove it from the layout"))
		}
	}
	var mounts []string
	for _, mount := range l.Mounts {
		mounts = append(mounts, mount.Path)
	}
	arrays := map[string]composite.ArrayCut{}
	for _, shards := range l.ArrayShards {
		var err error
		if arrays[shards.Path], err = c.cutArray(ctx, store.Sub(tree, shards.Path), shards.Dims); err != nil {
			return composite.Parts{}, fmt.Errorf("cannot split %q: %w", shards.Path, err)
		}
	}
	return composite.Cut(ctx, tree, mounts, arrays)
}

func (c *Copy) cutArray(ctx context.Context, dir store.Dir, dims int) (composite.ArrayCut, error) {
	cut := composite.ArrayCut{Dims: dims, Documents: map[string]store.File{}}
	node, err := catalog.Read(ctx, dir)
	switch {
	case err != nil:
		return cut, err
	case node.Invalid != nil:
		return cut, node.Invalid
	case node.Array == nil:
		return cut, errors.New("the source has no array at this path")
	}
	array := node.Array
	cut.Keys = composite.Keys{Rank: len(array.Shape), Prefixed: array.Keys.Prefixed, Separator: array.Keys.Separator}
	documents, err := shardDocuments(array, dims)
	// An array that is split already stays so, even if its stores cannot open alone.
	if parts := c.options.Parts; err != nil && (!parts.Zip || parts.splits()) {
		return cut, err
	}
	for name, text := range documents {
		cut.Documents[name] = store.Bytes(text, node.File.Info().ModTime)
	}
	return cut, nil
}

// checkNothingLeft is for a layout without a base. It returns an error if rest, which
// no mount holds, has anything but groups without attributes. Those are the only thing
// that such a layout recreates.
func checkNothingLeft(ctx context.Context, rest store.Dir) error {
	return walkInOrder(ctx, rest, "", func(l listedFile) error {
		if meta.IsDocument(l.name) {
			node, err := catalog.Read(ctx, l.dir)
			if err != nil || node.Group != nil && node.Attributes().Len() == 0 {
				return err
			}
		}
		return fmt.Errorf("no part of the layout would hold %s; add \"base:\" to it", l.key)
	})
}

func shardDocuments(array *meta.Array, dims int) (map[string][]byte, error) {
	if dims > len(array.Shape) {
		return nil, fmt.Errorf("an array of %d dimensions cannot be split along %d", len(array.Shape), dims)
	}
	if array.IsRectilinear() {
		return nil, errors.New("an array with a rectilinear chunk grid cannot be split; make the grid regular with `zarrfs convert`")
	}
	if slices.ContainsFunc(array.Chunks[:dims], func(length int64) bool { return length != 1 }) {
		return nil, fmt.Errorf("its stored chunks or shards are %v, and must have length 1 in the first %d dimensions; change them with `zarrfs convert`",
			array.Chunks, dims)
	}
	return source.ShardDocuments(array, dims, array.Keys.Prefixed)
}
