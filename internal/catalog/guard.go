package catalog

import (
	"context"

	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A ChunkGuard refuses a directory that is in the place of one of an array's chunks
// or shards. A walk would pass over it, and readers turn EISDIR into fill values.
type ChunkGuard struct {
	keys grid.Keys
	rank int
}

// NewChunkGuard returns the guard of an array as it is stored.
func NewChunkGuard(array *meta.Array) *ChunkGuard { return &ChunkGuard{array.Keys, len(array.Shape)} }

// Check fails if a directory at key, below the array's, is in the place of a chunk.
func (g *ChunkGuard) Check(key string) error {
	if _, isChunk := g.keys.Parse(key, g.rank); isChunk {
		return store.DirectoryAt(key)
	}
	return nil
}

// Wrap returns the array's directory such that each directory looked up below it is checked.
func (g *ChunkGuard) Wrap(dir store.Dir) store.Dir { return &guardedDir{dir, g, ""} }

type guardedDir struct {
	store.Dir
	guard *ChunkGuard
	key   string
}

func (d *guardedDir) Lookup(ctx context.Context, name string) (store.Node, error) {
	node, err := d.Dir.Lookup(ctx, name)
	child, isDir := node.(store.Dir)
	if !isDir || err != nil {
		return node, err
	}
	key := store.Join(d.key, name)
	if err := d.guard.Check(key); err != nil {
		return nil, err
	}
	return &guardedDir{child, d.guard, key}, nil
}

func (d *guardedDir) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	return store.Fetch(ctx, d.Dir, key, r)
}

func (d *guardedDir) Describe(ctx context.Context) (store.Description, error) {
	return store.Describe(ctx, d.Dir)
}
