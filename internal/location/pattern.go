package location

import (
	"cmp"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// A Pattern names locations below a folder.
type Pattern struct {
	Folder Location
	// Names are the parts of the path from the first that has a wildcard.
	Names []string
}

// IsGlob reports whether a name has wildcards, as a shell's patterns do.
func IsGlob(name string) bool { return strings.ContainsAny(name, "*?[{") }

// AsPattern returns l as a pattern, which has no names if l has no wildcard.
func (l Location) AsPattern() Pattern {
	p := Pattern{Folder: l}
	for {
		_, dir, _ := p.Folder.Split()
		if unescaped, err := url.PathUnescape(dir); err == nil && l.IsWeb() {
			dir = unescaped
		}
		if !IsGlob(dir) {
			return p
		}
		p.Folder, p.Names = p.Folder.Join(".."), slices.Insert(p.Names, 0, p.Folder.Base())
	}
}

// MatchName reports whether a name fits a part of a pattern. As in a shell, a hidden name
// does only if the part starts with a dot too.
func MatchName(part, name string) bool {
	matched, _ := doublestar.Match(part, name)
	return part == name || matched && (!strings.HasPrefix(name, ".") || strings.HasPrefix(part, "."))
}

// Covers reports whether l matches the pattern, or lies in something that does.
func (p Pattern) Covers(l Location) bool {
	folder, l := p.Folder.Canonical(), l.Canonical()
	if !folder.Contains(l) {
		return false
	}
	_, from, _ := folder.Split()
	_, to, _ := l.Split()
	relative, _ := filepath.Rel(from, to) // it cannot fail for what is contained
	return relative != "." && startsWithMatch(p.Names, strings.Split(relative, "/"))
}

func startsWithMatch(parts, names []string) bool {
	switch {
	case len(parts) == 0:
		return true
	case len(names) == 0:
		return false
	case parts[0] == "**":
		return startsWithMatch(parts[1:], names) || startsWithMatch(parts, names[1:])
	}
	return MatchName(parts[0], names[0]) && startsWithMatch(parts[1:], names[1:])
}

func (p Pattern) String() string {
	return strings.TrimSuffix(p.Folder.String(), "/") + "/" + strings.Join(p.Names, "/")
}

// CompareNames orders names as people do, with "run9" before "run10".
func CompareNames(a, b string) int {
	for restA, restB := a, b; restA != "" || restB != ""; {
		var x, y string
		x, restA = cutRun(restA)
		y, restB = cutRun(restB)
		order := cmp.Compare(x, y)
		if startsWithDigit(x) && startsWithDigit(y) {
			x, y = strings.TrimLeft(x, "0"), strings.TrimLeft(y, "0")
			order = cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y))
		}
		if order != 0 {
			return order
		}
	}
	return cmp.Compare(a, b)
}

func startsWithDigit(text string) bool { return text != "" && '0' <= text[0] && text[0] <= '9' }

// cutRun cuts off the digits that text starts with, or else all before its first digit.
func cutRun(text string) (run, rest string) {
	rest = text
	for rest != "" && startsWithDigit(rest) == startsWithDigit(text) {
		rest = rest[1:]
	}
	return text[:len(text)-len(rest)], rest
}

// ShortNames returns names that tell different locations apart: their last names without
// extensions if those do, and otherwise more of their paths.
func ShortNames(locations []Location) []string {
	names, folders := make([]string, len(locations)), slices.Clone(locations)
	for i, l := range locations {
		names[i] = l.Base()
		if l.IsArchive() {
			names[i] = withoutExtension(names[i])
		}
		if !l.IsArchive() || Location(names[i]).IsZarr() {
			names[i] = withoutExtension(names[i])
		}
	}
	for moved := true; moved && len(slices.Compact(slices.Sorted(slices.Values(names)))) < len(names); {
		moved = false
		for i, l := range folders {
			folders[i] = l.Join("..")
			moved = moved || folders[i] != l
			names[i] = path.Join(folders[i].Base(), names[i])
		}
	}
	return names
}

// A number after a dot, as in "run.1", is part of the name.
var extension = regexp.MustCompile(`(.)\.[A-Za-z][A-Za-z0-9]{0,4}$`)

func withoutExtension(name string) string { return extension.ReplaceAllString(name, "$1") }
