package writeback

// The chunks view caches metadata and shard indexes, and the tree writes beneath it. All
// that keeps the view in step with the tree's own changes is in this file. recheck.go is
// for the changes of other writers.

import (
	"context"
	"io"
	"path"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A coherentSource is the store as the tree writes it. Each put and delete invalidates
// what the view knows of that key. So does one that fails, since it may have happened.
type coherentSource struct {
	vfs.Forward
	tree *Tree
}

// Put implements [store.Writer].
func (s *coherentSource) Put(ctx context.Context, key string, c store.Condition, write func(io.Writer) error) error {
	s.tree.dropBases(key)
	defer s.tree.invalidate(ctx, key)
	return s.Forward.Put(ctx, key, c, write)
}

// Delete implements [store.Writer].
func (s *coherentSource) Delete(ctx context.Context, key string, c store.Condition) error {
	if c.Absent && c.Version != "" { // the probe of vfs.CheckWritable, which changes nothing
		return s.Forward.Delete(ctx, key, c)
	}
	defer s.tree.invalidate(ctx, key)
	return s.Forward.Delete(ctx, key, c)
}

// invalidate makes the view read a document or a shard again.
func (t *Tree) invalidate(ctx context.Context, key string) {
	t.invalidateMetadata(key)
	if t.Chunks == nil || !chunkname.Is(path.Base(key)) {
		return
	}
	nearest, err := t.Chunks.Nearest(context.WithoutCancel(ctx), key)
	if err != nil { // the array may be any of the directories above
		for dir := range catalog.Above(key) {
			t.invalidateDir(dir)
		}
		return
	}
	if nearest.Shards == nil {
		return
	}
	counts := nearest.Shards.ShardCounts()
	position, isShard := nearest.Shards.Array().Keys.Parse(relative(key, nearest.Path), len(counts))
	if isShard && grid.Within(position, counts) {
		nearest.Shards.Forget(position)
	}
}

// invalidateMetadata makes the view read key again, if that is a document. Beside the
// store's changes, it is called when a document begins or ceases to be held back.
func (t *Tree) invalidateMetadata(key string) {
	if name := path.Base(key); meta.IsDocument(name) || name == setAsideName {
		t.invalidateDir(catalog.Parent(key))
	}
}

// invalidateDir makes the view read a directory's metadata again, and all its shards. It
// is also called for a directory that is renamed or removed, which is no put or delete.
func (t *Tree) invalidateDir(dir string) {
	if t.Chunks != nil {
		t.Chunks.Changed(dir)
	}
}
