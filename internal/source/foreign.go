package source

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/store"
)

// whatIsRead ends the refusal of a file that is no source.
const whatIsRead = "zarrfs reads Zarr stores and zips of them, Icechunk, Kerchunk references, netCDF, HDF5, TIFF, N5, Neuroglancer precomputed and layout files"

// foreignFormats are those that people are likely to take for sources.
var foreignFormats = []struct {
	name, wayOut string
	signatures   []string
}{
	{"a GRIB file", "convert it to netCDF first, as with `cdo -f nc copy`", []string{"GRIB"}},
	{"an HDF4 file", "convert it to netCDF or TIFF first, as with `gdal_translate`", []string{"\x0e\x03\x13\x01"}},
	{"a PNG, JPEG or JPEG 2000 image", "convert it to TIFF first, as with `gdal_translate`", []string{"\x89PNG", "\xff\xd8\xff", "\x00\x00\x00\x0cjP  "}},
	{"a Parquet file", "if it is one of Kerchunk references, give the directory that has their .zmetadata", []string{"PAR1"}},
	{"a .npy file", `show it with "npy" under "arrays" in a layout file`, []string{"\x93NUMPY"}},
	{"compressed", "unpack it first", []string{"\x1f\x8b", "BZh", "\xfd7zXZ", "\x28\xb5\x2f\xfd"}},
	{"a web page", "if it was to be a download, check its address and your credentials", []string{"<!DOCTYPE", "<!doctype", "<html", "<HTML"}},
}

// sniffSize is enough to tell text from other files.
const sniffSize = 512

// startOf returns the first bytes of a file, or none if they cannot be read.
func startOf(ctx context.Context, file store.File) []byte {
	start, _ := store.ReadRange(ctx, file, store.Range{Length: sniffSize}) // the caller has another error to give
	return start
}

func hasSignature(start []byte, signatures []string) bool {
	return slices.ContainsFunc(signatures, func(signature string) bool { return bytes.HasPrefix(start, []byte(signature)) })
}

// refuseForeign returns the error for a file that no kind of source has taken. It returns
// nil if the file may have been meant as a layout, whose own error then says more.
func refuseForeign(ctx context.Context, at location.Location, file store.File) error {
	start := startOf(ctx, file)
	for _, format := range foreignFormats {
		if hasSignature(start, format.signatures) {
			return fmt.Errorf("%s is %s; %s (%s)", at, format.name, format.wayOut, whatIsRead)
		}
	}
	// Some editors save text as UTF-16, which is full of zeros too.
	isBinary := slices.Contains(start, 0) && !hasSignature(start, []string{"\xff\xfe", "\xfe\xff"})
	if isBinary && !at.IsLayout() {
		return errUnknownFormat(at)
	}
	return nil
}

func errUnknownFormat(at location.Location) error {
	return fmt.Errorf("%s is in no known format, or its start is damaged; %s", at, whatIsRead)
}
