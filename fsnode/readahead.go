package fsnode

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zarrfs/zarrfs/internal/sys/buffers"
	"github.com/zarrfs/zarrfs/store"
)

const (
	// maxSmallRequest is the size up to which a request costs more than its bytes do.
	maxSmallRequest = 64 << 10
	// readAheadMemory is what all pieces share.
	readAheadMemory = 8 << 20
	// maxPreparedAge is how long a piece waits for its request, unless the TTL is shorter.
	maxPreparedAge = 100 * time.Millisecond
)

// readAhead stands in for the kernel's, for [Options.ReadAhead]. It follows the runs of
// requests, and does two things for those that it can predict.
//
// It pushes: a small request through the page cache is answered only after the next pages
// of its scan or walk have been stored there (push.go).
//
// And it prepares: the bytes for a scan's next push, or for its next direct read, are put
// in order while the reader works on the last.
type readAhead struct {
	// storePages puts bytes into the page cache of an inode.
	storePages func(in *inode, off int64, data []byte)
	ttl        time.Duration
	buffers    buffers.Pool
	held       atomic.Int64 // by pieces

	mu     sync.Mutex // guards the fields below, and each run
	runs   runs
	pushes []*push
}

// readDirect returns the answer to a direct read if that was prepared, and otherwise nil.
func (a *readAhead) readDirect(ctx context.Context, in *inode, file store.File, request span) *piece {
	a.mu.Lock()
	r, step := a.runs.note(in, request)
	prepared := r.prepared
	r.prepared = nil
	if r.isScan() && step.forwards && step.sameSize && request.size() > maxSmallRequest {
		a.prepare(r, file, span{request.stop, min(request.stop+request.size(), file.Info().Size)})
	}
	a.mu.Unlock()
	if prepared != nil && prepared.span == request && prepared.await(ctx) {
		return prepared
	}
	prepared.Done()
	return nil
}

// prepare starts to read what a run needs next, if memory is plentiful. Otherwise there
// are readers enough to keep the cores busy. a.mu is held.
func (a *readAhead) prepare(r *run, file store.File, next span) {
	if next.size() <= 0 || a.ttl == 0 || a.held.Load()+next.size() > readAheadMemory/2 {
		return
	}
	p := a.startPiece(file, next)
	r.prepared = p
	// The time counts from before the bytes are read, so they are never older than the TTL.
	time.AfterFunc(min(a.ttl, maxPreparedAge), func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if r.prepared == p {
			r.prepared = nil
			p.Done()
		}
	})
}

// forget returns once no bytes that were read before the call can still reach the page
// cache of in. The kernel is about to drop its pages, and they must not come back.
func (a *readAhead) forget(in *inode) {
	a.mu.Lock()
	pushes := slices.Clone(a.pushes)
	for _, r := range a.runs {
		if r.in == in {
			r.prepared.Done()
			r.prepared = nil
		}
	}
	a.mu.Unlock()
	for _, p := range pushes {
		if p.in == in {
			p.mu.Lock()
			p.outdated = true
			p.mu.Unlock()
		}
	}
}
