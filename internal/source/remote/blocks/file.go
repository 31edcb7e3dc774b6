package blocks

import (
	"context"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
)

type file struct {
	layer *Layer
	inner store.File
	info  store.Info
	// opened is set if the file was looked up, and not fetched for a range of it. A read
	// of its start is then likely to go on to its end.
	opened bool
}

// Info clears Local, because only files that are slow to read are wrapped.
func (f *file) Info() store.Info {
	info := f.info
	info.Local = false
	return info
}

func (f *file) largeBlocks() tiling { return tiling{f.info.Size, f.layer.large} }
func (f *file) smallBlocks() tiling { return tiling{f.info.Size, f.layer.large / smallPerLarge} }

func (f *file) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	p, end := store.Clamp(p, off, f.info.Size)
	whole := span{off, off + int64(len(p))}
	if f.opened && off == 0 && f.info.Size <= f.layer.large/2 {
		whole.end = f.info.Size
	}
	if err := f.read(ctx, p, off, hint{whole: whole}); err != nil {
		return 0, err
	}
	return len(p), end
}

// read fills p, which lies within the range of the hint.
func (f *file) read(ctx context.Context, p []byte, off int64, h hint) error {
	for len(p) > 0 {
		b := f.blockFor(span{off, off + int64(len(p))}, h)
		if b == nil {
			return f.readDirectly(ctx, p, off)
		}
		n := min(int64(len(p)), b.end-off)
		if b.guess != nil {
			f.useGuess(b, n, h)
		}
		select {
		case <-b.done:
		case <-ctx.Done():
			return ctx.Err()
		}
		if b.err != nil {
			return b.err
		}
		copy(p, b.data[off-b.start:])
		p, off = p[n:], off+n
	}
	return nil
}

// blockFor returns a block that holds the start of want, or nil if want is best
// read straight into the caller's buffer.
func (f *file) blockFor(want span, h hint) *block {
	l, whole := f.layer, h.whole
	large, small := f.largeBlocks().around(want.start), f.smallBlocks().around(want.start)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range [...]span{large, small, whole, want} {
		if b := f.find(s); b != nil {
			return b
		}
	}
	if want.length() >= l.large {
		return nil
	}
	if whole.length() > l.large {
		whole = want
	}
	index := f.largeBlocks().index(want.start)
	window := index - index%windowBlocks
	density := l.misses.note(f.info.Version, window, whole)
	if density == dense {
		if h.readsAhead {
			f.prefetch(index, index+1, windowBlocks)
		} else {
			f.prefetch(index, window+windowBlocks, windowBlocks)
			f.prefetch(window, index, windowBlocks)
		}
		if b := f.find(large); b != nil {
			return b
		}
	}
	if density != scattered && whole.length() <= small.length()/2 {
		l.misses.widen(small)
		return f.start(small, nil)
	}
	if whole == want && want.length() >= l.large/smallPerLarge {
		return nil // a reader of this much at once keeps it itself
	}
	return f.start(whole, nil)
}

// readDirectly reads into p, in parallel if it is long.
func (f *file) readDirectly(ctx context.Context, p []byte, off int64) error {
	pieces := tiling{int64(len(p)), maxBlock}
	if pieces.count() == 1 {
		return store.ReadFull(ctx, f.inner, p, off)
	}
	spans := make([]span, pieces.count())
	for i := range spans {
		spans[i] = pieces.span(int64(i))
	}
	return parallel.Slice(ctx, parallel.Requests, spans, func(ctx context.Context, s span) error {
		return store.ReadFull(ctx, f.inner, p[s.start:s.end], off+s.start)
	})
}
