package source

import (
	"context"

	"github.com/zarrfs/zarrfs/internal/format/cdf"
	"github.com/zarrfs/zarrfs/internal/source/netcdf"
	"github.com/zarrfs/zarrfs/store"
)

var netCDF3Extensions = []string{".nc", ".nc3", ".cdf", ".netcdf"}

func openNetCDF3(ctx context.Context, c candidate, file store.File) (opened, error) {
	start, err := store.ReadRange(ctx, file, store.Range{Length: 4})
	if err != nil {
		return opened{}, err
	}
	if !cdf.HasSignature(start) {
		return opened{}, errOtherKind
	}
	return c.openFileAs(ctx, file, netcdf.ReadClassic)
}
