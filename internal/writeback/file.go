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

// A fileState says how a file's bytes stand to what its keys hold. A successful save
// leads to saved, and so does the last writer's close, whatever became of the bytes.
type fileState int

const (
	// saved: the keys hold these bytes.
	saved fileState = iota
	// created: the file is new and empty. Saving it as it is does no harm.
	created
	// dirty: the keys lack these bytes.
	dirty
	// emptyUntilLastClose: the file is dirty and empty, and a flush has passed it over.
	emptyUntilLastClose
	// rejected: saving has failed, and the writer has been told. The last close does not try again.
	rejected
	// incomplete: a write has failed. The bytes are not saved unless it is repeated or cut off.
	incomplete
)

// A failedWrite is the first gap that failures have left in a file.
type failedWrite struct {
	offset int64
	err    error
	// repeatIsNotEnough says that there are more gaps, so that only truncating mends the file.
	repeatIsNotEnough bool
}

// A File is a [vfs.MutableFile]. While it is open it is bound to its bytes: a content in
// the journal, or a version in the store. At other times it holds nothing, so that the
// journal's space can come back.
type File struct {
	tree *Tree

	mu sync.RWMutex // guards the fields below
	// At most one of content and stored is set.
	content *journal.Content
	stored  *storedReader
	// failedWrite is set in the state incomplete.
	failedWrite failedWrite

	// Both mu and Tree.mu are held to change these, so either is enough to read them.
	state          fileState
	writers, opens int

	// Tree.mu guards the fields below.

	// keys are the file's names. It has several after a link, and none after a deletion.
	keys []string
	// lastKey is where the bytes were last looked for.
	lastKey string
	lookups uint64     // that the client has not forgotten
	info    store.Info // with no version for bytes that came through this mount
	mode    uint32
	saving  chan struct{} // closed when the latest save has ended
}

// withTreeLock runs do under Tree.mu.
func (f *File) withTreeLock(do func()) {
	f.tree.mu.Lock()
	defer f.tree.mu.Unlock()
	do()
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
func (f *File) SetMode(mode uint32) { f.withTreeLock(func() { f.mode = mode }) }

// SetModTime implements [vfs.MutableFile].
func (f *File) SetModTime(at time.Time) { f.withTreeLock(func() { f.info.ModTime = at }) }

// Forget implements [vfs.MutableNode].
func (f *File) Forget(count uint64) {
	f.tree.mu.Lock()
	defer f.tree.mu.Unlock()
	f.lookups -= count
	if f.lookups == 0 {
		f.detach()
	}
}

// detach keeps lookups from finding f. Tree.mu is held.
func (f *File) detach() {
	for _, key := range f.keys {
		if f.tree.nodes[key] == f {
			delete(f.tree.nodes, key)
		}
	}
}

// reattach lets lookups find f again under those of its keys that no other node has taken.
// Tree.mu is held.
func (f *File) reattach() {
	for _, key := range f.keys {
		if f.tree.nodes[key] == nil {
			f.tree.nodes[key] = f
		}
	}
}

// removeKey takes one name from f. Tree.mu is held.
func (f *File) removeKey(key string) {
	f.keys = slices.DeleteFunc(f.keys, func(other string) bool { return other == key })
}

// observe notes what f's key holds now. The time stays if the bytes seem to be the same,
// so that storing a file does not look like a change to it. Tree.mu is held.
func (f *File) observe(info store.Info) {
	sameVersion := f.info.Version == "" || info.Version == f.info.Version
	if sameVersion && info.Size == f.info.Size && !f.info.ModTime.IsZero() {
		info.ModTime = f.info.ModTime
	}
	f.info = info
}

// Refresh implements [vfs.MutableFile]. It does nothing to a file that is in use.
func (f *File) Refresh(ctx context.Context) {
	if !f.mu.TryLock() {
		return
	}
	defer f.mu.Unlock()
	if links, _ := f.Status(); f.opens > 0 || links == 0 {
		return
	}
	if f.bind(ctx) == nil {
		f.unbind()
	}
}

// bind finds the bytes of f's key, unless f has some. File.mu is held.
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
	t.mu.Unlock()
	if err := t.finishPacking(ctx, key); err != nil {
		return err
	}
	t.mu.Lock()
	staged := t.visible(key)
	if staged != nil && staged.Content != nil {
		f.content = staged.Content.Hold()
		f.observe(staged.info())
	}
	t.mu.Unlock()
	if f.content != nil {
		return nil
	}
	if staged != nil { // a deletion
		return store.NotFound(key)
	}
	_ = t.recheckFile(ctx, key) // if the store fails, what is cached is still within its TTL
	file, err := t.shownFile(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		file, err = t.fillerFile(ctx, key)
	}
	if err != nil {
		return err
	}
	f.stored = &storedReader{tree: t, key: key, file: file}
	f.withTreeLock(func() { f.observe(file.Info()) })
	return nil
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
	f.withTreeLock(func() { superseded = len(f.keys) > 0 && f.tree.nodes[f.keys[0]] != f })
	if superseded || f.state == rejected {
		// The kernel then looks the name up again, and finds what it really has.
		return vfs.Refusal{Errno: syscall.ESTALE}
	}
	return f.open(ctx, writing)
}

// open is Open for a caller that holds File.mu.
func (f *File) open(ctx context.Context, writing bool) error {
	t := f.tree
	var keys []string
	f.withTreeLock(func() { keys = slices.Clone(f.keys) })
	if writing && len(keys) > 0 {
		if _, err := t.writable(ctx, keys[0]); err != nil {
			return err
		}
	}
	switch err := f.bind(ctx); {
	case errors.Is(err, store.ErrNotFound) && writing: // it was deleted just now
		f.content = t.journal.NewContent()
		f.withTreeLock(func() { f.info.Size = 0 })
	case errors.Is(err, store.ErrNotFound):
		return vfs.Refusal{Errno: syscall.ENOENT}
	case err != nil:
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	f.opens++
	if writing {
		f.writers++
		t.writing[f] = struct{}{}
	}
	return nil
}

// Close implements [vfs.MutableFile].
func (f *File) Close(ctx context.Context, writing bool) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.close(ctx, writing)
}

// close is Close for a caller that holds File.mu.
func (f *File) close(ctx context.Context, writing bool) (err error) {
	isLastWriter := writing && f.writers == 1
	if isLastWriter && f.state != rejected && f.state != incomplete {
		err = f.save(ctx, writeOptions{})
	}
	f.withTreeLock(func() {
		f.opens--
		if writing {
			f.writers--
		}
		if isLastWriter {
			delete(f.tree.writing, f)
			f.state = saved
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
