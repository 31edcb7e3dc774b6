package writeback

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/zarrfs/zarrfs/internal/writeback/journal"
	"github.com/zarrfs/zarrfs/store"
)

// A storedReader reads a stored file that is open. A chunk's version ends whenever its
// shard is packed, although its bytes mostly stay the same. So the reader goes on
// in the new version if that has all the bytes that it has served.
type storedReader struct {
	tree *Tree
	key  string

	mu     sync.Mutex // guards the fields below
	file   store.File
	served []served
	// tooMuchServed says that too much has been served to check it again.
	tooMuchServed bool
}

// served is a range that has been read, with its checksum.
type served struct {
	store.Range
	crc uint32
}

const maxServed = 256

func (r *storedReader) Info() store.Info {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.file.Info()
}

func (r *storedReader) ReadAt(ctx context.Context, p []byte, off int64) (n int, err error) {
	// The function returns an error only to be called again. What the reader gets is n and err.
	retryErr := store.RetryRead(ctx, func() error {
		r.mu.Lock()
		file := r.file
		r.mu.Unlock()
		n, err = file.ReadAt(ctx, p, off)
		wasRead := err == nil || errors.Is(err, io.EOF)
		if wasRead && !r.serve(file, p[:n], off) || errors.Is(err, store.ErrChanged) && r.switchVersion(ctx, file) {
			return store.ErrChanged
		}
		return nil
	})
	if retryErr != nil {
		return 0, retryErr
	}
	return n, err
}

// serve notes bytes that were read from file, and reports whether that is still the
// reader's version.
func (r *storedReader) serve(file store.File, p []byte, off int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tooMuchServed = r.tooMuchServed || len(r.served) == maxServed
	if file == r.file && !r.tooMuchServed {
		r.served = append(r.served, served{store.Range{Offset: off, Length: int64(len(p))}, journal.Checksum(0, p)})
	}
	return file == r.file
}

// switchVersion goes on from a version that has gone to the present one, if that has the
// bytes that were served. It reports whether reading is worth another attempt.
func (r *storedReader) switchVersion(ctx context.Context, gone store.File) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.file != gone {
		return true
	}
	next, err := r.tree.shownFile(ctx, r.key)
	if err != nil || r.tooMuchServed || next.Info().Size != gone.Info().Size {
		return false
	}
	for _, s := range r.served {
		if data, err := store.ReadRange(ctx, next, s.Range); err != nil || journal.Checksum(0, data) != s.crc {
			return errors.Is(err, store.ErrChanged)
		}
	}
	r.file = next
	return true
}
