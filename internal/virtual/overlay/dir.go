package overlay

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"path"
	"slices"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A dir wraps the base's directory at key. Every directory is wrapped, since an array
// may be added below it later.
type dir struct {
	vfs.Routed
	overlay *Overlay
	key     string
}

func (o *Overlay) dirAt(key string, base store.Dir) *dir {
	d := &dir{overlay: o, key: key}
	d.Dir, d.Router = base, d
	return d
}

// asArray returns the directory of the array that was added at d, or nil if there is
// none.
func (d *dir) asArray() store.Dir {
	if d.overlay.Opener(d.key) == nil {
		return nil
	}
	return virtual.Opener(func(ctx context.Context) (*virtual.Array, error) {
		if open := d.overlay.Opener(d.key); open != nil {
			return open(ctx)
		}
		return nil, nil
	}).Dir(d.overlay.ModTime)
}

func (d *dir) Lookup(ctx context.Context, name string) (store.Node, error) {
	key := store.Join(d.key, name)
	switch array := d.asArray(); {
	case !store.ValidName(name):
		return nil, store.NotFound(key)
	case array != nil:
		return array.Lookup(ctx, name)
	case meta.IsDocument(name) && d.overlay.isGroup(d.key):
		return d.overlay.document(ctx, d.key, name)
	case d.overlay.isGroup(key) || d.overlay.Opener(key) != nil:
		return d.overlay.dirAt(key, store.Sub(d.Dir, name)), nil
	}
	node, err := d.Dir.Lookup(ctx, name)
	if below, ok := node.(store.Dir); ok {
		return d.overlay.dirAt(key, below), nil
	}
	return node, err
}

// inArray reports whether key is an added array, or in one.
func (o *Overlay) inArray(key string) bool {
	o.mu.RLock()
	defer o.mu.RUnlock()
	return o.checkAddedGroups("", key) != nil
}

func (d *dir) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	o, whole := d.overlay, store.Join(d.key, key)
	if !o.inArray(whole) && (!meta.IsDocument(path.Base(key)) || !o.isGroup(catalog.Parent(whole))) {
		return store.Fetch(ctx, d.Dir, key, r)
	}
	node, err := store.Resolve(ctx, d, key)
	file, isFile := node.(store.File)
	if err != nil {
		return nil, nil, err
	} else if !isFile {
		return nil, nil, store.NotFound(whole)
	}
	data, err := store.ReadRange(ctx, file, r)
	return file, data, err
}

func (d *dir) List(ctx context.Context) iter.Seq2[store.Entry, error] {
	if array := d.asArray(); array != nil {
		return array.List(ctx)
	} else if !d.overlay.isGroup(d.key) {
		return d.Dir.List(ctx)
	}
	return func(yield func(store.Entry, error) bool) {
		// A document that fails is listed, and fails again for whoever reads it.
		for _, name := range []string{meta.V3Key, meta.V2GroupKey, meta.V2AttributesKey, meta.V2ConsolidatedKey, meta.V2ArrayKey} {
			if _, err := d.Lookup(ctx, name); !errors.Is(err, store.ErrNotFound) && !yield(store.Entry{Name: name}, nil) {
				return
			}
		}
		added := d.overlay.children(d.key)
		for _, name := range added {
			if !yield(store.Entry{Name: name, IsDir: true}, nil) {
				return
			}
		}
		for entry, err := range d.Dir.List(ctx) {
			_, hidden := slices.BinarySearch(added, entry.Name)
			if !hidden && !meta.IsDocument(entry.Name) && !yield(entry, err) {
				return
			}
		}
	}
}

func (d *dir) Describe(ctx context.Context) (store.Description, error) {
	if open := d.overlay.Opener(d.key); open != nil {
		_, err := open(ctx)
		return store.Description{}, err
	}
	return store.Describe(ctx, d.Dir)
}

// Route leaves writes to the base, except for those within added arrays.
func (d *dir) Route(_ context.Context, key string) (store.Dir, string, error) {
	if whole := store.Join(d.key, key); d.overlay.inArray(whole) {
		return nil, "", fmt.Errorf("%s: %w", whole, vfs.ErrGenerated)
	}
	return d.Dir, key, nil
}
