// Package chunkname is about chunks as files in directories. [Is] and its like
// tell their names from others without an array's metadata, and a [Dir] lists
// those that an array's grid allows. The keys themselves are spelled by
// [grid.Keys].
package chunkname

import (
	"strings"

	"github.com/zarrfs/zarrfs/zarr/grid"
)

// prefix starts the keys of v3's default encoding.
const prefix = "c"

// IsIndex reports whether text is a chunk index as Zarr spells it.
func IsIndex(text string) bool {
	return text == "0" || text != "" && text[0] != '0' && strings.TrimLeft(text, "0123456789") == ""
}

// Is reports whether a name in an array's directory may belong to its chunks in
// some key encoding. Any other name can be looked up without reading the metadata.
func Is(name string) bool {
	first, _, _ := strings.Cut(name, ".")
	return first == prefix || IsIndex(first)
}

// IsExact is like [Is], but refuses a name that only starts like a chunk's, such as 0.zip.
func IsExact(name string) bool {
	if name == prefix {
		return true
	}
	for index := range strings.SplitSeq(strings.TrimPrefix(name, prefix+"."), ".") {
		if !IsIndex(index) {
			return false
		}
	}
	return true
}

// Split is [grid.Keys.ParseLeading] for code that only routes keys. It leaves the
// indices as text, so they may have any number of digits.
func Split(keys grid.Keys, key string, rank int) ([]string, bool) {
	if rank == 0 {
		return nil, key == keys.Format(nil)
	}
	index := strings.Split(key, keys.Separator)
	if keys.Prefixed {
		if index[0] != prefix {
			return nil, false
		}
		index = index[1:]
	}
	for _, text := range index {
		if !IsIndex(text) {
			return nil, false
		}
	}
	return index, len(index) == rank || len(index) < rank && keys.Separator == "/"
}

// Join is the inverse of [Split].
func Join(keys grid.Keys, index []string, rank int) string {
	key := strings.Join(index, keys.Separator)
	switch {
	case rank == 0 || keys.Prefixed && key == "":
		return keys.Format(nil)
	case keys.Prefixed:
		return prefix + keys.Separator + key
	}
	return key
}
