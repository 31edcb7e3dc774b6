package source

import (
	"context"

	"github.com/zarrfs/zarrfs/internal/source/attrs"
	"github.com/zarrfs/zarrfs/internal/source/layout"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// withAttrs applies the layout's attrs to all else that the layout describes.
func (a *assembly) withAttrs(ctx context.Context, dir store.Dir) (store.Dir, error) {
	if len(a.layout.Attrs) == 0 {
		return dir, nil
	}
	changes := map[string]meta.Object{}
	for _, entry := range a.layout.Attrs {
		changes[entry.Path] = entry.Changes
	}
	tree := attrs.New(dir, changes, attrs.Options{Cache: a.Cache, TTL: a.TTL, ModTime: a.modTime})
	err := parallel.Slice(ctx, parallel.Requests, a.layout.Attrs, func(ctx context.Context, entry layout.Attrs) error {
		if err := tree.Check(ctx, entry.Path); err != nil {
			return entry.Origin.Errorf("%w", store.Required(err))
		}
		return nil
	})
	return tree.Root(), err
}
