package vfs

import "github.com/zarrfs/zarrfs/store"

// A Hinter is a file that reads better if it is told what its reader is after, as
// a remote file does behind the block cache. A file that is a range of another
// passes hints on, with their offsets moved.
//
// A hint changes which requests are made, and never the bytes that are read.
type Hinter interface {
	// WithHint returns the same file, for a reader who will read all of that range,
	// at once or in steps. readsAhead says that the reader fetches ahead for itself,
	// so that the file must not. An empty range says that reads are scattered.
	WithHint(offset, length int64, readsAhead bool) store.File
}

// WithHint is [Hinter.WithHint] for any file.
func WithHint(file store.File, offset, length int64, readsAhead bool) store.File {
	if hinter, ok := file.(Hinter); ok {
		return hinter.WithHint(offset, length, readsAhead)
	}
	return file
}

// Scattered returns the file for reads that lie far apart, however many they are, so that
// nothing around them is worth fetching.
func Scattered(file store.File) store.File { return WithHint(file, 0, 0, true) }

// WholeSection is [store.Section] for a range that will be read whole, such as a chunk.
func WholeSection(file store.File, offset, length int64) store.File {
	return store.Section(WithHint(file, offset, length, false), offset, length)
}
