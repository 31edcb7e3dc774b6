package writeback

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/zarrfs/zarrfs/store"
)

// own gives f a content of its own, with the first keep bytes at least.
func (f *File) own(ctx context.Context, keep int64) error {
	if f.content != nil {
		f.content = f.content.Unshared()
		return nil
	}
	content, err := f.tree.journal.Import(ctx, f.stored, keep)
	if err == nil {
		f.content, f.stored = content, nil
	}
	return err
}

func (f *File) changed() {
	f.update(func() {
		f.info = store.Info{Size: f.content.Size(), ModTime: time.Now()}
		f.unsaved, f.flushed, f.rejected = true, false, false
	})
}

// WriteAt implements [mutable.File].
func (f *File) WriteAt(ctx context.Context, p []byte, off int64) error {
	err := f.tree.makeRoom(ctx)
	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil {
		err = f.own(ctx, f.Info().Size)
	}
	if err == nil {
		_, err = f.content.WriteAt(p, off)
	}
	if err == nil {
		f.changed()
	}
	if f.failure == nil || off == f.failedAt {
		f.failure, f.failedAt = err, off
	}
	return err
}

// Truncate implements [mutable.File].
func (f *File) Truncate(ctx context.Context, size int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.open(ctx, true); err != nil {
		return err
	}
	err := f.own(ctx, size)
	if err == nil {
		f.content.Truncate(size)
		f.changed()
		if size <= f.failedAt {
			f.failure = nil
		}
	}
	return errors.Join(err, f.close(ctx, true))
}

// Flush implements [mutable.File]. A shell closes a file once before anything
// has been written to it, so an empty one that would do harm waits for the last close.
func (f *File) Flush(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.unsaved && f.failure == nil && f.content.Size() == 0 && !f.harmless {
		f.update(func() { f.flushed = true })
		return nil
	}
	return f.save(ctx, writeOptions{})
}

// Sync implements [mutable.File].
func (f *File) Sync(ctx context.Context) error {
	f.mu.Lock()
	err := f.save(ctx, writeOptions{later: true})
	f.mu.Unlock()
	if err != nil {
		return err
	}
	return f.tree.sync(ctx)
}

// save gives the content to the file's keys. After a failed write it refuses,
// so that half a chunk never replaces a whole one.
func (f *File) save(ctx context.Context, how writeOptions) error {
	t := f.tree
	var keys []string
	saving := make(chan struct{})
	defer close(saving)
	f.update(func() { keys, f.saving = slices.Clone(f.keys), saving })
	err := f.failure
	if err == nil && f.unsaved {
		err = f.content.Seal(ctx)
	}
	for _, key := range keys {
		if err == nil && f.unsaved {
			err = t.write(ctx, key, f.content, how)
		} else if err == nil && !how.later && f.writers > 0 {
			err = t.publish(ctx, objectKey{key: key}) // which an fsync left for later
		}
	}
	f.update(func() {
		f.rejected = err != nil
		if f.rejected {
			f.detach()
		} else {
			f.unsaved = false
			for _, key := range f.keys { // which an earlier failure may have given up
				if t.nodes[key] == nil {
					t.nodes[key] = f
				}
			}
		}
	})
	return err
}

// copyTo gives f's bytes to another key.
func (f *File) copyTo(ctx context.Context, key string, how writeOptions) error {
	if err := f.open(ctx, false); err != nil {
		return err
	}
	err := f.failure
	if err == nil && f.content == nil {
		err = f.own(ctx, f.Info().Size)
	}
	if err == nil {
		err = f.content.Seal(ctx)
	}
	if err == nil {
		err = f.tree.write(ctx, key, f.content, how)
	}
	return errors.Join(err, f.close(ctx, false))
}

// flushClosed saves the empty files whose last close may still be on its way.
func (t *Tree) flushClosed(ctx context.Context) {
	var files []*File
	t.mu.Lock()
	for f := range t.writing {
		if f.flushed && f.unsaved {
			files = append(files, f)
		}
	}
	t.mu.Unlock()
	for _, f := range files {
		f.mu.Lock()
		if f.flushed {
			if err := f.save(ctx, writeOptions{}); err != nil {
				t.Log.Error("saving an empty file failed", "error", err)
			}
		}
		f.mu.Unlock()
	}
}
