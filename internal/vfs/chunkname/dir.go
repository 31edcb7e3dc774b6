package chunkname

import (
	"iter"
	"strconv"
	"strings"

	"github.com/zarrfs/zarrfs/zarr/grid"
)

// nested is the encoding of what is left of a key inside a directory of chunks.
var nested = grid.Keys{Separator: "/"}

// A Dir is an array's directory, or one on the way to its chunks, with every
// entry that the chunk grid allows in it, whether that is stored or not. The
// entries are either all chunks or all directories.
type Dir struct {
	keys grid.Keys
	// counts has the number of chunks along each axis that the path so far leaves open.
	counts []int64
}

// Top returns the directory of an array with that many chunks along each axis.
func Top(keys grid.Keys, counts []int64) Dir { return Dir{keys, counts} }

// Child returns the directory of that name, if the encoding has one. Any index
// is accepted, because the array may have grown since its metadata was read.
func (d Dir) Child(name string) (Dir, bool) {
	if !d.HoldsDirs() {
		return Dir{}, false
	}
	index, ok := d.keys.Parse(name, len(d.entryCounts()))
	if !ok {
		return Dir{}, false
	}
	return Dir{nested, d.counts[len(index):]}, true
}

// At returns the directory at a key below d, if the grid has one. The empty key is d.
func (d Dir) At(key string) (Dir, bool) {
	if key == "" {
		return d, true
	}
	for name := range strings.SplitSeq(key, "/") {
		if _, ok := d.Position(name); !ok || !d.HoldsDirs() {
			return Dir{}, false
		}
		d, _ = d.Child(name)
	}
	return d, true
}

// HoldsDirs reports whether the entries are directories, and not chunks.
func (d Dir) HoldsDirs() bool {
	return d.keys.Separator == "/" && (len(d.counts) > 1 || d.keys.Prefixed && len(d.counts) > 0)
}

// entryCounts returns the lengths of the axes that the entries' names run over.
func (d Dir) entryCounts() []int64 {
	switch {
	case !d.HoldsDirs():
		return d.counts
	case d.keys.Prefixed:
		return nil // there is only "c"
	}
	return d.counts[:1]
}

// Len returns the number of entries. An array without chunks has no directories.
func (d Dir) Len() int64 {
	if grid.Product(d.counts...) == 0 {
		return 0
	}
	return grid.Product(d.entryCounts()...)
}

// Names yields the names of the entries in C order.
func (d Dir) Names() iter.Seq[string] {
	return func(yield func(string) bool) {
		if d.Len() == 0 {
			return
		}
		for index := range grid.Whole(d.entryCounts()).Points() {
			if !yield(d.name(index)) {
				return
			}
		}
	}
}

// Name returns the name that [Dir.Names] yields at a position below [Dir.Len].
func (d Dir) Name(position int64) string { return d.name(grid.Unravel(position, d.entryCounts())) }

func (d Dir) name(index []int64) string { return Base(d.keys, index) }

// Position is the inverse of [Dir.Name]. It fails for a name that is no entry.
func (d Dir) Position(name string) (int64, bool) {
	counts := d.entryCounts()
	index, ok := d.keys.Parse(name, len(counts))
	if !ok || d.Len() == 0 || !grid.Within(index, counts) {
		return 0, false
	}
	return grid.Ravel(index, counts), true
}

// Base returns the last element of the key of a chunk, or of the directory with
// those leading indices.
func Base(keys grid.Keys, index []int64) string {
	if keys.Separator == "/" && len(index) > 0 {
		return strconv.FormatInt(index[len(index)-1], 10)
	}
	return keys.Format(index)
}
