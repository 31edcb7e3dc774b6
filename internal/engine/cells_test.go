package engine_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// parseLine parses a 1-D array whose chunks are stored plainly.
func parseLine(length int64, dtype, fill, chunkShapes string) *meta.Array {
	return testenv.Must(meta.ParseV3(fmt.Appendf(nil, `{"zarr_format": 3, "node_type": "array", "shape": [%d], "data_type": %q, "fill_value": %s,
		"chunk_grid": {"name": "rectilinear", "configuration": {"kind": "inline", "chunk_shapes": [%s]}},
		"chunk_key_encoding": "default", "codecs": [{"name": "bytes", "configuration": {"endian": "little"}}]}`, length, dtype, fill, chunkShapes))).Array
}

func TestScanOfARectilinearGridDecodesEachChunkOnce(t *testing.T) {
	model := zarrtest.Array{
		Shape: []int64{32, 64, 128}, Chunks: []int64{1, 1, 1}, Size: 8,
		Lengths: [][]int64{{3, 20, 1, 10}, {16, 2, 9, 16, 21}, {40, 7, 7, 30, 1, 50}},
	}
	files, want := model.Files(""), model.Values(grid.Whole(model.Shape))
	for budget, spills := range map[int64]bool{64 << 20: false, 2 << 20: true} {
		synctest.Test(t, func(t *testing.T) {
			f := openWith(t, model, files, cache.Options{Size: budget, Dir: t.TempDir()})
			spilled := f.scan(t, f.reader(t), want, 0, len(want), 4099)
			f.settle(t)
			if f.Decoded() != 4*5*6 || (spilled > 0) != spills {
				t.Errorf("budget %d: %d chunks decoded, %d bytes spilled", budget, f.Decoded(), spilled)
			}
		})
	}
}

func TestAnyObjectOfARectilinearGridIsVisited(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for range 40 {
		f := open(t, zarrtest.RandomRectilinear(random, 12), 1<<20)
		for cell := range f.Metadata().Grid().Indices().Points() {
			testenv.Check(t, f.VisitObject(t.Context(), cell, func(index []int64, values engine.Values, err error) {
				if err != nil || !bytes.Equal(values.Bytes, f.model.Values(f.ChunkGrid().Cell(index))) {
					t.Errorf("%+v: chunk %v has wrong values, or error %v", f.model, index, err)
				}
			}))
		}
	}
}

func TestReadsAtTheEndOfATrillionChunks(t *testing.T) {
	const trillion int64 = 1e12
	metadata := parseLine(2*trillion+4, "uint8", "9", fmt.Sprintf("[1, [2, %d], 4]", trillion))
	files := zarrtest.NewStore(map[string][]byte{
		fmt.Sprint("c/", trillion): {1, 2}, fmt.Sprint("c/", trillion+1): {3, 4, 5, 6}, "c/0": {1, 2},
	})
	array := testenv.Must(engine.Open(files, metadata, engine.Options{Cache: cache.New(cache.Options{})}))
	got := make([]byte, 6)
	reader := testenv.Must(array.NewReader(nil))
	testenv.Check(t, reader.ReadFull(t.Context(), got, reader.Size()-6))
	if !bytes.Equal(got, []byte{9, 1, 2, 3, 4, 5}) {
		t.Errorf("the end is %v", got)
	}
	testenv.Check(t, array.Flip(0).Read(t.Context(), got, box(0, 6)))
	if !bytes.Equal(got, []byte{5, 4, 3, 2, 1, 9}) {
		t.Errorf("flipped, the start is %v", got)
	}
	testenv.WantFailure(t, array.Read(t.Context(), got, box(0, 6)), "c/0", "has 2 bytes, want 1")

	_, err := engine.NewWriter(files, metadata, engine.WriteOptions{})
	testenv.WantFailure(t, err, "rectilinear", "zarrfs convert")
}

func TestShardsOfEveryLengthMustHoldWholeChunks(t *testing.T) {
	model := zarrtest.Array{Shape: []int64{14}, Chunks: []int64{4}, Shards: []int64{}, Lengths: [][]int64{{6, 8}}, Size: 1}
	_, err := engine.Open(zarrtest.NewStore(nil), parse(t, model), engine.Options{Cache: cache.New(cache.Options{})})
	testenv.WantFailure(t, err, "does not divide the shards of length 6")
}

// Each array below shows the one before it, as a view of a layout's array does.
func TestWideningBehindAndBeforeAComputedArray(t *testing.T) {
	files := zarrtest.NewStore(map[string][]byte{"c/0": {0x80, 0x3f, 0x00, 0xc0}})
	document := testenv.Must(store.Stat(t.Context(), files, "c/0"))
	var want []byte
	for _, value := range []float32{1, -2, 0.5, 0.5} {
		want = binary.LittleEndian.AppendUint32(want, math.Float32bits(value))
	}
	budget := cache.New(cache.Options{})
	for _, chunkShapes := range []string{"2", "[2, 1, 1]"} {
		for _, widens := range [][]bool{{true}, {false, true}, {true, false}, {false, false, true}, {false, true, true}} {
			array := testenv.Must(engine.Open(files, parseLine(4, "bfloat16", "0.5", chunkShapes), engine.Options{Cache: budget, Widen: widens[0]}))
			for _, widen := range widens[1:] {
				shown := *array.Metadata()
				shown.Chunks = slices.Clone(array.ChunkShape())
				node := &catalog.Node{Node: meta.Node{Array: &shown}, File: shownAs{document, array}}
				array = testenv.Must(engine.OpenNode(files, node, engine.Options{Cache: budget, Widen: widen}))
			}
			got := make([]byte, len(want))
			if err := array.Read(t.Context(), got, box(0, 4)); err != nil || !bytes.Equal(got, want) {
				t.Errorf("chunks of %s, widened by %v: %x, error %v", chunkShapes, widens, got, err)
			}
		}
	}
}
