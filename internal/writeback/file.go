package writeback

import (
	"context"
	"errors"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/writeback/journal"
	"github.com/zarrfs/zarrfs/store"
)

// A File is a [vfs.MutableFile]. While it is open it is bound to its bytes: a
// content in the journal, or a version in the store. At other times it holds
// nothing, so that the journal's space can come back.
type File struct {
	tree *Tree

	mu      sync.RWMutex
	content *journal.Content
	stored  *reading
	// harmless says that the file was just made, and is no metadata.
	harmless bool
	// rejected says that the writer has been told that the content was not saved.
	rejected bool
	// failure is that of a write, at failedAt, which leaves the bytes incomplete.
	failure  error
	failedAt int64

	// Guarded by Tree.mu. Those from writers on are changed under mu as well.
	keys           []string
	lastKey        string
	held           uint64
	info           store.Info // with no version for bytes that came through this mount
	mode           uint32
	saving         chan struct{} // closed when the save under way has ended
	writers, opens int
	// unsaved says that the keys lack the content, and flushed that it is empty
	// and waits for the last close.
	unsaved, flushed bool
}

// Info implements [store.Node].
func (f *File) Info() store.Info {
	f.tree.mu.Lock()
	defer f.tree.mu.Unlock()
	return f.info
}

// Status implements [vfs.MutableFile].
func (f *File) Status() (links, mode uint32) {
	f.tree.mu.Lock()
	defer f.tree.mu.Unlock()
	return uint32(len(f.keys)), f.mode
}

// SetMode implements [vfs.MutableFile].
func (f *File) SetMode(mode uint32) { f.update(func() { f.mode = mode }) }

// SetModTime implements [vfs.MutableFile].
func (f *File) SetModTime(at time.Time) { f.update(func() { f.info.ModTime = at }) }

func (f *File) update(change func()) {
	f.tree.mu.Lock()
	defer f.tree.mu.Unlock()
	change()
}

// Forget implements [vfs.MutableNode].
func (f *File) Forget(count uint64) {
	f.update(func() {
		f.held -= count
		if f.held == 0 {
			f.detach()
		}
	})
}

// detach keeps lookups from finding f. Tree.mu is held.
func (f *File) detach() {
	for _, key := range f.keys {
		if f.tree.nodes[key] == f {
			delete(f.tree.nodes, key)
		}
	}
}

// observe notes what f's key holds now. Tree.mu is held.
func (f *File) observe(info store.Info) {
	if ours := f.info.Version == "" || info.Version == f.info.Version; ours && info.Size == f.info.Size && !f.info.ModTime.IsZero() {
		info.ModTime = f.info.ModTime
	}
	f.info = info
}

// Refresh implements [vfs.MutableFile].
func (f *File) Refresh(ctx context.Context) {
	if !f.mu.TryLock() {
		return
	}
	defer f.mu.Unlock()
	if links, _ := f.Status(); f.opens == 0 && links > 0 && f.bind(ctx) == nil {
		f.unbind()
	}
}

// bind finds the bytes of f's key.
func (f *File) bind(ctx context.Context) error {
	if f.content != nil || f.stored != nil {
		return nil
	}
	t := f.tree
	t.mu.Lock()
	if len(f.keys) > 0 {
		f.lastKey = f.keys[0]
	}
	key := f.lastKey
	e := t.visible(key)
	if e != nil && e.Content != nil {
		f.content = e.Content.Hold()
		f.observe(e.info())
	}
	t.mu.Unlock()
	if f.content != nil {
		return nil
	} else if e != nil {
		return store.NotFound(key)
	}
	_ = t.recheckFile(ctx, key) // if the store fails, what is cached is still within its TTL
	file, err := t.shownFile(ctx, key)
	if err == nil {
		f.stored = &reading{tree: t, key: key, file: file}
		f.update(func() { f.observe(file.Info()) })
	}
	return err
}

func (f *File) unbind() {
	f.content.Release()
	f.content, f.stored = nil, nil
}

// Open implements [vfs.MutableFile].
func (f *File) Open(ctx context.Context, writing bool) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	var superseded bool
	f.update(func() { superseded = len(f.keys) > 0 && f.tree.nodes[f.keys[0]] != f })
	if superseded || f.rejected { // the kernel then looks the name up again, and finds what it really has
		return vfs.Refusal{Errno: syscall.ESTALE}
	}
	return f.open(ctx, writing)
}

func (f *File) open(ctx context.Context, writing bool) error {
	t := f.tree
	var keys []string
	f.update(func() { keys = slices.Clone(f.keys) })
	if writing && len(keys) > 0 {
		if _, err := t.writable(ctx, keys[0]); err != nil {
			return err
		}
	}
	if err := f.bind(ctx); errors.Is(err, store.ErrNotFound) && writing {
		f.content = t.journal.NewContent() // it was deleted just now
		f.update(func() { f.info.Size = 0 })
	} else if errors.Is(err, store.ErrNotFound) {
		return vfs.Refusal{Errno: syscall.ENOENT}
	} else if err != nil {
		return err
	}
	f.update(func() {
		f.opens++
		if writing {
			f.writers, t.writing[f] = f.writers+1, struct{}{}
		}
	})
	return nil
}

// Close implements [vfs.MutableFile].
func (f *File) Close(ctx context.Context, writing bool) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.close(ctx, writing)
}

func (f *File) close(ctx context.Context, writing bool) (err error) {
	if writing && f.writers == 1 && f.failure == nil && !f.rejected {
		err = f.save(ctx, writeOptions{})
	}
	f.update(func() {
		f.opens--
		if !writing {
			return
		}
		f.writers--
		if f.writers == 0 {
			delete(f.tree.writing, f)
			f.unsaved, f.harmless, f.rejected, f.failure = false, false, false, nil
		}
	})
	if f.opens == 0 {
		f.unbind()
	}
	return err
}

// ReadAt implements [store.File].
func (f *File) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	switch {
	case f.content != nil:
		return f.content.ReadAt(ctx, p, off)
	case f.stored != nil:
		return f.stored.ReadAt(ctx, p, off)
	}
	return 0, store.ErrChanged
}
