package zarrtest

import (
	"math/rand/v2"
	"slices"

	"github.com/zarrfs/zarrfs/zarr/grid"
)

// RandomRectilinear is [Random] for an array whose chunks, or else shards, vary in length.
func RandomRectilinear(random *rand.Rand, maxLength int64) Array {
	a := Random(random, maxLength)
	a.Lengths = make([][]int64, len(a.Shape))
	for axis, length := range a.Shape {
		for covered := int64(0); covered < length || random.IntN(4) == 0; {
			next := 1 + random.Int64N(a.Chunks[axis]+1)
			if a.Shards != nil {
				next = a.Chunks[axis] * (1 + random.Int64N(3))
			}
			a.Lengths[axis], covered = append(a.Lengths[axis], next), covered+next
		}
	}
	return a
}

// The methods below add up Lengths themselves, so that they do not share a mistake with [grid.Grid].

// objectOf returns the index of the shard, or else the chunk, that holds an element.
func (a Array) objectOf(element []int64) []int64 {
	if a.Lengths == nil {
		return quotient(element, a.objectShape())
	}
	index := make([]int64, len(element))
	for axis, rest := range element {
		for ; rest >= a.Lengths[axis][index[axis]]; index[axis]++ {
			rest -= a.Lengths[axis][index[axis]]
		}
	}
	return index
}

// objectBox returns the elements of a shard, or else of a chunk.
func (a Array) objectBox(index []int64) grid.Box {
	if a.Lengths == nil {
		return grid.Cell(index, a.objectShape())
	}
	box := grid.Whole(make([]int64, len(index)))
	for axis, i := range index {
		for _, length := range a.Lengths[axis][:i+1] {
			box.Start[axis], box.Stop[axis] = box.Stop[axis], box.Stop[axis]+length
		}
	}
	return box
}

func (a Array) objectShape() []int64 {
	if a.Shards != nil {
		return a.Shards
	}
	return a.Chunks
}

// objects returns the indices of all shards, or else of all chunks.
func (a Array) objects() grid.Box {
	if slices.Contains(a.Shape, 0) {
		return grid.Whole(a.Shape)
	}
	last := grid.Single(a.objectOf(grid.Whole(a.Shape).Last()))
	return grid.Whole(last.Stop)
}

// chunkOf returns the index of the chunk that holds an element.
func (a Array) chunkOf(element []int64) []int64 {
	if a.Shards == nil {
		return a.objectOf(element)
	}
	return quotient(element, a.Chunks)
}

func (a Array) chunkBox(chunk []int64) grid.Box {
	if a.Shards == nil {
		return a.objectBox(chunk)
	}
	return grid.Cell(chunk, a.Chunks)
}
