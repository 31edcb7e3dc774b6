package blocks

import (
	"sync/atomic"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/sys/buffers"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
)

const (
	// maxAhead is the most large blocks that are fetched ahead of one reader.
	maxAhead = 16
	// guessTimeout is how long an unread prefetched block counts against the limit on
	// further prefetching.
	guessTimeout = 10 * time.Second
)

type key struct {
	version string
	span
}

// A block is a span of a file, loaded or on its way.
type block struct {
	span
	done chan struct{}
	data []byte
	err  error

	// guess is nil unless the block holds more than a reader asked for.
	guess *guess
}

// A guess is the state of a large block that was fetched before it was asked for.
// It counts against the layer's unread bytes until it is settled: when half of it
// has been read, when it is evicted, or after guessTimeout.
type guess struct {
	layer   *Layer
	unread  atomic.Int64
	served  atomic.Int64
	onwards int64 // how many blocks to fetch ahead if this one proves useful
}

func (g *guess) settle() { g.layer.unread.Add(-g.unread.Swap(0)) }

// Evicted implements [cache.Evictee].
func (b *block) Evicted() {
	if b.guess != nil {
		b.guess.settle()
	}
}

// find returns the block for s, if there is one. It needs the layer's lock.
func (f *file) find(s span) *block {
	k := key{f.info.Version, s}
	if b := f.layer.loading[k]; b != nil {
		return b
	}
	b, _ := cache.Get[*block](f.layer.cache, k)
	return b
}

// start begins to load s, or returns nil if the budget has no room. It never
// waits, because the reader may hold a reservation. It needs the layer's lock.
func (f *file) start(s span, g *guess) *block {
	l := f.layer
	release, ok := l.cache.TryReserve(s.length())
	if !ok {
		return nil
	}
	k, b := key{f.info.Version, s}, &block{span: s, done: make(chan struct{}), guess: g}
	l.loading[k] = b
	go func() {
		b.data = buffers.Make(s.length())
		b.err = parallel.Safely(func() error { return store.ReadFull(l.lifetime, f.inner, b.data, s.start) })
		l.finish(k, b, release)
	}()
	return b
}

func (l *Layer) finish(k key, b *block, release func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.loading, k)
	release()
	if b.err == nil {
		l.cache.Put(cache.Data, k, b, b.length())
	} else {
		b.Evicted()
	}
	close(b.done)
}

// prefetch starts on the missing large blocks from first up to end. Unused
// guesses stay within half of the budget, so that they do not push each other
// out. It needs the layer's lock.
func (f *file) prefetch(first, end, onwards int64) {
	l, large := f.layer, f.largeBlocks()
	for index := first; index < min(end, large.count()); index++ {
		s := large.span(index)
		if f.find(s) != nil {
			continue
		}
		if l.unread.Load()+l.large > l.cache.Size()/2 {
			return
		}
		g := &guess{layer: l, onwards: onwards}
		g.unread.Store(s.length())
		l.unread.Add(s.length())
		if f.start(s, g) == nil {
			g.settle()
			return
		}
		time.AfterFunc(guessTimeout, g.settle)
	}
}

// useGuess notes that n bytes of the prefetched block b are being read. Once a quarter
// of it has been, the following blocks are prefetched, unless the reader reads ahead
// for itself.
func (f *file) useGuess(b *block, n int64, h hint) {
	g := b.guess
	served := g.served.Add(n)
	passed := func(mark int64) bool { return served-n < mark && mark <= served }
	if passed(b.length() / 2) {
		g.settle()
	}
	if passed(b.length()/4) && !h.readsAhead {
		next := f.largeBlocks().index(b.start) + 1
		f.layer.mu.Lock()
		defer f.layer.mu.Unlock()
		f.prefetch(next, next+g.onwards, min(2*g.onwards, maxAhead))
	}
}
