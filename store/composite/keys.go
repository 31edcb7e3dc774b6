package composite

import (
	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/zarr/grid"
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

func (k Keys) encoding() grid.Keys { return grid.Keys{Prefixed: k.Prefixed, Separator: k.Separator} }

// parse returns the indices in a chunk's key, or in that of a directory above it.
func (k Keys) parse(key string) (Index, bool) { return chunkname.Split(k.encoding(), key, k.Rank) }

// format is the inverse of parse.
func (k Keys) format(index Index) string { return chunkname.Join(k.encoding(), index, k.Rank) }
