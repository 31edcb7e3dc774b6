package source

import (
	"context"
	"fmt"
	"strings"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/store"
)

const byXarray = "write it as Zarr first, as with xarray's to_zarr"

// foreignFormats are those that people are likely to take for sources.
var foreignFormats = []struct {
	name, wayOut string
	signatures   []string
}{
	{"a netCDF file", byXarray, []string{"CDF\x01", "CDF\x02", "CDF\x05"}},
	{"a netCDF-4 or HDF5 file", byXarray, []string{"\x89HDF"}},
	{"a GRIB file", byXarray, []string{"GRIB"}},
	{"a TIFF", "write it as Zarr first, as with `gdal_translate -of Zarr`", []string{"II*\x00", "MM\x00*", "II+\x00", "MM\x00+"}},
	{"a .npy file", `show it with "npy" under "arrays" in a layout file`, []string{"\x93NUMPY"}},
	{"compressed with gzip", "unpack it first", []string{"\x1f\x8b"}},
}

// refuseForeign returns an error that names the format of a file, or nil if that is not known.
func refuseForeign(ctx context.Context, at location.Location, file store.File) error {
	const longestSignature = 8
	start, _ := store.ReadRange(ctx, file, store.Range{Length: min(longestSignature, file.Info().Size)}) // the caller has another error to give
	for _, format := range foreignFormats {
		for _, signature := range format.signatures {
			if strings.HasPrefix(string(start), signature) {
				return fmt.Errorf("%s is %s, and zarrfs reads only Zarr; %s", at, format.name, format.wayOut)
			}
		}
	}
	return nil
}
