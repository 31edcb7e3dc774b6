package writeback

import (
	"context"
	"errors"
	"path"
	"syscall"
	"time"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// MakeDir implements [vfs.MutableDir].
func (d *Dir) MakeDir(ctx context.Context, name string) (vfs.MutableDir, error) {
	t := d.tree
	key, err := d.keyOf(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := t.beforeAdding(ctx, key); err != nil {
		return nil, err
	}
	to, err := t.destination(ctx, key)
	if err != nil {
		return nil, err
	}
	if to.inGrid && (to.index == nil || to.kind == chunk) {
		return nil, refuse(syscall.EINVAL, "only chunks can lie in a sharded array's directories of chunks")
	}
	if to.inGrid {
		t.setMade(key, true)
	} else if err := t.makeStoredDir(ctx, key); err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.dirNode(key, store.Info{ModTime: time.Now()}), nil
}

// makeStoredDir makes a directory in the store or, if that keeps none there, in memory.
func (t *Tree) makeStoredDir(ctx context.Context, key string) error {
	if err := vfs.CheckWritable(ctx, t.Source, key); err != nil {
		return err
	}
	dirs, inner, err := vfs.DirWriterFor(ctx, t.Source, key)
	if err != nil {
		return err
	}
	if dirs != nil && inner != "" {
		return dirs.MakeDir(ctx, inner)
	}
	t.setMade(key, true)
	return nil
}

// keepDir keeps a directory in sight where it would vanish with its last key.
func (t *Tree) keepDir(ctx context.Context, key string) {
	if dirs, _, _ := vfs.DirWriterFor(ctx, t.Source, key); dirs == nil && key != "" {
		t.setMade(key, true)
	}
}

func (t *Tree) setMade(key string, made bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if made && !t.madeDirs[key] {
		t.madeDirs[key] = true
		t.children.count(key, 1)
	} else if !made && t.madeDirs[key] {
		delete(t.madeDirs, key)
		t.children.count(key, -1)
	}
}

// RemoveDir implements [vfs.MutableDir].
func (d *Dir) RemoveDir(ctx context.Context, name string) error {
	t := d.tree
	key, err := d.keyOf(ctx, name)
	if err != nil {
		return err
	}
	to, err := t.destination(ctx, key)
	if err != nil {
		return err
	}
	// A key within is asked about, since the directory may be the top of a part.
	if err := vfs.CheckWritable(ctx, t.Source, store.Join(key, meta.V3Key)); err != nil {
		return err
	}
	if err := t.checkEmptyNow(ctx, key); err != nil {
		return err
	}
	if !to.inGrid {
		t.structure.Lock()
		defer t.structure.Unlock()
		if err := t.clearEmptied(ctx, key); err != nil {
			return err
		}
		if err := t.removeTree(ctx, key); err != nil {
			return err
		}
	}
	t.unmakeBelow(key)
	if to.inGrid {
		t.makeExact(to.array)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.nodes, key)
	return nil
}

// clearEmptied removes from the store the files of a directory that the mount
// shows as empty. Tree.structure is held for writing.
func (t *Tree) clearEmptied(ctx context.Context, key string) error {
	if err := t.publishBelow(ctx, key); err != nil {
		return err
	}
	return t.finishRemovalsBelow(ctx, key)
}

// checkEmpty fails with ENOTEMPTY unless a directory is empty. It overlooks directories of
// chunks that have none, since the view shows those whether or not they have been removed.
func (t *Tree) checkEmpty(ctx context.Context, key string) error {
	for entry, err := range t.list(ctx, key) {
		if err == nil && entry.IsDir && chunkname.Is(entry.Name) {
			err = t.checkEmpty(ctx, store.Join(key, entry.Name))
		} else if err == nil {
			err = vfs.Refusal{Errno: syscall.ENOTEMPTY}
		}
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	return nil
}

// storedTree calls visit for the directories at and below key, children first,
// with the names of their files.
func (t *Tree) storedTree(ctx context.Context, key string, depth int, visit func(dir string, files []string) error) error {
	if depth > catalog.MaxDepth {
		return refuse(syscall.ELOOP, "directories nest deeper than the limit of %d", catalog.MaxDepth)
	}
	var files, dirs []string
	for entry, err := range store.Sub(t.Source, key).List(ctx) {
		switch {
		case errors.Is(err, store.ErrNotFound):
		case err != nil:
			return err
		case entry.Name == Folder:
		case entry.IsDir:
			dirs = append(dirs, entry.Name)
		default:
			files = append(files, entry.Name)
		}
	}
	for _, name := range dirs {
		if err := t.storedTree(ctx, store.Join(key, name), depth+1, visit); err != nil {
			return err
		}
	}
	return visit(key, files)
}

// removeTree removes a directory that holds only directories. Tree.structure is
// held for writing.
func (t *Tree) removeTree(ctx context.Context, key string) error {
	if err := t.withdrawNotices(ctx); err != nil {
		return err
	}
	err := t.storedTree(ctx, key, 0, func(dir string, files []string) error {
		if len(files) > 0 {
			return refuse(syscall.ENOTEMPTY, "%s is in the store, although this view may not show it", store.Join(dir, files[0]))
		}
		err := t.removeEmptyDir(ctx, dir)
		if !errors.Is(err, syscall.ENOTEMPTY) {
			return err
		}
		// What is left is hidden, as a journal is, or is the metadata of a split store.
		if dir == key && !chunkname.Is(path.Base(dir)) {
			return vfs.Refusal{Errno: syscall.ENOTEMPTY}
		}
		return nil
	})
	if err != nil {
		return err
	}
	t.keepDir(ctx, catalog.Parent(key))
	return nil
}

// removeEmptyDir removes one directory with its notices and markers. The top of a store
// stays, and so does a mount point.
func (t *Tree) removeEmptyDir(ctx context.Context, dir string) error {
	if err := t.clearNotices(ctx, dir); err != nil {
		return err
	}
	t.forgetDir(dir)
	if err := vfs.RemoveMarkers(ctx, t.Source, dir); err != nil {
		return err
	}
	dirs, inner, err := vfs.DirWriterFor(ctx, t.Source, dir)
	if dirs == nil || inner == "" {
		return err
	}
	if err := dirs.RemoveDir(ctx, inner); !errors.Is(err, syscall.EBUSY) {
		return err
	}
	return nil
}

func (t *Tree) unmakeBelow(key string) {
	for _, dir := range t.madeBelow(key) {
		t.setMade(dir, false)
	}
}

// forgetDir drops what is known of a directory that has gone. Tree.structure is held for writing.
func (t *Tree) forgetDir(dir string) {
	t.setMade(dir, false)
	delete(t.unlinked, dir)
	t.forgetV2Form(dir)
	t.invalidateDir(dir)
}

func (t *Tree) madeBelow(key string) (dirs []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var gather func(string)
	gather = func(dir string) {
		if t.madeDirs[dir] {
			dirs = append(dirs, dir)
		}
		for name := range t.children[dir] {
			gather(store.Join(dir, name))
		}
	}
	gather(key)
	return dirs
}
