package codec

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// addReshape moves no element. It only gives the codecs after it another shape.
func (b *builder) addReshape(config meta.Object) error {
	var entries []json.RawMessage
	if err := cmp.Or(onlyKeys(config, "shape"), config.Require("shape", &entries)); err != nil {
		return err
	}
	if len(entries) > meta.MaxRank {
		return fmt.Errorf("%d dimensions are more than the limit of %d", len(entries), meta.MaxRank)
	}
	shape := make([]int64, len(entries))
	merged := make([][]int, len(entries)) // the axes of the input that make each axis, if those are given
	free, lastMerged := -1, -1
	for axis, entry := range entries {
		shape[axis] = 1
		if meta.Unmarshal(entry, &merged[axis]) == nil {
			for _, from := range merged[axis] {
				if from <= lastMerged || from >= len(b.shape) {
					return fmt.Errorf("the dimensions in %s are not those of the chunk, in rising order", meta.Marshal(entries))
				}
				shape[axis], lastMerged = shape[axis]*b.shape[from], from
			}
			continue
		}
		var length int64
		switch err := meta.Unmarshal(entry, &length); {
		case err == nil && length > 0:
			shape[axis] = length
		case err == nil && length == -1 && free < 0:
			free = axis
		default:
			return fmt.Errorf("%s is no positive length, list of dimensions or first -1", entry)
		}
	}
	count := grid.Product(b.shape...)
	if free >= 0 {
		shape[free] = count / grid.Product(shape...)
	}
	if grid.Product(shape...) != count || !keepsAxes(b.shape, shape, merged) {
		return fmt.Errorf("a chunk of shape %v cannot take the shape %s", b.shape, meta.Marshal(entries))
	}
	b.shape = shape
	return nil
}

// keepsAxes reports whether each merged axis runs over just the axes that it names.
func keepsAxes(before, after []int64, merged [][]int) bool {
	for axis, from := range merged {
		if len(from) == 0 {
			continue
		}
		sameOuter := grid.Product(after[:axis]...) == grid.Product(before[:from[0]]...)
		sameInner := grid.Product(after[axis+1:]...) == grid.Product(before[slices.Max(from)+1:]...)
		if !sameOuter || !sameInner {
			return false
		}
	}
	return true
}
