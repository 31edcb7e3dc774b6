package volume

import (
	"context"

	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// A KeyLocator is the [engine.Locator] of chunks that are a file each.
type KeyLocator struct {
	Dir store.Dir
	// Key returns the key in Dir of the chunk at index.
	Key func(index []int64) string
	// Counts is the number of chunks along each axis.
	Counts []int64
	// Noun is the format's word for a chunk, and Path that of Dir. They are for errors.
	Noun, Path string
}

var _ engine.Locator = (*KeyLocator)(nil)

// Locate implements [engine.Locator].
func (l *KeyLocator) Locate(_ context.Context, indices [][]int64) []engine.Location {
	locations := make([]engine.Location, len(indices))
	for i, index := range indices {
		locations[i] = engine.Location{Dir: l.Dir, Key: l.Key(index)}
	}
	return locations
}

// Version implements [engine.Locator].
func (l *KeyLocator) Version(ctx context.Context, index []int64) (string, error) {
	file, err := store.Current(ctx, l.Dir, l.Key(index))
	if file == nil {
		return "", err
	}
	return file.Info().Version, nil
}

// Object implements [engine.Locator].
func (l *KeyLocator) Object(index []int64) int64 { return grid.Ravel(index, l.Counts) }

// Forget implements [engine.Locator].
func (l *KeyLocator) Forget([]int64) {}

// Contents implements [engine.Locator].
func (l *KeyLocator) Contents(_ context.Context, cell []int64) ([][]int64, error) {
	return [][]int64{cell}, nil
}

// Name implements [engine.Locator].
func (l *KeyLocator) Name(index []int64) string {
	return l.Noun + " " + store.Join(l.Path, l.Key(index))
}
