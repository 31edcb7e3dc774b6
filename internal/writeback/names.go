package writeback

// This file makes, links, renames and removes the names of files.

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Create implements [vfs.MutableDir].
func (d *Dir) Create(ctx context.Context, name string, mode uint32) (vfs.MutableFile, error) {
	t := d.tree
	key, err := d.keyOf(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := t.beforeAdding(ctx, key); err != nil {
		return nil, err
	}
	to, err := t.writable(ctx, key)
	if err != nil {
		return nil, err
	}
	f := &File{
		tree: t, content: t.journal.NewContent(), state: created, opens: 1, writers: 1, lookups: 1,
		lastKey: key, mode: mode, info: store.Info{ModTime: time.Now()},
	}
	if t.isNodeDocument(key) { // an empty one would break its array or group
		f.state = dirty
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.setName(key, f)
	t.writing[f] = struct{}{}
	t.noteCreated(to)
	return f, nil
}

// setName makes key lead to f, or to no file if that is nil. Tree.mu is held.
func (t *Tree) setName(key string, f *File) {
	t.removeName(key, t.nodes[key])
	if f != nil {
		t.nodes[key] = f
		f.keys = append(f.keys, key)
	}
}

// removeName makes key no longer lead to node. Tree.mu is held.
func (t *Tree) removeName(key string, node vfs.MutableNode) {
	if f, isFile := node.(*File); isFile {
		f.removeKey(key)
	}
	if t.nodes[key] == node {
		delete(t.nodes, key)
	}
}

// Link implements [vfs.MutableDir]. The store gets a copy.
func (d *Dir) Link(ctx context.Context, name string, file vfs.MutableFile) error {
	key, err := d.keyOf(ctx, name)
	if err != nil {
		return err
	}
	f := file.(*File)
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.addName(ctx, key, writeOptions{exclusive: true, undoOnFailure: true}); err != nil {
		return err
	}
	f.withTreeLock(func() { f.lookups++ })
	return nil
}

// addName gives f another key. File.mu is held.
func (f *File) addName(ctx context.Context, key string, options writeOptions) error {
	t := f.tree
	if _, err := t.writable(ctx, key); err != nil {
		return err
	}
	resume := t.suspendSaves(key, f)
	defer resume()
	if err := f.copyTo(ctx, key, options); err != nil {
		return err
	}
	f.withTreeLock(func() { t.setName(key, f) })
	return nil
}

// suspendSaves keeps the file that has key now from being saved over what is about to
// replace it, unless that file is self. It takes the key from the file, and waits for any
// save that is under way. Unless the key leads elsewhere by then, resume gives it back.
func (t *Tree) suspendSaves(key string, self *File) (resume func()) {
	t.mu.Lock()
	f, _ := t.nodes[key].(*File)
	if f == nil || f == self {
		t.mu.Unlock()
		return func() {}
	}
	f.removeKey(key)
	saving := f.saving
	t.mu.Unlock()
	if saving != nil {
		<-saving
	}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.nodes[key] == f {
			f.keys = append(f.keys, key)
		}
	}
}

// Remove implements [vfs.MutableDir].
func (d *Dir) Remove(ctx context.Context, name string) error {
	key, err := d.keyOf(ctx, name)
	if err != nil {
		return err
	}
	return d.tree.remove(ctx, key, nil)
}

// remove deletes a file. The caller holds the lock of self, if there is one.
func (t *Tree) remove(ctx context.Context, key string, self *File) error {
	if _, err := t.writable(ctx, key); err != nil {
		return err
	}
	if err := t.makeRoom(ctx); err != nil {
		t.Log.Warn("deleting although the stage is full", "error", err)
	}
	resume := t.suspendSaves(key, self)
	defer resume()
	if err := t.write(ctx, key, nil, writeOptions{}); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.setName(key, nil)
	return nil
}

// A keyer is a Dir, or the Tree itself.
type keyer interface {
	keyOf(ctx context.Context, name string) (string, error)
}

// Rename implements [vfs.MutableDir].
func (d *Dir) Rename(ctx context.Context, name string, to vfs.MutableDir, newName string) error {
	t := d.tree
	node, err := d.Lookup(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		return vfs.Refusal{Errno: syscall.ENOENT}
	}
	if err != nil {
		return err
	}
	defer node.(vfs.MutableNode).Forget(1)
	key, err := d.keyOf(ctx, name)
	if err != nil {
		return err
	}
	newKey, err := to.(keyer).keyOf(ctx, newName)
	if err != nil {
		return err
	}
	from, err := t.writable(ctx, key)
	if err != nil {
		return err
	}
	if f, isFile := node.(*File); isFile {
		return f.rename(ctx, from, newKey)
	}
	return t.moveDir(ctx, from, newKey)
}

// rename writes the new name before it deletes the old one, so a crash in between leaves both.
func (f *File) rename(ctx context.Context, from target, newKey string) error {
	t := f.tree
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.addName(ctx, newKey, writeOptions{undoOnFailure: true}); err != nil {
		return err
	}
	t.mu.Lock()
	if len(f.keys) <= 2 { // no name that stays lacks the bytes
		f.state = saved
	}
	isStaged := t.pending[newKey] != nil || t.isNodeDocument(newKey) && t.pending[store.Join(catalog.Parent(newKey), meta.V3Key)] != nil
	t.mu.Unlock()
	// A deletion in the store is durable at once, so the copy must be too.
	if isStaged && (from.kind == plain || from.kind == document || from.kind == v2Document) {
		if err := t.sync(ctx); err != nil {
			return err
		}
	}
	return t.remove(ctx, from.key, f)
}

// Sync implements [vfs.MutableDir].
func (d *Dir) Sync(ctx context.Context) error { return d.tree.sync(ctx) }
