package grid_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/zarrfs/zarrfs/zarr/grid"
)

// A model is a grid written out: for each axis, the chunk of every element up to
// the end of the last chunk that the array touches.
type model struct {
	shape  []int64
	owners [][]int64
}

func randomGrid(t *testing.T, random *rand.Rand) (grid.Grid, model) {
	var m model
	var axes [][]grid.Run
	var chunkShape []int64
	regular := random.IntN(3) == 0
	for range random.IntN(4) {
		runs := make([]grid.Run, 1+random.IntN(4))
		if regular {
			runs = runs[:1]
		}
		var owners []int64
		var chunk int64
		for i := range runs {
			runs[i] = grid.Run{Length: 1 + random.Int64N(4), Count: 1 + random.Int64N(3)}
			for range runs[i].Count {
				owners = append(owners, slices.Repeat([]int64{chunk}, int(runs[i].Length))...)
				chunk++
			}
		}
		length := random.IntN(len(owners) + 1)
		inside := owners[:length]
		owners = slices.DeleteFunc(slices.Clone(owners), func(chunk int64) bool { return !slices.Contains(inside, chunk) })
		m.shape, m.owners = append(m.shape, int64(length)), append(m.owners, owners)
		axes, chunkShape = append(axes, runs), append(chunkShape, runs[0].Length)
	}
	if regular {
		return grid.Regular(m.shape, chunkShape), m
	}
	g, err := grid.Rectilinear(m.shape, axes)
	if err != nil {
		t.Fatal(err)
	}
	return g, m
}

func (m model) counts() []int64 {
	counts := make([]int64, len(m.shape))
	for axis, owners := range m.owners {
		counts[axis] = int64(len(slices.Compact(slices.Clone(owners))))
	}
	return counts
}

func (m model) cell(index []int64) grid.Box {
	box := grid.Whole(make([]int64, len(index)))
	for axis, owners := range m.owners {
		for element, chunk := range owners {
			if chunk < index[axis] {
				box.Start[axis]++
			}
			if chunk <= index[axis] {
				box.Stop[axis] = int64(element) + 1
			}
		}
	}
	return box
}

func randomBox(random *rand.Rand, shape []int64) grid.Box {
	box := grid.Whole(shape)
	for axis, length := range shape {
		a, b := random.Int64N(length+1), random.Int64N(length+1)
		box.Start[axis], box.Stop[axis] = min(a, b), max(a, b)
	}
	return box
}

func same(t *testing.T, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func TestGridAgreesWithItsModel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		g, m := randomGrid(t, random)
		same(t, "Counts", g.Counts(), m.counts())
		same(t, "Indices", g.Indices(), grid.Whole(m.counts()))
		elements, chunks := randomBox(random, m.shape), randomBox(random, m.counts())
		var touched [][]int64
		var held int64
		largest, shapes := make([]int64, len(m.shape)), map[string]bool{}
		for index := range g.Indices().Cloned() {
			cell := m.cell(index)
			same(t, "Cell", g.Cell(index), cell)
			same(t, "Clipped", g.Clipped(index), cell.Intersect(grid.Whole(m.shape)))
			leading := random.IntN(len(index) + 1)
			same(t, "ChunkOf", g.ChunkOf(cell.Last()[:leading]), index[:leading])
			same(t, "a leading part of Clipped", g.Clipped(index[:leading]).Stop, g.Clipped(index).Stop[:leading])
			if !cell.Intersect(elements).Empty() {
				touched = append(touched, index)
			}
			if chunks.Contains(grid.Single(index)) {
				held += g.Clipped(index).Len()
				same(t, "Elements has its chunks", g.Elements(chunks).Contains(g.Clipped(index)), true)
			}
			for axis, length := range cell.Shape() {
				largest[axis] = max(largest[axis], length)
			}
			shapes[fmt.Sprint(cell.Shape())] = true
		}
		same(t, "Chunks", slices.Collect(g.Chunks(elements).Cloned()), touched)
		same(t, "Elements", g.Elements(chunks).Len(), held)
		index := randomBox(random, m.counts()).Stop
		same(t, "Has", g.Has(index), grid.Within(index, m.counts()))
		if len(shapes) > 0 {
			_, err := g.ChunkShape()
			same(t, "irregular", errors.Is(err, grid.ErrNotRegular), len(shapes) > 1)
			same(t, "Largest", g.Largest(), largest)
		}
	}
}

