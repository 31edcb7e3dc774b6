package v2

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/vfs/standin"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// members returns the directories in a group, whether the view shows them or not.
func (v *view) members(ctx context.Context, group *node) ([]*catalog.Member[*node], error) {
	names, err := v.catalog.Children(ctx, group.Entry)
	names, err = v.selection.OrNamed(group.Path, names, err)
	if err != nil {
		return nil, err
	}
	return catalog.ReadMembers(ctx, names, func(ctx context.Context, name string) (*node, error) {
		return v.node(ctx, store.Join(group.Path, name))
	})
}

type consolidatedKey nodeKey

// consolidated returns a group's .zmetadata. Readers trust it over the tree, so
// it fails rather than leave out a node that could not be read.
func (v *view) consolidated(ctx context.Context, group *node) (store.Node, error) {
	key := consolidatedKey{v, group.Path}
	file, err := cache.Fresh(ctx, v.Cache, key, v.TTL, func(ctx context.Context, previous store.File) (store.File, int64, error) {
		all := consolidation{view: v, nodes: map[string]meta.Node{}}
		if err := all.add(ctx, "", group); err != nil {
			return nil, 0, err
		}
		_, text, err := meta.Consolidate(all.nodes)
		file := store.Bytes(text, all.modTime)
		if previous != nil && previous.Info().Version == file.Info().Version {
			file = previous
		} else if previous != nil {
			file = store.Bytes(text, time.Now())
		}
		return file, int64(len(text)), err
	})
	if errors.Is(err, store.ErrUnlistable) {
		if _, err := v.members(ctx, group); errors.Is(err, store.ErrUnlistable) {
			return nil, store.NotFound(store.Join(group.Path, meta.V2ConsolidatedKey))
		}
	}
	if err != nil {
		return standin.Unreadable(ctx, 0, err)
	}
	return file, nil
}

// A consolidation gathers the nodes below a group, by their keys from it.
type consolidation struct {
	view    *view
	nodes   map[string]meta.Node
	modTime time.Time
}

func (c *consolidation) add(ctx context.Context, key string, n *node) error {
	if !n.visible() {
		return nil
	}
	c.nodes[key] = n.shown
	if n.modTime.After(c.modTime) {
		c.modTime = n.modTime
	}
	if n.array != nil {
		return nil
	}
	members, err := c.view.members(ctx, n)
	if err != nil {
		return fmt.Errorf("listing /%s: %w", n.Path, err)
	}
	for _, m := range members {
		if m.Err != nil {
			return fmt.Errorf("/%s: %w", store.Join(n.Path, m.Name), m.Err)
		}
		if err := c.add(ctx, store.Join(key, m.Name), m.Node); err != nil {
			return err
		}
	}
	return nil
}
