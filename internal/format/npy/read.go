// Package npy is NumPy's .npy format. [Open] reads such a file in place as an array,
// and [Format] shows an array as such a file.
package npy

import (
	"context"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// runSize is how much of the file is read at a time.
const runSize = 512 << 10

// Open returns the values of one version of a file. It reads only the header.
func Open(ctx context.Context, file store.File, options engine.Options) (*engine.Array, error) {
	h, err := readHeader(ctx, file)
	if err != nil {
		return nil, err
	}
	order := make([]int, len(h.shape))
	for axis := range order {
		order[axis] = axis
	}
	if h.fortran {
		slices.Reverse(h.shape)
		slices.Reverse(order)
	}
	size := int64(h.stored.Size)
	metadata := &meta.Array{
		Format: 2, Shape: h.shape, Chunks: virtual.Slabs(h.shape, h.stored, runSize),
		Type: h.stored.Little(), Fill: make([]byte, size), NullFill: true,
	}
	if err := metadata.CheckShape(); err != nil {
		return nil, err
	} else if have, want := file.Info().Size-h.size, grid.Product(h.shape...)*size; have != want {
		return nil, fmt.Errorf("it has %d bytes of values, but its header promises %d", have, want)
	}
	array, err := virtual.Unchanging(metadata, options, func(ctx context.Context, _ []int64, run virtual.Block) error {
		// A slab reaches past the array only along its first axis that is not 1 long.
		data := run.Bytes[:run.Box.Intersect(grid.Whole(h.shape)).Len()*size]
		err := store.ReadFull(ctx, file, data, h.size+grid.Ravel(run.Box.Start, h.shape)*size)
		h.stored.Swap(data)
		return err
	})
	if err != nil {
		return nil, err
	}
	return array.Transpose(order), nil
}
