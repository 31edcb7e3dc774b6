package transcode

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// RestrictDest closes the local directories of dest to those who may not read all
// that the plan reads. Call it before anything is written, since new files take
// their permissions from their directory.
func (p *Plan) RestrictDest(ctx context.Context, dest store.Dir) error {
	sourceAccess := sync.OnceValues(func() (store.Access, error) { return p.sourceAccess(ctx) })
	for _, path := range slices.Sorted(maps.Keys(p.nodes)) {
		restricter, key, err := vfs.RestricterFor(ctx, dest, path)
		if err != nil {
			return err
		}
		if restricter == nil {
			continue
		}
		access, err := sourceAccess()
		if err != nil || access.Readers == store.Everyone {
			return err
		}
		if err := restricter.RestrictDir(ctx, key, access); err != nil {
			return fmt.Errorf("cannot make the destination as private as the source: %w", err)
		}
	}
	return nil
}

// sourceAccess returns who may read the chosen arrays and the groups above them.
func (p *Plan) sourceAccess(ctx context.Context) (store.Access, error) {
	var all store.Access
	files := slices.Clone(p.files)
	for path, node := range p.nodes {
		dir, err := store.ResolveDir(ctx, p.source, path)
		if err != nil {
			return all, store.Required(err)
		}
		access := dir.Info().Access
		if node.Array == nil {
			for _, name := range meta.DocumentKeys() {
				files = append(files, store.Join(path, name))
			}
		} else if access, err = vfs.AccessBelow(ctx, dir); err != nil {
			return all, err
		}
		all = all.Intersect(access)
	}
	for _, key := range files {
		file, err := store.Current(ctx, p.source, key)
		if err != nil {
			return all, err
		}
		if file != nil {
			all = all.Intersect(file.Info().Access)
		}
	}
	return all, nil
}
