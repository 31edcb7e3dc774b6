package fsnode

import (
	"context"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
)

// A piece is bytes of a file that are read before the kernel asks for them. It has one
// user at a time, who ends it with Done. It is a [fuse.ReadResult], so that an answer
// needs no copy.
type piece struct {
	span
	// data and err may be used once ready is closed.
	data  []byte
	err   error
	ready chan struct{}

	cancel context.CancelFunc
	owner  *readAhead
}

// newPiece returns a piece that is yet to be read.
func (a *readAhead) newPiece(at span) *piece {
	a.held.Add(at.size())
	return &piece{span: at, ready: make(chan struct{}), cancel: func() {}, owner: a}
}

// startPiece returns a piece that is being read in the background.
func (a *readAhead) startPiece(file store.File, at span) *piece {
	p := a.newPiece(at)
	ctx, cancel := context.WithCancel(context.Background())
	p.cancel = cancel
	go p.read(ctx, file)
	return p
}

func (p *piece) read(ctx context.Context, file store.File) {
	defer close(p.ready)
	p.data = p.owner.buffers.Get(p.size())
	p.err = parallel.Safely(func() error { return store.ReadFull(ctx, file, p.data, p.start) })
}

func (p *piece) free() {
	p.owner.buffers.Put(p.data)
	p.owner.held.Add(-p.size())
}

// await reports whether the piece has its bytes. Reading ahead only saves time, so a
// failure is left to the request that needs them.
func (p *piece) await(ctx context.Context) bool {
	if !p.isReady() {
		select {
		case <-p.ready:
		case <-ctx.Done():
			return false
		}
	}
	return p.err == nil
}

func (p *piece) isReady() bool {
	select {
	case <-p.ready:
		return true
	default:
		return false
	}
}

func (p *piece) bytesOf(part span) []byte { return p.data[part.start-p.start : part.stop-p.start] }

func (p *piece) Bytes([]byte) ([]byte, fuse.Status) { return p.data, fuse.OK }

// Slices makes go-fuse call Done only after it has sent the bytes. Given Bytes alone, it
// calls Done first, and the buffer could be filled again while it is being sent.
func (p *piece) Slices() ([][]byte, fuse.Status) { return [][]byte{p.data}, fuse.OK }

func (p *piece) Size() int { return len(p.data) }

// Done ends a piece, which may be nil.
func (p *piece) Done() {
	if p == nil {
		return
	}
	p.cancel()
	if p.isReady() {
		p.free()
		return
	}
	go func() {
		<-p.ready
		p.free()
	}()
}
