package engine

import (
	"sync"

	"github.com/zarrfs/zarrfs/internal/sys/hugepage"
)

// buffers recycles byte slices. Memory that was used before is several times
// faster to write than new memory, and leaves the garbage collector idle.
type buffers struct{ pool sync.Pool }

// get returns size bytes of any content.
func (b *buffers) get(size int64) []byte {
	if old, _ := b.pool.Get().(*[]byte); old != nil && int64(cap(*old)) >= size {
		return (*old)[:size]
	}
	return hugepage.Make(size)
}

func (b *buffers) put(data []byte) { b.pool.Put(&data) }