func TestRunsAreNotExpanded(t *testing.T) {
	const many = 1 << 50
	g, err := grid.Rectilinear([]int64{5 * many}, [][]grid.Run{{{Length: 2, Count: many}, {Length: 3, Count: math.MaxInt64}}})
	if err != nil {
		t.Fatal(err)
	}
	same(t, "Counts", g.Counts(), []int64{2 * many})
	same(t, "Cell", g.Cell([]int64{many + 1}), grid.Box{Start: []int64{2*many + 3}, Stop: []int64{2*many + 6}})
	same(t, "beyond the array", g.Chunks(grid.Single([]int64{5*many + 3})).Start, []int64{2*many + 1})
}

func TestInvalidRunsAreRefused(t *testing.T) {
	for want, axes := range map[string][][]grid.Run{
		"the shape has 1 dimensions but the chunk grid has 0":                                   nil,
		"axis 0 of the chunk grid: the chunks cover 8 of 10 elements":                           {{{Length: 4, Count: 2}}},
		"axis 0 of the chunk grid: the chunks reach beyond the largest index":                   {{{Length: 4, Count: 1}, {Length: math.MaxInt64 - 1, Count: 1}}},
		"axis 0 of the chunk grid: a run has 1 chunks of length 0, and both must be at least 1": {{{Length: 10, Count: 1}, {Length: 0, Count: 1}}},
	} {
		_, err := grid.Rectilinear([]int64{10}, axes)
		same(t, "error", err, want)
	}
}

func TestSpanFollowsCOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 300 {
		box := randomBox(random, []int64{5, 4, 6}[:random.IntN(4)])
		span := randomBox(random, []int64{box.Len()})
		start, stop := span.Start[0], span.Stop[0]
		var got [][]int64
		for part := range box.Span(start, stop) {
			got = slices.AppendSeq(got, part.Cloned())
		}
		same(t, "Span", got, slices.Collect(box.Cloned())[start:stop])
		for i, index := range got {
			same(t, "Position", box.Position(index), start+int64(i))
		}
		same(t, "RelativeTo", box.RelativeTo(box.Start), grid.Whole(box.Shape()))
	}
}

func TestCornersDoNotOverlap(t *testing.T) {
	box := grid.Single([]int64{1, 2})
	_ = append(box.Start, 9)
	same(t, "Stop after an append to Start", box.Stop, []int64{2, 3})
}

// line returns a grid of one axis, whose runs are given as lengths and counts.
func line(t *testing.T, length int64, numbers ...int64) grid.Grid {
	t.Helper()
	var runs []grid.Run
	for pair := range slices.Chunk(numbers, 2) {
		runs = append(runs, grid.Run{Length: pair[0], Count: pair[1]})
	}
	g, err := grid.Rectilinear([]int64{length}, [][]grid.Run{runs})
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func TestTypicalChunkIsThatOfMostElements(t *testing.T) {
	same(t, "a short end", line(t, 25, 10, 2, 5, 1).Typical(), []int64{10})
	same(t, "many short chunks", line(t, 150, 1, 50, 100, 1).Typical(), []int64{100})
	same(t, "one long chunk", line(t, 1e12+1e9, 1, 1e12, 1e9, 1).Typical(), []int64{1})
	same(t, "a chunk that is mostly beyond the end", line(t, 10, 4, 2, 1000, 1).Typical(), []int64{4})
}

func TestGridsAgreeWhileTheyKeepTheirChunks(t *testing.T) {
	g := line(t, 11, 2, 3, 5, 1)
	for _, c := range []struct {
		other  grid.Grid
		agrees bool
	}{
		{line(t, 20, 2, 3, 5, 2, 4, 1), true},
		{line(t, 7, 2, 3, 5, 1), true},
		{grid.Regular([]int64{6}, []int64{2}), true},
		{line(t, 0), true},
		{grid.Regular([]int64{7}, []int64{2}), false},
		{line(t, 12, 2, 3, 6, 1), false},
		{line(t, 9, 2, 2, 5, 1), false},
		{grid.Grid{}, false},
	} {
		if g.Agrees(c.other) != c.agrees || c.other.Agrees(g) != c.agrees {
			t.Errorf("with a grid of %v chunks, want %t", c.other.Counts(), c.agrees)
		}
	}
}
