package writeback

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/zarrfs/zarrfs/internal/writeback/journal"
	"github.com/zarrfs/zarrfs/store"
)

// A reading is a stored file that is open. A chunk's version ends whenever its
// shard is packed, although its bytes mostly stay the same. So a reading goes on
// in the new version if that has all the bytes that it has served.
type reading struct {
	tree *Tree
	key  string

	mu     sync.Mutex
	file   store.File
	served []served
	// long says that too much has been served to check it again.
	long bool
}

type served struct {
	store.Range
	crc uint32
}

const mostServed = 256

func (r *reading) Info() store.Info {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.file.Info()
}

func (r *reading) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	const attempts = 8
	for range attempts {
		r.mu.Lock()
		file := r.file
		r.mu.Unlock()
		n, err := file.ReadAt(ctx, p, off)
		if err == nil || errors.Is(err, io.EOF) {
			if r.serve(file, p[:n], off) {
				return n, err
			}
		} else if !errors.Is(err, store.ErrChanged) || !r.moveOn(ctx, file) {
			return n, err
		}
	}
	return 0, store.ErrChanged
}

// serve notes bytes that were read from file, unless that has been left behind.
func (r *reading) serve(file store.File, p []byte, off int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.long = r.long || len(r.served) == mostServed
	if file == r.file && !r.long {
		r.served = append(r.served, served{store.Range{Offset: off, Length: int64(len(p))}, journal.Checksum(0, p)})
	}
	return file == r.file
}

// moveOn reports whether reading is worth another attempt.
func (r *reading) moveOn(ctx context.Context, gone store.File) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.file != gone {
		return true
	}
	next, err := r.tree.shownFile(ctx, r.key)
	if err != nil || r.long || next.Info().Size != gone.Info().Size {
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
