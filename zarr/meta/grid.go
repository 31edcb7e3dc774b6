package meta

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/zarrfs/zarrfs/zarr/grid"
)

// Grid returns the array's chunk grid, whose cells are its shards if it is
// sharded. The grid shares the array's slices, and costs no allocation.
func (a *Array) Grid() grid.Grid {
	if a.IsRectilinear() {
		return *a.Rectilinear
	}
	return grid.Regular(a.Shape, a.Chunks)
}

// IsRectilinear reports whether the cells of the array's grid differ in shape, so that it
// has no Chunks.
func (a *Array) IsRectilinear() bool { return a.Chunks == nil && a.Rectilinear != nil }

// parseChunkGrid needs the shape.
func (a *Array) parseChunkGrid(text []byte) error {
	name, config, err := parseExtension(text)
	switch {
	case err != nil:
		return fmt.Errorf("chunk grid: %w", err)
	case name == "regular":
		return config.Require("chunk_shape", &a.Chunks)
	case name != "rectilinear":
		return fmt.Errorf("unsupported chunk grid %q", name)
	}
	g, err := parseRectilinear(a.Shape, config)
	if err != nil {
		return fmt.Errorf("chunk grid %q: %w", name, err)
	}
	a.Rectilinear = &g
	a.Chunks, _ = g.ChunkShape() // nil if there is no one shape
	return nil
}

func parseRectilinear(shape []int64, config Object) (grid.Grid, error) {
	var kind string
	var list json.RawMessage
	switch err := cmp.Or(config.Require("kind", &kind), config.Require("chunk_shapes", &list)); {
	case err != nil:
		return grid.Grid{}, err
	case kind != "inline":
		return grid.Grid{}, fmt.Errorf(`"kind" is %q, want "inline"`, kind)
	case list[0] != '[':
		return grid.Grid{}, fmt.Errorf(`"chunk_shapes" is %s, want a list`, excerpt(list))
	}
	var axes [][]grid.Run
	room := MaxRuns
	for text := range children(list) {
		if len(axes) == len(shape) {
			return grid.Grid{}, fmt.Errorf(`"chunk_shapes" has more entries than the %d dimensions of the shape`, len(shape))
		}
		runs, err := parseRuns(text, shape[len(axes)], room)
		if err != nil {
			return grid.Grid{}, fmt.Errorf("axis %d: %w", len(axes), err)
		}
		axes, room = append(axes, runs), room-len(runs)
	}
	return grid.Rectilinear(shape, axes)
}

// parseRuns parses the chunk lengths of an axis of that length, into at most limit runs.
func parseRuns(text json.RawMessage, length int64, limit int) ([]grid.Run, error) {
	if length == 0 && string(text) == "0" { // as zarr-python writes for regular grids
		return nil, nil
	}
	var runs []grid.Run
	for item := range Items(text) {
		run, ok := parseRun(item)
		switch last := len(runs) - 1; {
		case !ok:
			return nil, fmt.Errorf("found %s, want a length or [length, count], each a whole number from 1", excerpt(item))
		case last >= 0 && runs[last].Length == run.Length:
			runs[last].Count += min(run.Count, math.MaxInt64-runs[last].Count)
		case len(runs) == limit:
			return nil, fmt.Errorf("the grid has more runs of equal lengths than the limit of %d", MaxRuns)
		default:
			runs = append(runs, run)
		}
	}
	if text[0] != '[' { // a single length repeats without end
		runs[0].Count = math.MaxInt64
	}
	return runs, nil
}

func parseRun(text json.RawMessage) (_ grid.Run, ok bool) {
	numbers, found := [2]int64{0, 1}, 0
	for item := range Items(text) {
		number, err := strconv.ParseInt(string(item), 10, 64)
		if err != nil || number < 1 || found == len(numbers) {
			return grid.Run{}, false
		}
		numbers[found] = number
		found++
	}
	return grid.Run{Length: numbers[0], Count: numbers[1]}, text[0] != '[' || found == len(numbers)
}

// checkRectilinear is the part of [Array.CheckShape] for an array without Chunks.
func (a *Array) checkRectilinear() error {
	g := a.Rectilinear
	if shape := g.Bounds().Stop; !slices.Equal(shape, a.Shape) {
		return fmt.Errorf("the shape is %v, but the chunk grid is for the shape %v", a.Shape, shape)
	}
	if slices.ContainsFunc(a.Shape, func(length int64) bool { return length < 0 }) {
		return fmt.Errorf("the shape %v has a negative length", a.Shape)
	}
	size := int64(max(a.Type.Size, 1))
	for axis, count := range g.Counts() {
		size = grid.Product(size, g.Start(axis, max(count, 1)))
	}
	if size == math.MaxInt64 {
		return fmt.Errorf("the shape %v with its chunks is larger than the limit of 8 EiB", a.Shape)
	}
	return nil
}

// ChunkShapes spells the lengths of the grid's cells as the "chunk_shapes" of a
// rectilinear grid.
func (a *Array) ChunkShapes() json.RawMessage {
	g, axes := a.Grid(), make([]any, len(a.Shape))
	for axis := range axes {
		runs := g.Runs(axis)
		if len(runs) < 2 {
			axes[axis] = g.Largest()[axis]
			continue
		}
		items := make([]any, len(runs))
		for i, run := range runs {
			items[i] = run.Length
			if run.Count > 1 {
				items[i] = [2]int64{run.Length, run.Count}
			}
		}
		axes[axis] = items
	}
	text, _ := json.Marshal(axes) // numbers always encode
	return text
}

// chunkGrid returns the value of the field "chunk_grid".
func (a *Array) chunkGrid() Object {
	if a.IsRectilinear() {
		return extension("rectilinear", objectOf("kind", "inline", "chunk_shapes", a.ChunkShapes()))
	}
	return regularGrid(a.Chunks)
}

func regularGrid(chunks []int64) Object {
	return extension("regular", objectOf("chunk_shape", chunks))
}
