package engine_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const ttl = time.Hour

type fixture struct {
	*engine.Array
	model zarrtest.Array
	store *zarrtest.Store
	cache *cache.Cache
}

func open(t testing.TB, model zarrtest.Array, budget int64) fixture {
	t.Helper()
	return openWith(t, model, model.Files(""), cache.Options{Size: budget, Dir: t.TempDir()})
}

func openWith(t testing.TB, model zarrtest.Array, files map[string][]byte, options cache.Options) fixture {
	t.Helper()
	f := fixture{model: model, store: zarrtest.NewStore(files), cache: cache.New(options)}
	t.Cleanup(f.cache.Close)
	var err error
	f.Array, err = engine.Open(f.store, parse(t, model), engine.Options{Cache: f.cache, TTL: ttl, Log: slog.New(slog.DiscardHandler)})
	testenv.Check(t, err)
	return f
}

func parse(t testing.TB, model zarrtest.Array) *meta.Array {
	t.Helper()
	node, err := meta.ParseV3(model.Metadata())
	testenv.Check(t, err)
	return node.Array
}

func (f fixture) read(ctx context.Context, box grid.Box) ([]byte, error) {
	data := bytes.Repeat([]byte{0xa5}, int(box.Len())*f.model.Size)
	return data, f.Read(ctx, data, box)
}

func (f fixture) expect(t *testing.T, model zarrtest.Array, box grid.Box) {
	t.Helper()
	if got, err := f.read(t.Context(), box); err != nil || !bytes.Equal(got, model.Values(box)) {
		t.Errorf("reading %v: wrong values, or error %v", box, err)
	}
}

func (f fixture) expectWork(t *testing.T, requests, decoded int64) {
	t.Helper()
	if got := f.store.Requests.Swap(0); got != requests || f.Decoded() != decoded {
		t.Errorf("%d new requests and %d chunks decoded, want %d and %d", got, f.Decoded(), requests, decoded)
	}
}

func box(bounds ...int64) (b grid.Box) {
	for pair := range slices.Chunk(bounds, 2) {
		b.Start, b.Stop = append(b.Start, pair[0]), append(b.Stop, pair[1])
	}
	return b
}

// A derived array knows which element of the model each of its own is.
type derived struct {
	*engine.Array
	source func(index []int64) []int64
}

// derive applies random windows, flips and transpositions.
func derive(random *rand.Rand, array *engine.Array) derived {
	d := derived{array, func(index []int64) []int64 { return index }}
	for steps := random.IntN(4); steps > 0 && len(array.Shape()) > 0; steps-- {
		before, shape := d.source, d.Shape()
		switch axis := random.IntN(len(shape)); random.IntN(3) {
		case 0:
			window := grid.Whole(shape)
			window.Start[axis], window.Stop[axis] = random.Int64N(1+shape[axis]/3), shape[axis]-random.Int64N(1+shape[axis]/3)
			d = derived{d.Window(window), func(index []int64) []int64 {
				index[axis] += window.Start[axis]
				return before(index)
			}}
		case 1:
			d = derived{d.Flip(axis), func(index []int64) []int64 {
				index[axis] = shape[axis] - 1 - index[axis]
				return before(index)
			}}
		case 2:
			order := random.Perm(len(shape))
			d = derived{d.Transpose(order), func(index []int64) []int64 {
				original := make([]int64, len(index))
				for i, from := range order {
					original[from] = index[i]
				}
				return before(original)
			}}
		}
	}
	return d
}

func (d derived) appendValues(values []byte, model zarrtest.Array, region grid.Box) []byte {
	for index := range region.Points() {
		if grid.Within(index, d.Shape()) {
			values = model.AppendElement(values, d.source(slices.Clone(index)))
		} else {
			values = append(append(values, zarrtest.Fill), make([]byte, model.Size-1)...)
		}
	}
	return values
}

// randomModel returns regular arrays in the first 150 rounds, and then rectilinear ones.
func randomModel(random *rand.Rand, round int, maxLength int64) zarrtest.Array {
	if round < 150 {
		return zarrtest.Random(random, maxLength)
	}
	return zarrtest.RandomRectilinear(random, maxLength)
}

