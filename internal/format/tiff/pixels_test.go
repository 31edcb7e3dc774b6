package tiff_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// The tags that say where the pixels are.
const (
	tagWidth, tagHeight                         = 256, 257
	tagStripOffsets, tagRowsPerStrip            = 273, 278
	tagTileWidth, tagTileHeight, tagTileOffsets = 322, 323, 324
	tagSubIFDs                                  = 330
)

// integerSizes has the sizes of the field types SHORT, LONG, IFD, LONG8 and IFD8.
var integerSizes = map[int]int{3: 2, 4: 4, 13: 4, 16: 8, 18: 8}

// A tiffFile is a little-endian TIFF or BigTIFF of uncompressed 16-bit planes. Its
// methods share no code with the writer.
type tiffFile []byte

func (f tiffFile) integer(at, size int) int {
	var padded [8]byte
	copy(padded[:], f[at:at+size])
	return int(binary.LittleEndian.Uint64(padded[:]))
}

// sizes returns the size of an offset, and of the number of entries in an IFD.
func (f tiffFile) sizes() (offsetSize, countSize int) {
	if bytes.HasPrefix(f, []byte("II+")) {
		return 8, 8
	}
	return 4, 2
}

// directory returns the integer fields of the IFD at an offset, and the offset of the next.
func (f tiffFile) directory(at int) (fields map[int][]int, next int) {
	offsetSize, countSize := f.sizes()
	entrySize := 4 + 2*offsetSize
	end := at + countSize + entrySize*f.integer(at, countSize)
	fields = map[int][]int{}
	for entry := at + countSize; entry < end; entry += entrySize {
		tag, size := f.integer(entry, 2), integerSizes[f.integer(entry+2, 2)]
		if size == 0 {
			continue
		}
		count, values := f.integer(entry+4, offsetSize), entry+4+offsetSize
		if count*size > offsetSize {
			values = f.integer(values, offsetSize)
		}
		for i := range count {
			fields[tag] = append(fields[tag], f.integer(values+i*size, size))
		}
	}
	return fields, f.integer(end, offsetSize)
}

// pixels returns the planes of one IFD, row by row. A strip is a tile as wide as the image.
func (f tiffFile) pixels(fields map[int][]int) (pixels []byte) {
	width, height := fields[tagWidth][0], fields[tagHeight][0]
	offsets, tileWidth, tileHeight := fields[tagStripOffsets], width, height
	if rows := fields[tagRowsPerStrip]; rows != nil {
		tileHeight = rows[0]
	}
	if fields[tagTileOffsets] != nil {
		offsets, tileWidth, tileHeight = fields[tagTileOffsets], fields[tagTileWidth][0], fields[tagTileHeight][0]
	}
	across, down := (width+tileWidth-1)/tileWidth, (height+tileHeight-1)/tileHeight
	for plane := range slices.Chunk(offsets, across*down) {
		for y := range height {
			for x := range width {
				at := plane[y/tileHeight*across+x/tileWidth] + 2*(y%tileHeight*tileWidth+x%tileWidth)
				pixels = append(pixels, f[at:at+2]...)
			}
		}
	}
	return pixels
}

// levels returns the pixels of all IFDs, and those of their first reduced level.
func (f tiffFile) levels() (full, reduced []byte) {
	offsetSize, _ := f.sizes()
	for at := f.integer(offsetSize, offsetSize); at != 0; {
		fields, next := f.directory(at)
		full = append(full, f.pixels(fields)...)
		if below := fields[tagSubIFDs]; below != nil {
			level, _ := f.directory(below[0])
			reduced = append(reduced, f.pixels(level)...)
		}
		at = next
	}
	return full, reduced
}

func TestEachKindOfFileHoldsTheValues(t *testing.T) {
	level := func(height, width int64) zarrtest.Array {
		return zarrtest.Array{
			Shape: []int64{3, height, width}, Chunks: []int64{2, 16, 32}, Size: 2, Absent: 0.2, Dimensions: []string{"z", "y", "x"},
		}
	}
	large, small := level(40, 50), level(20, 25)
	keys := zarrtest.Files(map[string]zarrtest.Array{"map/a": large, "cell/0": large, "cell/1": small})
	keys["map/zarr.json"], keys["cell/zarr.json"] = []byte(mapGroup), []byte(imageGroup)

	for key, wantReduced := range map[string][]byte{
		"map/a.tif": nil, "cell/0.tif": nil, "cell/image.ome.tif": small.Values(grid.Whole(small.Shape)),
	} {
		for _, step := range []int{1 << 20, 7} { // at once, and in reads that cut through entries and pixels
			file := open(t, zarrtest.NewStore(keys), key)
			content := make(tiffFile, file.Info().Size)
			for at := 0; at < len(content); at += step {
				_, err := file.ReadAt(t.Context(), content[at:min(at+step, len(content))], int64(at))
				testenv.Check(t, err)
			}
			full, reduced := content.levels()
			if !bytes.Equal(full, large.Values(grid.Whole(large.Shape))) {
				t.Errorf("%s, read in steps of %d, has wrong pixels", key, step)
			}
			if !bytes.Equal(reduced, wantReduced) {
				t.Errorf("%s, read in steps of %d, has wrong pixels in its reduced level", key, step)
			}
		}
	}
}
