package write

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/zarrfs/zarrfs/internal/command/rows"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// maxBatchBytes is the largest batch that is read.
const maxBatchBytes = 4 << 30

var (
	errCut   = errors.New("the stream was cut short: it ends without Arrow's end-of-stream marker")
	errEmpty = errors.New("the input is empty; give it the output of `zarrfs rows`, or see why the program that feeds it has failed")
	errFile  = errors.New("the input is an Arrow file (Feather), not a stream; write it in Arrow's streaming format, as pyarrow.ipc.new_stream does")
	errOther = errors.New("the input is not an Arrow IPC stream; give it one such as `zarrfs rows` writes")
)

// A row is values, and where in which array they go.
type row struct {
	path string
	box  grid.Box
	// dtype is empty if the stream has no such column.
	dtype string
	data  []byte
}

// A message is a stream's header, or else a batch of its rows.
type message struct {
	arrays []rows.Array
	rows   []row
	err    error
}

// receive reads streams, one after the other, until ctx ends. It has a goroutine
// of its own because a read from a pipe cannot be cancelled.
func receive(ctx context.Context, input io.Reader) <-chan message {
	messages := make(chan message)
	send := func(m message) error {
		select {
		case messages <- m:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	go func() {
		defer close(messages)
		buffered := bufio.NewReader(input)
		for {
			err := parallel.Safely(func() error { return readStream(buffered, send) })
			if err != nil {
				_ = send(message{err: err})
				return
			} else if _, err := buffered.Peek(1); errors.Is(err, io.EOF) {
				return
			}
		}
	}()
	return messages
}

// An eofGuard turns the end of the input into errCut. Arrow's reader would take it for
// the end of the stream, but a complete stream ends with a marker and is never read
// that far.
type eofGuard struct{ io.Reader }

func (u eofGuard) Read(p []byte) (int, error) {
	n, err := u.Reader.Read(p)
	if errors.Is(err, io.EOF) {
		err = errCut
	}
	return n, err
}

// openStream reads a stream's schema. For input that is no stream, it replaces Arrow's
// errors with ones that say what is wrong.
func openStream(input *bufio.Reader) (*ipc.Reader, error) {
	const fileMagic, messageMagic = "ARROW1", "\xff\xff\xff\xff"
	head, err := input.Peek(len(fileMagic))
	start := string(head)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, fmt.Errorf("cannot read the input: %w", err)
	case start == "":
		return nil, errEmpty
	case start == fileMagic:
		return nil, errFile
	}
	reader, err := ipc.NewReader(eofGuard{input}, ipc.WithBodySizeLimit(maxBatchBytes), ipc.WithMetadataSizeLimit(meta.MaxDocumentSize))
	switch {
	case err == nil:
		return reader, nil
	case !strings.HasPrefix(messageMagic, start[:min(len(start), len(messageMagic))]):
		return nil, errOther
	case errors.Is(err, errCut):
		return nil, errCut
	}
	return nil, fmt.Errorf("the stream's schema is damaged: %w", err)
}

func readStream(input *bufio.Reader, send func(message) error) error {
	reader, err := openStream(input)
	if err != nil {
		return err
	}
	for _, name := range []string{rows.SlicesColumn, rows.ValuesColumn} {
		if !reader.Schema().HasField(name) {
			return fmt.Errorf("the stream has no column %q; write takes the long form, without --align", name)
		}
	}
	header, err := rows.HeaderOf(reader.Schema())
	if err == nil {
		err = send(message{arrays: header.Arrays})
	}
	for count := 0; err == nil && reader.Next(); {
		batch := reader.RecordBatch()
		m := message{rows: make([]row, batch.NumRows())}
		for i := range m.rows {
			if m.rows[i], err = rowAt(batch, i); err != nil {
				return fmt.Errorf("row %d: %w", count+i, err)
			}
		}
		count, err = count+len(m.rows), send(m)
	}
	if errors.Is(reader.Err(), errCut) {
		return errCut
	}
	return errors.Join(err, reader.Err())
}

// rowAt takes each column in any of the types that Arrow has for it.
func rowAt(batch arrow.RecordBatch, i int) (r row, err error) {
	var shape []int64
	for n, column := range batch.Columns() {
		name := batch.ColumnName(n)
		switch name {
		case rows.ArrayColumn:
			r.path = column.ValueStr(i)
		case rows.TypeColumn:
			r.dtype = column.ValueStr(i)
		case rows.ShapeColumn:
			shape, err = numbersAt(column, i)
		case rows.SlicesColumn:
			r.box, err = boxAt(column, i)
		case rows.ValuesColumn:
			r.data, err = bytesAt(column, i)
		default:
			continue
		}
		if column.IsNull(i) {
			return r, fmt.Errorf("its %s is null", name)
		} else if err != nil {
			return r, fmt.Errorf("its %s %w", name, err)
		}
	}
	if shape != nil && !slices.Equal(shape, r.box.Shape()) {
		return r, fmt.Errorf("its shape is %v, but its chunk_slices span %v", shape, r.box.Shape())
	}
	return r, nil
}

func bytesAt(column arrow.Array, i int) ([]byte, error) {
	if binary, ok := column.(interface{ Value(int) []byte }); ok {
		return binary.Value(i), nil
	}
	return nil, fmt.Errorf("has the type %s, and must be binary", column.DataType())
}

func boxAt(column arrow.Array, i int) (box grid.Box, _ error) {
	invalid := errors.New("is not a list of [start, stop] for each axis")
	list, ok := column.(array.ListLike)
	if !ok {
		return box, invalid
	}
	for axis, end := list.ValueOffsets(i); axis < end; axis++ {
		pair, _ := numbersAt(list.ListValues(), int(axis))
		if len(pair) != 2 || pair[0] < 0 || pair[1] < pair[0] {
			return box, invalid
		}
		box.Start, box.Stop = append(box.Start, pair[0]), append(box.Stop, pair[1])
	}
	return box, nil
}

func numbersAt(column arrow.Array, i int) ([]int64, error) {
	invalid := errors.New("is not a list of whole numbers")
	list, ok := column.(array.ListLike)
	if !ok || list.IsNull(i) {
		return nil, invalid
	}
	numbers := []int64{}
	for at, end := list.ValueOffsets(i); at < end; at++ {
		number, err := strconv.ParseInt(list.ListValues().ValueStr(int(at)), 10, 64)
		if err != nil {
			return nil, invalid
		}
		numbers = append(numbers, number)
	}
	return numbers, nil
}
