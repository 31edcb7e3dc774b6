package h5read

import (
	"cmp"
	"context"
	"slices"

	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// A Dataset is an array, and the way to its bytes. It is safe for concurrent use.
type Dataset struct {
	Space
	Type *Type
	// Fill is the stored element that stands for what was never written, or nil for zeros.
	Fill []byte
	// Data is all elements of a dataset without chunks, in C order. It is nil if none was written.
	Data store.File
	// ChunkShape is nil unless the dataset has chunks.
	ChunkShape []int64
	// Filters are in the order of encoding.
	Filters []Filter

	file      *File
	address   int64 // of its header
	chunkSize int64 // in bytes, before any filter
	index     chunkIndex
	// plainEdges is set if chunks that reach beyond the shape are stored without filters.
	plainEdges bool
}

// A Filter is a step in the encoding of chunks.
type Filter struct {
	ID int
	// Name is what the writer called it, if anything.
	Name       string
	Parameters []int64
}

// Space returns the shape of a dataset, even if its values cannot be read.
func (f *File) Space(ctx context.Context, dataset *Object) (Space, error) {
	message, err := f.content(ctx, dataset, dataspaceMessage)
	if err != nil {
		return Space{}, err
	}
	return f.parseSpace(message)
}

// Dataset describes an object of [DatasetKind]. It refuses values that are in other files.
func (f *File) Dataset(ctx context.Context, o *Object) (*Dataset, error) {
	if o.has(externalFilesMessage) {
		return nil, &Fault{Feature: "external storage", Reason: "its values are in external files, and storage outside an HDF5 file is not read"}
	}
	d := &Dataset{file: f, address: o.Address}
	var spaceErr, typeErr, filtersErr error
	d.Space, spaceErr = f.Space(ctx, o)
	datatype, datatypeErr := f.content(ctx, o, datatypeMessage)
	d.Type, typeErr = f.parseType(datatype)
	d.Filters, filtersErr = f.filters(ctx, o)
	if err := cmp.Or(spaceErr, datatypeErr, typeErr, filtersErr); err != nil {
		return nil, err
	}
	if err := d.readFill(ctx, o); err != nil {
		return nil, err
	}
	layout, _ := o.find(layoutMessage)
	if err := d.parseLayout(f.cursor(layout.body)); err != nil {
		return nil, err
	}
	if d.Data != nil && slices.Contains(d.MaxShape, Unlimited) {
		return nil, damaged("a dataset that can grow has no chunks")
	}
	return d, nil
}

func (d *Dataset) readFill(ctx context.Context, o *Object) error {
	const hasValue = 0x20
	kind := fillValueMessage
	if !o.has(kind) {
		kind = oldFillValueMessage
	}
	message, err := d.file.content(ctx, o, kind)
	if message == nil {
		return err
	}
	c, defined := d.file.cursor(message), true
	if kind == fillValueMessage {
		switch c.u8() {
		case 1, 2:
			c.skip(2) // when space is allocated and filled
			defined = c.u8() != 0
		case 3:
			defined = c.u8()&hasValue != 0
		default:
			c.fail()
		}
	}
	if defined {
		if size := c.optional(4); size > 0 {
			d.Fill = c.bytes(int(size))
			c.require(len(d.Fill) == d.Type.Size)
		}
	}
	return c.check("a fill value")
}

func (f *File) filters(ctx context.Context, o *Object) ([]Filter, error) {
	const maxFilters, firstForeignID = 32, 256
	message, err := f.content(ctx, o, filtersMessage)
	if message == nil {
		return nil, err
	}
	c := f.cursor(message)
	version, count := c.u8(), c.u8()
	c.require((version == 1 || version == 2) && count <= maxFilters)
	if version == 1 {
		c.skip(6)
	}
	var filters []Filter
	for len(filters) < count && !c.failed {
		filter, nameSize := Filter{ID: c.u16()}, 0
		if version == 1 || filter.ID >= firstForeignID {
			nameSize = c.u16()
		}
		c.skip(2) // whether a writer may skip it
		parameters := c.u16()
		filter.Name = string(untilNUL(c.bytes(nameSize)))
		filter.Parameters = c.numbers(parameters, 4)
		if version == 1 {
			c.skip(4 * (parameters % 2))
		}
		filters = append(filters, filter)
	}
	return filters, c.check("a list of filters")
}

// The classes of layout.
const (
	compactLayout = iota
	contiguousLayout
	chunkedLayout
	virtualLayout
)

const layoutName = "the layout of a dataset"

func (d *Dataset) parseLayout(c *cursor) error {
	version := c.u8()
	if version == 1 || version == 2 {
		return d.parseOldLayout(c)
	}
	if version > 5 {
		return Unsupported("version %d of HDF5's data layout", version)
	}
	c.require(version != 0)
	switch c.u8() {
	case compactLayout:
		return d.setCompact(c, c.bytes(c.u16()))
	case contiguousLayout:
		address := c.address()
		c.require(address == Undefined || c.length() >= d.size())
		return d.setContiguous(c, address)
	case chunkedLayout:
		if version > 3 {
			return d.parseIndexedLayout(c)
		}
		rank, address := c.u8(), c.address()
		return d.setOldChunked(c, address, c.numbers(rank, 4))
	case virtualLayout:
		return Unsupported("a virtual dataset")
	}
	return damaged("%s is invalid", layoutName)
}

func (d *Dataset) parseOldLayout(c *cursor) error {
	rank, class := c.u8(), c.u8()
	c.skip(5)
	switch class {
	case compactLayout:
		c.skip(4 * rank)
		return d.setCompact(c, c.bytes(c.u32()))
	case contiguousLayout:
		return d.setContiguous(c, c.address())
	}
	c.require(class == chunkedLayout)
	return d.setOldChunked(c, c.address(), c.numbers(rank, 4))
}

// size returns the number of bytes of all elements.
func (d *Dataset) size() int64 { return grid.Product(d.Len(), int64(d.Type.Size)) }

func (d *Dataset) setCompact(c *cursor, data []byte) error {
	c.require(int64(len(data)) == d.size())
	d.Data, d.Filters = store.Bytes(data, d.file.file.Info().ModTime), nil
	return c.check(layoutName)
}

func (d *Dataset) setContiguous(c *cursor, address int64) error {
	d.Filters = nil
	if c.failed || address == Undefined || d.Len() == 0 {
		return c.check(layoutName)
	}
	if err := d.file.checkRange(address, d.size()); err != nil {
		return err
	}
	d.Data = store.Section(d.file.file, d.file.base+address, d.size())
	return nil
}

// setChunkShape takes the lengths of a chunk, which the size of an element follows.
func (d *Dataset) setChunkShape(c *cursor, lengths []int64) error {
	c.require(len(lengths) == len(d.Shape)+1 && len(d.Shape) > 0 && !slices.Contains(lengths, 0))
	if c.failed {
		return c.check(layoutName)
	}
	d.ChunkShape = lengths[:len(d.Shape):len(d.Shape)]
	d.chunkSize = grid.Product(grid.Product(d.ChunkShape...), int64(d.Type.Size))
	c.require(d.chunkSize < maxNumber)
	return c.check(layoutName)
}

func (d *Dataset) setOldChunked(c *cursor, address int64, lengths []int64) error {
	if address != Undefined {
		d.index = btree1Index{d, address}
	}
	return d.setChunkShape(c, lengths)
}

func (d *Dataset) parseIndexedLayout(c *cursor) error {
	const plainEdges, filteredSingleChunk = 0x01, 0x02
	const single, implicit, fixedArray, extensibleArray, btree = 1, 2, 3, 4, 5
	flags, rank, width := c.u8(), c.u8(), c.u8()
	if err := d.setChunkShape(c, c.numbers(rank, width)); err != nil {
		return err
	}
	d.plainEdges = flags&plainEdges != 0
	var address int64
	// The settings that are skipped here are in the header of the index too.
	switch kind := c.u8(); kind {
	case single:
		only := entry{size: d.chunkSize}
		if flags&filteredSingleChunk != 0 {
			only.size, only.skipped = c.length(), uint32(c.u32())
		}
		address = c.address()
		only.address = address
		c.require(grid.Product(d.counts()...) <= 1)
		d.index = singleIndex{only, len(d.Shape)}
	case implicit:
		address = c.address()
		d.index = d.newArrayIndex(c, 0, func(context.Context) (entryArray, error) { return implicitArray{d.file, address, d.chunkSize}, nil })
	case fixedArray:
		c.skip(1)
		address = c.address()
		d.index = d.newArrayIndex(c, 0, func(ctx context.Context) (entryArray, error) { return d.fixedArray(ctx, address) })
	case extensibleArray:
		c.skip(5)
		address = c.address()
		d.index = d.newArrayIndex(c, 1, func(ctx context.Context) (entryArray, error) { return d.extensibleArray(ctx, address) })
	case btree:
		c.skip(6)
		address = c.address()
		d.index = btree2Index{d, address}
	default:
		return cmp.Or(c.check(layoutName), Unsupported("the HDF5 chunk index of type %d", kind))
	}
	if address == Undefined {
		d.index = nil
	}
	return c.check(layoutName)
}
