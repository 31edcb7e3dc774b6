// Package ifd reads and writes the directories of TIFF and BigTIFF files. A [Reader]
// reads those of any file, each field when it is asked for.
//
// A [File] lays out the header of a little-endian file of uncompressed pixels.
// It does no I/O, and its work does not grow with the number of pages or tiles:
// directories and offset tables are described by functions that make any one entry.
//
// The header comes first in the file. The blocks (strips or tiles) follow it
// without gaps: level after level, and within a level plane after plane.
package ifd

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/zarrfs/zarrfs/zarr/grid"
)

// ErrTooLarge says that the offsets of a file do not fit its variant of TIFF.
var ErrTooLarge = errors.New("the image is too large for a TIFF file")

// A File is a chain of pages, each of which may have smaller copies as SubIFDs.
type File struct {
	Big   bool // BigTIFF
	Pages int64
	// Overlong lets a classic TIFF exceed 4 GiB. That is valid only if no page refers to the
	// planes beyond that limit, as in ImageJ's large stacks.
	Overlong bool
	// Overviews makes the lower levels follow the page in the chain, as GDAL writes
	// them, instead of being its SubIFDs. There must be one page.
	Overviews bool
	// First are the fields that only the first page has.
	First []Field
	// Levels has the full resolution first.
	Levels []Level
}

// A Level is one resolution of every page.
type Level struct {
	// Fields are all but those that hold offsets and byte counts.
	Fields []Field
	Tiled  bool
	// Planes are stored, each as Blocks strips or tiles of BlockSize bytes.
	Planes, Blocks, BlockSize int64
	// PlaneOf says which plane a page shows. Nil means the one of its own number.
	PlaneOf func(page int64) int64
}

// A Section is a part of the header: Count entries of Size bytes.
type Section struct {
	Count int64
	Size  int
	// Entry writes entry i into dst, which is zeroed.
	Entry func(dst []byte, i int64)
}

// An entry is a field in a directory. Its value is inline, or else an offset.
type entry struct {
	Field
	value func(page int64) int64
}

type layout struct {
	File
	word     int // the size of an offset
	sections []Section
	size     int64
	// Where things start. The sections' functions run only once all are set.
	firstPage         int64
	directories, data []int64 // by level
	directorySizes    []int64
}

// Header returns the sections that precede the blocks.
func (f File) Header() ([]Section, error) {
	l := &layout{File: f, word: 4}
	if f.Big {
		l.word = 8
	}
	l.add(1, 2*l.word, l.signature)
	for i := range f.Levels {
		l.addLevel(i)
	}
	// Aligned pixels can be mapped into memory as an array.
	l.add(-l.size&15, 1, func([]byte, int64) {})
	limit := int64(math.MaxUint32)
	if f.Big || f.Overlong {
		limit = math.MaxInt64 / 2
	}
	for _, level := range f.Levels {
		l.data = append(l.data, l.size)
		l.grow(grid.Product(level.Planes, level.Blocks, level.BlockSize))
	}
	if l.size > limit {
		return nil, ErrTooLarge
	}
	return l.sections, nil
}

func (l *layout) grow(size int64) { l.size += min(size, math.MaxInt64-l.size) }

// add appends a section and returns its offset.
func (l *layout) add(count int64, size int, entry func(dst []byte, i int64)) int64 {
	start := l.size
	l.sections = append(l.sections, Section{count, size, entry})
	l.grow(grid.Product(count, int64(size)))
	return start
}

func (l *layout) signature(dst []byte, _ int64) {
	if l.Big {
		copy(dst, "II\x2b\x00\x08")
	} else {
		copy(dst, "II\x2a")
	}
	put(dst[l.word:], l.firstPage)
}

func (l *layout) addLevel(i int) {
	entries := append(l.place(l.Levels[i].Fields), l.blockEntries(i)...)
	if i > 0 {
		l.addDirectories(entries, 0, func(int64) int64 { return l.overviewAfter(i) })
		return
	}
	if len(l.Levels) > 1 && !l.Overviews {
		entries = append(entries, l.table(SubIFDs, l.Pages, int64(len(l.Levels)-1), itself, func(page, below int64) int64 {
			return l.directory(int(below)+1, page)
		}))
	}
	next := func(page int64) int64 {
		if page+1 == l.Pages {
			return l.overviewAfter(0)
		}
		return l.directory(0, page+1)
	}
	first := sorted(slices.Concat(entries, l.place(l.First)))
	l.firstPage = l.add(1, l.directorySize(first), func(dst []byte, _ int64) { l.encode(dst, first, 0, next(0)) })
	l.addDirectories(entries, 1, next)
}

