package shardcodec

import (
	"iter"
	"math/bits"
	"slices"

	"github.com/zarrfs/zarrfs/zarr/grid"
)

// An Order says how chunks follow each other in a shard. It is not recorded,
// and only decides which reads are contiguous. The zero Order is Lexicographic.
type Order string

// The orders, named as in zarr-python.
const (
	Morton          Order = "morton"          // along a Z-shaped curve, so that neighbours stay close
	Lexicographic   Order = "lexicographic"   // the last axis varies fastest
	Colexicographic Order = "colexicographic" // the first axis varies fastest
	Unordered       Order = "unordered"       // whatever suits the writer
)

// Chunks yields the innermost chunks in box in the order of storing. The box
// starts where a stored object starts, and may end early at the array's edge.
// The slice is reused.
func (l *Layout) Chunks(box grid.Box, order Order) iter.Seq[[]int64] {
	return func(yield func([]int64) bool) {
		loops := make([][]loop, len(l.Levels))
		for depth, level := range l.Levels {
			loops[depth] = level.loops(order)
		}
		chunk := slices.Clone(box.Start)
		var run func(depth int, nest []loop, origin []int64) bool
		run = func(depth int, nest []loop, origin []int64) bool {
			if len(nest) == 0 && depth == len(loops)-1 {
				return yield(chunk)
			}
			if len(nest) == 0 {
				return run(depth+1, loops[depth+1], slices.Clone(chunk))
			}
			level, axis := l.Levels[depth], nest[0].axis
			first, step := chunk[axis], nest[0].step*level.innermost[axis]
			stop := min(first+nest[0].count*step, origin[axis]+level.counts[axis]*level.innermost[axis], box.Stop[axis])
			for ; chunk[axis] < stop; chunk[axis] += step {
				if !run(depth, nest[1:], origin) {
					return false
				}
			}
			chunk[axis] = first
			return true
		}
		if !box.Empty() {
			run(0, loops[0], box.Start)
		}
	}
}

// A loop takes count steps along an axis.
type loop struct {
	axis        int
	count, step int64
}

// loops returns an order as nested loops, the outermost first.
func (l *Level) loops(order Order) []loop {
	var nest []loop
	if order == Morton {
		for bit := range bits.Len(MaxChunks) {
			for _, axis := range l.axes {
				if 1<<bit < l.counts[axis] {
					nest = append(nest, loop{axis, 2, 1 << bit})
				}
			}
		}
	} else {
		for _, axis := range l.axes {
			nest = append(nest, loop{axis, l.counts[axis], 1})
		}
	}
	if order == Morton || order == Colexicographic {
		slices.Reverse(nest)
	}
	return nest
}
