package engine_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// volume has 8 MiB in 256 chunks, and in two slabs.
func volume() zarrtest.Array {
	return zarrtest.Array{Shape: []int64{32, 128, 256}, Chunks: []int64{16, 16, 16}, Shards: []int64{32, 64, 128}, Size: 8, Compressor: "crc32c"}
}

// The volume is made once, since that takes longer than the tests of it.
var (
	volumeFiles  = sync.OnceValue(func() map[string][]byte { return volume().Files("") })
	volumeValues = sync.OnceValue(func() []byte { return volume().Values(grid.Whole(volume().Shape)) })
)

func openVolume(t testing.TB, budget int64) fixture {
	t.Helper()
	return openWith(t, volume(), volumeFiles(), cache.Options{Size: budget, Dir: t.TempDir()})
}

// settle lets the test's clock run until scans have ended, and checks that they left nothing.
func (f fixture) settle(t *testing.T) {
	t.Helper()
	time.Sleep(2 * time.Minute)
	synctest.Wait()
	if stats := f.cache.Stats(); stats.Reserved != 0 || stats.Spilled != 0 {
		t.Errorf("idle scans leave %+v", stats)
	}
}

func (f fixture) reader(t testing.TB, tile ...int64) *engine.Reader {
	t.Helper()
	r, err := f.NewReader(tile)
	testenv.Check(t, err)
	return r
}

// scan reads want from start to stop, and returns the most that was spilled.
func (f fixture) scan(t *testing.T, r *engine.Reader, want []byte, start, stop, step int) (spilled int64) {
	t.Helper()
	p := make([]byte, step)
	for off := start; off < stop; off += step {
		p = p[:min(step, stop-off)]
		if err := r.ReadFull(t.Context(), p, int64(off)); err != nil || !bytes.Equal(p, want[off:off+len(p)]) {
			t.Errorf("%d bytes at %d: wrong values, or error %v", len(p), off, err)
			break
		}
		stats := f.cache.Stats()
		spilled = max(spilled, stats.Spilled)
		if stats.Data+stats.Indexes > stats.Budget {
			t.Errorf("over budget: %+v", stats)
		}
	}
	return spilled
}

func tiled(model zarrtest.Array, d derived, tile []int64) (row []byte) {
	if tile == nil {
		return d.appendValues(nil, model, grid.Whole(d.Shape()))
	}
	for index := range grid.Whole(grid.Count(d.Shape(), tile)).Points() {
		row = d.appendValues(row, model, grid.Cell(index, tile))
	}
	return row
}

func TestAnyScanEqualsTheModel(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	spills := 0
	for round := range 250 {
		synctest.Test(t, func(t *testing.T) {
			model := randomModel(random, round, 30)
			if model.Compressor == "zstd" {
				model.Compressor = "" // its shared channels cannot cross into a bubble
			}
			f := open(t, model, 1<<(7+random.IntN(10)))
			d := derive(random, f.Array)
			var tile []int64
			if random.IntN(2) == 0 {
				for _, length := range d.Shape() {
					tile = append(tile, 1+random.Int64N(length+2))
				}
			}
			want := tiled(f.model, d, tile)
			r, err := d.NewReader(tile)
			if err != nil || r.Size() != int64(len(want)) {
				t.Fatalf("%+v: size %d, want %d, error %v", f.model, r.Size(), len(want), err)
			}
			for range 2 {
				if f.scan(t, r, want, random.IntN(1+len(want)/4), len(want), 1+len(want)/50+random.IntN(1+len(want)/8)) > 0 {
					spills++
				}
			}
			f.settle(t)
			if t.Failed() {
				t.Fatalf("%+v as %v in tiles of %v", f.model, d.Shape(), tile)
			}
		})
	}
	if spills < 20 {
		t.Errorf("only %d scans spilled", spills)
	}
}

func TestScanDecodesEachChunkOnce(t *testing.T) {
	model := volume()
	rows := map[string][]byte{"[]": volumeValues()}
	for _, c := range []struct {
		budget int64
		step   int
		tile   []int64
		spills bool
	}{
		{64 << 20, 1 << 20, nil, false},
		{12 << 20, 4099, nil, false},
		{4 << 20, 1 << 20, nil, true},
		{4 << 20, 4099, nil, true},
		{2 << 20, 4096, []int64{16, 16, 16}, false},
		{4 << 20, 4096, []int64{1, 48, 48}, true},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f, key := openVolume(t, c.budget), fmt.Sprint(c.tile)
				if rows[key] == nil {
					rows[key] = tiled(model, derived{f.Array, func(index []int64) []int64 { return index }}, c.tile)
				}
				spilled := f.scan(t, f.reader(t, c.tile...), rows[key], 0, len(rows[key]), c.step)
				f.settle(t)
				if f.Decoded() != 256 || (spilled > 0) != c.spills {
					t.Errorf("%d chunks decoded, %d bytes spilled", f.Decoded(), spilled)
				}
			})
		})
	}
}

