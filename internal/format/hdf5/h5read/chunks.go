package h5read

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// A Chunk is the stored form of a whole chunk, also at the edge of the dataset.
type Chunk struct {
	Data store.File
	// Skipped has bit i set if filter i was not applied to this chunk.
	Skipped uint32
}

// An entry is what an index says of a chunk.
type entry struct {
	address, size int64
	skipped       uint32
}

var absent = entry{address: Undefined}

// A chunkIndex is one of the ways in which a dataset keeps track of its chunks.
type chunkIndex interface {
	// find returns the entry of a chunk within the dataset's shape.
	find(ctx context.Context, index []int64) (entry, error)
	// each visits in C order the stored chunks whose indices start with leading, until visit
	// returns an error. It begins at start, which is leading or has one index more. It may
	// visit others too, also outside the shape.
	each(ctx context.Context, leading, start []int64, visit func(index []int64) error) error
}

// counts returns the number of chunks along each axis.
func (d *Dataset) counts() []int64 { return grid.Count(d.Shape, d.ChunkShape) }

// Locate returns the chunk at an index of the grid of chunks. Its Data is nil if it was never
// written, or lies outside the shape.
func (d *Dataset) Locate(ctx context.Context, index []int64) (Chunk, error) {
	if d.index == nil || !grid.Within(index, d.counts()) {
		return Chunk{}, nil
	}
	found, err := d.index.find(ctx, index)
	if err != nil || found.address == Undefined {
		return Chunk{}, err
	}
	all := uint32(1<<len(d.Filters) - 1)
	chunk := Chunk{Skipped: found.skipped & all}
	if d.plainEdges && !grid.Whole(d.Shape).Contains(grid.Cell(index, d.ChunkShape)) {
		chunk.Skipped = all
	}
	if found.address == 0 || found.size == 0 || chunk.Skipped == all && found.size != d.chunkSize {
		return Chunk{}, damaged("the index gives the chunk %v %d bytes at the address %d", index, found.size, found.address)
	}
	if err := d.file.checkRange(found.address, found.size); err != nil {
		return Chunk{}, err
	}
	chunk.Data = vfs.WholeSection(d.file.file, d.file.base+found.address, found.size)
	return chunk, nil
}

// These end a visit of an index early.
var (
	errStopped = errors.New("the caller has seen enough")
	errSeek    = errors.New("the visit goes on from a later chunk")
)

// StoredChunks yields in C order the indices that start with leading, and at which [Dataset.Locate]
// finds a chunk. Of those that share the next index too it yields the first, and seeks past the rest.
//
// A caller that goes on to ask about each longer prefix still meets any damage in what was passed over.
func (d *Dataset) StoredChunks(ctx context.Context, leading []int64) iter.Seq2[[]int64, error] {
	return func(yield func([]int64, error) bool) {
		if d.index == nil || d.Len() == 0 {
			return
		}
		counts, axis := d.counts(), len(leading)
		if !grid.Within(leading, counts[:axis]) {
			return
		}
		start := leading
		visit := func(index []int64) error {
			switch {
			case !grid.Within(index, counts) || compareLeading(index, leading) != 0 || compareLeading(index, start) < 0:
			case !yield(index, nil):
				return errStopped
			case axis < len(counts)-1:
				start = append(slices.Clip(leading), index[axis]+1)
				return cmp.Or(ctx.Err(), errSeek)
			}
			return ctx.Err()
		}
		// It seeks past the last index too, where a damaged key may have put chunks.
		err := errSeek
		for errors.Is(err, errSeek) {
			err = d.index.each(ctx, leading, start, visit)
		}
		if err != nil && !errors.Is(err, errStopped) {
			yield(nil, err)
		}
	}
}

func compareLeading(index, leading []int64) int { return slices.Compare(index[:len(leading)], leading) }

// parseEntry reads all of c as an entry in the form that the newer indexes share. The width
// of a filtered chunk's size is whatever the other fields leave.
func (d *Dataset) parseEntry(c *cursor) (entry, error) {
	e := entry{address: c.address(), size: d.chunkSize}
	if len(d.Filters) > 0 {
		e.size = c.number(len(c.data) - 4)
		e.skipped = uint32(c.u32())
	}
	c.require(len(c.data) == 0)
	return e, c.check("an entry of a chunk index")
}

// A singleIndex is that of a dataset with one chunk.
type singleIndex struct {
	only entry
	rank int
}

func (s singleIndex) find(context.Context, []int64) (entry, error) { return s.only, nil }

func (s singleIndex) each(_ context.Context, _, _ []int64, visit func([]int64) error) error {
	return visit(make([]int64, s.rank))
}

// A btree2Index is that of a dataset with several unlimited axes. A record is an entry and then the chunk's index.
type btree2Index struct {
	*Dataset
	header int64
}

func (b btree2Index) open(ctx context.Context) (tree *btree2, entrySize int, err error) {
	kind := chunkRecord
	if len(b.Filters) > 0 {
		kind = filteredChunkRecord
	}
	tree, err = b.file.btree2(ctx, b.header, kind)
	if err != nil {
		return nil, 0, err
	}
	entrySize = tree.recordSize - 8*len(b.Shape)
	if entrySize < b.file.addressSize {
		return nil, 0, damaged("the records of a chunk index are too short")
	}
	return tree, entrySize, nil
}

func (b btree2Index) find(ctx context.Context, index []int64) (entry, error) {
	tree, entrySize, err := b.open(ctx)
	if err != nil {
		return absent, err
	}
	record, err := tree.find(ctx, func(record *cursor) int {
		record.skip(entrySize)
		return slices.Compare(record.numbers(len(index), 8), index)
	})
	if record == nil {
		return absent, err
	}
	return b.parseEntry(b.file.cursor(record.bytes(entrySize)))
}

func (b btree2Index) each(ctx context.Context, leading, start []int64, visit func([]int64) error) error {
	tree, entrySize, err := b.open(ctx)
	if err != nil {
		return err
	}
	compare := func(record *cursor) int {
		record.skip(entrySize)
		index := record.numbers(len(start), 8)
		if slices.Compare(index, start) < 0 {
			return -1
		}
		return compareLeading(index, leading)
	}
	return tree.each(ctx, compare, func(record *cursor) error {
		record.skip(entrySize)
		index := record.numbers(len(b.Shape), 8)
		return cmp.Or(record.check("a record of a chunk index"), visit(index))
	})
}
