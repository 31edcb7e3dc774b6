package precomputed

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/zarrfs/zarrfs/zarr/grid"
)

// The encoding compressed_segmentation cuts each channel of a chunk into blocks. A block has
// a table of its labels, and for each voxel an index into that table. Offsets count words.
const (
	wordSize, wordBits = 4, 32
	blockHeaderSize    = 8
)

var errCutShort = errors.New("it points beyond the end of the chunk")

// A segmentation is the parameters of that encoding.
type segmentation struct {
	block     []int64 // z, y, x
	labelSize int64
}

// maxSize returns the size of a chunk of that shape in which no two voxels share a label.
func (s segmentation) maxSize(shape []int64) int64 {
	blocks := grid.Product(grid.Count(shape[1:], s.block)...)
	return grid.Product(shape[0], blocks, grid.Product(s.block...), wordSize+blockHeaderSize+wordSize+s.labelSize)
}

// decode fills dst with a chunk of that shape, which is c, z, y, x.
func (s segmentation) decode(dst, src []byte, shape []int64) error {
	channels := shape[0]
	if len(src)%wordSize != 0 || int64(len(src)) < channels*wordSize || word(src, 0) != channels {
		return errors.New("it does not start with the offsets of its channels, or is not whole words")
	}
	channelSize := int64(len(dst)) / channels
	for channel := range channels {
		start := word(src, channel) * wordSize
		if start > int64(len(src)) {
			return fmt.Errorf("channel %d: %w", channel, errCutShort)
		}
		if err := s.decodeChannel(dst[channel*channelSize:][:channelSize], src[start:], shape[1:]); err != nil {
			return err
		}
	}
	return nil
}

func word(data []byte, number int64) int64 {
	return int64(binary.LittleEndian.Uint32(data[number*wordSize:]))
}

func (s segmentation) decodeChannel(dst, src []byte, shape []int64) error {
	blocks := grid.Whole(grid.Count(shape, s.block))
	if blocks.Len()*blockHeaderSize > int64(len(src)) {
		return errors.New("it ends among the headers of its blocks")
	}
	headers := src
	for index := range blocks.Points() {
		b, err := s.parseBlock(headers, src)
		if err == nil {
			err = s.decodeBlock(dst, shape, index, b)
		}
		if err != nil {
			return fmt.Errorf("block %v: %w", index, err)
		}
		headers = headers[blockHeaderSize:]
	}
	return nil
}

// A labelBlock is one block. Its table reaches to the end of the chunk, since no length is stored.
type labelBlock struct {
	table, indices []byte
	bits           int64 // of each index
}

func (s segmentation) parseBlock(header, src []byte) (labelBlock, error) {
	tableAt, bits, indicesAt := word(header, 0)&0xffffff*wordSize, word(header, 0)>>24, word(header, 1)*wordSize
	if bits > wordBits || bits&(bits-1) != 0 {
		return labelBlock{}, fmt.Errorf("its indices have %d bits, want 0, 1, 2, 4, 8, 16 or 32", bits)
	}
	indicesEnd := indicesAt + grid.CeilDiv(bits*grid.Product(s.block...), wordBits)*wordSize
	if tableAt > int64(len(src)) || bits > 0 && indicesEnd > int64(len(src)) {
		return labelBlock{}, errCutShort
	}
	if bits == 0 { // every voxel has the first label
		return labelBlock{table: src[tableAt:], indices: header}, nil
	}
	return labelBlock{src[tableAt:], src[indicesAt:indicesEnd], bits}, nil
}

// decodeBlock sets the voxels of the block at index that lie within a channel of that shape.
func (s segmentation) decodeBlock(dst []byte, shape, index []int64, b labelBlock) error {
	startZ, startY, startX := index[0]*s.block[0], index[1]*s.block[1], index[2]*s.block[2]
	width := min(s.block[2], shape[2]-startX)
	for z := range min(s.block[0], shape[0]-startZ) {
		for y := range min(s.block[1], shape[1]-startY) {
			at := ((startZ+z)*shape[1]+startY+y)*shape[2] + startX
			if !b.decodeRow(dst[at*s.labelSize:][:width*s.labelSize], (z*s.block[1]+y)*s.block[2], s.labelSize) {
				return errCutShort
			}
		}
	}
	return nil
}

// decodeRow fills row with the labels of the voxels from first on. It reports whether
// the table has them all.
func (b labelBlock) decodeRow(row []byte, first, labelSize int64) bool {
	mask := int64(1)<<b.bits - 1
	for bit := uint64(first * b.bits); len(row) > 0; bit += uint64(b.bits) {
		at := (word(b.indices, int64(bit/wordBits)) >> (bit % wordBits) & mask) * labelSize
		switch {
		case at+labelSize > int64(len(b.table)):
			return false
		case labelSize == 8:
			*(*[8]byte)(row) = [8]byte(b.table[at:])
		default:
			*(*[4]byte)(row) = [4]byte(b.table[at:])
		}
		row = row[labelSize:]
	}
	return true
}
