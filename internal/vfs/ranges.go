package vfs

import (
	"context"
	"errors"

	"github.com/zarrfs/zarrfs/store"
)

// WholeOf returns the file of which file is a [store.Section], and where that starts.
// Any other file is its own whole.
func WholeOf(file store.File) (whole store.File, offset int64) {
	for {
		section, ok := file.(interface{ Whole() (store.File, int64) })
		if !ok {
			return file, offset
		}
		outer, start := section.Whole()
		file, offset = outer, offset+start
	}
}

// OnChange returns file, calling notice whenever a read finds that its version is gone.
// Whoever keeps a file for a TTL thereby learns that it must be looked up again at once.
func OnChange(file store.File, notice func()) store.File { return &noticingFile{file, notice} }

type noticingFile struct {
	store.File
	notice func()
}

func (f *noticingFile) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	n, err := f.File.ReadAt(ctx, p, off)
	if errors.Is(err, store.ErrChanged) {
		f.notice()
	}
	return n, err
}

func (f *noticingFile) WithHint(offset, length int64, readsAhead bool) store.File {
	return &noticingFile{WithHint(f.File, offset, length, readsAhead), f.notice}
}
