// Package standin moves the failures of Zarr v2 keys from the lookup to the read.
//
// zarr-python 2 takes any failed stat for an absent key, and so for fill values.
// A reader needs an array's metadata before its chunks, so the metadata that was
// looked up earlier tells what a name that fails now should be. It is then shown
// as a directory, or as a file that cannot be read.
package standin

import (
	"context"
	"errors"

	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
)

// New returns root with stand-ins for the v2 keys whose lookup fails.
func New(root store.Dir) store.Dir { return &dir{vfs.Forward{Dir: root}, new(Memory), ""} }

type dir struct {
	vfs.Forward
	memory *Memory
	path   string
}

func (d *dir) Lookup(ctx context.Context, name string) (store.Node, error) {
	node, err := d.Dir.Lookup(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		return nil, err
	} else if err != nil {
		return d.standIn(ctx, name, err)
	}
	if child, ok := node.(store.Dir); ok {
		return d.child(name, child), nil
	}
	if err := d.memory.Learn(ctx, d.path, name, node.(store.File)); err != nil && !errors.Is(err, store.ErrChanged) {
		return Unreadable(ctx, node.Info().Size, err)
	}
	return node, nil
}

func (d *dir) child(name string, source store.Dir) *dir {
	return &dir{vfs.Forward{Dir: source}, d.memory, store.Join(d.path, name)}
}

func (d *dir) standIn(ctx context.Context, name string, cause error) (store.Node, error) {
	switch expected := d.memory.Expect(store.Join(d.path, name)); {
	case expected == File:
		return Unreadable(ctx, 0, cause)
	case expected == Dir && ctx.Err() == nil:
		return d.child(name, unreached{vfs.Forward{Dir: store.Sub(d.Dir, name)}, cause}), nil
	}
	return nil, cause
}

// An unreached directory asks the source again for each lookup and listing.
type unreached struct {
	vfs.Forward
	cause error
}

func (u unreached) Describe(context.Context) (store.Description, error) {
	return store.Description{}, u.cause
}