func TestAnyRegionEqualsTheModel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for round := range 300 {
		f := open(t, randomModel(random, round, 12), 1<<(8+random.IntN(14)))
		for range 6 {
			d := derive(random, f.Array)
			region := grid.Whole(d.Shape())
			for axis, length := range d.Shape() {
				region.Start[axis] = random.Int64N(length+1) - 1
				region.Stop[axis] = region.Start[axis] + random.Int64N(length+3)
			}
			got := make([]byte, int(region.Len())*f.model.Size)
			if err := d.Read(t.Context(), got, region); err != nil || !bytes.Equal(got, d.appendValues(nil, f.model, region)) {
				t.Fatalf("%+v: region %v of %v: wrong values, or error %v", f.model, region, d.Shape(), err)
			}
		}
		if stats := f.cache.Stats(); stats.Reserved != 0 || stats.Data+stats.Indexes > stats.Budget {
			t.Fatalf("%+v leaves %+v", f.model, stats)
		}
	}
}

func TestOriginFollowsWindowsAndFlips(t *testing.T) {
	f := open(t, zarrtest.Array{Shape: []int64{10, 20}, Chunks: []int64{3, 7}, Size: 1, Dimensions: []string{"y", "x"}}, 1<<20)
	a := f.Window(box(2, 9, 5, 15)).Flip(0).Transpose([]int{1, 0})
	if !slices.Equal(a.Origin(), []int64{5, 8}) || !slices.Equal(a.DimensionNames(), []string{"x", "y"}) {
		t.Errorf("origin %v, names %v", a.Origin(), a.DimensionNames())
	}
}

func plane(shards ...int64) zarrtest.Array {
	return zarrtest.Array{Shape: []int64{256, 256}, Chunks: []int64{64, 64}, Shards: shards, Size: 2, Compressor: "crc32c"}
}

func TestFetchesOnlyWhatItNeedsAndMergesNeighbours(t *testing.T) {
	const storedChunk, index = 64*64*2 + 4, 16 * 16
	f := open(t, plane(256, 256), 64<<20)
	f.expect(t, f.model, box(0, 1, 0, 256))
	f.expectWork(t, 1+1, 4)
	f.expect(t, f.model, box(0, 256, 70, 71))
	f.expectWork(t, 3, 7)
	f.expect(t, f.model, box(0, 64, 0, 256))
	f.expectWork(t, 0, 7)
	if got := f.store.Bytes.Load(); got != index+7*storedChunk {
		t.Errorf("fetched %d bytes", got)
	}
	f = open(t, plane(), 64<<20)
	f.expect(t, f.model, box(60, 70, 60, 70))
	f.expectWork(t, 4, 4)
}

func TestDistantStoreGetsManyRequestsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const delay = 30 * time.Millisecond
		f := open(t, zarrtest.Array{Shape: []int64{640, 8}, Chunks: []int64{1, 8}, Size: 1}, 64<<20)
		f.store.Before = func(string) error { time.Sleep(delay); return nil }
		start := time.Now()
		f.expect(t, f.model, grid.Whole(f.Shape()))
		if rounds := time.Since(start) / delay; rounds < 10 || rounds > 11 {
			t.Errorf("640 requests took %d round trips, want 64 at a time", rounds)
		}
	})
}

func TestConcurrentReadsShareLoadsThatNoneCanCancel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := open(t, plane(), 64<<20)
		f.store.Before = func(string) error { time.Sleep(time.Second); return nil }
		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if _, err := f.read(impatient, grid.Whole(f.Shape())); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		var readers sync.WaitGroup
		for range 5 {
			readers.Go(func() { f.expect(t, f.model, grid.Whole(f.Shape())) })
		}
		readers.Wait()
		synctest.Wait()
		f.expectWork(t, 16, 16)
		if f.cache.Stats().Reserved != 0 {
			t.Errorf("leaves %+v", f.cache.Stats())
		}
	})
}

