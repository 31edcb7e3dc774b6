package source

import (
	"context"
	"errors"

	"github.com/zarrfs/zarrfs/internal/format/hdf5/h5read"
	"github.com/zarrfs/zarrfs/internal/source/hdf5"
	"github.com/zarrfs/zarrfs/internal/virtual/hierarchy"
	"github.com/zarrfs/zarrfs/store"
)

var hdf5Extensions = []string{".nc", ".nc4", ".cdf", ".netcdf", ".h5", ".hdf5", ".he5", ".hdf"}

func openHDF5(ctx context.Context, c candidate, file store.File) (opened, error) {
	budget := c.Cache
	if _, err := h5read.Open(ctx, file, budget); errors.Is(err, h5read.ErrNotHDF5) {
		return opened{}, errOtherKind
	}
	return c.openFileAs(ctx, file, func(ctx context.Context, file store.File) (*hierarchy.Node, error) {
		return hdf5.Read(ctx, file, budget)
	})
}
