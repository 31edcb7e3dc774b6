package write

import (
	"fmt"
	"sync/atomic"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// fragmentCost is the memory that a fragment takes beside its values.
const fragmentCost = 384

// A fragment is what one row has of one chunk.
type fragment struct {
	box grid.Box
	// data is nil if it has gone to the scratch file. It is laid out as a row's.
	data           []byte
	scratch        *cache.Scratch
	offset, length int64
	release        func()
}

func (f *fragment) bytes() ([]byte, error) {
	if f.scratch == nil {
		return f.data, nil
	}
	data := make([]byte, f.length)
	_, err := f.scratch.ReadAt(data, f.offset)
	return data, err
}

// A holder keeps fragments in half of the budget, and beyond that on disk.
type holder struct {
	cache   *cache.Cache
	scratch *cache.Scratch
	// end is where the next spill goes, and limit is how far that should be.
	end, limit int64
	// These count what has not been released: bytes in memory, and fragments.
	held, all, spilled atomic.Int64
}

// keep finds room for f. Wait reports whether it could wait for some to be freed.
func (h *holder) keep(f *fragment, wait func() bool) (err error) {
	h.all.Add(1)
	size := int64(len(f.data))
	for more := true; more; more = wait() {
		if h.held.Load()+size > h.cache.Size()/2 {
			continue
		} else if release, ok := h.cache.TryReserve(size + fragmentCost); ok {
			h.held.Add(size)
			f.release = func() { release(); h.held.Add(-size); h.all.Add(-1) }
			return nil
		}
	}
	if h.spilled.Add(1) == 1 {
		h.end = 0
	}
	f.release = func() { h.spilled.Add(-1); h.all.Add(-1) }
	if h.scratch == nil {
		h.scratch, err = h.cache.NewScratch(0)
	}
	if err == nil {
		_, err = h.scratch.WriteAt(f.data, h.end)
	}
	if err != nil {
		return fmt.Errorf("keeping rows until their shards are whole: %w; see --cache-dir and --cache-dir-size", err)
	}
	f.data, f.scratch, f.offset, f.length = nil, h.scratch, h.end, size
	h.end += size
	return nil
}

// crowded reports whether all that is held should be stored, whole or not.
func (h *holder) crowded() bool {
	return h.all.Load()*fragmentCost > max(h.cache.Size()/8, 1<<20) || h.spilled.Load() > 0 && h.end > h.limit
}

func (h *holder) close() {
	if h.scratch != nil {
		_ = h.scratch.Close()
	}
}
