package fsnode

import (
	"context"
	"slices"
	"sync"

	"github.com/zarrfs/zarrfs/store"
)

const (
	// minPush and maxPush bound what is pushed for one request of a long scan.
	minPush, maxPush = 32 << 10, 1 << 20
	// maxPushes must stay below the kernel's limit on background requests, or pushes could
	// fill that while they wait for others.
	maxPushes = 128
)

// A push is pages that are stored in the kernel's cache before a request is answered.
//
// Storing a page waits for any request that is reading it, and cannot be interrupted. So
// the answer comes last, which keeps the reader from asking for those pages meanwhile,
// and no two requests push where they could wait for each other.
type push struct {
	in *inode
	// parts are the pages, and extent spans them and the request.
	parts  []span
	extent span
	// piece has the bytes of all parts, unless they are scattered. Then it is nil.
	piece *piece

	// mu is held while pages are stored. outdated says that they must not be.
	mu       sync.Mutex
	outdated bool
}

// pushAround is called before a request through the page cache is answered.
func (a *readAhead) pushAround(ctx context.Context, in *inode, file store.File, request span) {
	p := a.beginPush(in, file, request)
	if p == nil {
		return
	}
	defer a.endPush(p)
	for _, part := range p.parts {
		if !a.pushPart(ctx, p, file, part) {
			return
		}
	}
}

func (a *readAhead) pushPart(ctx context.Context, p *push, file store.File, part span) bool {
	source := p.piece
	if source == nil {
		source = a.newPiece(part)
		defer source.Done()
		source.read(ctx, file)
	}
	if !source.await(ctx) {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.outdated {
		a.storePages(p.in, part.start, source.bytesOf(part))
	}
	return !p.outdated
}

// beginPush notes a request, and returns the push that should go with it, or nil.
func (a *readAhead) beginPush(in *inode, file store.File, request span) *push {
	a.mu.Lock()
	defer a.mu.Unlock()
	previous := a.runs.latest(in)
	r, step := a.runs.note(in, request)
	if request.size() > maxSmallRequest || len(a.pushes) == maxPushes {
		return nil
	}
	size := min(maxPush, max((readAheadMemory-a.held.Load())/4, minPush))
	limit := file.Info().Size / pageSize * pageSize // old kernels leave the rest of the last page unset
	switch {
	case r.requests == 1 && previous != nil:
		r.walk = followWalk(previous, request, file)
		if r.walk != nil {
			return a.claim(r, request, r.walk.upcoming(request, limit, size))
		}
	case r.isScan() && step.forwards != step.backwards:
		// The reader may stop at any time, so a push stays in proportion to the run.
		size = min(size, r.covered.size()/2) / pageSize * pageSize
		return a.pushToScan(r, file, request, func(s span) span {
			if step.backwards {
				return span{max(s.start-size, 0), s.start}
			}
			return span{s.stop, min(s.stop+size, limit)}
		})
	}
	return nil
}

// pushToScan returns the push of the pages beyond request, and prepares the next. a.mu is held.
func (a *readAhead) pushToScan(r *run, file store.File, request span, beyond func(span) span) *push {
	pages := beyond(request)
	isLong := pages.size() == maxPush
	if r.prepared != nil && r.prepared.contains(request) {
		pages = pages.intersection(r.prepared.span)
	}
	// The kernel may be asking for the pages right after the request, so those come last.
	middle := min(pages.start+2*maxSmallRequest, pages.stop)
	p := a.claim(r, request, []span{{middle, pages.stop}, {pages.start, middle}})
	if p == nil {
		return nil
	}
	p.piece, r.prepared = r.prepared, nil
	if p.piece == nil || !p.piece.contains(pages) {
		p.piece.Done()
		p.piece = a.startPiece(file, pages)
	}
	r.covered = r.covered.union(pages)
	if isLong {
		a.prepare(r, file, beyond(pages))
	}
	return p
}

// claim returns a push of the parts, or nil if they are empty or another push is in
// the way. a.mu is held.
func (a *readAhead) claim(r *run, request span, parts []span) *push {
	// Storing the request's own pages would wait for ever, since they are locked until it is answered.
	parts = slices.DeleteFunc(parts, func(part span) bool { return part.size() <= 0 || part.overlaps(request.wholePages()) })
	p := &push{in: r.in, extent: request, parts: parts}
	for _, part := range p.parts {
		p.extent = p.extent.union(part)
	}
	meets := func(other *push) bool { return other.in == p.in && other.extent.overlaps(p.extent) }
	if len(p.parts) == 0 || slices.ContainsFunc(a.pushes, meets) {
		return nil
	}
	if p.parts[0].start == request.stop {
		r.covered = r.covered.union(p.parts[0])
	}
	a.pushes = append(a.pushes, p)
	return p
}

func (a *readAhead) endPush(done *push) {
	done.piece.Done()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pushes = slices.DeleteFunc(a.pushes, func(other *push) bool { return other == done })
}
