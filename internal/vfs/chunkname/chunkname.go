// Package chunkname tells the names of chunks from others, without an array's metadata.
package chunkname

import "strings"

// IsIndex reports whether text is a chunk index as Zarr spells it.
func IsIndex(text string) bool {
	return text == "0" || text != "" && text[0] != '0' && strings.TrimLeft(text, "0123456789") == ""
}

// Is reports whether a name in an array's directory is one that chunks
// use in some encoding, so that all others can be had without knowing which.
func Is(name string) bool {
	first, _, _ := strings.Cut(name, ".")
	return first == "c" || IsIndex(first)
}

// IsExact is like [Is], but refuses a name that only starts like a chunk's, such as 0.zip.
func IsExact(name string) bool {
	if name == "c" {
		return true
	}
	for index := range strings.SplitSeq(strings.TrimPrefix(name, "c."), ".") {
		if !IsIndex(index) {
			return false
		}
	}
	return true
}
