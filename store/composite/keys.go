package composite

import (
	"strings"

	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
)

// Keys says how an array names its chunks.
type Keys struct {
	Rank int
	// Prefixed is true if keys start with "c".
	Prefixed bool
	// Separator is "/" or ".".
	Separator string
}

// An Index is chunk indices, or the leading ones, each in decimal.
type Index []string

// parse returns the indices in a chunk's key, or in that of a directory above it.
func (k Keys) parse(key string) (Index, bool) {
	index := strings.Split(key, k.Separator)
	if k.Prefixed {
		if index[0] != "c" {
			return nil, false
		}
		index = index[1:]
	}
	for _, text := range index {
		if !chunkname.IsIndex(text) {
			return nil, false
		}
	}
	return index, len(index) == k.Rank || len(index) < k.Rank && k.Separator == "/"
}

// format is the inverse of parse.
func (k Keys) format(index Index) string {
	key := strings.Join(index, k.Separator)
	switch {
	case k.Prefixed && key == "":
		return "c"
	case k.Prefixed:
		return "c" + k.Separator + key
	case k.Rank == 0:
		return "0"
	}
	return key
}
