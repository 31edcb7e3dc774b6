// Package buffers allocates and recycles large byte slices.
//
// Faulting in new memory 4 KiB at a time costs more than Blosc takes to fill it.
// So buffers are used again where they can be, and a program that owns its
// process can have new ones backed by huge pages.
package buffers

import (
	"sync"
	"sync/atomic"
)

// minHugeSize is the size below which a buffer is an ordinary allocation.
const minHugeSize = 32 << 10

var hugePages atomic.Bool

// UseHugePages makes [Make] ask the kernel for huge pages, which many kernels
// give only on request. The advice covers the Go heap around each buffer and
// outlasts it, so only a main package may call this.
func UseHugePages() { hugePages.Store(true) }

// Make returns size zero bytes.
func Make(size int64) []byte {
	buffer := make([]byte, size)
	if size >= minHugeSize && hugePages.Load() {
		advise(buffer)
	}
	return buffer
}

// A Pool recycles buffers of about one size. The zero Pool is ready for use, and
// is safe for concurrent use.
type Pool struct{ pool sync.Pool }

// Get returns size bytes of any content.
func (p *Pool) Get(size int64) []byte {
	used, _ := p.pool.Get().(*[]byte)
	if used != nil && int64(cap(*used)) >= size {
		return (*used)[:size]
	}
	return Make(size)
}

// Put takes a buffer that the caller no longer uses.
func (p *Pool) Put(buffer []byte) { p.pool.Put(&buffer) }
