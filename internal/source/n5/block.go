package n5

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/zarrfs/zarrfs/internal/codec/compress"
	"github.com/zarrfs/zarrfs/internal/source/volume"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// A block starts with a big-endian header: its mode and its rank in 16 bits each, and its
// shape in 32. The mode varlength adds the number of its elements.
const (
	modeDefault = iota
	modeVarlength
	modeObject
)

var errShortHeader = errors.New("it ends within its header")

// MaxEncodedSize implements [engine.Decoder]. It allows for data that compression inflates.
func (d *dataset) MaxEncodedSize() int64 {
	return 2*grid.Product(d.metadata.Chunks...)*int64(d.metadata.Type.Size) + 1<<20
}

// Decode implements [engine.Decoder]. Writers cut the blocks at the edge short, or pad them.
// One that is smaller still was at the edge before the dataset grew, and the rest of it is 0.
func (d *dataset) Decode(dst []byte, _ []int64, stored []byte, _ store.File) error {
	shape, body, err := parseHeader(stored, d.metadata.Chunks)
	if err != nil {
		return err
	}
	elementType := d.metadata.Type
	values := dst[:grid.Product(shape...)*int64(elementType.Size)]
	if d.decompress == nil {
		copy(values, body)
	} else {
		body, err = d.decompress(values, body, len(values))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", d.compression, compress.NoEOF(err))
	}
	if len(body) != len(values) {
		return fmt.Errorf("found %d bytes of values, but a block of size %v has %d", len(body), reversed(shape), len(values))
	}
	elementType.Big().Swap(values)
	volume.Pad(dst, shape, d.metadata.Chunks, elementType.Size)
	return nil
}

// parseHeader returns the shape of a block in Zarr's order, and what follows its header.
func parseHeader(stored []byte, whole []int64) (shape []int64, body []byte, err error) {
	if len(stored) < 4 {
		return nil, nil, errShortHeader
	}
	mode, rank := binary.BigEndian.Uint16(stored), int(binary.BigEndian.Uint16(stored[2:]))
	numbers := rank
	switch {
	case mode == modeObject:
		return nil, nil, errors.New(`it has the mode "object", which is not supported: it holds no numbers`)
	case mode != modeDefault && mode != modeVarlength:
		return nil, nil, fmt.Errorf("it has the unknown mode %d", mode)
	case rank != len(whole):
		return nil, nil, fmt.Errorf("it has %d dimensions, but the dataset has %d", rank, len(whole))
	case mode == modeVarlength:
		numbers++
	}
	if len(stored) < 4+4*numbers {
		return nil, nil, errShortHeader
	}
	number := func(i int) int64 { return int64(binary.BigEndian.Uint32(stored[4+4*i:])) }
	shape = make([]int64, rank)
	for axis := range shape {
		shape[axis] = number(rank - 1 - axis)
		if shape[axis] < 1 || shape[axis] > whole[axis] {
			return nil, nil, fmt.Errorf("its header has the length %d, where the block size %v allows 1 to %d", shape[axis], reversed(whole), whole[axis])
		}
	}
	if mode == modeVarlength && number(rank) != grid.Product(shape...) {
		return nil, nil, fmt.Errorf(`it has the mode "varlength", which is not supported: its %d elements are not those of its size %v`, number(rank), reversed(shape))
	}
	return shape, stored[4+4*numbers:], nil
}