func TestChunksAreRecheckedAfterTheTTL(t *testing.T) {
	for objects, model := range map[int64]zarrtest.Array{16: plane(), 4: plane(128, 128)} {
		synctest.Test(t, func(t *testing.T) {
			f, whole := open(t, model, 64<<20), grid.Whole(model.Shape)
			f.expect(t, model, whole)
			f.store.Requests.Store(0)
			time.Sleep(ttl + 1)
			f.expect(t, model, whole)
			f.expectWork(t, objects, 16)

			generation, next := f.Generation(), model
			next.Seed, next.Absent = 5, 0.5
			for key := range model.Files("") {
				f.store.Write(t, map[string][]byte{key: next.Files("")[key]})
			}
			f.expect(t, model, whole)
			if generation.Ended() {
				t.Error("a change was noticed without a request")
			}
			time.Sleep(ttl + 1)
			if asked := generation.Poll(t.Context(), 2); asked != 2 || !generation.Ended() {
				t.Errorf("asked about %d objects, and found %+v", asked, generation.Rewrites())
			}
			f.expect(t, next, whole)
		})
	}
}

func TestShardReplacedAfterItsIndexWasRead(t *testing.T) {
	f := open(t, plane(256, 256), 64<<20)
	f.expect(t, f.model, box(0, 1, 0, 1))
	next := f.model
	next.Seed, next.Absent = 1, 0.4
	f.store.Write(t, next.Files(""))
	f.expect(t, next, box(64, 256, 0, 256))
}

func TestFailureIsNeverFillAndIsNotKept(t *testing.T) {
	for _, model := range []zarrtest.Array{plane(), plane(128, 128)} {
		for _, fail := range []func(string) error{
			func(string) error { return errors.New("refused") },
			func(string) error { return store.ErrChanged },
			func(string) error { panic("broken backend") },
		} {
			f := open(t, model, 64<<20)
			f.store.Before = fail
			if _, err := f.read(t.Context(), box(0, 1, 0, 1)); err == nil || errors.Is(err, store.ErrNotFound) || !strings.Contains(err.Error(), "c/0/0") {
				t.Errorf("got %v", err)
			}
			f.store.Before = nil
			f.expect(t, model, grid.Whole(model.Shape))
		}
	}
}

func TestDamagedChunksAreNamed(t *testing.T) {
	sound := plane().Files("")["c/1/2"]
	for why, data := range map[string][]byte{
		"empty": {}, "short": sound[:100], "long": append(slices.Clone(sound), 0), "flipped": append([]byte{^sound[0]}, sound[1:]...),
	} {
		f := open(t, plane(), 64<<20)
		f.store.Write(t, map[string][]byte{"c/1/2": data})
		if _, err := f.read(t.Context(), grid.Whole(f.Shape())); err == nil || !strings.Contains(err.Error(), "c/1/2") {
			t.Errorf("%s: got %v", why, err)
		}
		f.expect(t, f.model, box(0, 256, 0, 128))
	}
}

func TestOversizedChunkIsRefusedAtOnce(t *testing.T) {
	model := zarrtest.Array{Shape: []int64{1 << 20, 1 << 20}, Chunks: []int64{1 << 20, 1 << 20}, Size: 1}
	_, err := engine.Open(zarrtest.NewStore(nil), parse(t, model), engine.Options{Cache: cache.New(cache.Options{})})
	if err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("got %v", err)
	}
}

// rechunked is a source that reads another array, as a concatenation does.
type rechunked struct {
	from   *engine.Array
	chunks []int64
	broken *atomic.Bool
}

func (s rechunked) Version(context.Context, []int64) (string, error) { return "", nil }

func (s rechunked) ReadChunk(ctx context.Context, index []int64, dst engine.Values) error {
	if s.broken.Load() {
		panic("broken source")
	}
	return s.from.Read(ctx, dst.Bytes, grid.Cell(index, s.chunks))
}

func TestSourceCanReadAnArrayInTheSameBudget(t *testing.T) {
	f := open(t, plane(128, 128), 32<<10)
	metadata := parse(t, zarrtest.Array{Shape: f.Shape(), Chunks: []int64{100, 100}, Size: 2})
	source := rechunked{f.Array, metadata.Chunks, new(atomic.Bool)}
	var err error
	f.Array, err = engine.New(metadata, source, engine.Options{Cache: f.cache, TTL: ttl})
	testenv.Check(t, err)
	source.broken.Store(true)
	if _, err := f.read(t.Context(), box(0, 1, 0, 1)); err == nil || !strings.Contains(err.Error(), "broken source") {
		t.Errorf("got %v", err)
	}
	source.broken.Store(false)
	f.expect(t, f.model, grid.Whole(f.Shape()))
}
