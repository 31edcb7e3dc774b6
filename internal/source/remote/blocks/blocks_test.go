package blocks

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
	"github.com/zarrfs/zarrfs/store/storetest"
)

const (
	mib       = 1 << 20
	indexSize = 32<<10 + 4
)

var pattern = sync.OnceValue(func() []byte {
	data := make([]byte, mib+13) // no block size divides it
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
})

func content(p []byte, off int64) []byte {
	for done := 0; done < len(p); {
		done += copy(p[done:], pattern()[(off+int64(done))%int64(len(pattern())):])
	}
	return p
}

// slowFile counts the reads that reach it.
type slowFile struct {
	size            int64
	requests, bytes atomic.Int64
	before          func(p []byte) error
}

func (f *slowFile) Info() store.Info { return store.Info{Size: f.size, Version: "v"} }

func (f *slowFile) ReadAt(_ context.Context, p []byte, off int64) (int, error) {
	f.requests.Add(1)
	f.bytes.Add(int64(len(p)))
	if f.before != nil {
		if err := f.before(p); err != nil {
			return 0, err
		}
	}
	return len(content(p, off)), nil
}

func wrap(t *testing.T, budget int64, inner *slowFile) *file {
	layer := New(cache.New(cache.Options{Size: budget}))
	t.Cleanup(layer.Close)
	return &file{layer: layer, inner: inner, info: inner.Info()}
}

func check(t *testing.T, f store.File, base, off, length int64) {
	t.Helper()
	got, err := store.ReadRange(t.Context(), f, store.Range{Offset: off, Length: length})
	if err != nil || !bytes.Equal(got, content(make([]byte, len(got)), base+off)) {
		t.Errorf("%d bytes at %d: wrong bytes, or %v", length, base+off, err)
	}
}

// idle waits until nothing is being loaded.
func idle(f *file) {
	for f.layer.cache.Stats().Reserved > 0 {
		time.Sleep(time.Millisecond)
	}
}

func TestContract(t *testing.T) {
	for _, budget := range []int64{1, mib, 512 * mib} {
		storetest.RunWriter(t, New(cache.New(cache.Options{Size: budget})).Wrap(memory.New(nil)).(store.Dir))
	}
}

func TestAllChunksOfAShardTakeFewRequests(t *testing.T) {
	orders := map[string]func(i, n int) int{
		"forwards":  func(i, _ int) int { return i },
		"backwards": func(i, n int) int { return n - 1 - i },
		"strided":   func(i, n int) int { return i%8*(n/8) + i/8 },
		"scrambled": func(i, n int) int { return (i*1237 + 5) % n },
	}
	for name, order := range orders {
		for _, c := range []struct{ chunks, readers int }{{2048, 1}, {2048, 32}, {64, 1}, {16, 1}} {
			inner := &slowFile{size: 32*mib + indexSize}
			f, chunk := wrap(t, 512*mib, inner), int64(32*mib/c.chunks)
			var next atomic.Int64
			var running sync.WaitGroup
			for range c.readers {
				running.Go(func() {
					for i := int(next.Add(1) - 1); i < c.chunks; i = int(next.Add(1) - 1) {
						start := int64(order(i, c.chunks)) * chunk
						section := vfs.WholeSection(f, start, chunk)
						for off := int64(0); off < chunk; off += 128 << 10 { // as the kernel reads
							check(t, section, start, off, 128<<10)
						}
					}
				})
			}
			running.Wait()
			// One more request fetches the index.
			if requests, fetched := inner.requests.Load(), inner.bytes.Load(); requests > 11 || fetched > 48*mib {
				t.Errorf("%s, %+v: %d requests for %d bytes", name, c, requests, fetched)
			}
		}
	}
}

func TestScatteredChunksFetchThemselves(t *testing.T) {
	const chunk = 300_000
	inner := &slowFile{size: 32 * mib}
	f := wrap(t, 512*mib, inner)
	for _, start := range []int64{20 * mib, 0, 7*mib + 3, 20 * mib} {
		for off := int64(0); off < chunk; off += 16 << 10 {
			check(t, vfs.WholeSection(f, start, chunk), start, off, 16<<10)
		}
	}
	if requests, fetched := inner.requests.Load(), inner.bytes.Load(); requests != 3 || fetched != 3*chunk {
		t.Errorf("%d requests for %d bytes", requests, fetched)
	}
}

func TestRandomSamplingOfMuchDataStaysCheap(t *testing.T) {
	const samples, chunk = 3000, 18 << 10
	inner := &slowFile{size: 20 << 30}
	f, random := wrap(t, 512*mib, inner), rand.New(rand.NewPCG(1, 2))
	for range samples {
		check(t, f, 0, random.Int64N(inner.size/chunk)*chunk, chunk)
	}
	if fetched := inner.bytes.Load(); fetched > samples*chunk*3/2 {
		t.Errorf("fetched %d bytes for %d", fetched, samples*chunk)
	}
}

