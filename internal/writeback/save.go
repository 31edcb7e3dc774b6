package writeback

// This file changes the bytes of a File, and gives them to its keys. Its unexported
// methods of File are called with File.mu held.

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/zarrfs/zarrfs/store"
)

// own gives f a content that it may change, with at least the first keep bytes that it had.
func (f *File) own(ctx context.Context, keep int64) error {
	if f.content != nil {
		f.content = f.content.Unshared()
		return nil
	}
	content, err := f.tree.journal.Import(ctx, f.stored, keep)
	if err != nil {
		return err
	}
	f.content, f.stored = content, nil
	return nil
}

// noteChange is called after the content has changed. mended says that the change makes
// good the write that failed, if one has.
func (f *File) noteChange(mended bool) {
	f.tree.mu.Lock()
	defer f.tree.mu.Unlock()
	f.info = store.Info{Size: f.content.Size(), ModTime: time.Now()}
	if f.state != incomplete || mended {
		f.state = dirty
	}
}

// WriteAt implements [vfs.MutableFile].
func (f *File) WriteAt(ctx context.Context, p []byte, off int64) error {
	err := f.tree.makeRoom(ctx)
	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil {
		err = f.writeContent(ctx, p, off)
	}
	if err != nil {
		f.noteFailedWrite(off, err)
		return err
	}
	f.noteChange(off == f.failedWrite.offset && !f.failedWrite.repeatIsNotEnough)
	return nil
}

func (f *File) writeContent(ctx context.Context, p []byte, off int64) error {
	if err := f.own(ctx, f.Info().Size); err != nil {
		return err
	}
	_, err := f.content.WriteAt(p, off)
	return err
}

func (f *File) noteFailedWrite(off int64, err error) {
	if f.state != incomplete {
		f.failedWrite = failedWrite{offset: off, err: err}
		f.withTreeLock(func() { f.state = incomplete })
	} else if off != f.failedWrite.offset {
		f.failedWrite.offset = min(f.failedWrite.offset, off)
		f.failedWrite.repeatIsNotEnough = true
	}
}

// Truncate implements [vfs.MutableFile].
func (f *File) Truncate(ctx context.Context, size int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.open(ctx, true); err != nil {
		return err
	}
	err := f.own(ctx, size)
	if err == nil {
		f.content.Truncate(size)
		f.noteChange(size <= f.failedWrite.offset)
	}
	return errors.Join(err, f.close(ctx, true))
}

// Flush implements [vfs.MutableFile]. A shell closes a file once before anything has been
// written to it. So an empty file that would replace data, or be taken for broken
// metadata, waits for the last close.
func (f *File) Flush(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if (f.state == dirty || f.state == emptyUntilLastClose) && f.content.Size() == 0 {
		f.withTreeLock(func() { f.state = emptyUntilLastClose })
		return nil
	}
	return f.save(ctx, writeOptions{})
}

// Sync implements [vfs.MutableFile].
func (f *File) Sync(ctx context.Context) error {
	f.mu.Lock()
	err := f.save(ctx, writeOptions{stageOnly: true})
	f.mu.Unlock()
	if err != nil {
		return err
	}
	return f.tree.sync(ctx)
}

// save gives the content to the file's keys. After a failed write it refuses, so that
// half a chunk never replaces a whole one.
func (f *File) save(ctx context.Context, options writeOptions) error {
	var keys []string
	saving := make(chan struct{})
	defer close(saving)
	f.withTreeLock(func() { keys, f.saving = slices.Clone(f.keys), saving })
	if f.state == saved {
		return f.publishSynced(ctx, keys, options)
	}
	err := f.writeTo(ctx, options, keys...)

	f.tree.mu.Lock()
	defer f.tree.mu.Unlock()
	if err == nil {
		f.state = saved
		f.reattach() // an earlier save may have failed
		return nil
	}
	if f.state != incomplete {
		f.state = rejected
	}
	f.detach() // so that lookups find what the keys really hold
	return err
}

// publishSynced stores the plain files that an fsync has only staged.
func (f *File) publishSynced(ctx context.Context, keys []string, options writeOptions) error {
	if options.stageOnly || f.writers == 0 {
		return nil
	}
	for _, key := range keys {
		if err := f.tree.publish(ctx, objectKey{key: key}); err != nil {
			return err
		}
	}
	return nil
}

// writeTo gives the bytes of the open file to some keys.
func (f *File) writeTo(ctx context.Context, options writeOptions, keys ...string) error {
	if f.state == incomplete {
		return f.failedWrite.err
	}
	if f.content == nil {
		if err := f.own(ctx, f.Info().Size); err != nil {
			return err
		}
	}
	if err := f.content.Seal(ctx); err != nil {
		return err
	}
	for _, key := range keys {
		if err := f.tree.write(ctx, key, f.content, options); err != nil {
			return err
		}
	}
	return nil
}

// copyTo gives f's bytes to another key.
func (f *File) copyTo(ctx context.Context, key string, options writeOptions) error {
	if err := f.open(ctx, false); err != nil {
		return err
	}
	err := f.writeTo(ctx, options, key)
	return errors.Join(err, f.close(ctx, false))
}

// saveEmptyFiles saves the empty files that wait for their last close. The kernel sends
// that after close has returned, so it may still be on its way.
func (t *Tree) saveEmptyFiles(ctx context.Context) error {
	var files []*File
	t.mu.Lock()
	for f := range t.writing {
		if f.state == emptyUntilLastClose {
			files = append(files, f)
		}
	}
	t.mu.Unlock()
	var failures []error
	for _, f := range files {
		f.mu.Lock()
		if f.state == emptyUntilLastClose {
			failures = append(failures, f.save(ctx, writeOptions{}))
		}
		f.mu.Unlock()
	}
	return errors.Join(failures...)
}