func TestChunkLargerThanTheBudgetIsDecodedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := open(t, zarrtest.Array{Shape: []int64{512, 1024}, Chunks: []int64{512, 512}, Size: 8}, 1<<20)
		want, r := f.model.Values(grid.Whole(f.Shape())), f.reader(t)
		f.scan(t, r, want, 3<<20, 3<<20+10000, 1000)
		f.scan(t, r, want, 0, len(want), 32<<10)
		f.settle(t)
		if f.Decoded() != 2 {
			t.Errorf("%d chunks decoded", f.Decoded())
		}
	})
}

func TestDecodesAheadOfScansOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := openVolume(t, 64<<20)
		want, r := volumeValues(), f.reader(t)
		f.scan(t, r, want, 6<<20, 6<<20+100, 100)
		synctest.Wait()
		f.expectWork(t, 2, 1)
		f.scan(t, r, want, 0, 1<<20, 1<<20)
		synctest.Wait()
		before := f.store.Requests.Load()
		f.scan(t, r, want, 1<<20, len(want), 1<<20)
		f.settle(t)
		if f.store.Requests.Load() != before {
			t.Errorf("the second slab was not fetched during the first")
		}
	})
}

func TestScansSideBySideAndOutOfOrder(t *testing.T) {
	const request = 128 << 10
	want := volumeValues()
	// Each reader's first request, of 64 chunks, comes before there is a scan.
	// Only the larger budget is sure to keep those.
	for budget, most := range map[int64]int64{4 << 20: 256 + 2*64, 16 << 20: 256} {
		synctest.Test(t, func(t *testing.T) {
			f := openVolume(t, budget)
			r := f.reader(t)
			for off := 0; off < len(want)/2; off += 2 * request {
				for _, start := range []int{off + request, len(want)/2 + off + request, off, len(want)/2 + off} {
					f.scan(t, r, want, start, start+request, request)
				}
			}
			f.settle(t)
			if f.Decoded() > most {
				t.Errorf("budget %d: %d chunks decoded", budget, f.Decoded())
			}
		})
	}
}

func TestManyConcurrentScans(t *testing.T) {
	want := volumeValues()
	for _, budget := range []int64{4 << 20, 12 << 20} {
		synctest.Test(t, func(t *testing.T) {
			f := openVolume(t, budget)
			readers := []*engine.Reader{f.reader(t), f.reader(t)} // as a.npy and a.raw are
			var scans sync.WaitGroup
			for i := range 6 {
				scans.Go(func() { f.scan(t, readers[i%2], want, i<<20, len(want), 300<<10+i) })
			}
			scans.Wait()
			f.settle(t)
			if f.Decoded() > 6*256 {
				t.Errorf("budget %d: %d chunks decoded, more than once for each scan", budget, f.Decoded())
			}
		})
	}
}

// A file is built again whenever its array changes, also in the middle of a scan.
func TestNewReaderTakesOverAScan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const step = 1 << 20
		f, want := openVolume(t, 4<<20), volumeValues()
		var spilled int64
		for off := 0; off < len(want); off += step {
			spilled = max(spilled, f.scan(t, f.reader(t), want, off, off+step, step))
		}
		f.settle(t)
		if f.Decoded() != 256 || spilled == 0 || spilled > int64(len(want)) {
			t.Errorf("%d chunks decoded, %d bytes spilled", f.Decoded(), spilled)
		}
	})
}

func TestScansOfOtherLayoutsStayApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := open(t, zarrtest.Array{Shape: []int64{8, 8}, Chunks: []int64{4, 4}, Size: 8}, 64) // where any read is a scan
		half := grid.Whole([]int64{4, 8})
		for i, d := range []derived{
			{f.Array, func(at []int64) []int64 { return at }},
			{f.Flip(0), func(at []int64) []int64 { return []int64{7 - at[0], at[1]} }},
			{f.Flip(1), func(at []int64) []int64 { return []int64{at[0], 7 - at[1]} }},
			{f.Transpose([]int{1, 0}), func(at []int64) []int64 { return []int64{at[1], at[0]} }},
			{f.Window(half), func(at []int64) []int64 { return at }},
			{f.Window(half.Shift([]int64{4, 0})), func(at []int64) []int64 { return []int64{4 + at[0], at[1]} }},
		} {
			for _, tile := range [][]int64{{4, 4}, {2, 8}} {
				want := tiled(f.model, d, tile)
				r, err := d.NewReader(tile)
				testenv.Check(t, err)
				if r.Size() != int64(len(want)) || f.scan(t, r, want, 0, len(want)/2, 64) == 0 || t.Failed() {
					t.Fatalf("array %d in tiles of %v is wrong, or was not scanned", i, tile)
				}
			}
		}
		f.settle(t)
	})
}

