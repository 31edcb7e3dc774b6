package shards

import (
	"cmp"
	"slices"
)

// A Run is items whose bytes lie close together in one file, so that one request
// can read them all.
type Run[T any] struct {
	Offset, Length int64
	Items          []T
}

// MergeRanges sorts items by file and offset, and groups them into runs in which no
// more than maxGap unwanted bytes lie between neighbours. rangeOf says where an
// item's bytes are, and names the file by anything that tells it from the others.
// Ranges may overlap.
func MergeRanges[T any, File cmp.Ordered](items []T, maxGap int64, rangeOf func(T) (file File, offset, length int64)) []Run[T] {
	slices.SortFunc(items, func(a, b T) int {
		fileA, offsetA, _ := rangeOf(a)
		fileB, offsetB, _ := rangeOf(b)
		return cmp.Or(cmp.Compare(fileA, fileB), cmp.Compare(offsetA, offsetB))
	})
	var runs []Run[T]
	for len(items) > 0 {
		file, start, length := rangeOf(items[0])
		end, count := start+length, 1
		for ; count < len(items); count++ {
			nextFile, nextOffset, nextLength := rangeOf(items[count])
			if nextFile != file || nextOffset-end > maxGap {
				break
			}
			end = max(end, nextOffset+nextLength)
		}
		runs = append(runs, Run[T]{Offset: start, Length: end - start, Items: items[:count]})
		items = items[count:]
	}
	return runs
}
