package ifd_test

import (
	"encoding/binary"
	"errors"
	"slices"
	"testing"

	"github.com/zarrfs/zarrfs/internal/format/tiff/ifd"
	"github.com/zarrfs/zarrfs/internal/testenv"
)

// A reader follows the directories of a header, as the TIFF and BigTIFF specifications say.
type reader struct {
	data []byte
	// word is the size of an offset, and countSize that of a directory's number of entries.
	word, countSize int64
}

func newReader(file ifd.File) reader {
	r := reader{word: 4, countSize: 2}
	if file.Big {
		r.word, r.countSize = 8, 8
	}
	for _, section := range testenv.Must(file.Header()) {
		for i := range section.Count {
			entry := make([]byte, section.Size)
			section.Entry(entry, i)
			r.data = append(r.data, entry...)
		}
	}
	return r
}

func (r reader) number(offset, size int64) int64 {
	var word [8]byte
	copy(word[:], r.data[offset:offset+size])
	return int64(binary.LittleEndian.Uint64(word[:]))
}

// directory returns the values of the directory at offset by tag, and the offset of the next.
func (r reader) directory(offset int64) (fields map[ifd.Tag][]int64, next int64) {
	fields, at := map[ifd.Tag][]int64{}, offset+r.countSize
	for range r.number(offset, r.countSize) {
		tag, count, values := ifd.Tag(r.number(at, 2)), r.number(at+4, r.word), at+4+r.word
		size := map[int64]int64{3: 2, 4: 4, 13: 4, 16: 8, 18: 8}[r.number(at+2, 2)]
		if count*size > r.word {
			values = r.number(values, r.word)
		}
		for i := range count {
			fields[tag] = append(fields[tag], r.number(values+i*size, size))
		}
		at += 4 + 2*r.word
	}
	return fields, r.number(at, r.word)
}

func TestDirectoriesLeadToTheBlocks(t *testing.T) {
	const StripOffsets, TileOffsets, TileByteCounts, SubIFDs = 273, 324, 325, 330
	for _, big := range []bool{false, true} {
		r := newReader(ifd.File{Big: big, Pages: 3, First: []ifd.Field{ifd.Long(ifd.ImageWidth, 7)}, Levels: []ifd.Level{
			{Fields: []ifd.Field{ifd.Shorts(ifd.BitsPerSample, 1, 2, 3)}, Tiled: true, Planes: 3, Blocks: 2, BlockSize: 100},
			{Planes: 2, Blocks: 1, BlockSize: 10, PlaneOf: func(page int64) int64 { return page / 2 }},
		}})
		start, next := int64(len(r.data)), r.number(r.word, r.word)
		for page := range int64(3) {
			var fields map[ifd.Tag][]int64
			fields, next = r.directory(next)
			smaller, _ := r.directory(fields[SubIFDs][0])
			got := slices.Concat(fields[ifd.BitsPerSample], fields[TileOffsets], fields[TileByteCounts], smaller[StripOffsets])
			want := []int64{1, 2, 3, start + 200*page, start + 200*page + 100, 100, 100, start + 600 + page/2*10}
			if !slices.Equal(got, want) || (fields[ifd.ImageWidth] != nil) != (page == 0) {
				t.Errorf("big %t, page %d: got %v from %v, want %v", big, page, got, fields, want)
			}
		}
		if next != 0 || start%16 != 0 {
			t.Errorf("big %t: the last page leads to %d, and the pixels start at %d", big, next, start)
		}
	}
}

func TestOnlyBigTIFFReachesBeyond4GiB(t *testing.T) {
	file := ifd.File{Pages: 1 << 30, Levels: []ifd.Level{{Planes: 1 << 30, Blocks: 1 << 10, BlockSize: 256}}}
	if _, err := file.Header(); !errors.Is(err, ifd.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
	file.Big = true
	if sections, err := file.Header(); err != nil || len(sections) > 10 {
		t.Errorf("got %d sections, %v", len(sections), err)
	}
}
