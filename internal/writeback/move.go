package writeback

import (
	"context"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"syscall"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// moveDir renames a directory, once the store has all that is below it.
func (t *Tree) moveDir(ctx context.Context, from target, key string) error {
	to, err := t.writable(ctx, key)
	if err != nil {
		return err
	}
	if from.inGrid || to.inGrid {
		return vfs.Refusal{Errno: syscall.EXDEV} // which makes mv copy chunk by chunk
	}
	if err := t.checkEmptyNow(ctx, key); err != nil {
		return err
	}
	t.structure.Lock()
	defer t.structure.Unlock()
	if err := t.publishBelow(ctx, from.key); err != nil {
		return err
	}
	if pending := t.pendingBelow(from.key); pending != "" {
		return refuse(syscall.EBUSY, "%s is still being written", pending)
	}
	if err := t.clearEmptied(ctx, key); err != nil {
		return err
	}
	if err := t.withdrawNotices(ctx); err != nil { // or they would move along
		return err
	}
	moved := func(old string) string { return store.Join(key, relative(old, from.key)) }
	made := t.madeBelow(from.key)
	err = t.renameStored(ctx, from.key, key)
	if errors.Is(err, syscall.EXDEV) {
		err = t.copyAndDelete(ctx, from.key, moved)
	}
	if err != nil {
		return err
	}
	for _, dir := range made {
		t.setMade(moved(dir), true)
	}
	t.unmakeBelow(from.key)
	t.forgetTree(ctx, key, from.key)
	t.moveNodes(from.key, moved)
	return nil
}

// renameStored fails with EXDEV unless one filesystem has both keys.
func (t *Tree) renameStored(ctx context.Context, from, to string) error {
	here, innerFrom, fromErr := vfs.DirWriterFor(ctx, t.Source, from)
	there, innerTo, toErr := vfs.DirWriterFor(ctx, t.Source, to)
	if err := errors.Join(fromErr, toErr); err != nil {
		return err
	}
	if here == nil || here != there || innerFrom == "" || innerTo == "" {
		return syscall.EXDEV
	}
	return here.RenameDir(ctx, innerFrom, innerTo)
}

// forgetTree makes the view read the metadata at and below both names again.
func (t *Tree) forgetTree(ctx context.Context, key, oldKey string) {
	if t.Chunks == nil {
		return
	}
	for found := range catalog.Walk(ctx, store.Sub(t.Source, key)) {
		t.forgetDir(store.Join(oldKey, found.Path))
		path := store.Join(key, found.Path)
		t.invalidateDir(path)
		if err := t.reconsolidate(ctx, path, found.Array); err != nil {
			t.Log.Error("consolidated metadata gives the array other shards than it has; consolidate it again", "path", path, "error", err)
		}
	}
}

// copyAndDelete moves a directory as it is stored, shards and all.
func (t *Tree) copyAndDelete(ctx context.Context, from string, moved func(string) string) error {
	var files []string
	err := t.storedTree(ctx, from, 0, func(dir string, names []string) error {
		for _, name := range names {
			files = append(files, store.Join(dir, name))
		}
		return t.makeStoredDir(ctx, moved(dir))
	})
	if err != nil {
		return err
	}
	// Children come first, so an array's metadata is about the last to appear and
	// the first to go. On both sides, a copy that is set aside describes its shards
	// for as long as it is missing.
	sharded, err := t.shardedAmong(ctx, files)
	if err != nil {
		return err
	}
	files = slices.DeleteFunc(files, func(file string) bool {
		return path.Base(file) == setAsideName && sharded[catalog.Parent(file)] != nil
	})
	for dir, array := range sharded {
		if err := errors.Join(t.putAside(ctx, moved(dir), array), t.putAside(ctx, dir, array)); err != nil {
			return err
		}
	}
	for _, file := range files {
		if err := t.copyStored(ctx, file, moved(file)); err != nil {
			return err
		}
	}
	for _, file := range slices.Backward(files) {
		if err := store.Delete(ctx, t.Source, file, store.Condition{}); err != nil {
			return err
		}
	}
	for dir := range sharded {
		if err := t.deleteSetAside(ctx, dir); err != nil {
			return err
		}
		if slices.Contains(files, store.Join(dir, meta.V3Key)) {
			if err := t.deleteSetAside(ctx, moved(dir)); err != nil {
				return err
			}
		}
	}
	return t.removeTree(ctx, from)
}

// shardedAmong returns, by path, the arrays that the chunks view shows as chunks and
// whose documents are among files.
func (t *Tree) shardedAmong(ctx context.Context, files []string) (map[string]*meta.Array, error) {
	sharded := map[string]*meta.Array{}
	for _, file := range files {
		if name := path.Base(file); t.Chunks == nil || name != meta.V3Key && name != setAsideName {
			continue
		}
		dir := catalog.Parent(file)
		node, err := catalog.Read(ctx, t.storedMetadata(dir))
		if err != nil {
			return nil, err
		}
		if layout, _ := shards.LayoutOf(node.Array); layout != nil {
			sharded[dir] = node.Array
		}
	}
	return sharded, nil
}

// pendingBelow returns any staged key below dir, or "".
func (t *Tree) pendingBelow(dir string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key := range t.pending {
		if isBelow(key, dir) {
			return key
		}
	}
	return ""
}

func (t *Tree) copyStored(ctx context.Context, from, to string) error {
	file, err := store.Stat(ctx, t.Source, from)
	if err != nil {
		return store.Required(err)
	}
	return t.putCopy(ctx, to, file)
}

func (t *Tree) putCopy(ctx context.Context, key string, file store.File) error {
	return store.Put(ctx, t.Source, key, store.Condition{}, func(w io.Writer) error {
		return store.Copy(ctx, w, file, store.Range{Length: file.Info().Size})
	})
}

// moveNodes gives the nodes that the client knows their new keys.
func (t *Tree) moveNodes(from string, moved func(string) string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, node := range maps.Clone(t.nodes) {
		if key != from && !isBelow(key, from) {
			continue
		}
		t.removeName(key, node)
		switch node := node.(type) {
		case *File:
			node.info.Version = "" // so that the copy passes for it
			t.setName(moved(key), node)
		case *Dir:
			node.key = moved(key)
			t.nodes[node.key] = node
		}
	}
}
