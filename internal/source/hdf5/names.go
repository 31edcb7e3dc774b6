package hdf5

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/zarrfs/zarrfs/internal/virtual/hierarchy"
)

const (
	// nonCoordinatePrefix is how netCDF stores a variable that has the name of a dimension,
	// and is not its coordinate.
	nonCoordinatePrefix = "_nc4_non_coord_"
	// maxName is the length in bytes of the longest name that a file system takes.
	maxName = 255
)

// nameMembers gives the members of a group distinct names that Zarr nodes can have. A name that
// is fine as it is never changes.
func nameMembers(members []member) {
	taken := map[string]bool{}
	for _, m := range members {
		taken[m.name] = !m.isHidden()
	}
	suffixes := map[string]int{} // by stem, so that many equal ones do not each count from the start
	for i := range members {
		m := &members[i]
		if bare, found := strings.CutPrefix(m.name, nonCoordinatePrefix); found && bare != "" && !taken[bare] {
			m.name, taken[bare] = bare, true
		}
		stem := validName(m.name)
		if stem == m.name {
			continue
		}
		m.original, m.name = m.name, stem
		for taken[m.name] {
			suffixes[stem]++
			suffix := fmt.Sprint("_", suffixes[stem]+1)
			m.name = shorten(stem, maxName-len(suffix)) + suffix
		}
		taken[m.name] = true
	}
}

// validName escapes as %XX what is not UTF-8, control characters, and the backslash, which
// zarr-python takes for a slash. It puts "_" before a name that Zarr or zarrfs reserves.
func validName(name string) string {
	var escaped strings.Builder
	for len(name) > 0 {
		r, size := utf8.DecodeRuneInString(name)
		if r < ' ' || r == '/' || r == '\\' || r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&escaped, "%%%02X", name[0])
		} else {
			escaped.WriteRune(r)
		}
		name = name[size:]
	}
	name = escaped.String()
	if strings.Trim(name, ".") == "" || !hierarchy.IsMemberName(name) {
		name = "_" + name
	}
	return shorten(name, maxName)
}

func shorten(name string, length int) string {
	return strings.ToValidUTF8(name[:min(len(name), length)], "")
}
