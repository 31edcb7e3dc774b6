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
	// remoteBatches is how many more batches are in flight to hide an object store's
	// latency.
	remoteBatches = 16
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
	output := &holdbackWriter{w: w}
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
		case <-b.previousWritten:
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
		wanted += remoteBatches
	}
	batches = int(max(min(int64(wanted), room/size), 1))
	release, err = t.cache.Reserve(ctx, min(int64(batches)*size, room))
	return batches, release, err
}

// batches yields the table's rows in batches, each linked to the one before so that
// they are written in order.
func (t *Table) batches() iter.Seq[*batch] {
	return func(yield func(*batch) bool) {
		previousWritten := make(chan struct{})
		close(previousWritten)
		for _, s := range t.sections {
			size, stop := max(t.batchBytes()/s.largestRow(), 1), min(t.stop-s.firstRow, s.order.rows())
			for start := max(t.start-s.firstRow, 0); start < stop; start += size {
				b := &batch{section: s, start: start, stop: min(start+size, stop), previousWritten: previousWritten, written: make(chan struct{})}
				previousWritten = b.written
				if !yield(b) {
					return
				}
			}
		}
	}
}
