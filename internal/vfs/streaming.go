package vfs

import "github.com/zarrfs/zarrfs/store"

// The sizes from which a file is read faster past the kernel's page cache. Views
// use them to set [store.Info.Streaming].
const (
	// MinStreamedRead is for a file, or a part of one, that its readers take in one
	// read. It is as much as the kernel reads ahead.
	MinStreamedRead = 128 << 10
	// MinStreamedFile is for a file that may be read in any way. A smaller one is
	// likely to be read again, or in small pieces.
	MinStreamedFile = 16 << 20
)

// PrefersStreaming reports whether node asks to bypass the page cache, in its
// Info or, as files of other modules may, by being a [store.Streamer].
func PrefersStreaming(node store.Node) bool {
	if streamer, ok := node.(store.Streamer); ok {
		return streamer.PrefersStreaming()
	}
	return node.Info().Streaming
}

// Periodic is a file that holds arrays. From it a mount can tell where a reader that steps
// along an axis will read next.
type Periodic interface {
	// Periods returns how many bytes lie between neighbouring elements or tiles along each
	// axis of the array at off, the greatest first. It returns none if no array is there.
	Periods(off int64) []int64
}
