package dest

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source/layout"
	"github.com/zarrfs/zarrfs/store"
)

// A Target is what one [Dest] may write and replace: a whole directory, one
// file, or the split stores of a template. For the last two, [Dest.Dir] is the
// folder around them, and all else in it is left alone.
type Target struct {
	Location location.Location
	IsFile   bool
	// Template, unless nil, names stores of Dims indices. Location is its Folder.
	Template *layout.Template
	Dims     int
	// Content, if known, is the tree to be written. Overwrite then also replaces
	// a directory that is no store, if Content has every name in it.
	Content store.Dir
}

func (t Target) isWhole() bool { return !t.IsFile && t.Template == nil }

// Name returns the key of a file in its [Dest.Dir].
func (t Target) Name() string { return t.Location.Base() }

func (t Target) folder() location.Location {
	if t.IsFile {
		return t.Location.Join("..")
	}
	return t.Location
}

// runFile returns the key of a file in the folder that holds the run's marker, staged
// files and plans.
func (t Target) runFile(name string) string {
	folder := store.WorkFolder
	if t.IsFile {
		folder = t.Name() + ".unfinished"
	} else if t.Template != nil {
		folder += fmt.Sprintf("-%.4x", sha256.Sum256([]byte(t.Template.Before+"/"+t.Template.After)))
	}
	return store.Join(folder, name)
}

// entries lists what the target has in its folder.
func (t Target) entries(ctx context.Context, folder store.Dir) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		if t.IsFile {
			node, err := folder.Lookup(ctx, t.Name())
			if !errors.Is(err, store.ErrNotFound) {
				_, isDir := node.(store.Dir)
				yield(store.Entry{Name: t.Name(), IsDir: isDir}, err)
			}
			return
		}
		for entry, err := range folder.List(ctx) {
			isOurs := t.Template == nil && entry.Name != store.WorkFolder || t.Template != nil && t.Template.Starts(entry.Name, t.Dims)
			if (isOurs || err != nil) && !yield(entry, err) {
				return
			}
		}
	}
}
