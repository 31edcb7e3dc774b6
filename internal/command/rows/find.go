package rows

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/store"
)

// find returns the arrays that a request chooses, in the order of their paths.
func find(ctx context.Context, root store.Dir, c *cache.Cache, request selection.Request) (*selection.Selection, []catalog.Found, error) {
	ctx = catalog.AcceptRecent(ctx, time.Now().Add(-ttl))
	listed, err := catalog.ConsolidatedArrays(ctx, root)
	if err != nil {
		return nil, nil, err
	}
	// Consolidated metadata may be older than an array that --array names.
	if listed != nil {
		if chosen, arrays, err := findIn(ctx, root, listed, c, request); err == nil {
			return chosen, arrays, nil
		}
	}
	return findIn(ctx, root, root, c, request)
}

func findIn(ctx context.Context, root, documents store.Dir, c *cache.Cache, request selection.Request) (*selection.Selection, []catalog.Found, error) {
	chosen, err := request.Resolve(ctx, selection.Source{Root: root, Metadata: documents, Cache: c, TTL: ttl})
	if err != nil {
		return nil, nil, err
	}
	var arrays []catalog.Found
	for found, err := range chosen.Walk(ctx, documents) {
		switch {
		case errors.Is(err, store.ErrUnlistable):
			return nil, nil, fmt.Errorf("%w and has no consolidated metadata, so name each array with --array", err)
		case err != nil:
			return nil, nil, store.Required(err)
		case found.Invalid != nil:
			return nil, nil, fmt.Errorf("%s: %w; choose other arrays with --array", store.Join(found.Path, found.Key), found.Invalid)
		}
		arrays = append(arrays, found)
	}
	if len(arrays) == 0 {
		return nil, nil, errors.New("the source has no Zarr array")
	}
	return chosen, arrays, nil
}

// findAgain returns the nodes of the arrays that [find] gave a task.
func findAgain(ctx context.Context, root store.Dir, arrays []Array) ([]*catalog.Node, error) {
	ctx = catalog.AcceptRecent(ctx, time.Now().Add(-ttl))
	listed, err := catalog.ConsolidatedArrays(ctx, root)
	if err != nil {
		return nil, err
	}
	found := make([]*catalog.Node, len(arrays))
	for i, a := range arrays {
		for _, documents := range []store.Dir{listed, root} {
			if documents == nil || found[i] != nil {
				continue
			}
			node, err := catalog.Read(ctx, store.Sub(documents, a.Path))
			if err != nil {
				return nil, err
			}
			if node.Array != nil {
				found[i] = node
			}
		}
		if found[i] == nil {
			return nil, fmt.Errorf("the task names the array %q, which this source does not have", a.Name())
		}
	}
	return found, nil
}
