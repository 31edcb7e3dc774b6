// Package stored is the "store" view: every key byte for byte, with each
// array and group described in extended attributes.
package stored

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/internal/view/describe"
	"github.com/zarrfs/zarrfs/store"
)

// New returns the view of source.
func New(source store.Dir) store.Dir { return &dir{Forward: vfs.Forward{Dir: source}} }

type dir struct {
	vfs.Forward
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
	if err != nil {
		return nil, err
	}
	// The first check uses remembered metadata, which may be out of date. The lookup fails
	// only if the check fails again with metadata that has just been read.
	if d.checkPlace(ctx, name, node, false) != nil {
		if err := d.checkPlace(ctx, name, node, true); err != nil {
			return nil, err
		}
	}
	if child, isDir := node.(store.Dir); isDir {
		return &dir{Forward: vfs.Forward{Dir: child}, parent: d, name: name}, nil
	}
	return node, nil
}

// checkPlace fails if the child of that name is a directory in the place of a
// chunk, or a file in the place of a directory of chunks.
func (d *dir) checkPlace(ctx context.Context, name string, child store.Node, reread bool) error {
	if _, isFile := child.(store.File); isFile && strings.Contains(name, ".") {
		return nil // no directory of chunks has such a name
	}
	if guard, key := d.arrayOf(ctx, name, reread); guard != nil {
		return guard.CheckNode(key, child)
	}
	return nil
}

// arrayOf returns the guard of the array among whose chunks the child of that name
// lies, if there is one, and the child's key there.
func (d *dir) arrayOf(ctx context.Context, name string, reread bool) (*catalog.ChunkGuard, string) {
	if !chunkname.IsExact(name) {
		return nil, ""
	}
	if d.parent != nil {
		if guard, key := d.parent.arrayOf(ctx, d.name, reread); guard != nil {
			return guard, store.Join(key, name)
		}
	}
	known := d.metadata.Load()
	if known == nil || reread {
		node, err := catalog.Read(ctx, d.Dir)
		if err != nil {
			return nil, "" // this view shows keys whether or not their metadata can be read
		}
		known = &metadata{}
		if node.Array != nil {
			known.guard = catalog.NewChunkGuard(node.Array)
		}
		d.metadata.Store(known)
	}
	return known.guard, name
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