func TestAScanIsReadAheadOnceAndWithinBudget(t *testing.T) {
	const budget = 8 * mib
	inner := &slowFile{size: 64 * mib}
	f := wrap(t, budget, inner)
	for off := int64(0); off < inner.size; off += 32 << 10 {
		check(t, f, 0, off, 32<<10)
		if off%mib == 0 {
			idle(f)
			if ahead := inner.bytes.Load() - off; off >= 8*mib && off < 56*mib && ahead < 3*mib {
				t.Fatalf("at %d only %d bytes are read ahead", off, ahead)
			}
		}
		if stats := f.layer.cache.Stats(); stats.Data+stats.Reserved > budget {
			t.Fatalf("over budget: %+v", stats)
		}
	}
	if requests, fetched := inner.requests.Load(), inner.bytes.Load(); requests > 70 || fetched > 65*mib {
		t.Errorf("%d requests for %d bytes", requests, fetched)
	}
}

func TestAReaderThatReadsAheadIsMergedButNotOvertaken(t *testing.T) {
	const chunk, read = 32 << 10, 2 * maxBlock
	inner := &slowFile{size: 8 * maxBlock}
	f := wrap(t, 512*mib, inner)
	for off := int64(0); off < read; off += chunk {
		check(t, vfs.WithHint(f, off, chunk, true), 0, off, chunk)
	}
	idle(f)
	if requests, fetched := inner.requests.Load(), inner.bytes.Load(); requests > 8 || fetched > read+3*mib {
		t.Errorf("%d requests for %d bytes", requests, fetched)
	}
}

func TestASectionPassesHintsOn(t *testing.T) {
	const start, offset, chunk = 5000, 700, 300_000
	inner := &slowFile{size: 32 * mib}
	section := vfs.WholeSection(store.Section(wrap(t, 512*mib, inner), start, mib), offset, chunk)
	for off := int64(0); off < chunk; off += 16 << 10 {
		check(t, section, start+offset, off, 16<<10)
	}
	if requests, fetched := inner.requests.Load(), inner.bytes.Load(); requests != 1 || fetched != chunk {
		t.Errorf("%d requests for %d bytes", requests, fetched)
	}
}

func TestLongReadsGoStraightIntoTheBufferInParallel(t *testing.T) {
	p := make([]byte, 3*maxBlock)
	var together sync.WaitGroup
	together.Add(3)
	inner := &slowFile{size: 1 << 30, before: func(piece []byte) error {
		together.Done()
		together.Wait()
		if first := &piece[0]; first != &p[0] && first != &p[maxBlock] && first != &p[2*maxBlock] {
			return errors.New("read into another buffer")
		}
		return nil
	}}
	testenv.Check(t, store.ReadFull(t.Context(), wrap(t, 512*mib, inner), p, 5))
	if !bytes.Equal(p, content(make([]byte, len(p)), 5)) {
		t.Error("wrong bytes")
	}
}

func TestALoadIsSharedAndOutlivesItsStarter(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	proceed := make(chan struct{})
	inner := &slowFile{size: mib, before: func([]byte) error { cancel(); <-proceed; return nil }}
	f := wrap(t, 512*mib, inner)
	if _, err := f.ReadAt(ctx, make([]byte, 100), 7); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	close(proceed)
	check(t, f, 0, 7, 100)
	if inner.requests.Load() != 1 {
		t.Errorf("%d requests", inner.requests.Load())
	}
}

func TestFailuresAreReportedAndNotKept(t *testing.T) {
	for _, fail := range []func([]byte) error{
		func([]byte) error { return store.ErrChanged },
		func([]byte) error { panic("a bug") },
	} {
		inner := &slowFile{size: 32 * mib, before: fail}
		f := wrap(t, 512*mib, inner)
		for off := int64(0); off < 10_000; off += 1000 {
			if _, err := f.ReadAt(t.Context(), make([]byte, 1000), off); err == nil {
				t.Error("no error")
			}
		}
		idle(f)
		inner.before = nil
		check(t, f, 0, 0, 10_000)
	}
}

func TestRandomReadsUnderPressure(t *testing.T) {
	f := wrap(t, mib, &slowFile{size: 5*mib + 77})
	var running sync.WaitGroup
	for seed := range uint64(8) {
		running.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 300 {
				start := random.Int64N(5 * mib)
				length := min(random.Int64N(1<<random.IntN(19))+1, f.info.Size-start)
				check(t, f, 0, start, length)
				check(t, vfs.WholeSection(f, start, length), start, random.Int64N(length), random.Int64N(length+9))
			}
		})
	}
	running.Wait()
}
