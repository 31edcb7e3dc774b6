package buffers

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// advise asks for huge pages for the part of the heap around buffer. That
// changes no content, and a kernel without them just refuses.
func advise(buffer []byte) {
	const mask = 2<<20 - 1
	address := uintptr(unsafe.Pointer(unsafe.SliceData(buffer)))
	start, end := address&^mask, (address+uintptr(len(buffer))+mask)&^mask
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_HUGEPAGE)
	runtime.KeepAlive(buffer)
}
