package writeback

import (
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
)

// Create implements [vfs.MutableDir].
func (d *Dir) Create(ctx context.Context, name string, mode uint32) (vfs.MutableFile, error) {
	t, key := d.tree, d.child(name)
	if err := t.beforeAdding(ctx, key); err != nil {
		return nil, err
	}
	if _, err := t.writable(ctx, key); err != nil {
		return nil, err
	}
	f := &File{
		tree: t, content: t.journal.NewContent(), opens: 1, writers: 1, held: 1, unsaved: true,
		harmless: !isMetadata(key), lastKey: key, mode: mode, info: store.Info{ModTime: time.Now()},
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.name(key, f)
	t.writing[f] = struct{}{}
	return f, nil
}

// name makes key lead to f, or to no file if that is nil. Tree.mu is held.
func (t *Tree) name(key string, f *File) {
	t.unname(key, t.nodes[key])
	if f != nil {
		t.nodes[key], f.keys = f, append(f.keys, key)
	}
}

func (t *Tree) unname(key string, node vfs.MutableNode) {
	if f, ok := node.(*File); ok {
		f.keys = slices.DeleteFunc(f.keys, func(other string) bool { return other == key })
	}
	if t.nodes[key] == node {
		delete(t.nodes, key)
	}
}

// Link implements [vfs.MutableDir]. The store gets a copy.
func (d *Dir) Link(ctx context.Context, name string, file vfs.MutableFile) error {
	f := file.(*File)
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.alsoName(ctx, d.child(name), writeOptions{exclusive: true, undo: true}); err != nil {
		return err
	}
	f.update(func() { f.held++ })
	return nil
}

// alsoName gives f another key. File.mu is held.
func (f *File) alsoName(ctx context.Context, key string, how writeOptions) error {
	t := f.tree
	if _, err := t.writable(ctx, key); err != nil {
		return err
	}
	// The file that has the name now must not be saved over this one.
	t.mu.Lock()
	replaced, _ := t.nodes[key].(*File)
	t.mu.Unlock()
	defer replaced.withhold(key, f)()
	if err := f.copyTo(ctx, key, how); err != nil {
		return err
	}
	f.update(func() { t.name(key, f) })
	return nil
}

// withhold takes key from a file that is being written, other than self, and
// waits for any save that is under way. Unless the key leads elsewhere by then,
// restore gives it back.
func (f *File) withhold(key string, self *File) (restore func()) {
	if f == nil || f == self {
		return func() {}
	}
	var saving chan struct{}
	f.update(func() {
		f.keys = slices.DeleteFunc(f.keys, func(other string) bool { return other == key })
		saving = f.saving
	})
	if saving != nil {
		<-saving
	}
	return func() {
		f.update(func() {
			if f.tree.nodes[key] == f {
				f.keys = append(f.keys, key)
			}
		})
	}
}

// Remove implements [vfs.MutableDir].
func (d *Dir) Remove(ctx context.Context, name string) error {
	return d.tree.remove(ctx, d.child(name), nil)
}

// remove deletes a file. The caller holds the lock of self, if there is one.
func (t *Tree) remove(ctx context.Context, key string, self *File) error {
	if _, err := t.writable(ctx, key); err != nil {
		return err
	}
	if err := t.makeRoom(ctx); err != nil {
		t.Log.Warn("deleting although the stage is full", "error", err)
	}
	t.mu.Lock()
	f, _ := t.nodes[key].(*File)
	t.mu.Unlock()
	defer f.withhold(key, self)()
	if err := t.write(ctx, key, nil, writeOptions{}); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.name(key, nil)
	return nil
}

// Rename implements [vfs.MutableDir]. The new name is written before the old one
// is deleted, so a crash in between leaves both.
func (d *Dir) Rename(ctx context.Context, name string, to vfs.MutableDir, newName string) error {
	t, from := d.tree, d.child(name)
	node, err := d.Lookup(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		return vfs.Refusal{Errno: syscall.ENOENT}
	} else if err != nil {
		return err
	}
	defer node.(vfs.MutableNode).Forget(1)
	key := to.(interface{ child(string) string }).child(newName)
	source, err := t.writable(ctx, from)
	f, isFile := node.(*File)
	if err != nil {
		return err
	} else if !isFile {
		return t.moveDir(ctx, source, key)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.alsoName(ctx, key, writeOptions{undo: true}); err != nil {
		return err
	}
	f.update(func() { f.unsaved = f.unsaved && len(f.keys) > 2 })
	// A deletion in the store is durable at once, so the copy must be too.
	if source.kind == plain || source.kind == document {
		if err := t.syncIfStaged(ctx, key); err != nil {
			return err
		}
	}
	return t.remove(ctx, from, f)
}

func (t *Tree) syncIfStaged(ctx context.Context, key string) error {
	t.mu.Lock()
	e := t.pending[key]
	t.mu.Unlock()
	if e == nil {
		return nil
	}
	return t.sync(ctx)
}

// Sync implements [vfs.MutableDir].
func (d *Dir) Sync(ctx context.Context) error { return d.tree.sync(ctx) }
