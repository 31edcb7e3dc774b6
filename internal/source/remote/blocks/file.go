package blocks

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/zarrfs/zarrfs/store"
)

type file struct {
	layer *Layer
	inner store.File
	info  store.Info
	// opened is set if the file was asked for as such, not for a range of it.
	// A read of its start is then likely to go on to its end.
	opened bool
}

func (f *file) Info() store.Info { return f.info }

func (f *file) largeBlocks() tiling { return tiling{f.info.Size, f.layer.large} }
func (f *file) smallBlocks() tiling { return tiling{f.info.Size, f.layer.large / smallPerLarge} }

func (f *file) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	p, end := store.Clamp(p, off, f.info.Size)
	unit := span{off, off + int64(len(p))}
	if f.opened && off == 0 && f.info.Size <= f.layer.large/2 {
		unit.end = f.info.Size
	}
	if err := f.read(ctx, p, off, unit); err != nil {
		return 0, err
	}
	return len(p), end
}

// read fills p. unit includes it, and is what the reader is known to be after.
func (f *file) read(ctx context.Context, p []byte, off int64, unit span) error {
	for len(p) > 0 {
		b := f.blockFor(span{off, off + int64(len(p))}, unit)
		if b == nil {
			return f.readDirectly(ctx, p, off)
		}
		n := min(int64(len(p)), b.end-off)
		f.use(b, n)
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
func (f *file) blockFor(want, unit span) *block {
	l := f.layer
	large, small := f.largeBlocks().around(want.start), f.smallBlocks().around(want.start)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range [...]span{large, small, unit, want} {
		if b := f.find(s); b != nil {
			return b
		}
	}
	if want.length() >= l.large {
		return nil
	}
	if unit.length() > l.large {
		unit = want
	}
	index := f.largeBlocks().index(want.start)
	first := index - index%windowBlocks
	density := l.misses.note(f.info.Version, first, unit)
	if density == dense {
		f.anticipate(index, first+windowBlocks, windowBlocks)
		f.anticipate(first, index, windowBlocks)
		if b := f.find(large); b != nil {
			return b
		}
	}
	if density != scattered && unit.length() <= small.length()/2 {
		l.misses.widen(small)
		return f.start(small, nil)
	}
	if unit == want && want.length() >= l.large/smallPerLarge {
		return nil // whoever reads this much at once keeps it too
	}
	return f.start(unit, nil)
}

// readDirectly reads into p, in parallel if it is long.
func (f *file) readDirectly(ctx context.Context, p []byte, off int64) error {
	pieces := tiling{int64(len(p)), maxBlock}
	if pieces.count() == 1 {
		return store.ReadFull(ctx, f.inner, p, off)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxAhead)
	for index := range pieces.count() {
		s := pieces.span(index)
		group.Go(func() error { return readSafely(ctx, f.inner, p[s.start:s.end], off+s.start) })
	}
	return group.Wait()
}
