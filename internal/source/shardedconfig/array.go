package shardedconfig

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/source/layout"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/composite"
)

// maxDims is the most dimensions that shardedstore can split along. With more, it
// takes ".zarray" for a chunk key that is too short.
const maxDims = 3

// array returns an array's split stores by the start of their chunks' keys.
func (load Loader) array(ctx context.Context, shards layout.ArrayShards, root store.Dir) (map[string]*Store, error) {
	node, err := catalog.Read(ctx, store.Sub(root, shards.Path))
	switch {
	case err != nil:
		return nil, err
	case node.Array == nil:
		return nil, fmt.Errorf("the base store has no valid array at %q", shards.Path)
	case shards.Dims >= len(node.Array.Shape) || shards.Dims > maxDims:
		return nil, unreadable("it splits along at most %d dimensions and never along all, but %q is split along %d", maxDims, shards.Path, shards.Dims)
	}
	if err := checkPath(ctx, root, shards.Path); err != nil {
		return nil, err
	}
	parts := shards.Listed
	if shards.Template != nil {
		keys := composite.Keys{Rank: len(node.Array.Shape), Separator: node.Array.Keys.Separator}
		if parts, err = findStores(ctx, shards, keys, root); err != nil {
			return nil, err
		}
	}
	stores := map[string]*Store{}
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		if len(name) != 2*shards.Dims-1 {
			return nil, unreadable("it cuts chunk keys by counting characters, so it misses indices from 10 up, such as %s of %q", name, shards.Path)
		}
		if stores[name], err = load.part(ctx, parts[name], root); err != nil {
			return nil, err
		}
	}
	return stores, nil
}

func findStores(ctx context.Context, shards layout.ArrayShards, keys composite.Keys, root store.Dir) (map[string]layout.Part, error) {
	parts, err := composite.Cut(ctx, root, nil, map[string]composite.ArrayCut{shards.Path: {Keys: keys, Dims: shards.Dims}})
	if err != nil {
		return nil, err
	}
	found := map[string]layout.Part{}
	_, err = parts.Map(ctx, func(_ context.Context, place composite.Place, part store.Dir) (store.Dir, error) {
		if place.Index != nil {
			found[strings.Join(place.Index, keys.Separator)] = layout.Part{Location: shards.Template.Folder.Join(shards.Template.Key(place.Index))}
		}
		return part, nil
	})
	return found, err
}
