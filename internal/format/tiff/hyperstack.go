package tiff

import (
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/convention/ome"
)

// A hyperstack gives each axis of an array one of the five roles that ImageJ and
// OME know. Frames may take several axes; slices and channels take one or none.
type hyperstack struct {
	frames, slices, channels []int
	y, x                     int
}

// planes returns the axes that count pages, the slowest first.
func (h hyperstack) planes() []int { return slices.Concat(h.frames, h.slices, h.channels) }

// roleOf returns one of the letters "tzcyx" for an axis that says what it is, or 0.
func roleOf(axis ome.Axis) byte {
	switch axis.Type {
	case "time":
		return 't'
	case "channel":
		return 'c'
	}
	switch strings.ToLower(axis.Name) {
	case "t", "time", "frame", "frames":
		return 't'
	case "z", "depth", "slice", "slices", "plane", "level", "lev":
		return 'z'
	case "c", "ch", "channel", "channels", "band", "bands", "rgb", "color", "colour":
		return 'c'
	case "y", "row", "rows", "lat", "latitude":
		return 'y'
	case "x", "col", "column", "columns", "lon", "longitude":
		return 'x'
	}
	return 0
}

// arrange finds the roles of two or more axes. Those that do not say what they
// are keep their order, so an array without names is in the file as in C order.
func arrange(axes []ome.Axis) hyperstack {
	taken := map[byte][]int{}
	var free []int
	for i, axis := range axes {
		if role := roleOf(axis); role != 0 && taken[role] == nil {
			taken[role] = []int{i}
		} else {
			free = append(free, i)
		}
	}
	// claim gives a role that no axis has yet to the last free axis that suits it,
	// or else to the last free axis.
	claim := func(role byte, suits func(ome.Axis) bool) {
		if taken[role] != nil || len(free) == 0 {
			return
		}
		at := len(free) - 1
		for i, axis := range free {
			if suits(axes[axis]) {
				at = i
			}
		}
		taken[role] = []int{free[at]}
		free = slices.Delete(free, at, at+1)
	}
	spatial := func(axis ome.Axis) bool { return axis.Type == "space" }
	for _, role := range []byte("xy") {
		// A picture needs rows and columns, whatever the axes are called.
		for _, other := range []byte("ztc") {
			if taken[role] == nil && len(free) == 0 {
				free, taken[other] = taken[other], nil
			}
		}
		claim(role, spatial)
	}
	// In an OME image, whose axes have types, only a spatial axis becomes the slices.
	// In other arrays an axis becomes the channels only if slices and frames leave one over.
	typed := slices.ContainsFunc(axes, spatial)
	if !typed && taken['z'] == nil && len(free)+len(taken['t']) > 2 {
		claim('c', spatial)
	}
	if !typed || slices.ContainsFunc(free, func(axis int) bool { return spatial(axes[axis]) }) {
		claim('z', spatial)
	}
	if typed || len(free)+len(taken['t']) > 1 {
		claim('c', spatial)
	}
	frames := slices.Concat(free, taken['t'])
	slices.Sort(frames)
	return hyperstack{frames, taken['z'], taken['c'], taken['y'][0], taken['x'][0]}
}
