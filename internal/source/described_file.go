package source

import (
	"context"
	"fmt"

	"github.com/zarrfs/zarrfs/internal/virtual/hierarchy"
	"github.com/zarrfs/zarrfs/store"
)

// openFileAs opens a file that describes a hierarchy, whose root read returns. The tree
// follows the file when that is replaced.
func (c candidate) openFileAs(ctx context.Context, file store.File, read func(context.Context, store.File) (*hierarchy.Node, error)) (opened, error) {
	o, at := c.opener, c.at
	return c.openFoundAs(ctx, file, func(ctx context.Context) (store.File, error) { return o.findFile(ctx, at) }, read)
}

// openFoundAs is openFileAs for a file whose current version find returns.
func (c candidate) openFoundAs(
	ctx context.Context, file store.File, find func(context.Context) (store.File, error),
	read func(context.Context, store.File) (*hierarchy.Node, error),
) (opened, error) {
	o, at := c.opener, c.at
	c.used[at] = true
	described := hierarchy.File{
		Find: find,
		Read: func(ctx context.Context, file store.File) (*hierarchy.Node, error) {
			root, err := read(ctx, file)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", at, err)
			}
			return root, nil
		},
		ReadIsCheap: true,
		Cache:       o.Cache,
		TTL:         o.TTL,
	}
	dir, root, err := hierarchy.OfFile(ctx, described, file)
	if err != nil {
		return opened{}, err
	}
	return opened{dir: dir, version: file.Info().Version, held: described.Held(root)}, nil
}
