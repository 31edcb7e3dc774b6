package tiff

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/format/tiff/page"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// maxShapedRank leaves room for the axes that an array has besides.
const maxShapedRank = 24

// shaped is the description with which tifffile records the shape of an array.
type shaped struct {
	Shape []int64
	// Axes has a letter for each axis, if any.
	Axes string
	// Truncated says that only the first plane has a directory.
	Truncated bool
}

// parseShaped returns nil for any other description.
func parseShaped(description string) *shaped {
	var s shaped
	if !strings.HasPrefix(description, "{") || json.Unmarshal([]byte(description), &s) != nil {
		return nil
	}
	if len(s.Shape) == 0 || len(s.Shape) > maxShapedRank || slices.Min(s.Shape) < 1 {
		return nil
	}
	return &s
}

// planeAxes returns the axes that count pages of a shape. There are none if the description
// does not fit them.
func (s *shaped) planeAxes(p page.Shape) []axis {
	rank, elements := len(s.Shape), grid.Product(p.Samples, p.Height, p.Width)
	for rank > 0 && (grid.Product(s.Shape[rank:]...) < elements || len(s.Shape)-rank < 2) {
		rank--
	}
	if grid.Product(s.Shape[rank:]...) != elements {
		return nil
	}
	axes := make([]axis, rank)
	for i := range axes {
		axes[i] = axis{name: s.nameOf(i, rank), planes: s.Shape[i], stride: grid.Product(s.Shape[i+1 : rank]...)}
	}
	return axes
}

// nameOf returns the name of one of the axes that count pages.
func (s *shaped) nameOf(axis, rank int) string {
	// Q and I stand for an axis that is not known.
	const telling = "ABCDEFGHJKLMNOPRSTUVWZ"
	if len(s.Axes) == len(s.Shape) {
		letter := s.Axes[axis : axis+1]
		if strings.Contains(telling, letter) && strings.Count(s.Axes, letter) == 1 {
			return strings.ToLower(letter)
		}
	}
	if rank == 1 {
		return pageDimension
	}
	return fmt.Sprint(pageDimension, "_", axis)
}
