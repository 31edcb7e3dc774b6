// Package hugepage allocates large buffers that are cheap to touch.
//
// Faulting in new memory 4 KiB at a time costs more than Blosc takes to fill it.
// Many kernels use huge pages only where a program asks, and Go does not ask.
package hugepage

// smallest is the size below which a buffer is an ordinary allocation.
const smallest = 32 << 10

// Make returns size zero bytes.
func Make(size int64) []byte {
	buffer := make([]byte, size)
	if size >= smallest {
		advise(buffer)
	}
	return buffer
}
