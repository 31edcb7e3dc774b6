package joined

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/store"
)

// A dir is a group or an array of a dataset, whichever is at its path now.
type dir struct {
	dataset *Dataset
	vfs.Generated
}

func (d *dir) Info() store.Info { return store.Info{ModTime: d.dataset.created} }

// resolve returns the directory of the array at d's path, or else its group. Both are nil if
// there is neither.
func (d *dir) resolve(ctx context.Context) (store.Dir, *group, error) {
	h, err := d.dataset.current(ctx)
	if h != nil && h.arrays[d.Path] != nil {
		return virtual.Opener(d.openArray).Dir(d.dataset.created), nil, nil // which reports the failure in its own way
	}
	if err != nil {
		return nil, nil, err
	}
	return nil, h.groups[d.Path], nil
}

func (d *dir) openArray(ctx context.Context) (*virtual.Array, error) {
	h, err := d.dataset.current(ctx)
	return h.arrays[d.Path], err
}

func (d *dir) Lookup(ctx context.Context, name string) (store.Node, error) {
	key := store.Join(d.Path, name)
	// The way to an array stays open after a failure, so that its chunks fail and do not look absent.
	if h, _ := d.dataset.current(ctx); h != nil && h.groups[d.Path] != nil && slices.Contains(h.groups[d.Path].children, name) {
		return &dir{d.dataset, vfs.Generated{Path: key}}, nil
	}
	array, group, err := d.resolve(ctx)
	switch {
	case err != nil:
		return nil, err
	case array != nil:
		return array.Lookup(ctx, name)
	case group != nil && group.documents[name] != nil:
		return group.documents[name], nil
	}
	return nil, store.NotFound(key)
}

func (d *dir) List(ctx context.Context) iter.Seq2[store.Entry, error] {
	array, group, err := d.resolve(ctx)
	switch {
	case err != nil:
		return store.FailedList(err)
	case array != nil:
		return array.List(ctx)
	}
	var entries []store.Entry
	if group != nil {
		for _, name := range group.documents.Names() {
			entries = append(entries, store.Entry{Name: name})
		}
		for _, name := range group.children {
			entries = append(entries, store.Entry{Name: name, IsDir: true})
		}
	}
	return func(yield func(store.Entry, error) bool) {
		for _, entry := range entries {
			if !yield(entry, nil) {
				return
			}
		}
	}
}

// Describe implements [store.Describer].
func (d *dir) Describe(ctx context.Context) (description store.Description, _ error) {
	h, err := d.dataset.current(ctx)
	if err != nil || d.Path != "" {
		return description, err
	}
	note := fmt.Sprintf("%d sources are joined along %q", len(h.members), d.dataset.Dimension)
	if len(h.members) == 1 {
		note = fmt.Sprintf("there is only one source to join along %q", d.dataset.Dimension)
	}
	if h.isNewAxis {
		note += ", a new first axis"
	}
	description.Notes = []string{note}
	return description, nil
}
