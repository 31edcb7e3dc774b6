package translate

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/codec/compressor"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// This file keeps conversions from writing what the specifications allow, but
// zarr-python or xarray would refuse or read with another meaning.

// filterWorksInV3 reports whether zarr-python applies a filter of numcodecs to a
// v3 array of that type as it would to a v2 array.
func filterWorksInV3(filter meta.Codec, dtype meta.DataType) bool {
	stored := typeAfter(filter, dtype)
	switch compressor.BareName(filter) {
	case "delta", "fixedscaleoffset", "astype":
		// It drops the byte order of an array of single bytes, which wider elements then lack.
		return dtype.Size > 1 || stored.Size == 1
	case "quantize":
		return stored.Equal(dtype) // it does not tell the next codec of another type
	case "bitround", "packbits", "transpose":
		return true
	}
	return !isFromNumcodecs(filter)
}

// typeAfter returns the type that a filter of numcodecs makes of dtype.
func typeAfter(filter meta.Codec, dtype meta.DataType) meta.DataType {
	for _, key := range []string{"astype", "encode_dtype"} {
		text, _ := filter.Config.Get(key)
		if t, err := meta.ParseV2Type(text); err == nil {
			dtype = t
		}
	}
	return dtype
}

func isFromNumcodecs(c meta.Codec) bool { return c.Name != compressor.BareName(c) }

// WithoutZstdChecksum leaves out a key that numcodecs refuses before release 0.13.
// Each frame says for itself whether it has a checksum.
func WithoutZstdChecksum(codecs []meta.Codec) []meta.Codec {
	codecs = slices.Clone(codecs)
	for i, c := range codecs {
		if c.Name == "zstd" {
			codecs[i].Config = c.Config.Clone()
			codecs[i].Config.Delete("checksum")
		}
	}
	return codecs
}

// CheckValuesAreCertain refuses to encode anew what readers do not agree on.
func (e Encoding) CheckValuesAreCertain() error {
	for _, filter := range e.filters {
		if e.format == 2 || !isFromNumcodecs(filter) {
			continue
		}
		for _, key := range []string{"dtype", "decode_dtype"} {
			text, _ := filter.Config.Get(key)
			if t, err := meta.ParseV2Type(text); err == nil && t.NeedsSwap() {
				return fmt.Errorf("its codec %s has the big-endian %s %s, for which readers of Zarr v3 give different values; "+
					"keep its format, chunks and codecs, or write it again from the original data", filter.Name, key, text)
			}
		}
	}
	return nil
}

// CheckMissingIsKept refuses an array whose missing elements would become data.
func CheckMissingIsKept(source, target *meta.Array) error {
	isBytes := source.Type.Kind == meta.FixedBytes || source.Type.Kind == meta.VarBytes
	// Only xarray reads a v2 fill value as "missing", and it cannot open an array without
	// dimension names.
	marksMissing := source.Format == 2 && !source.NullFill && target.DimensionNames != nil
	if isBytes && marksMissing && target.Format == 3 && len(bytes.Trim(source.Fill, "\x00")) > 0 {
		return errors.New("its fill value marks missing byte strings, which no attribute of Zarr v3 can do; convert it to Zarr v2, or leave it out")
	}
	return nil
}

// IsUniversal reports whether chunks are compressed, with only codecs that every reader of
// Zarr v3 has.
func (e Encoding) IsUniversal() bool {
	isRare := func(c meta.Codec) bool {
		return !slices.Contains([]string{"transpose", "zstd", "gzip", "blosc", "crc32c"}, c.Name) || c.Config.Value("cname") == "snappy"
	}
	return slices.ContainsFunc(e.onBytes, isCompressor) && !slices.ContainsFunc(slices.Concat(e.filters, e.onBytes), isRare)
}