// overviewAfter returns the directory that follows the last one of a level, or 0 for none.
func (l *layout) overviewAfter(level int) int64 {
	if !l.Overviews || level+1 == len(l.Levels) {
		return 0
	}
	return l.directory(level+1, 0)
}

// addDirectories appends the directories of the next level, for the pages from first on.
func (l *layout) addDirectories(entries []entry, first int64, next func(page int64) int64) {
	entries = sorted(entries)
	size := l.directorySize(entries)
	start := l.add(l.Pages-first, size, func(dst []byte, i int64) { l.encode(dst, entries, first+i, next(first+i)) })
	l.directories = append(l.directories, start-first*int64(size))
	l.directorySizes = append(l.directorySizes, int64(size))
}

func (l *layout) directory(level int, page int64) int64 {
	return l.directories[level] + page*l.directorySizes[level]
}

// place stores the values that do not fit in an entry, once for all pages.
func (l *layout) place(fields []Field) []entry {
	entries := make([]entry, len(fields))
	for i, field := range fields {
		entries[i].Field = field
		if size := len(field.data); size > l.word {
			offset := l.add(1, size+size%2, func(dst []byte, _ int64) { copy(dst, field.data) })
			entries[i].value = func(int64) int64 { return offset }
		}
	}
	return entries
}

func (l *layout) blockEntries(i int) []entry {
	level := l.Levels[i]
	offsets, byteCounts := StripOffsets, StripByteCounts
	if level.Tiled {
		offsets, byteCounts = TileOffsets, TileByteCounts
	}
	if level.PlaneOf == nil {
		level.PlaneOf = itself
	}
	return []entry{
		l.table(offsets, level.Planes, level.Blocks, level.PlaneOf, func(plane, block int64) int64 {
			return l.data[i] + (plane*level.Blocks+block)*level.BlockSize
		}),
		l.table(byteCounts, 1, level.Blocks, func(int64) int64 { return 0 }, func(_, _ int64) int64 { return level.BlockSize }),
	}
}

// table returns an entry whose values are one of the rows of a computed table.
func (l *layout) table(tag Tag, rows, columns int64, rowOf func(page int64) int64, cell func(row, column int64) int64) entry {
	field := Field{tag: tag, kind: l.offsetType(tag), count: columns}
	if columns == 1 {
		return entry{field, func(page int64) int64 { return cell(rowOf(page), 0) }}
	}
	start := l.add(grid.Product(rows, columns), l.word, func(dst []byte, i int64) { put(dst, cell(i/columns, i%columns)) })
	return entry{field, func(page int64) int64 { return start + rowOf(page)*columns*int64(l.word) }}
}

func (l *layout) offsetType(tag Tag) uint16 {
	switch {
	case tag == SubIFDs && l.Big:
		return typeIFD8
	case tag == SubIFDs:
		return typeIFD
	case l.Big:
		return typeLong8
	}
	return typeLong
}

// countSize returns the size of the number of entries that starts a directory.
func (l *layout) countSize() int {
	if l.Big {
		return 8
	}
	return 2
}

func (l *layout) directorySize(entries []entry) int {
	return l.countSize() + len(entries)*(4+2*l.word) + l.word
}

func (l *layout) encode(dst []byte, entries []entry, page, next int64) {
	take := func(size int) []byte {
		part := dst[:size]
		dst = dst[size:]
		return part
	}
	put(take(l.countSize()), int64(len(entries)))
	for _, e := range entries {
		put(take(2), int64(e.tag))
		put(take(2), int64(e.kind))
		put(take(l.word), e.count)
		if e.value != nil {
			put(take(l.word), e.value(page))
		} else {
			copy(take(l.word), e.data)
		}
	}
	put(dst, next)
}

// put fills dst with the low bytes of value.
func put(dst []byte, value int64) {
	var word [8]byte
	binary.LittleEndian.PutUint64(word[:], uint64(value))
	copy(dst, word[:])
}

func itself(page int64) int64 { return page }

func sorted(entries []entry) []entry {
	return slices.SortedFunc(slices.Values(entries), func(a, b entry) int { return cmp.Compare(a.tag, b.tag) })
}
