package page

import (
	"context"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/format/tiff/ifd"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// Find returns where the bytes of a chunk are. The length is 0 if a sparse file leaves it out.
func (p *Page) Find(ctx context.Context, index []int64) (offset, length int64, _ error) {
	if p.Unsupported != "" {
		return 0, 0, fmt.Errorf("%s is not supported", p.Unsupported)
	}
	firstRow := index[1] * p.chunkHeight
	block := []int64{index[0], firstRow / p.blockHeight, index[2]}
	offset, length, err := p.findBlock(ctx, grid.Ravel(block, p.blockCounts()))
	if err != nil || length == 0 {
		return 0, 0, err
	}
	if p.compression != uncompressed {
		if length > p.MaxStoredSize() {
			return 0, 0, ifd.Damaged("a block of %d bytes is compressed to %d", p.chunkHeight*p.rowSize(), length)
		}
		return offset, length, p.Directory.Reader.CheckRange(offset, length)
	}
	skipped, wanted := grid.Product(firstRow%p.blockHeight, p.rowSize()), p.rowsOf(index)*p.rowSize()
	// A tile has its padding, but some writers leave out the rows below the image.
	if p.tiled && length != wanted {
		wanted = p.blockHeight * p.rowSize()
	}
	if length-wanted < skipped {
		return 0, 0, ifd.Damaged("the block at offset %d has %d bytes, too few for its pixels", offset, length)
	}
	return offset + skipped, wanted, p.Directory.Reader.CheckRange(offset, skipped+wanted)
}

// MaxStoredSize returns the most bytes that [Page.Find] gives for a page with these chunks,
// whatever its compression.
func (p *Page) MaxStoredSize() int64 {
	return 2*grid.Product(p.ChunkShape()...)*int64(p.Type().Size) + 1<<20
}

func (p *Page) blockCounts() []int64 {
	return grid.Count([]int64{p.Samples, p.Height, p.Width}, []int64{p.blockSamples(), p.blockHeight, p.blockWidth})
}

// findBlock reads one entry of the tables of offsets and byte counts.
func (p *Page) findBlock(ctx context.Context, number int64) (offset, length int64, _ error) {
	v, offsets, byteCounts := p.Directory.Values(), ifd.StripOffsets, ifd.StripByteCounts
	if v.Has(ifd.TileOffsets) {
		offsets, byteCounts = ifd.TileOffsets, ifd.TileByteCounts
	}
	offset = v.IntAt(ctx, offsets, number)
	// Old programs leave out the size of an uncompressed strip, or write 0 for that of the only one.
	isImplied := !p.tiled && p.compression == uncompressed && offset != 0 &&
		(!v.Has(byteCounts) || v.Count(offsets) == 1 && v.IntAt(ctx, byteCounts, 0) == 0)
	if isImplied {
		length = grid.Product(p.blockHeight, p.rowSize())
	} else {
		length = v.IntAt(ctx, byteCounts, number)
	}
	if v.Err == nil && offset == 0 && length != 0 {
		return 0, 0, ifd.Damaged("block %d has bytes, but no offset", number)
	}
	// Some scanners leave out a tile by its count alone. A strip is only left out with both at 0.
	if v.Err == nil && offset != 0 && length == 0 && !p.tiled {
		return 0, 0, ifd.Damaged("strip %d has an offset, but no bytes; its writer may not have finished", number)
	}
	return offset + p.shift, length, v.Err
}

// size returns the bytes of an uncompressed page of strips.
func (p *Page) size() int64 { return grid.Product(p.blockCounts()[0], p.Height, p.rowSize()) }

// CanStart reports whether the page can be the first of count that lie one after the other,
// without using directories. That is how ImageJ, tifffile and MetaMorph store large stacks.
// The file need not be long enough: then it is cut short, which reading tells. Directories are
// the offsets of some in the file.
func (p *Page) CanStart(ctx context.Context, count int64, directories []int64) (bool, error) {
	if p.tiled || p.compression != uncompressed || p.Unsupported != "" {
		return false, nil
	}
	counts := p.blockCounts()
	var start int64
	for number := range grid.Product(counts...) {
		offset, length, err := p.findBlock(ctx, number)
		if number == 0 {
			start = offset
		}
		row := number/counts[1]*p.Height + number%counts[1]*p.blockHeight
		if err != nil || length == 0 || offset-start != grid.Product(row, p.rowSize()) {
			return false, err
		}
	}
	// A program that copies one page out of a stack copies the description too, and puts
	// the directory where the next page would be.
	const largestFile = 1 << 60
	size := grid.Product(p.size(), count)
	inTheWay := p.Directory.LiesIn(start, size) || slices.ContainsFunc(directories, func(offset int64) bool { return offset >= start && offset-start < size })
	return size < largestFile && start < largestFile && !inTheWay, nil
}

// IsFollowing reports whether the page has no directory of its own.
func (p *Page) IsFollowing() bool { return p.shift != 0 }

// StoredSize returns how many bytes of the file are the page's directory, values and blocks.
func (p *Page) StoredSize(ctx context.Context) (int64, error) {
	size := p.Directory.StoredSize()
	for number := range grid.Product(p.blockCounts()...) {
		offset, length, err := p.findBlock(ctx, number)
		if err == nil {
			err = p.Directory.Reader.CheckRange(offset, length)
		}
		if err != nil {
			return 0, err
		}
		size += length
	}
	return size, nil
}

// Following returns the page that lies so many after this one: see [Page.CanStart].
func (p *Page) Following(count int64) *Page {
	later := *p
	later.shift += count * p.size()
	return &later
}
