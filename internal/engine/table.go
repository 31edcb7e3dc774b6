package engine

import (
	"cmp"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/semaphore"

	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/engine/strided"
	"github.com/zarrfs/zarrfs/internal/sys/buffers"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const (
	// A batch is the chunks that are reserved, located and fetched together.
	maxBatchBytes, maxBatchChunks = 4 << 20, 256
)

// A chunkTable has the decoded chunks of one array, for all windows on it.
type chunkTable struct {
	Options
	meta   *meta.Array
	loader loader
	// dir has the array's objects under the keys of its metadata. It may be nil.
	dir store.Dir

	// storedType is the type that the loader gets. It is meta's, unless that is widened.
	storedType meta.DataType

	grid        grid.Grid // of the chunks that are decoded
	rectilinear bool      // its chunks differ in shape, and the sizes below are the largest's
	counts      []int64   // of chunks along each axis
	gridStrides []int64   // turn a chunk's index into its position
	elements    int64     // in a chunk
	chunkBytes  int64     // an estimate, if elements vary in length
	chunkCost   int64     // the memory of a held chunk, which for a tiny one is mostly overhead
	perBatch    int       // how many chunks make a batch
	epoch       time.Time

	chunkBuffers, workBuffers buffers.Pool
	// One of hugeLocks is taken before a huge chunk is reserved, so that readers
	// of the same chunk wait for it instead of each claiming the budget.
	hugeLocks [16]*semaphore.Weighted
	watch     watch
	// decoded counts the chunks that have been decoded or computed.
	decoded atomic.Int64
	warned  atomic.Bool
	// scanning has each *Reader that holds blocks, by its layout.
	scanning sync.Map

	// mu guards live, and the holders of each chunk.
	mu sync.Mutex
	// live has the chunks that are loading or held, by position. Concurrent reads
	// find each other's loads here.
	live map[int64]*chunk
}

func newChunkTable(metadata *meta.Array, chunks grid.Grid, options Options) (*chunkTable, error) {
	if err := checkUsable(metadata); err != nil {
		return nil, err
	}
	options.Log = cmp.Or(options.Log, slog.Default())
	if options.Account == nil {
		options.Account = options.Cache.NewAccount()
	}
	_, irregular := chunks.ChunkShape()
	t := &chunkTable{
		Options: options, meta: metadata, storedType: metadata.Type, grid: chunks, rectilinear: irregular != nil, counts: chunks.Counts(),
		elements: grid.Product(chunks.Largest()...), epoch: time.Now(), live: map[int64]*chunk{},
	}
	if options.Widen {
		t.meta = metadata.Widened()
	}
	t.gridStrides = strided.Strides(t.counts, 1)
	t.chunkBytes = grid.Product(t.elements, codec.SizeInMemory(t.meta.Type))
	if t.chunkBytes > codec.MaxChunkSize {
		return nil, fmt.Errorf("a chunk of shape %v is larger than the limit of %s", chunks.Largest(), humanize.IBytes(codec.MaxChunkSize))
	}
	// Any cached chunk keeps its array in memory, which counts where thousands of arrays have one each.
	const arrayOverhead = 8 << 10
	t.chunkCost = t.chunkBytes + chunkOverhead + codec.Padding + arrayOverhead/max(grid.Product(t.counts...), 1)
	t.perBatch = int(min(max(min(maxBatchBytes, t.Cache.Size()/16)/t.chunkBytes, 1), maxBatchChunks))
	if t.huge() {
		for i := range t.hugeLocks {
			t.hugeLocks[i] = semaphore.NewWeighted(1)
		}
	}
	return t, nil
}

// checkUsable refuses an array that the engine can neither read nor write.
func checkUsable(metadata *meta.Array) error {
	err := cmp.Or(metadata.Unsupported, metadata.CheckShape())
	if err == nil && !metadata.Type.Variable() && len(metadata.Fill) != metadata.Type.Size {
		err = fmt.Errorf("the fill value has %d bytes, but an element has %d", len(metadata.Fill), metadata.Type.Size)
	}
	return err
}

// decodedBytes is the sum over all arrays of the process.
var decodedBytes atomic.Int64

// DecodedBytes returns the size of all chunks that this process has decoded or computed.
func DecodedBytes() int64 { return decodedBytes.Load() }

func (t *chunkTable) countDecoded(position int64) {
	t.decoded.Add(1)
	decodedBytes.Add(t.bytesAt(position))
}

// shapeAt returns the shape of a chunk.
func (t *chunkTable) shapeAt(position int64) []int64 {
	if !t.rectilinear {
		return t.grid.Largest()
	}
	return t.grid.Cell(t.index(position)).Shape()
}

// bytesAt is chunkBytes for one chunk.
func (t *chunkTable) bytesAt(position int64) int64 {
	if !t.rectilinear {
		return t.chunkBytes
	}
	return grid.Product(t.shapeAt(position)...) * codec.SizeInMemory(t.meta.Type)
}

// widens reports whether chunks hold another type than the loader gets.
func (t *chunkTable) widens() bool { return t.storedType.Kind != t.meta.Type.Kind }

// stride returns the unit of offsets into a chunk's values.
func (t *chunkTable) stride() int { return max(t.meta.Type.Size, 1) }

func (t *chunkTable) index(position int64) []int64 { return grid.Unravel(position, t.counts) }

// huge reports whether a chunk is too large a part of the budget to be held
// for later.
func (t *chunkTable) huge() bool { return t.chunkBytes > t.Cache.Size()/8 }

// now reads the table's clock, in nanoseconds. Each new generation also advances
// it by one, so that no instant belongs to two generations.
func (t *chunkTable) now() int64 { return t.clockAt(time.Now()) }

func (t *chunkTable) clockAt(moment time.Time) int64 {
	return int64(moment.Sub(t.epoch)) + t.watch.generation.Load()
}

// periodStart returns when the present period of the TTL began.
func (t *chunkTable) periodStart() int64 { return t.clockAt(t.Cache.PeriodStart(t.TTL)) }

// freshSince returns the earliest check that a read which starts now may rely on.
// Once one object is found to have changed, all earlier checks are in doubt.
func (t *chunkTable) freshSince() int64 {
	t.watch.mu.Lock()
	defer t.watch.mu.Unlock()
	return max(t.periodStart(), t.watch.began)
}
