package grid

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sort"
)

// A Run is Count neighbouring chunks that have the same Length along an axis.
type Run struct{ Length, Count int64 }

// A placedRun is a run with the place where it begins. It ends where the next
// begins, and the last has no end.
type placedRun struct{ firstChunk, firstElement, length int64 }

// runs is one axis of a rectilinear grid. It has at least one run, and
// neighbouring runs differ in length.
type runs []placedRun

// newRuns places the given runs on an axis of the given length.
func newRuns(given []Run, length int64) (runs, error) {
	var placed runs
	var chunks, covered int64
	for _, run := range given {
		if run.Length < 1 || run.Count < 1 {
			return nil, fmt.Errorf("a run has %d chunks of length %d, and both must be at least 1", run.Count, run.Length)
		}
		if covered >= length && len(placed) > 0 {
			continue
		}
		if len(placed) == 0 || placed[len(placed)-1].length != run.Length {
			placed = append(placed, placedRun{firstChunk: chunks, firstElement: covered, length: run.Length})
		}
		count := min(run.Count, CeilDiv(max(length-covered, 0), run.Length))
		elements := Product(count, run.Length)
		if elements >= math.MaxInt64-covered {
			return nil, errors.New("the chunks reach beyond the largest index")
		}
		chunks += count
		covered += elements
	}
	if covered < length {
		return nil, fmt.Errorf("the chunks cover %d of %d elements", covered, length)
	}
	if len(placed) == 0 { // the axis is empty, and has no lengths
		return runs{{length: 1}}, nil
	}
	return placed, nil
}

func (r runs) longest() int64 {
	var longest int64
	for _, run := range r {
		longest = max(longest, run.length)
	}
	return longest
}

// typical returns the median, over the elements of an axis of the given length, of the
// length of their chunk.
func (r runs) typical(length int64) int64 {
	elements, stop := map[int64]int64{}, length // by the length of their chunk
	for _, run := range slices.Backward(r) {
		elements[run.length] += stop - run.firstElement
		stop = run.firstElement
	}
	lengths := slices.Sorted(maps.Keys(elements))
	for seen := elements[lengths[0]]; len(lengths) > 1 && seen <= length/2; seen += elements[lengths[0]] {
		lengths = lengths[1:]
	}
	return lengths[0]
}

func (r runs) start(chunk int64) int64 {
	run := r[sort.Search(len(r)-1, func(i int) bool { return r[i+1].firstChunk > chunk })]
	return run.firstElement + (chunk-run.firstChunk)*run.length
}

func (r runs) chunkAt(element int64) int64 {
	run := r[sort.Search(len(r)-1, func(i int) bool { return r[i+1].firstElement > element })]
	return run.firstChunk + (element-run.firstElement)/run.length
}
