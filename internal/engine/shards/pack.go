package shards

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/shardcodec"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// DefaultBatchSize is the [Packer.BatchSize] of a Packer that has none.
const DefaultBatchSize = 4 << 20

// A Packer makes the shards of one array from the stored bytes of chunks.
type Packer struct {
	Layout *shardcodec.Layout
	Order  shardcodec.Order
	// Cache has the scratch space for chunks that must wait for their index.
	Cache *cache.Cache
	// BatchSize is the memory that moving chunks into one shard takes. A larger
	// chunk is streamed.
	BatchSize int64
	// Inspect, if not nil, may refuse each chunk of at most BatchSize bytes
	// that a [Packing] moves.
	Inspect func(chunk []int64, stored []byte) error
	// Omit, if not nil, may leave such a chunk out. The shard's index is then not known
	// beforehand, so the chunks are spooled if it has to precede them.
	Omit func(stored []byte) bool
}

// ErrAllOmitted says that [Packer.Omit] left a shard no chunk, so that it need not exist.
var ErrAllOmitted = errors.New("the shard has no chunks")

// Check returns nil, or the reason why such shards cannot be written.
func (p Packer) Check() error {
	for _, level := range p.Layout.Levels {
		if err := codec.CanWrap(level.Wrappers); err != nil {
			return err
		}
	}
	return nil
}

// NewWriter returns a writer of one shard, for chunks whose sizes are not known
// beforehand. Close it in any case.
func (p Packer) NewWriter(w io.Writer) (*shardcodec.Writer, error) {
	return p.Layout.NewWriter(w, p.options())
}

func (p Packer) options() shardcodec.WriterOptions {
	return shardcodec.WriterOptions{Wrap: codec.Wrap, NewSpool: func() shardcodec.Spool { return newSpool(p.Cache) }}
}

// A Packing is a shard whose chunks have been found, but not read.
type Packing struct {
	packer Packer
	box    grid.Box
	shape  []int64 // of the box
	pieces []piece
	// omitted counts the pieces that the last Write left out.
	omitted int
}

// A piece is a chunk on its way into a shard.
type piece struct {
	Extent
	position int64 // in the C order of the box
	file     int   // the same for pieces of one file
}

func bySource(a, b piece) int {
	return cmp.Or(cmp.Compare(a.file, b.file), cmp.Compare(a.Offset, b.Offset))
}

// Gather asks find where each chunk of one shard lies. The box is what
// [Reader.Chunks] returns for that shard, and files must be comparable.
func (p Packer) Gather(box grid.Box, find func(chunk []int64) (_ Extent, stored bool, _ error)) (*Packing, error) {
	packing := &Packing{packer: p, box: box, shape: box.Shape()}
	within, files := make([]int64, len(box.Start)), map[store.File]int{}
	for chunk := range p.Layout.Chunks(box, p.Order) {
		extent, stored, err := find(chunk)
		if err != nil {
			return nil, err
		}
		if !stored {
			continue
		}
		for axis := range within {
			within[axis] = chunk[axis] - box.Start[axis]
		}
		if files[extent.File] == 0 {
			files[extent.File] = len(files) + 1
		}
		packing.pieces = append(packing.pieces, piece{extent, grid.Ravel(within, packing.shape), files[extent.File]})
	}
	if p.Order == shardcodec.Unordered && len(p.Layout.Levels) == 1 {
		slices.SortStableFunc(packing.pieces, bySource)
	}
	return packing, nil
}

// Empty reports whether no chunk is stored, so that the shard need not exist.
func (p *Packing) Empty() bool { return len(p.pieces) == 0 }

// Write writes the shard to w. It reads a batch of chunks at a time, with
// one request for those that follow each other in a file.
func (p *Packing) Write(ctx context.Context, w io.Writer) error {
	options := p.packer.options()
	p.omitted = 0
	if p.packer.Omit == nil {
		options.Sizes = p.sizes
	}
	var chunkBytes int64
	for _, piece := range p.pieces {
		chunkBytes += piece.Length
	}
	store.ExpectSize(w, chunkBytes)
	buffered := bufio.NewWriterSize(w, 64<<10)
	writer, err := p.packer.Layout.NewWriter(buffered, options)
	if err != nil {
		return err
	}
	defer writer.Close()
	var buffer []byte
	batchSize := cmp.Or(p.packer.BatchSize, DefaultBatchSize)
	for rest := p.pieces; len(rest) > 0; {
		count, size := 1, rest[0].Length
		for ; count < len(rest) && size+rest[count].Length <= batchSize; count++ {
			size += rest[count].Length
		}
		if size > batchSize { // it is one chunk, too large for the buffer
			first := rest[0]
			err = writer.AddFrom(p.chunk(first), size, func(body io.Writer) error {
				return store.Copy(ctx, body, store.Section(first.File, first.Offset, size), store.Range{Length: size})
			})
		} else {
			buffer = slices.Grow(buffer[:0], int(size))[:size]
			err = p.move(ctx, writer, rest[:count], buffer)
		}
		rest = rest[count:]
		if err != nil {
			return err
		}
	}
	if p.omitted > 0 && p.omitted == len(p.pieces) {
		return ErrAllOmitted
	}
	return cmp.Or(writer.Finish(), buffered.Flush())
}

func (p *Packing) sizes(yield func([]int64, int64) bool) {
	for _, piece := range p.pieces {
		if !yield(p.chunk(piece), piece.Length) {
			return
		}
	}
}

func (p *Packing) chunk(piece piece) []int64 {
	chunk := grid.Unravel(piece.position, p.shape)
	for axis, start := range p.box.Start {
		chunk[axis] += start
	}
	return chunk
}

// move adds a batch of pieces to the shard. The buffer has room for all their bytes.
func (p *Packing) move(ctx context.Context, writer *shardcodec.Writer, batch []piece, buffer []byte) error {
	data, err := readPieces(ctx, batch, buffer)
	if err != nil {
		return err
	}
	for i, piece := range batch {
		chunk := p.chunk(piece)
		if p.packer.Inspect != nil {
			if err := p.packer.Inspect(chunk, data[i]); err != nil {
				return err
			}
		}
		if p.packer.Omit != nil && p.packer.Omit(data[i]) {
			p.omitted++
			continue
		}
		if err := writer.Add(chunk, data[i]); err != nil {
			return err
		}
	}
	return nil
}

// readPieces reads a batch into buffer, and returns the bytes of each piece.
func readPieces(ctx context.Context, batch []piece, buffer []byte) ([][]byte, error) {
	places := make([]int, len(batch))
	for i := range places {
		places[i] = i
	}
	runs := MergeRanges(places, 0, func(i int) (int, int64, int64) { return batch[i].file, batch[i].Offset, batch[i].Length })
	data := make([][]byte, len(batch))
	for _, run := range runs {
		for _, i := range run.Items {
			data[i] = buffer[batch[i].Offset-run.Offset:][:batch[i].Length]
		}
		buffer = buffer[run.Length:]
	}
	return data, parallel.Slice(ctx, parallel.Requests, runs, func(ctx context.Context, run Run[int]) error {
		first := run.Items[0] // whose bytes start the run's part of the buffer
		return store.ReadFull(ctx, batch[first].File, data[first][:run.Length], run.Offset)
	})
}
