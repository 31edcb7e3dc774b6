package icechunk

import (
	"container/heap"
	"context"
	"iter"
	"slices"

	"github.com/zarrfs/zarrfs/zarr/grid"
)

// list is [virtual.Spec.ListStored]. It merges the splits, and loads the manifest of each only
// when the listing gets to its box. Of each subdirectory it yields one chunk, and skips the rest.
func (a *array) list(ctx context.Context, leading []int64) iter.Seq2[[]int64, error] {
	return func(yield func([]int64, error) bool) {
		var queue cursors
		near := a.near(leading)
		for i := range near {
			c := &cursor{split: &near[i]}
			if c.holds(leading) && c.advance(leading, len(a.counts)) {
				queue = append(queue, c)
			}
		}
		heap.Init(&queue)
		// wanted is the least index, or start of one, that is still to be listed.
		wanted := leading
		for len(queue) > 0 {
			c := queue[0]
			more, err := true, ctx.Err()
			switch {
			case err != nil:
			case slices.Compare(c.index, wanted) < 0:
				more = c.advance(wanted, len(a.counts))
			case !c.isStored:
				more, err = a.findStored(ctx, c)
			case !yield(c.index, nil) || len(c.index) == len(leading):
				return
			case a.hasFolders:
				wanted = successor(c.index[:len(leading)+1])
			default:
				wanted = successor(c.index)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if more && slices.Equal(c.index[:len(leading)], leading) {
				heap.Fix(&queue, 0)
			} else {
				heap.Pop(&queue)
			}
		}
	}
}

// successor returns the index that follows along the last axis.
func successor(index []int64) []int64 {
	next := slices.Clone(index)
	next[len(next)-1]++
	return next
}

// A cursor is a place in a split, before which nothing is left to list.
type cursor struct {
	*split
	index []int64
	// isStored says that a chunk is known to be at index.
	isStored bool
}

// advance moves to an index, whose missing axes start where the split does. It reports
// false if the split ends before that.
func (c *cursor) advance(leading []int64, rank int) bool {
	c.index, c.isStored = make([]int64, rank), false
	copy(c.index, c.start)
	copy(c.index, leading)
	return rank == 0 || c.index[0] < c.stop[0]
}

// findStored moves a cursor on to the next chunk that can be read, and reports whether there is one.
// A manifest may also have references that were left behind when the array shrank.
func (a *array) findStored(ctx context.Context, c *cursor) (bool, error) {
	m, err := a.manifest(ctx, c.split)
	if err != nil {
		return false, err
	}
	for ref, err := range m.from(ctx, c.index) {
		if err != nil {
			return false, err
		}
		if len(ref.index) == len(a.counts) && grid.Within(ref.index, a.counts) && a.splitOf(ref.index) == c.split {
			c.index, c.isStored = ref.index, true
			return true, nil
		}
	}
	return false, nil
}

// cursors is a heap with the least index on top. At one index a known chunk comes first,
// which may save loading the other manifests.
type cursors []*cursor

func (q cursors) Len() int      { return len(q) }
func (q cursors) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *cursors) Push(c any)   { *q = append(*q, c.(*cursor)) }

func (q cursors) Less(i, j int) bool {
	order := slices.Compare(q[i].index, q[j].index)
	return order < 0 || order == 0 && q[i].isStored && !q[j].isStored
}

func (q *cursors) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
