package tiff_test

import (
	"bytes"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/view/files"
)

// The groups whose arrays become a GeoTIFF, and the levels of an OME-TIFF.
const (
	mapGroup   = `{"zarr_format":3,"node_type":"group","attributes":{"proj:code":"EPSG:32633","spatial:transform":[1,0,0,0,-1,0]}}`
	imageGroup = `{"zarr_format":3,"node_type":"group","attributes":{"multiscales":[{"axes":["z","y","x"],"datasets":[{"path":"0"},{"path":"1"}]}]}}`
)

// sparse returns a store with no chunks, which has a TIFF of each kind.
func sparse(planes, side int64) *zarrtest.Store {
	array := func(side int64) []byte {
		return zarrtest.Array{Shape: []int64{planes, side, side}, Chunks: []int64{1, 64, 64}, Size: 2, Dimensions: []string{"z", "y", "x"}}.Metadata()
	}
	return zarrtest.NewStore(map[string][]byte{
		"map/zarr.json":    []byte(mapGroup),
		"map/a/zarr.json":  array(side),
		"cell/zarr.json":   []byte(imageGroup),
		"cell/0/zarr.json": array(side),
		"cell/1/zarr.json": array(side / 2),
	})
}

func open(t testing.TB, source store.Dir, key string) store.File {
	t.Helper()
	view, err := files.New(t.Context(), source, files.Options{Cache: cache.New(cache.Options{Size: 64 << 20}), TTL: 1 << 50, Log: slog.New(slog.DiscardHandler)})
	testenv.Check(t, err)
	node, err := store.Resolve(t.Context(), view, key)
	testenv.Check(t, err)
	file, _ := node.(store.File)
	return file
}

func head(t testing.TB, file store.File) []byte {
	t.Helper()
	p := make([]byte, 64)
	_, err := file.ReadAt(t.Context(), p, 0)
	testenv.Check(t, err)
	return p
}

func TestOpeningDoesNotGrowWithTheData(t *testing.T) {
	for _, key := range []string{"map/a.tif", "cell/0.tif", "cell/image.ome.tif"} {
		measure := func(planes, side int64) (requests int64, allocations float64) {
			source := sparse(planes, side)
			allocations = testing.AllocsPerRun(1, func() { head(t, open(t, source, key)) })
			return source.Requests.Load(), allocations
		}
		planes := int64(10_000)
		if strings.HasPrefix(key, "map") {
			planes = 4 // each band has a description
		}
		fewRequests, fewAllocations := measure(4, 128)
		if requests, allocations := measure(planes, 1<<19); requests != fewRequests || allocations > 2*fewAllocations {
			t.Errorf("%s: %d requests and %v allocations, against %d and %v when small", key, requests, allocations, fewRequests, fewAllocations)
		}
	}
}

func TestRoundedValuesAreShownOnlyOnRequest(t *testing.T) {
	source := zarrtest.NewStore(zarrtest.Array{Shape: []int64{2, 2}, Chunks: []int64{2, 2}, Size: 8}.Files("a"))
	for _, formats := range [][]string{nil, {"tif"}, {"tif32"}} {
		view, err := files.New(t.Context(), source, files.Options{Cache: cache.New(cache.Options{Size: 8 << 20}), Formats: formats})
		testenv.Check(t, err)
		if _, err := view.Lookup(t.Context(), "a.float32.tif"); (err == nil) != slices.Contains(formats, "tif32") {
			t.Errorf("with the formats %v: %v", formats, err)
		}
	}
}

func TestBigTIFFOnlyWhenItMustBe(t *testing.T) {
	for side, want := range map[int64]string{46_272: "II*", 46_400: "II+"} {
		file := open(t, sparse(1, side), "map/a.tif")
		if got := head(t, file); !bytes.HasPrefix(got, []byte(want)) || (file.Info().Size >= 1<<32) != (want == "II+") {
			t.Errorf("a file of %d bytes starts with %q", file.Info().Size, got[:4])
		}
	}
}

func BenchmarkTileOffsets(b *testing.B) {
	file, p := open(b, sparse(4, 1<<19), "cell/image.ome.tif"), make([]byte, 128<<10)
	b.SetBytes(int64(len(p)))
	b.ReportAllocs()
	for b.Loop() {
		_, err := file.ReadAt(b.Context(), p, 1<<20)
		testenv.Check(b, err)
	}
}
