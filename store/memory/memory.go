// Package memory is a writable store held in memory.
package memory

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zarrfs/zarrfs/store"
)

// New returns a store that holds files, by key. As in object storage, a
// directory exists while some key lies below it.
func New(files map[string][]byte) store.Dir {
	t := &tree{files: map[string]store.File{}, below: map[string]map[string]int{}, created: time.Now()}
	for key, data := range files {
		t.set(key, store.Bytes(data, t.created))
	}
	return dir{t, ""}
}

type tree struct {
	created time.Time

	mu    sync.RWMutex
	files map[string]store.File
	below map[string]map[string]int // directory, child: how many files are at or below it
}

// set stores file at key, or removes key if file is nil.
func (t *tree) set(key string, file store.File) {
	if t.files[key] != nil {
		t.count(key, -1)
		delete(t.files, key)
	}
	if file != nil {
		t.count(key, 1)
		t.files[key] = file
	}
}

func (t *tree) count(key string, change int) {
	parent := ""
	for name := range strings.SplitSeq(key, "/") {
		if t.below[parent] == nil {
			t.below[parent] = map[string]int{}
		}
		children := t.below[parent]
		children[name] += change
		if children[name] == 0 {
			delete(children, name)
		}
		if len(children) == 0 {
			delete(t.below, parent)
		}
		parent = store.Join(parent, name)
	}
}

func (t *tree) replace(key string, c store.Condition, file store.File) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	version := ""
	if current := t.files[key]; current != nil {
		version = current.Info().Version
	}
	if !c.Holds(version) {
		return fmt.Errorf("%s: %w", key, store.ErrConflict)
	}
	t.set(key, file)
	return nil
}

type dir struct {
	tree *tree
	key  string
}

func (d dir) Info() store.Info { return store.Info{ModTime: d.tree.created} }

func (d dir) Lookup(_ context.Context, name string) (store.Node, error) {
	d.tree.mu.RLock()
	defer d.tree.mu.RUnlock()
	key := store.Join(d.key, name)
	if d.tree.below[d.key][name] == 0 {
		return nil, store.NotFound(key)
	}
	if file := d.tree.files[key]; file != nil {
		return file, nil
	}
	return dir{d.tree, key}, nil
}

func (d dir) List(context.Context) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		for _, entry := range d.entries() {
			if !yield(entry, nil) {
				return
			}
		}
	}
}

func (d dir) entries() []store.Entry {
	d.tree.mu.RLock()
	defer d.tree.mu.RUnlock()
	var entries []store.Entry
	for _, name := range slices.Sorted(maps.Keys(d.tree.below[d.key])) {
		entries = append(entries, store.Entry{Name: name, IsDir: d.tree.files[store.Join(d.key, name)] == nil})
	}
	return entries
}

func (d dir) Put(_ context.Context, key string, c store.Condition, write func(io.Writer) error) error {
	var data bytes.Buffer
	if err := write(&data); err != nil {
		return err
	}
	return d.tree.replace(store.Join(d.key, key), c, store.Bytes(data.Bytes(), time.Now()))
}

func (d dir) Delete(_ context.Context, key string, c store.Condition) error {
	return d.tree.replace(store.Join(d.key, key), c, nil)
}
