package precomputed

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/virtual/hierarchy"
)

// maxPathDepth is how many names the path of a scale's array may have.
const maxPathDepth = 16

// folder returns where the scale's chunks are, from the folder of the info file. Only its
// first names can be "..", and the folder itself is "".
func (s *scale) folder() (string, error) {
	if path.IsAbs(s.key) || location.HoldsURL(s.key) || strings.ContainsRune(s.key, 0) {
		return "", fmt.Errorf("its key %q is no relative path", location.Location(s.key))
	}
	if folder := path.Clean(s.key); folder != "." {
		return folder, nil
	}
	return "", nil
}

func leadsOut(folder string) bool { return folder == ".." || strings.HasPrefix(folder, "../") }

// namePaths gives each scale the path of its array. That is its key without any leading
// "..". Where Zarr cannot have that, or an earlier scale is in the way, it is "s" and the
// scale's number.
func namePaths(scales []*scale) {
	var taken []string
	isFree := func(wanted string) bool {
		return !slices.ContainsFunc(taken, func(other string) bool {
			return strings.HasPrefix(other+"/", wanted+"/") || strings.HasPrefix(wanted+"/", other+"/")
		})
	}
	for _, s := range scales {
		wanted, _ := s.folder() // the array reports it
		for leadsOut(wanted) {
			_, wanted, _ = strings.Cut(wanted, "/")
		}
		if isNodePath(wanted) && isFree(wanted) {
			s.path, taken = wanted, append(taken, wanted)
		}
	}
	for i, s := range scales {
		for wanted := fmt.Sprint("s", i); s.path == ""; wanted += "_" {
			if isFree(wanted) {
				s.path, taken = wanted, append(taken, wanted)
			}
		}
	}
}

func isNodePath(at string) bool {
	names := strings.Split(at, "/")
	isUnusable := func(name string) bool { return !hierarchy.IsMemberName(name) }
	return len(names) <= maxPathDepth && !slices.ContainsFunc(names, isUnusable)
}