func TestScanFailsOnlyWhereItTouchesDamage(t *testing.T) {
	want, shard := volumeValues(), bytes.Clone(volumeFiles()["c/0/0/0"])
	shard[32*(16*16*16*8+4)] ^= 1 // chunk 1/0/0
	for _, budget := range []int64{4 << 20, 64 << 20} {
		synctest.Test(t, func(t *testing.T) {
			const row = 256 * 8
			f := openVolume(t, budget)
			f.store.Write(t, map[string][]byte{"c/0/0/0": shard})
			r, p := f.reader(t), make([]byte, 8*row)
			for off := 0; off < len(want); off += len(p) {
				z, y := off/row/128, off/row%128
				err := r.ReadFull(t.Context(), p, int64(off))
				if (err != nil) != (z >= 16 && y < 16) || err == nil && !bytes.Equal(p, want[off:off+len(p)]) {
					t.Fatalf("plane %d, row %d: %v", z, y, err)
				}
			}
			f.settle(t)
		})
	}
}

func TestScanSeesChangesAfterTheTTL(t *testing.T) {
	after := volume()
	after.Seed = 9
	old, want, files := volumeValues(), after.Values(grid.Whole(after.Shape)), after.Files("")
	for _, budget := range []int64{4 << 20, 64 << 20} {
		synctest.Test(t, func(t *testing.T) {
			const shortTTL = 100 * time.Millisecond // so that the scan keeps its blocks
			f := openVolume(t, budget)
			var err error
			f.Array, err = engine.Open(f.store, f.Metadata(), engine.Options{Cache: f.cache, TTL: shortTTL})
			testenv.Check(t, err)
			r := f.reader(t)
			f.scan(t, r, old, 0, 1<<20, 1<<20)
			synctest.Wait()
			f.store.Write(t, files)
			time.Sleep(shortTTL + 1)
			f.scan(t, r, want, 1<<20, len(want), 1<<20)
			f.settle(t)
		})
	}
}

func TestScanGoesOnWithoutRoomToSpill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := openWith(t, volume(), volumeFiles(), cache.Options{Size: 4 << 20, Dir: t.TempDir(), DirSize: 1 << 20})
		want := volumeValues()
		if spilled := f.scan(t, f.reader(t), want, 0, len(want), 1<<20); spilled > 1<<20 {
			t.Errorf("%d bytes spilled", spilled)
		}
		f.settle(t)
	})
}

func TestScanYieldsToALargeReservation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := openVolume(t, 12<<20)
		want, r := volumeValues(), f.reader(t)
		f.scan(t, r, want, 0, 1<<20, 1<<20)
		go func() {
			if release, err := f.cache.Reserve(t.Context(), f.cache.Size()); err == nil {
				release()
			}
		}()
		synctest.Wait()
		f.scan(t, r, want, 1<<20, len(want), 1<<20)
		f.settle(t)
	})
}

// A reader of Zarr v2 has no cache, and reads a whole layer for each step.
func TestALayerThatIsScannedAgainStaysInTheCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const layer, chunks = 4 << 20, 128
		f, tile := openVolume(t, 12<<20), []int64{16, 16, 16}
		want := tiled(f.model, derived{f.Array, func(index []int64) []int64 { return index }}, tile)
		r := f.reader(t, tile...)
		for range 10 {
			f.scan(t, r, want, 0, layer, 32<<10)
			synctest.Wait()
		}
		f.settle(t)
		if f.Decoded() > 3*chunks {
			t.Errorf("%d chunks decoded for a layer of %d", f.Decoded(), chunks)
		}
	})
}

func TestTinyChunksOfAScanDoNotFillTheCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const budget = 32 << 20
		f := open(t, zarrtest.Array{Shape: []int64{1 << 20}, Chunks: []int64{8}, Shards: []int64{1 << 14}, Size: 8}, budget)
		want := f.model.Values(grid.Whole(f.Shape()))
		f.scan(t, f.reader(t), want, 0, len(want), 64<<10)
		f.settle(t)
		if stats := f.cache.Stats(); stats.Evictions > 0 {
			t.Errorf("8 MiB of values overflowed the cache: %+v", stats)
		}
	})
}
