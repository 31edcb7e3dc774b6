package rows

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// columnsAtOnce is how many arrays of a wide row are read together.
const columnsAtOnce = 8

// A batch is a range of a section's rows.
type batch struct {
	*section
	start, stop int64
	// previousWritten is closed when the batch before has been written, and written when
	// this one has. That keeps the stream in order.
	previousWritten, written chan struct{}
	// buffer holds the values of fixed size, and serves a later batch afterwards.
	buffer []byte
}

// A strip is one column's share of a batch.
type strip struct {
	column
	boxes   []grid.Box
	offsets []int32
	data    []byte
}

func (b *batch) read(ctx context.Context, schema *arrow.Schema, wide bool) (arrow.RecordBatch, error) {
	strips := b.strips()
	err := parallel.Slice(ctx, columnsAtOnce, strips, func(ctx context.Context, s *strip) error {
		if err := s.read(ctx, b.sharesChunks(s.column)); err != nil {
			return fmt.Errorf("%s: %w", s.Name(), err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	describe := b.describeChunks
	if wide {
		describe = b.describeSteps
	}
	columns := describe(strips[0])
	for _, s := range strips {
		buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(s.offsets)), memory.NewBufferBytes(s.data)}
		columns = append(columns, array.NewBinaryData(array.NewData(arrow.BinaryTypes.Binary, len(s.boxes), buffers, nil, 0, 0)))
	}
	return array.NewRecordBatch(schema, columns, b.stop-b.start), nil
}

// strips lays out the batch, giving each column of fixed size its part of buffer.
func (b *batch) strips() []*strip {
	strips, sizes, total := make([]*strip, len(b.columns)), make([]int64, len(b.columns)), int64(0)
	for i, c := range b.columns {
		s := &strip{column: c, offsets: []int32{0}}
		for index := range b.order.indices(b.start, b.stop) {
			box := b.box(c, index)
			sizes[i] += box.Len() * int64(c.values.Type().Size)
			s.boxes, s.offsets = append(s.boxes, box), append(s.offsets, int32(sizes[i]))
		}
		strips[i], total = s, total+sizes[i]
	}
	b.buffer = slices.Grow(b.buffer[:0], int(total))
	rest := b.buffer[:total]
	for i, s := range strips {
		s.data, rest = rest[:sizes[i]:sizes[i]], rest[sizes[i]:]
	}
	return strips
}

func (s *strip) read(ctx context.Context, keep bool) error {
	if !s.values.Type().Variable() {
		return s.values.ReadBoxes(ctx, s.data, s.boxes, keep)
	}
	for i, box := range s.boxes {
		elements, err := s.values.ReadElements(ctx, box)
		if err != nil {
			return err
		}
		s.data = codec.AppendElements(s.data, elements)
		if len(s.data) > maxValue {
			return fmt.Errorf("the strings up to %v pass the limit of 2 GiB in a batch; choose smaller rows with --chunks, and a smaller --cache-size", box.Stop)
		}
		s.offsets[i+1] = int32(len(s.data))
	}
	return nil
}

// describeChunks returns the long form's columns before the values.
func (b *batch) describeChunks(s *strip) []arrow.Array {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(longFields()[:5], nil))
	path, dtype := builder.Field(0).(*array.StringBuilder), builder.Field(3).(*array.StringBuilder)
	indices, bounds, shapes := builder.Field(1).(*array.ListBuilder), builder.Field(2).(*array.ListBuilder), builder.Field(4).(*array.ListBuilder)
	pairs := bounds.ValueBuilder().(*array.ListBuilder)
	numbers := func(list *array.ListBuilder) *array.Int64Builder {
		list.Append(true)
		return list.ValueBuilder().(*array.Int64Builder)
	}
	for _, box := range s.boxes {
		path.Append(s.Path)
		dtype.Append(s.Type)
		bounds.Append(true)
		index, shape := numbers(indices), numbers(shapes)
		for i, start := range box.Start {
			index.Append(start / b.order[i].chunk)
			shape.Append(box.Stop[i] - start)
			numbers(pairs).AppendValues([]int64{start, box.Stop[i]}, nil)
		}
	}
	return builder.NewRecordBatch().Columns()
}

// describeSteps returns the wide form's columns before the values.
func (b *batch) describeSteps(s *strip) []arrow.Array {
	starts, stops := array.NewInt64Builder(memory.DefaultAllocator), array.NewInt64Builder(memory.DefaultAllocator)
	for _, box := range s.boxes {
		starts.Append(box.Start[0])
		stops.Append(min(box.Start[0]+b.order[0].chunk, box.Stop[0]))
	}
	return []arrow.Array{starts.NewArray(), stops.NewArray()}
}
