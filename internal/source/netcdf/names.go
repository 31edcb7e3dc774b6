package netcdf

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/zarrfs/zarrfs/internal/virtual/hierarchy"
)

// maxName is the length in bytes of the longest name that a file system takes.
const maxName = 255

// NodeNames returns a name that a Zarr node can have for each of a group's names. One that is fine
// as it is never changes, and one that changes becomes unlike all others.
func NodeNames(names []string) []string {
	taken := map[string]bool{}
	for _, name := range names {
		taken[name] = true
	}
	suffixes := map[string]int{} // by stem, so that many equal ones do not each count from the start
	names = slices.Clone(names)
	for i, name := range names {
		stem := validName(name)
		if stem == name {
			continue
		}
		for name = stem; taken[name]; {
			suffixes[stem]++
			suffix := fmt.Sprint("_", suffixes[stem]+1)
			name = shorten(stem, maxName-len(suffix)) + suffix
		}
		names[i], taken[name] = name, true
	}
	return names
}

// RenamedNote is the note of a node whose name [NodeNames] has changed.
func RenamedNote(original string) string {
	return fmt.Sprintf("the file calls it %q, which no Zarr node can be called", original)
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
