// Package directio has the sizes from which a file is faster read past the page
// cache. Views use them to answer store.Streamer.
package directio

const (
	// MinRead is for a file, or a part of one, that its readers take in one read.
	// It is as much as the kernel reads ahead.
	MinRead = 128 << 10
	// MinFile is for a file that may be read in any way. A smaller one is likely
	// to be read again, or in small pieces.
	MinFile = 16 << 20
)
