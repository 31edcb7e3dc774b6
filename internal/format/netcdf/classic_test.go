package netcdf

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/zarrfs/zarrfs/internal/format/cdf"
	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func (s source) classic(t *testing.T) *filemap.Map {
	t.Helper()
	m, err := buildClassic(t.Context(), groupOf(t, zarrtest.NewStore(s), ""))
	testenv.Check(t, err)
	testenv.Check(t, m.Err())
	return m
}

func TestCDF5OnlyWhereSizesNeedIt(t *testing.T) {
	for dimensions, want := range map[string]cdf.Version{
		"x=1073741823":            cdf.Offset64,
		"x=1073741824":            cdf.Data64,
		"time=999 x=1073741823":   cdf.Offset64,
		"time=1 x=1073741824":     cdf.Data64,
		"time=2147483647":         cdf.Offset64,
		"time=2147483648":         cdf.Data64,
		"x=100000 time=100000000": cdf.Data64,
	} {
		signature := make([]byte, 4)
		_, err := source{}.floats("v", dimensions, "").classic(t).ReadAt(t.Context(), signature, 0)
		if err != nil || cdf.Version(signature[3]) != want {
			t.Errorf("v(%s) gives %q, %v", dimensions, signature, err)
		}
	}
}

func TestTheMapDoesNotGrowWithTheRecords(t *testing.T) {
	cost := func(steps int) int64 {
		time := fmt.Sprint("time=", steps)
		return source{}.floats("time", time, days).floats("v", time+" x=3", "").classic(t).Cost()
	}
	if few, many := cost(2), cost(2_000_000_000); few != many {
		t.Errorf("the map takes %d bytes for few records, and %d for many", few, many)
	}
}

func TestReadingStepByStepFetchesEachChunkOnce(t *testing.T) {
	// A layer of chunks fits the cache, and the arrays do not.
	const steps, side = 256, 64
	array := zarrtest.Array{Shape: []int64{steps, side, side}, Chunks: []int64{8, 16, 16}, Size: 4, Dimensions: []string{"time", "y", "x"}}
	files := zarrtest.Files(map[string]zarrtest.Array{"a": array, "b": array})
	for _, key := range []string{"a/zarr.json", "b/zarr.json"} {
		files[key] = bytes.Replace(files[key], []byte("uint32"), []byte("int32"), 1)
	}
	var mu sync.Mutex
	fetches, root := map[string]int{}, zarrtest.NewStore(files)
	m, err := buildClassic(t.Context(), groupOf(t, root, ""))
	testenv.Check(t, err)
	root.Before = func(key string) error {
		mu.Lock()
		defer mu.Unlock()
		fetches[key]++
		return nil
	}
	got := make([]byte, side*side*4)
	for slab := range int64(2 * steps) {
		for off := 0; off < len(got); off += 8192 { // as netCDF-C reads
			_, err := m.ReadAt(t.Context(), got[off:][:8192], sniffSize+slab*int64(len(got))+int64(off))
			testenv.Check(t, err)
		}
		int32Type.Big().Swap(got)
		if !bytes.Equal(got, array.Values(grid.Whole([]int64{1, side, side}).Shift([]int64{slab / 2, 0, 0}))) {
			t.Fatalf("slab %d differs", slab)
		}
	}
	mu.Lock()
	defer mu.Unlock()
	if most := slices.Max(slices.Collect(maps.Values(fetches))); most != 1 || len(fetches) != len(files)-2 {
		t.Errorf("%d of %d chunks were fetched, up to %d times", len(fetches), len(files)-2, most)
	}
}

func TestAValueThatFitsNoTypeIsNeverServed(t *testing.T) {
	const inexact = 1<<53 + 1
	chunk := testenv.Must(binary.Append(nil, binary.LittleEndian, []int64{1, inexact, -(1 << 60), 3}))
	small := source{"v/c/0": chunk}.array("v", "int64", "0", "x=4", "").classic(t)
	if notes := strings.Join(small.Notes, "\n"); !strings.Contains(notes, fmt.Sprint(`"/v": left out: netCDF-3 cannot hold the value `, inexact)) {
		t.Errorf("the notes are %q", notes)
	}

	large, p := source{"v/c/0": chunk}.array("v", "int64", "0", "x=4000000", "").classic(t), make([]byte, 8)
	_, err := large.ReadAt(t.Context(), p, sniffSize+8)
	testenv.WantFailure(t, err, fmt.Sprint("v: netCDF-3 cannot hold the value ", inexact))
	_, err = large.ReadAt(t.Context(), p, sniffSize+16)
	if got := math.Float64frombits(binary.BigEndian.Uint64(p)); err != nil || got != -(1<<60) {
		t.Errorf("its neighbour is %v, %v", got, err)
	}
}

func TestNarrowingAtTheLimitsOfEachType(t *testing.T) {
	for _, c := range []struct{ from, fits, overflows string }{
		{"uint8", "127", "128"},
		{"uint16", "32767", "32768"},
		{"uint32", "2147483647", "2147483648"},
		{"uint64", "2147483647", "18446744073709549568"},
		{"int64", "2147483647", "2147483648"},
		{"int64", "-2147483648", "-2147483649"},
		{"int64", "-1", "-9223372036854775808"},
	} {
		from := testenv.Must(meta.ParseType(c.from))
		for i, text := range []string{c.fits, c.overflows} {
			got := (&file{version: cdf.Offset64}).classicValue(value{number: from, elements: testenv.Must(from.ParseScalar([]byte(text)))})
			to := substitutes(from)[i]
			if !got.number.Equal(to) || !bytes.Equal(got.elements, testenv.Must(to.ParseScalar([]byte(text)))) {
				t.Errorf("the %s %s became %+v", from, text, got)
			}
		}
	}
}
