package netcdf_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/source/netcdf"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

func TestChunksHoldTheBytesOfTheirExtent(t *testing.T) {
	const offset, elementSize = 12, 2
	data := testenv.Noise(1, 10<<20)
	file, random := store.Bytes(data, time.Time{}), rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct {
		shape          []int64
		stride, chunks int64
	}{
		{nil, 0, 1},
		{[]int64{0, 5}, 0, 0},
		{[]int64{1_299_709}, 0, 3},
		{[]int64{2, 1031, 1021}, 0, 6},
		{[]int64{1_000_003}, 8, 2},
		{[]int64{7, 3}, 6, 1},
		{[]int64{29, 3}, 300_000, 1},
		{[]int64{53, 10_007}, 30_000, 2},
		{[]int64{3, 601, 1009}, 3 << 20, 6},
	} {
		variable := netcdf.Variable{Shape: c.shape, Type: typeNamed("int16")}
		spec, notes, err := variable.Unchunked(netcdf.Extent{File: file, Offset: offset, Stride: c.stride})
		testenv.Check(t, err)
		chunks := spec.Metadata.Grid()
		if count := grid.Product(chunks.Counts()...); count != c.chunks || notes != nil {
			t.Errorf("%v: got %d chunks of %v and the notes %q, want %d", c.shape, count, spec.Metadata.Chunks, notes, c.chunks)
		}
		whole := data[offset:]
		if c.stride != 0 {
			whole = nil
			for record := range c.shape[0] {
				whole = append(whole, data[offset+record*c.stride:][:grid.Product(c.shape[1:]...)*elementSize]...)
			}
		}
		for index := range chunks.Indices().Points() {
			box := chunks.Clipped(index)
			want := make([]byte, chunks.Cell(index).Len()*elementSize)
			copy(want, whole[grid.Ravel(box.Start, c.shape)*elementSize:][:box.Len()*elementSize])
			chunk := testenv.Must(spec.Stored(t.Context(), index))
			for _, start := range []int{0, random.IntN(len(want))} {
				got := bytes.Repeat([]byte{1}, len(want)-start-random.IntN(min(start, len(want)-start-1)+1))
				testenv.Check(t, store.ReadFull(t.Context(), chunk, got, int64(start)))
				if chunk.Info().Size != int64(len(want)) || !bytes.HasPrefix(want[start:], got) {
					t.Errorf("%v: chunk %v differs when %d bytes are read at %d", c.shape, index, len(got), start)
				}
			}
		}
	}
}

func TestAFileThatIsCutShortLosesOnlyItsLastChunks(t *testing.T) {
	variable := netcdf.Variable{Shape: []int64{3, 1 << 16}, Type: typeNamed("uint8")}
	spec, notes, err := variable.Unchunked(netcdf.Extent{File: store.Bytes(make([]byte, 5<<16-1), time.Time{}), Stride: 2 << 16})
	testenv.Check(t, err)
	if len(notes) != 1 {
		t.Errorf("the notes are %q, want one", notes)
	}
	_, err = spec.Stored(t.Context(), []int64{1, 0})
	testenv.Check(t, err)
	_, err = spec.Stored(t.Context(), []int64{2, 0})
	testenv.WantFailure(t, err, "cut short")
}

func TestImpossibleExtentsAreRefused(t *testing.T) {
	variable := netcdf.Variable{Shape: []int64{1 << 31, 4}, Type: typeNamed("uint8")}
	for _, extent := range []netcdf.Extent{{Offset: -1}, {Offset: math.MaxInt64 - 5}, {Stride: 3}, {Stride: 1 << 40}} {
		extent.File = store.Bytes(nil, time.Time{})
		_, _, err := variable.Unchunked(extent)
		testenv.WantFailure(t, err, "damaged")
	}
}
