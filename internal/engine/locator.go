package engine

import (
	"context"
	"fmt"

	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// A Locator says where the encoded bytes of an array's chunks are. That is all
// that tells one way of storing chunks from another: fetching, merging ranges,
// retrying, decoding and caching are the engine's. Its methods are called
// concurrently, with indices in the grid of the chunks that are decoded.
type Locator interface {
	// Locate returns a location for each chunk, in the same order. It gets a whole
	// batch so that it can read the indexes that it needs side by side.
	Locate(ctx context.Context, indices [][]int64) []Location
	// Version returns the [Location.Version] that a chunk has now.
	Version(ctx context.Context, index []int64) (string, error)
	// Object returns a number that is the same for chunks which always share a
	// version, so that one call of Version answers for all of them. It does no I/O.
	Object(index []int64) int64
	// Forget drops what is cached of a chunk's location, whose file has changed.
	Forget(index []int64)
	// Contents returns the chunks that may be stored in a cell of the metadata's
	// grid. It fails if the cell is damaged as a whole.
	Contents(ctx context.Context, cell []int64) ([][]int64, error)
	// Name returns what to call a chunk in an error.
	Name(index []int64) string
}

// A Location is where one chunk is stored. At most one of File, Dir and Err is
// set, and with none of them the chunk is absent.
type Location struct {
	// Extent is a range of one version of a file.
	shards.Extent
	// Version differs once the chunk may have changed. An absent chunk may have one.
	Version string

	// Dir and Key name a file that is the chunk and nothing else, if it exists. The
	// engine learns its version and its bytes in one request.
	Dir store.Dir
	Key string

	// Err says why the chunk cannot be found, and names it.
	Err error
}

// FailedLocation returns the location of a chunk that locator could not look for. Its error
// never matches [store.ErrNotFound].
func FailedLocation(locator Locator, index []int64, err error) Location {
	return Location{Err: fmt.Errorf("%s: %w", locator.Name(index), store.Required(err))}
}

// A KeyLocator is the [Locator] of chunks that are a file each.
type KeyLocator struct {
	Dir store.Dir
	// Key returns the key in Dir of the chunk at index.
	Key func(index []int64) string
	// Counts is the number of chunks along each axis.
	Counts []int64
	// Noun is the format's word for a chunk, and Path that of Dir. They are for errors.
	Noun, Path string
}

// Locate implements [Locator].
func (l *KeyLocator) Locate(_ context.Context, indices [][]int64) []Location {
	locations := make([]Location, len(indices))
	for i, index := range indices {
		locations[i] = Location{Dir: l.Dir, Key: l.Key(index)}
	}
	return locations
}

// Version implements [Locator].
func (l *KeyLocator) Version(ctx context.Context, index []int64) (string, error) {
	file, err := store.Current(ctx, l.Dir, l.Key(index))
	if err != nil || file == nil {
		return "", err
	}
	return file.Info().Version, nil
}

// Object implements [Locator].
func (l *KeyLocator) Object(index []int64) int64 { return grid.Ravel(index, l.Counts) }

// Forget implements [Locator].
func (l *KeyLocator) Forget([]int64) {}

// Contents implements [Locator].
func (l *KeyLocator) Contents(_ context.Context, cell []int64) ([][]int64, error) {
	return [][]int64{cell}, nil
}

// Name implements [Locator].
func (l *KeyLocator) Name(index []int64) string {
	return l.Noun + " " + store.Join(l.Path, l.Key(index))
}

// A shardLocator finds the inner chunks of shards. Each has its shard's version.
type shardLocator struct{ reader *shards.Reader }

func (l shardLocator) Locate(ctx context.Context, indices [][]int64) []Location {
	var groups [][]int // of places in indices, a group for each shard
	groupOf := map[int64]int{}
	for i, index := range indices {
		object := l.Object(index)
		group, found := groupOf[object]
		if !found {
			group = len(groups)
			groupOf[object] = group
			groups = append(groups, nil)
		}
		groups[group] = append(groups[group], i)
	}
	locations := make([]Location, len(indices))
	err := parallel.Slice(ctx, parallel.Requests, groups, func(ctx context.Context, group []int) error {
		l.locateInShard(ctx, group, indices, locations)
		return nil
	})
	if err != nil { // a chunk that was not looked for must not pass for absent
		for i, index := range indices {
			locations[i] = FailedLocation(l, index, err)
		}
	}
	return locations
}

// locateInShard sets the locations at the places in group, which share a shard.
func (l shardLocator) locateInShard(ctx context.Context, group []int, indices [][]int64, locations []Location) {
	shard, err := l.reader.Shard(ctx, l.reader.Position(indices[group[0]]))
	if err != nil {
		for _, i := range group {
			locations[i] = FailedLocation(l, indices[i], err)
		}
		return
	}
	version := shard.Version()
	for _, i := range group {
		extent, _, err := shard.Find(ctx, indices[i])
		locations[i] = Location{Extent: extent, Version: version, Err: err}
	}
}

func (l shardLocator) Version(ctx context.Context, index []int64) (string, error) {
	shard, err := l.reader.Shard(ctx, l.reader.Position(index))
	if err != nil {
		return "", err
	}
	return shard.Version(), nil
}

func (l shardLocator) Object(index []int64) int64 {
	return grid.Ravel(l.reader.Position(index), l.reader.ShardCounts())
}

func (l shardLocator) Forget(index []int64) { l.reader.Forget(l.reader.Position(index)) }

func (l shardLocator) Contents(ctx context.Context, cell []int64) ([][]int64, error) {
	shard, err := l.reader.Shard(ctx, cell)
	if err != nil || shard.Object == nil {
		return nil, err
	}
	if err := shard.Damage(); err != nil {
		return nil, err
	}
	var indices [][]int64
	for index := range l.reader.Chunks(cell).Cloned() {
		// Loading a chunk that cannot be found gives that error again.
		if _, stored, err := shard.Find(ctx, index); stored || err != nil {
			indices = append(indices, index)
		}
	}
	return indices, nil
}

func (l shardLocator) Name(index []int64) string {
	key := l.reader.Array().Keys.Format(l.reader.Position(index))
	return fmt.Sprintf("shard %s: chunk %v", store.Join(l.reader.Path, key), index)
}
