package composite

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
)

// A Part is a store that must exist, and is not opened before it is used.
type Part struct {
	// Open is called for every operation, so it should remember its answer for
	// a while. Whatever error it returns is a failure, never an absent key.
	Open     func(context.Context) (store.Dir, error)
	ModTime  time.Time
	ReadOnly bool
}

// Dir returns the part's top directory.
func (p *Part) Dir() store.Dir { return p.wrap(nil) }

// A partDir is a directory of a part. Its Dir is nil at the part's top.
type partDir struct {
	vfs.Routed
	part *Part
}

func (p *Part) wrap(dir store.Dir) *partDir {
	d := &partDir{part: p}
	d.Dir, d.Router = dir, d
	return d
}

// open returns the directory that d stands for. It opens the part even below its
// top, because object storage cannot tell a store that is gone from absent keys.
func (d *partDir) open(ctx context.Context) (store.Dir, error) {
	top, err := d.part.Open(ctx)
	switch {
	case err != nil:
		return nil, store.Required(err)
	case d.Dir != nil:
		return d.Dir, nil
	}
	return top, nil
}

func (d *partDir) Info() store.Info {
	if d.Dir != nil {
		return d.Dir.Info()
	}
	return store.Info{ModTime: d.part.ModTime}
}

func (d *partDir) Lookup(ctx context.Context, name string) (store.Node, error) {
	dir, err := d.open(ctx)
	if err != nil {
		return nil, err
	}
	node, err := dir.Lookup(ctx, name)
	if child, ok := node.(store.Dir); ok {
		return d.part.wrap(child), nil
	}
	return node, err
}

func (d *partDir) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	dir, err := d.open(ctx)
	if err != nil {
		return nil, nil, err
	}
	return store.Fetch(ctx, dir, key, r)
}

func (d *partDir) List(ctx context.Context) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		dir, err := d.open(ctx)
		if err != nil {
			yield(store.Entry{}, err)
			return
		}
		dir.List(ctx)(yield)
	}
}

func (d *partDir) Describe(ctx context.Context) (store.Description, error) {
	dir, err := d.open(ctx)
	if err != nil {
		return store.Description{}, err
	}
	return store.Describe(ctx, dir)
}

func (d *partDir) Route(ctx context.Context, key string) (store.Dir, string, error) {
	if d.part.ReadOnly {
		return nil, "", fmt.Errorf("%s: %w", key, store.ErrReadOnly)
	}
	dir, err := d.open(ctx)
	return dir, key, err
}
