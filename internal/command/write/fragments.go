package write

import (
	"fmt"
	"sync/atomic"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/sys/spill"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// fragmentCost is the memory that a fragment takes beside its values.
const fragmentCost = 384

// A fragment is the part of one row that lies in one chunk. Its data is laid out like
// a row's.
type fragment struct {
	box  grid.Box
	data spill.Piece
}

func (f *fragment) bytes() ([]byte, error) {
	return f.data.Bytes(func(size int64) []byte { return make([]byte, size) })
}

// A fragmentStore keeps fragments in half of the budget, and beyond that on disk.
// One goroutine adds them, and any may release them.
type fragmentStore struct {
	cache *cache.Cache
	pool  spill.Pool
	// diskLimit is how large the pool's file should get.
	diskLimit int64
	// awaitRelease waits until some fragments are released. It returns false at
	// once if none is about to be.
	awaitRelease func() bool

	count, bytesInMemory atomic.Int64
}

func newFragmentStore(c *cache.Cache, diskLimit int64, awaitRelease func() bool) *fragmentStore {
	s := &fragmentStore{cache: c, diskLimit: diskLimit, awaitRelease: awaitRelease}
	s.pool.Reserve = s.reserve
	s.pool.NewFile = func(size int64) (spill.File, error) { return c.NewScratch(size) }
	return s
}

// reserve takes memory for a fragment, or reports that it must spill to disk. While
// objects are being stored, it waits for their memory rather than spill.
func (s *fragmentStore) reserve(size int64) (func(), bool) {
	for {
		if s.bytesInMemory.Load()+size <= s.cache.Size()/2 {
			if release, ok := s.cache.TryReserve(size + fragmentCost); ok {
				s.bytesInMemory.Add(size)
				return func() { release(); s.bytesInMemory.Add(-size) }, true
			}
		}
		if !s.awaitRelease() {
			return nil, false
		}
	}
}

func (s *fragmentStore) add(box grid.Box, data []byte) (*fragment, error) {
	piece, err := s.pool.Put(data)
	if err != nil {
		return nil, fmt.Errorf("keeping rows until their shards are whole: %w; see --cache-dir and --cache-dir-size", err)
	}
	s.count.Add(1)
	return &fragment{box, piece}, nil
}

func (s *fragmentStore) release(f *fragment) {
	f.data.Release()
	s.count.Add(-1)
}

// isFull reports whether all pending objects should be stored, covered or not.
func (s *fragmentStore) isFull() bool {
	return s.count.Load()*fragmentCost > max(s.cache.Size()/8, 1<<20) || s.pool.FileSize() > s.diskLimit
}
