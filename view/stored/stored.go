// Package stored is the "store" view: every key byte for byte, with each
// array and group described in extended attributes.
package stored

import (
	"context"
	"io"
	"sync/atomic"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/internal/view/describe"
	"github.com/zarrfs/zarrfs/store"
)

// New returns the view of source.
func New(source store.Dir) store.Dir { return &dir{Dir: source} }

type dir struct {
	store.Dir
	parent *dir
	name   string
	// metadata is nil until it has been needed. It may be out of date.
	metadata atomic.Pointer[metadata]
}

type metadata struct {
	guard *catalog.ChunkGuard // nil unless the directory is an array's
}

func (d *dir) Lookup(ctx context.Context, name string) (store.Node, error) {
	node, err := d.Dir.Lookup(ctx, name)
	source, isDir := node.(store.Dir)
	if !isDir || err != nil {
		return node, err
	}
	child := &dir{Dir: source, parent: d, name: name}
	// Only metadata that has just been read can make a lookup fail.
	if child.checkPlace(ctx, false) != nil {
		if err := child.checkPlace(ctx, true); err != nil {
			return nil, err
		}
	}
	return child, nil
}

// checkPlace fails if d is in the place of a chunk or shard.
func (d *dir) checkPlace(ctx context.Context, reread bool) error {
	if guard, key := d.arrayAbove(ctx, reread); guard != nil {
		return guard.Check(key)
	}
	return nil
}

// arrayAbove returns the guard of the array among whose chunks d lies, if any, and d's key there.
func (d *dir) arrayAbove(ctx context.Context, reread bool) (*catalog.ChunkGuard, string) {
	if d.parent == nil || !chunkname.IsExact(d.name) {
		return nil, ""
	}
	if guard, key := d.parent.arrayAbove(ctx, reread); guard != nil {
		return guard, store.Join(key, d.name)
	}
	known := d.parent.metadata.Load()
	if known == nil || reread {
		node, err := catalog.Read(ctx, d.parent.Dir)
		if err != nil {
			return nil, "" // this view shows keys whether or not their metadata can be read
		}
		known = &metadata{}
		if node.Array != nil {
			known.guard = catalog.NewChunkGuard(node.Array)
		}
		d.parent.metadata.Store(known)
	}
	return known.guard, d.name
}

func (d *dir) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	return store.Fetch(ctx, d.Dir, key, r)
}

func (d *dir) Put(ctx context.Context, key string, c store.Condition, write func(io.Writer) error) error {
	return store.Put(ctx, d.Dir, key, c, write)
}

func (d *dir) Delete(ctx context.Context, key string, c store.Condition) error {
	return store.Delete(ctx, d.Dir, key, c)
}

func (d *dir) Describe(ctx context.Context) (store.Description, error) {
	description, err := store.Describe(ctx, d.Dir)
	if err != nil {
		return description, err
	}
	node, err := catalog.Read(ctx, d.Dir)
	if err != nil {
		return description, err
	}
	description.Attributes = describe.Attributes(node.Node)
	return description, nil
}
