package store

import "io"

// A SizeExpecter is a writer, given out by [Writer.Put], that can make use of
// the file's size. A bucket chooses the size of an upload's parts by it.
type SizeExpecter interface {
	ExpectSize(size int64)
}

// ExpectSize tells w, before anything is written to it, about how many bytes
// will be. It matters only for files of many gigabytes, and may be too high.
func ExpectSize(w io.Writer, size int64) {
	if expecter, ok := w.(SizeExpecter); ok {
		expecter.ExpectSize(size)
	}
}
