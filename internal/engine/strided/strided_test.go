package strided_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/zarrfs/zarrfs/internal/engine/strided"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

func someShape(random *rand.Rand, rank int) []int64 {
	shape := make([]int64, rank)
	for axis := range shape {
		shape[axis] = 1 + random.Int64N(5)
	}
	return shape
}

func TestCopyAndFillEqualAnElementLoop(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		shape, size := someShape(random, random.IntN(5)), 1+random.IntN(9)*random.IntN(9)
		whole, box := grid.Whole(shape), grid.Whole(shape)
		src := strided.Dense(make([]byte, whole.Len()*int64(size)), whole, size)
		for i := range src.Data {
			src.Data[i] = byte(1 + random.IntN(255))
		}
		for axis, length := range shape {
			switch random.IntN(4) {
			case 0:
				box.Start[axis], box.Stop[axis] = random.Int64N(length), 1+random.Int64N(length)
			case 1:
				src.Offset += (length - 1) * src.Strides[axis]
				src.Strides[axis] *= -1
			}
		}
		element := src.Data[:size]
		copied, filled := make([]byte, len(src.Data)), make([]byte, len(src.Data))
		wantCopied, wantFilled := slices.Clone(copied), slices.Clone(filled)
		for index := range box.Points() {
			at := grid.Ravel(index, shape) * int64(size)
			copy(wantCopied[at:], src.Data[src.At(index):][:size])
			copy(wantFilled[at:], element)
		}
		strided.Copy(strided.Dense(copied, whole, size), src, box, size)
		strided.Fill(strided.Dense(filled, whole, size), box, element)
		if !bytes.Equal(copied, wantCopied) || !bytes.Equal(filled, wantFilled) {
			t.Fatalf("box %v of %v, size %d, strides %v", box, shape, size, src.Strides)
		}
	}
}

func TestTilingSpansVisitEachPositionInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 1000 {
		rank := random.IntN(4)
		tiling := strided.Tiling{Shape: someShape(random, rank), Tile: someShape(random, rank)}
		var row [][]int64
		for tile := range grid.Whole(grid.Count(tiling.Shape, tiling.Tile)).Points() {
			for index := range grid.Cell(tile, tiling.Tile).Points() {
				row = append(row, slices.Clone(index))
			}
		}
		at, stop := random.Int64N(tiling.Len()), 1+random.Int64N(tiling.Len())
		stop = max(at, stop)
		for box := range tiling.Span(at, stop) {
			for index := range box.Points() {
				if !slices.Equal(index, row[at]) || tiling.Position(index) != at {
					t.Fatalf("%v: position %d is %v, want %v", tiling, at, index, row[at])
				}
				at++
			}
		}
		if at != stop || tiling.Len() != int64(len(row)) {
			t.Fatalf("%v: ended at %d, want %d; length %d, want %d", tiling, at, stop, tiling.Len(), len(row))
		}
	}
}

// BenchmarkSlab puts a layer of chunks in C order, a plane at a time, as a scan does.
func BenchmarkSlab(b *testing.B) {
	slab, chunkShape := grid.Whole([]int64{64, 1024, 1024}), []int64{64, 64, 64}
	var cells []grid.Box
	var chunks []strided.Layout
	for index := range slab.Chunks(chunkShape).Points() {
		cell := grid.Cell(index, chunkShape)
		cells, chunks = append(cells, cell), append(chunks, strided.Dense(bytes.Repeat([]byte{1, 2}, int(cell.Len())), cell, 2))
	}
	plane := strided.Layout{Data: make([]byte, 2<<20), Strides: []int64{0, 2048, 2}}
	b.SetBytes(2 * slab.Len())
	b.ReportAllocs()
	for b.Loop() {
		for z := range slab.Stop[0] {
			for i, cell := range cells {
				cell.Start[0], cell.Stop[0] = z, z+1
				strided.Copy(plane, chunks[i], cell, 2)
			}
		}
	}
}
