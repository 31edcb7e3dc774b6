package engine

import "context"

// A loader is where a [chunkTable] gets its chunks: a [storedLoader] decodes
// them, and a [sourceLoader] has them computed.
type loader interface {
	// load sets the version of each chunk, and its values or error. Chunks fail
	// one by one, but an error of load itself fails them all.
	load(ctx context.Context, chunks []*chunk, why purpose) error
	// version returns the version that a chunk would get if it were loaded now.
	version(ctx context.Context, position int64) (string, error)
	// object returns a number that is the same for chunks which always share a
	// version, such as those of one shard.
	object(position int64) int64
	// contents returns the chunks that may be stored in a cell of the metadata's grid.
	contents(ctx context.Context, cell []int64) ([]int64, error)
}

// A purpose says why chunks are loaded.
type purpose int

const (
	// forRead is for a read that waits for them. The store may read ahead of it.
	forRead purpose = iota
	// forScan is for a scan, which reads ahead for itself.
	forScan
)
