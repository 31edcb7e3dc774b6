package h5read

import (
	"context"

	"github.com/zarrfs/zarrfs/zarr/grid"
)

// An extensibleArray is the index of a dataset with one unlimited axis.
//
// Its first entries are in the index block. The others are in rows of data blocks, where each
// row holds twice as much as the one before: by turns, its blocks are longer or more. The
// index block points to the data blocks of the first rows, and to a super block for each other row.
type extensibleArray struct {
	entryBlocks
	indexBlock int64
	// inline is the number of entries in the index block, and shortest that of the first data block.
	inline, shortest int64
	// rows counts all rows. Of those, the first directRows have no super block, and directBlocks data blocks.
	rows, directRows int
	directBlocks     int64
	// offsetSize is the width of the field in which a block repeats its position.
	offsetSize int64
}

func (d *Dataset) extensibleArray(ctx context.Context, address int64) (entryArray, error) {
	f := d.file
	c, err := f.readChecked(ctx, "EAHD", address, int64(12+6*f.lengthSize+f.addressSize))
	if err != nil {
		return nil, err
	}
	c.skip(2) // a version and a kind, which the size of an entry follows from
	entrySize, positionBits := c.number(1), c.u8()
	a := extensibleArray{inline: c.number(1), shortest: c.number(1), offsetSize: int64(positionBits+7) / 8}
	fewestPointers, pageBits := c.number(1), c.u8()
	c.skip(6 * f.lengthSize) // statistics
	a.indexBlock = c.address()
	a.entryBlocks = entryBlocks{d, entrySize, 1 << pageBits}
	a.rows, a.directRows, a.directBlocks = 1+positionBits-log2(a.shortest), 2*log2(fewestPointers), 2*(fewestPointers-1)
	c.require(isPowerOfTwo(a.shortest) && isPowerOfTwo(fewestPointers) && pageBits <= maxPageBits && a.directRows <= a.rows)
	return a, c.check("the header of a chunk index")
}

func blocksInRow(row int) int64 { return 1 << (row / 2) }

func (a extensibleArray) at(ctx context.Context, position int64) (found entry, next int64, err error) {
	if a.indexBlock == Undefined {
		return absent, maxNumber, nil
	}
	addressSize := a.file.addressSize
	pointers := a.directBlocks + int64(a.rows-a.directRows)
	c, err := a.file.readChecked(ctx, "EAIB", a.indexBlock, a.prefixSize()+a.inline*a.entrySize+pointers*int64(addressSize))
	if err != nil {
		return absent, 0, err
	}
	c.skip(2 + addressSize)
	if position < a.inline {
		found, err = a.entryIn(c, position)
		return found, position + 1, err
	}
	c.skip(int(a.inline * a.entrySize))

	row := log2((position-a.inline)/a.shortest + 1)
	if row >= a.rows {
		return absent, maxNumber, nil
	}
	rowStart, blockLength := a.inline+(1<<row-1)*a.shortest, a.shortest<<((row+1)/2)
	block, i := (position-rowStart)/blockLength, (position-rowStart)%blockLength
	pages := a.pages(blockLength)
	var bitmap []byte
	if row < a.directRows {
		for earlier := range row {
			c.skip(int(blocksInRow(earlier)) * addressSize)
		}
		c.require(pages == 0)
	} else {
		c.skip((int(a.directBlocks) + row - a.directRows) * addressSize)
		superBlock := c.address()
		if superBlock == Undefined {
			return absent, rowStart + blocksInRow(row)*blockLength, nil
		}
		if c, bitmap, err = a.superBlock(ctx, superBlock, blocksInRow(row), pages); err != nil {
			return absent, 0, err
		}
	}
	c.skip(int(block) * addressSize)
	address, prefixSize := c.address(), a.prefixSize()+a.offsetSize
	switch {
	case c.failed:
		err = c.check("a block of a chunk index")
	case address == Undefined:
		return absent, position - i + blockLength, nil
	case pages == 0:
		found, err = a.entryInBlock(ctx, "EADB", address, prefixSize, blockLength, i)
	case !isWritten(bitmap, block*pages+i/a.pageLength):
		return absent, position - i%a.pageLength + a.pageLength, nil
	default:
		found, err = a.entryInPages(ctx, address+prefixSize+checksumSize, blockLength, i)
	}
	return found, position + 1, err
}

// superBlock returns the addresses of a row's data blocks, and the bitmap of all their pages.
func (a extensibleArray) superBlock(ctx context.Context, address, blocks, pages int64) (addresses *cursor, bitmap []byte, err error) {
	prefixSize, bitmapSize := a.prefixSize()+a.offsetSize, blocks*grid.CeilDiv(pages, 8)
	c, err := a.file.readChecked(ctx, "EASB", address, prefixSize+bitmapSize+blocks*int64(a.file.addressSize))
	if err != nil {
		return nil, nil, err
	}
	c.skip(int(prefixSize) - len("EASB"))
	return c, c.bytes(int(bitmapSize)), nil
}
