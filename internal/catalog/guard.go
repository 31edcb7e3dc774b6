package catalog

import (
	"context"
	"strings"

	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A ChunkGuard refuses a directory in the place of one of an array's chunks or
// shards, and a file in the place of a directory of them. A walk would pass over
// either, and readers turn EISDIR and ENOTDIR into fill values.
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

// CheckNode is [ChunkGuard.Check] for a directory or a file.
func (g *ChunkGuard) CheckNode(key string, node store.Node) error {
	file, isFile := node.(store.File)
	if !isFile {
		return g.Check(key)
	}
	if g.holdsChunks(key) && !vfs.MayBeMarker(file) {
		return store.FileAt(key, key)
	}
	return nil
}

// holdsChunks reports whether key is that of a directory of chunks.
func (g *ChunkGuard) holdsChunks(key string) bool {
	indices := strings.Count(key, "/")
	if !g.keys.Prefixed {
		indices++
	}
	if g.keys.Separator != "/" || indices >= g.rank {
		return false
	}
	_, ok := g.keys.ParseLeading(key, g.rank)
	return ok
}

// Wrap returns the array's directory such that each node looked up below it is checked.
func (g *ChunkGuard) Wrap(dir store.Dir) store.Dir { return &guardedDir{vfs.Forward{Dir: dir}, g, ""} }

type guardedDir struct {
	vfs.Forward
	guard *ChunkGuard
	key   string
}

func (d *guardedDir) Lookup(ctx context.Context, name string) (store.Node, error) {
	node, err := d.Dir.Lookup(ctx, name)
	if err != nil {
		return nil, err
	}
	key := store.Join(d.key, name)
	if err := d.guard.CheckNode(key, node); err != nil {
		return nil, err
	}
	if child, isDir := node.(store.Dir); isDir {
		return &guardedDir{vfs.Forward{Dir: child}, d.guard, key}, nil
	}
	return node, nil
}
