package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/source/layout"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/composite"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// A baseArray is the metadata, in the base store, of a split array.
type baseArray struct {
	opener  *opener
	dir     store.Dir
	catalog *catalog.Catalog
	dims    int
	origin  layout.Origin
	// last is the latest grid that was read. A writer that has deleted the array's
	// metadata needs it to go on to the chunks.
	last atomic.Pointer[chunkGrid]
}

// A chunkGrid is what routing keys needs to know of an array.
type chunkGrid struct {
	grid.Keys
	counts []int64 // of chunks along each axis
}

func (b *baseArray) grid(ctx context.Context) (chunkGrid, error) {
	g, err := catalog.Derive(ctx, b.catalog, b, "", func(node *catalog.Node) (chunkGrid, int64, error) {
		switch array := node.Array; {
		case node.Invalid != nil:
			return chunkGrid{}, 0, node.Invalid
		case array == nil && b.opener.Create != nil:
			none := chunkGrid{grid.Keys{Separator: "."}, slices.Repeat([]int64{0}, b.dims)}
			return *cmp.Or(b.last.Load(), &none), 0, nil
		case array == nil:
			return chunkGrid{}, 0, errors.New("the base store has no array at this path")
		case b.dims > len(array.Shape):
			return chunkGrid{}, 0, fmt.Errorf("dims is %d, but the array has only %d dimensions", b.dims, len(array.Shape))
		default:
			g := chunkGrid{array.Keys, array.Grid().Counts()}
			b.last.Store(&g)
			return g, 0, nil
		}
	})
	if err != nil {
		return g, b.origin.Errorf("%w", store.Required(err))
	}
	return g, nil
}

func (b *baseArray) keys(ctx context.Context) (composite.Keys, error) {
	g, err := b.grid(ctx)
	return composite.Keys{Rank: len(g.counts), Prefixed: g.Prefixed, Separator: g.Separator}, err
}

func (a *assembly) splitArray(ctx context.Context, dir store.Dir, shards layout.ArrayShards) (store.Dir, error) {
	array := &baseArray{opener: a.opener, dir: dir, catalog: catalog.New(dir, a.Cache, a.TTL), dims: shards.Dims, origin: shards.Origin}
	split := &composite.Split{Base: dir, Dims: shards.Dims, Keys: array.keys}
	if shards.Template == nil {
		listed, err := a.listShards(ctx, shards.Listed)
		if err != nil {
			return nil, err
		}
		split.Shards = listed
		return &misrouted{array: array, split: split.Dir(), stores: listed.byName}, nil
	}
	if a.strict {
		if _, err := array.grid(ctx); err != nil {
			return nil, err
		}
	}
	// The layout file's own folder is not counted among the source's roots, so that a
	// mount point may lie beside the file.
	if folder := shards.Template.Folder; folder.IsURL() || folder != shards.Origin.File.Join("..") {
		a.used[folder] = true
	} else {
		a.beside[*shards.Template] = true
	}
	folder := &shardFolder{a.opener, a.chain, *shards.Template, array}
	split.Shards = folder
	if a.Create != nil {
		split.Base = &splitBase{vfs.Forward{Dir: dir}, folder}
		folder.makeLocal()
	}
	return split.Dir(), nil
}
