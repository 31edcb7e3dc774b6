// Package composite joins stores into one tree: a base, stores mounted at
// paths, and arrays whose leading chunk indices choose a store of their own.
//
// Every key has exactly one owner, which also receives writes to it.
package composite

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
)

// A Tree describes a composite.
type Tree struct {
	// Base holds every key that lies in no mount.
	Base store.Dir
	// Mounts are by key, and hide whatever Base has there. None may lie inside
	// another.
	Mounts map[string]store.Dir
	// Above, unless nil, may replace Base's directory at each key that has a
	// mount below it, the empty key included.
	Above func(key string, dir store.Dir) store.Dir
}

// New returns the composite. It does no I/O.
func New(tree Tree) (store.Dir, error) {
	junctionAt := func(key string) *junction {
		j := &junction{junctions: map[string]*junction{}, mounts: map[string]store.Dir{}}
		j.Dir, j.Router = store.Sub(tree.Base, key), j
		if tree.Above != nil {
			j.Dir = tree.Above(key, j.Dir)
		}
		return j
	}
	if len(tree.Mounts) == 0 {
		return tree.Base, nil
	}
	root := junctionAt("")
	// In this order a mount comes before any that lies inside it.
	for _, key := range slices.Sorted(maps.Keys(tree.Mounts)) {
		if !store.ValidKey(key) {
			return nil, fmt.Errorf("cannot mount at %q, which is not a valid key", key)
		}
		names := strings.Split(key, "/")
		at, above, last := root, "", names[len(names)-1]
		for _, name := range names[:len(names)-1] {
			above = store.Join(above, name)
			if at.mounts[name] != nil {
				return nil, fmt.Errorf("the mount at %q lies inside the one at %q", key, above)
			}
			if at.junctions[name] == nil {
				at.junctions[name], at.names = junctionAt(above), append(at.names, name)
			}
			at = at.junctions[name]
		}
		at.mounts[last], at.names = tree.Mounts[key], append(at.names, last)
	}
	return root, nil
}

// A junction is a directory with a mount somewhere below it. Its Dir is the base's.
type junction struct {
	vfs.Routed
	mounts    map[string]store.Dir
	junctions map[string]*junction
	names     []string // of the mounts and the junctions
}

func (j *junction) child(name string) store.Dir {
	if below := j.junctions[name]; below != nil {
		return below
	}
	return j.mounts[name]
}

// owner returns the directory that holds key, and the key within it, which is empty if
// key names that directory itself.
func (j *junction) owner(key string) (store.Dir, string) {
	name, rest, _ := strings.Cut(key, "/")
	if child := j.child(name); child != nil {
		return child, rest
	}
	return j.Dir, key
}

func (j *junction) Lookup(ctx context.Context, name string) (store.Node, error) {
	if child := j.child(name); child != nil {
		return child, nil
	}
	return j.Dir.Lookup(ctx, name)
}

func (j *junction) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	owner, rest := j.owner(key)
	return store.Fetch(ctx, owner, rest, r)
}

// List starts with the mounts, which a base that cannot be listed must not hide.
func (j *junction) List(ctx context.Context) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		for _, name := range j.names {
			if !yield(store.Entry{Name: name, IsDir: true}, nil) {
				return
			}
		}
		for entry, err := range j.Dir.List(ctx) {
			if (err != nil || j.child(entry.Name) == nil) && !yield(entry, err) {
				return
			}
		}
	}
}

func (j *junction) Route(_ context.Context, key string) (store.Dir, string, error) {
	owner, rest := j.owner(key)
	return owner, rest, nil
}
