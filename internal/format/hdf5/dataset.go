package hdf5

import (
	"slices"

	"github.com/zarrfs/zarrfs/zarr/grid"
)

// Limits on a [Dataset].
const (
	MaxRank = 32
	// MaxChunkSize is the size in bytes of the largest chunk.
	MaxChunkSize = 1<<32 - 1
	// MaxUnlimitedChunks is how many chunks an unlimited dataset can have. The
	// implicit index cannot grow, so they are listed in one node of a B-tree.
	MaxUnlimitedChunks = 64
)

// A Dataset is an array. Its chunks are stored one after the other in C order,
// unfiltered, and padded to their full size.
type Dataset struct {
	Type Type
	// Shape and Chunk are empty for a scalar.
	Shape, Chunk []int64
	// Unlimited lets a dataset of one dimension grow.
	Unlimited bool
	// Fill is one element, or nil.
	Fill []byte
	// Address is where the data starts in the file, or 0 if none is stored.
	Address int64
	// Inline, if set, is the data, which is then stored among the metadata.
	Inline     *Value
	Attributes []Attribute
}

func (d *Dataset) messages(w *writer) []message {
	address := d.Address
	if d.Inline != nil {
		address = w.put(d.Inline.encode(w))
	}
	empty := slices.Contains(d.Shape, 0)
	if address == 0 || empty {
		address = undefined
	}
	limits := slices.Clone(d.Shape)
	for axis, length := range limits {
		if d.Unlimited || length == 0 { // a chunk cannot be longer than a fixed axis
			limits[axis] = undefined
		}
	}
	return append([]message{
		{kind: dataspaceMessage, body: dataspace(d.Shape, limits)},
		{kind: datatypeMessage, body: fields(d.Type.message)},
		{kind: fillValueMessage, body: d.fillValue()},
		{kind: layoutMessage, body: d.layout(w, address, empty)},
	}, w.attributes(d.Attributes)...)
}

func (d *Dataset) fillValue() fields {
	const early, incremental, writtenIfSet, hasValue = 0x01, 0x03, 0x08, 0x20
	flags := early | writtenIfSet
	if d.Unlimited || slices.Contains(d.Shape, 0) {
		flags = incremental | writtenIfSet
	}
	if d.Fill == nil {
		return fields{}.u8(3, flags)
	}
	return fields{}.u8(3, flags|hasValue).u32(len(d.Fill)).bytes(d.Fill)
}

func (d *Dataset) layout(w *writer, address int64, empty bool) fields {
	const contiguous, chunked, implicitIndex = 1, 2, 2
	size := int64(d.Type.size)
	chunk := append(slices.Clone(d.Chunk), size)
	switch {
	case len(d.Chunk) == 0:
		return fields{}.u8(3, contiguous).u64(address, grid.Product(grid.Product(d.Shape...), size))
	case empty:
		return fields{}.u8(3, chunked, len(chunk)).u64(undefined).sized(4, chunk...)
	case d.Unlimited:
		return fields{}.u8(3, chunked, len(chunk)).u64(w.put(d.chunkTree(address))).sized(4, chunk...)
	}
	width := widthOf(slices.Max(chunk))
	return fields{}.u8(4, chunked, 0, len(chunk), width).sized(width, chunk...).u8(implicitIndex).u64(address)
}

// chunkTree returns a B-tree of version 1, of a single node.
func (d *Dataset) chunkTree(address int64) fields {
	const chunkNode, headerSize, keySize = 1, 24, 24
	length := d.Chunk[0]
	count, size := grid.CeilDiv(d.Shape[0], length), length*int64(d.Type.size)
	node := fields("TREE").u8(chunkNode, 0).u16(int(count)).u64(undefined, undefined)
	for i := range count {
		node = node.sized(4, size, 0).u64(i*length, 0, address+i*size)
	}
	node = node.u32(0, 0).u64(count*length, 0)
	return node.paddedTo(headerSize + MaxUnlimitedChunks*(keySize+8) + keySize)
}
