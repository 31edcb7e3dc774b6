package h5read

import (
	"cmp"
	"context"
	"slices"

	"github.com/zarrfs/zarrfs/zarr/grid"
)

// An entryArray has the entries of a dataset's chunks by position.
type entryArray interface {
	// at returns an entry, and the next position at which a chunk may be stored.
	at(ctx context.Context, position int64) (_ entry, next int64, _ error)
}

// An arrayIndex numbers the chunks in the C order of the dataset's maximum shape, with an
// unlimited axis moved to the front. So no chunk moves when the dataset grows.
type arrayIndex struct {
	open func(context.Context) (entryArray, error)
	// first is the axis that is moved.
	first int
	// counts are those of the chunks of the maximum shape, after the move. present are
	// those of the dataset's shape, before it.
	counts, present []int64
}

// newArrayIndex fails the layout's cursor unless the dataset has that many unlimited axes.
func (d *Dataset) newArrayIndex(layout *cursor, unlimited int, open func(context.Context) (entryArray, error)) chunkIndex {
	a := arrayIndex{open: open, first: max(slices.Index(d.MaxShape, Unlimited), 0)}
	limits := slices.Clone(d.MaxShape)
	for axis, limit := range limits {
		if limit == Unlimited {
			limits[axis] = d.Shape[axis]
			unlimited--
		}
	}
	a.counts = a.moved(grid.Count(limits, d.ChunkShape))
	a.present = d.counts()
	layout.require(unlimited == 0 && grid.Product(a.counts...) < maxNumber)
	return a
}

func (a arrayIndex) moved(index []int64) []int64 {
	return slices.Concat(index[a.first:a.first+1], index[:a.first], index[a.first+1:])
}

func (a arrayIndex) find(ctx context.Context, index []int64) (entry, error) {
	array, err := a.open(ctx)
	if err != nil {
		return absent, err
	}
	found, _, err := array.at(ctx, grid.Ravel(a.moved(index), a.counts))
	return found, err
}

func (a arrayIndex) each(ctx context.Context, leading, start []int64, visit func([]int64) error) error {
	array, err := a.open(ctx)
	if err != nil {
		return err
	}
	box := grid.Whole(slices.Clone(a.present))
	for axis, i := range leading {
		box.Stop[axis] = i + 1
	}
	copy(box.Start, start)
	if a.first > 0 && a.first >= len(leading) {
		return a.eachOutOfOrder(ctx, array, box, visit)
	}
	position, last := grid.Ravel(a.moved(box.Start), a.counts), grid.Ravel(a.moved(box.Last()), a.counts)
	for position <= last && err == nil {
		index := grid.Unravel(position, a.counts)
		var found entry
		found, position, err = array.at(ctx, position)
		if err == nil && found.address != Undefined {
			err = visit(slices.Concat(index[1:a.first+1], index[:1], index[a.first+1:]))
		}
		err = cmp.Or(err, ctx.Err())
	}
	return err
}

// eachOutOfOrder asks about every chunk of a box whose C order is not that of the positions.
func (a arrayIndex) eachOutOfOrder(ctx context.Context, array entryArray, box grid.Box, visit func([]int64) error) error {
	for index := range box.Cloned() {
		found, _, err := array.at(ctx, grid.Ravel(a.moved(index), a.counts))
		if err == nil && found.address != Undefined {
			err = visit(index)
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// An implicitArray is not stored: all chunks are there, unfiltered and one after the other.
type implicitArray struct {
	file               *File
	address, chunkSize int64
}

func (a implicitArray) at(_ context.Context, position int64) (entry, int64, error) {
	offset := min(grid.Product(position, a.chunkSize), maxNumber)
	found := entry{address: a.address + offset, size: a.chunkSize}
	return found, position + 1, a.file.checkRange(found.address, found.size)
}

// entryBlocks reads the blocks of entries that fixed and extensible arrays have in common.
// A block of more than pageLength entries has only its prefix, and pages follow it.
type entryBlocks struct {
	*Dataset
	entrySize, pageLength int64
}

// prefixSize is that of a block's signature, version, kind and the address of its header.
func (b entryBlocks) prefixSize() int64 { return int64(6 + b.file.addressSize) }

func (b entryBlocks) pages(length int64) int64 {
	if length <= b.pageLength {
		return 0
	}
	return grid.CeilDiv(length, b.pageLength)
}

// entryIn parses entry i of those that start at the cursor.
func (b entryBlocks) entryIn(c *cursor, i int64) (entry, error) {
	c.skip(int(i * b.entrySize))
	return b.parseEntry(b.file.cursor(c.bytes(int(b.entrySize))))
}

// entryInBlock returns entry i of a block without pages, whose entries follow prefixSize bytes.
func (b entryBlocks) entryInBlock(ctx context.Context, signature string, address, prefixSize, length, i int64) (entry, error) {
	c, err := b.file.readChecked(ctx, signature, address, prefixSize+length*b.entrySize)
	if err != nil {
		return absent, err
	}
	c.skip(int(prefixSize) - len(signature))
	return b.entryIn(c, i)
}

// entryInPages returns entry i of the length entries in the pages that start at an address.
func (b entryBlocks) entryInPages(ctx context.Context, address, length, i int64) (entry, error) {
	page := i / b.pageLength
	address += min(grid.Product(page, b.pageLength*b.entrySize+checksumSize), maxNumber)
	return b.entryInBlock(ctx, "", address, 0, min(b.pageLength, length-page*b.pageLength), i%b.pageLength)
}

// isWritten looks a page up in a bitmap.
func isWritten(bitmap []byte, page int64) bool { return bitmap[page/8]&(0x80>>(page%8)) != 0 }

// maxPageBits keeps the size of a page within an int64.
const maxPageBits = 32

// A fixedArray is the index of a dataset without an unlimited axis. It has one block.
type fixedArray struct {
	entryBlocks
	length, block int64
}

func (d *Dataset) fixedArray(ctx context.Context, address int64) (entryArray, error) {
	c, err := d.file.readChecked(ctx, "FAHD", address, int64(8+d.file.lengthSize+d.file.addressSize))
	if err != nil {
		return nil, err
	}
	c.skip(2) // a version and a kind, which the size of an entry follows from
	entrySize, pageBits := c.number(1), c.u8()
	c.require(pageBits <= maxPageBits)
	return fixedArray{entryBlocks{d, entrySize, 1 << pageBits}, c.length(), c.address()}, c.check("the header of a chunk index")
}

func (a fixedArray) at(ctx context.Context, position int64) (found entry, next int64, err error) {
	pages := a.pages(a.length)
	switch {
	case position >= a.length:
		return absent, 0, damaged("a chunk index is shorter than its dataset")
	case a.block == Undefined:
		return absent, maxNumber, nil
	case pages == 0:
		found, err = a.entryInBlock(ctx, "FADB", a.block, a.prefixSize(), a.length, position)
		return found, position + 1, err
	}
	bitmapSize := grid.CeilDiv(pages, 8)
	c, err := a.file.readChecked(ctx, "FADB", a.block, a.prefixSize()+bitmapSize)
	if err != nil {
		return absent, 0, err
	}
	page := position / a.pageLength
	if !isWritten(c.data[int64(len(c.data))-bitmapSize:], page) {
		return absent, (page + 1) * a.pageLength, nil
	}
	found, err = a.entryInPages(ctx, a.block+a.prefixSize()+bitmapSize+checksumSize, a.length, position)
	return found, position + 1, err
}
