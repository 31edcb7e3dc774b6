package netcdf

import (
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

const (
	// nonCoordinatePrefix hides from HDF5 that a variable has the name of a
	// dimension. netCDF readers strip it.
	nonCoordinatePrefix = "_nc4_non_coord_"
	quantizePrefix      = "_Quantize"
	// maxName is the length in bytes of the longest name, so that with the prefix
	// it is within netCDF's limit.
	maxName = 255 - len(nonCoordinatePrefix)
)

// A namespace turns names into distinct ones that netCDF allows. A name that is
// fine as it is never changes.
type namespace struct {
	reserved func(string) bool
	taken    map[string]bool
	renamed  map[string]string
	invented map[string]string
	// attempts has the number of suffixes tried for each stem, so that many colliding names
	// do not each start counting from the beginning.
	attempts map[string]int
}

func newNamespace(wanted []string, reserved func(string) bool) *namespace {
	n := &namespace{reserved, map[string]bool{}, map[string]string{}, map[string]string{}, map[string]int{}}
	for _, name := range wanted {
		n.taken[name] = true
	}
	return n
}

// safe returns what one of the wanted names is called in the file.
func (n *namespace) safe(name string) string {
	if allowed(name) == name && !n.reserved(name) {
		return name
	}
	return n.remember(n.renamed, name)
}

// invent returns a name like the one given that is not one of the wanted ones,
// and is the same each time.
func (n *namespace) invent(name string) string { return n.remember(n.invented, name) }

func (n *namespace) remember(known map[string]string, name string) string {
	if known[name] != "" {
		return known[name]
	}
	stem := allowed(name)
	if n.reserved(stem) {
		stem = allowed("_" + stem)
	}
	free := stem
	for n.taken[free] || n.reserved(free) {
		n.attempts[stem]++
		suffix := fmt.Sprint("_", n.attempts[stem]+1)
		free = shorten(stem, maxName-len(suffix)) + suffix
	}
	known[name], n.taken[free] = free, true
	return free
}

// allowed applies netCDF's rules: a name is in normal form C, starts with a
// letter, a digit, "_" or anything but ASCII, holds no slash or control character,
// and does not end with a space.
func allowed(name string) string {
	name = norm.NFC.String(strings.Map(func(r rune) rune {
		if r < ' ' || r == '/' || r == unicode.MaxASCII {
			return '_'
		}
		return r
	}, name))
	if name == "" || !mayStart(rune(name[0])) {
		name = "_" + name
	}
	if stem, spaced := strings.CutSuffix(shorten(name, maxName), " "); spaced {
		return stem + "_"
	}
	return shorten(name, maxName)
}

func mayStart(r rune) bool {
	return r > unicode.MaxASCII || r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r)
}

func shorten(name string, length int) string {
	return strings.ToValidUTF8(name[:min(len(name), length)], "")
}

func isReservedMember(name string) bool { return strings.HasPrefix(name, nonCoordinatePrefix) }

// isReservedAttribute reports whether HDF5's dimension scales or netCDF-C would
// hide the attribute, or take it for their own.
func isReservedAttribute(name string) bool {
	switch name {
	case "CLASS", "NAME", "DIMENSION_LIST", "DIMENSION_LABELS", "REFERENCE_LIST", "_ARRAY_DIMENSIONS", "_Codecs", "_Format",
		"_IsNetcdf4", "_NCProperties", "_Netcdf4Coordinates", "_Netcdf4Dimid", "_SuperblockVersion", "_nc3_strict":
		return true
	}
	return strings.HasPrefix(name, quantizePrefix)
}
