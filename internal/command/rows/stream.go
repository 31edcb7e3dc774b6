package rows

import (
	"context"
	"io"
	"iter"

	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/zarrfs/zarrfs/internal/command/progress"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
)

const (
	// batchBytes bounds a batch of several rows.
	batchBytes = 4 << 20
	// distantBatches is how many batches in flight hide an object store's delay.
	distantBatches = 16
)

// StreamOptions tune [Table.Stream].
type StreamOptions struct {
	// Remote says that reads take long to be answered.
	Remote bool
	// Progress may be nil.
	Progress *progress.Bar
}

// Stream writes the rows to w as an Arrow IPC stream. If it fails, what it has
// written ends inside a message, so that no reader takes it for a whole stream.
func (t *Table) Stream(ctx context.Context, w io.Writer, options StreamOptions) error {
	options.Progress.SetTotal(t.bytesBefore(t.stop) - t.bytesBefore(t.start))
	schema, err := t.schema(ctx)
	if err != nil {
		return err
	}
	atOnce, release, err := t.reserve(ctx, options.Remote)
	if err != nil {
		return err
	}
	defer release()
	output := &lagging{w: w}
	writer := ipc.NewWriter(output, ipc.WithSchema(schema))
	spare := make(chan []byte, atOnce)
	err = parallel.Each(ctx, atOnce, t.batches(), func(ctx context.Context, b *batch) error {
		select {
		case b.buffer = <-spare:
		default:
		}
		record, err := b.read(ctx, schema, t.form.Align)
		if err != nil {
			return err
		}
		select {
		case <-b.turn:
		case <-ctx.Done():
			return ctx.Err()
		}
		if err := writer.Write(record); err != nil {
			return err
		}
		close(b.written)
		spare <- b.buffer
		options.Progress.Add(b.bytesBefore(b.stop) - b.bytesBefore(b.start))
		return nil
	})
	if err != nil {
		return err
	} else if err := writer.Close(); err != nil {
		return err
	}
	return output.flush()
}

func (t *Table) batchBytes() int64 { return min(batchBytes, t.cache.Size()/16) }

// reserve takes up to a quarter of the budget, and says how many batches fit.
func (t *Table) reserve(ctx context.Context, remote bool) (batches int, release func(), err error) {
	size, room, wanted := t.batchBytes(), t.cache.Size()/4, parallel.Cores()+1
	for _, s := range t.sections {
		size = max(size, s.largestRow())
	}
	if remote {
		wanted += distantBatches
	}
	batches = int(max(min(int64(wanted), room/size), 1))
	release, err = t.cache.Reserve(ctx, min(int64(batches)*size, room))
	return batches, release, err
}

// batches yields the table's rows in ranges, each waiting for the last's turn.
func (t *Table) batches() iter.Seq[*batch] {
	return func(yield func(*batch) bool) {
		turn := make(chan struct{})
		close(turn)
		for _, s := range t.sections {
			size, stop := max(t.batchBytes()/s.largestRow(), 1), min(t.stop-s.firstRow, s.order.rows())
			for start := max(t.start-s.firstRow, 0); start < stop; start += size {
				b := &batch{section: s, start: start, stop: min(start+size, stop), turn: turn, written: make(chan struct{})}
				turn = b.written
				if !yield(b) {
					return
				}
			}
		}
	}
}
