package netcdf

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Arrays within these limits are read to find the smallest type that holds them. The
// limit on chunks is for a whole file.
const (
	maxInspectedBytes  = 8 * maxLoadedElements
	maxInspectedChunks = 1 << 10
)

// classicValues are those of a variable in a netCDF-3 file.
type classicValues struct {
	part filemap.Part
	// number is their type, unless they are characters.
	number meta.DataType
	// narrowing is nil unless the file lacks the type of the variable's encoding.
	narrowing *narrowing
}

// preloadForClassic reads the strings of variable length, which the file cannot show
// otherwise, and then the arrays whose type depends on their values.
func (f *file) preloadForClassic(ctx context.Context) error {
	if err := f.preload(ctx, maxLoadedChunks, func(v *variable) bool { return v.source.Type().Variable() }); err != nil {
		return err
	}
	return f.preload(ctx, maxInspectedChunks, func(v *variable) bool {
		t := v.source.Type()
		dependsOnValues := t.Kind == meta.FixedText || isNumPyTime(t.Kind) || f.lacks(t)
		return dependsOnValues && grid.Product(v.count(), int64(t.Size)) <= maxInspectedBytes
	})
}

// inspected reports whether the values of the variable are known.
func (v *variable) inspected() bool { return v.loaded != nil && v.loaded.err == nil }

// defineClassic defines a variable of a netCDF-3 file.
func (f *file) defineClassic(v *variable) (err error) {
	switch t := v.source.Type(); t.Kind {
	case meta.Complex, meta.Record, meta.Raw:
		return fmt.Errorf("netCDF-3 has no type for %s; dataset.nc has one", t)
	case meta.VarText, meta.VarBytes, meta.FixedText, meta.FixedBytes:
		v.classic, err = f.characters(v)
	default:
		v.classic, err = f.numbers(v)
	}
	if err != nil {
		return err
	}
	if v.encoding.length > 0 {
		f.addElementAxis(v)
	}
	v.size = grid.Product(v.count(), int64(max(v.encoding.elementSize(), v.classic.number.Size)))
	v.loaded = nil
	return nil
}

// characters shows strings as xarray does: as UTF-8, padded to the longest.
func (f *file) characters(v *variable) (*classicValues, error) {
	t, values := v.source.Type(), &classicValues{}
	switch {
	case t.Variable() && v.loaded == nil:
		return nil, errTooMuchText
	case t.Variable() && v.loaded.err != nil:
		f.note(v.source.Path, "its values cannot be read: %v", v.loaded.err)
		v.encoding, values.part = paddedEncoding(1), filemap.Failing(v.count(), v.loaded.err)
	case t.Variable() || v.inspected():
		if t.Kind == meta.FixedText {
			v.loaded.elements = splitUTF32(v.loaded.bytes, t.Size)
		}
		v.encoding = paddedEncoding(v.loaded.longest())
		values.part = filemap.Bytes(f.padded(v, v.loaded.elements))
	default:
		v.encoding, values.part = f.encodingOf(v.source.Path, t), filemap.Values(v.source.Array)
		if v.encoding.convert != nil {
			values.part = values.part.Convert(t.Size, t.Size, v.encoding.convert)
		}
	}
	if t.Kind == meta.VarText || t.Kind == meta.FixedText {
		v.encoding.attributes = []attribute{textAttribute("_Encoding", "utf-8")}
	}
	return values, nil
}

// splitUTF32 returns the UTF-8 of each element of size bytes, without its padding.
func splitUTF32(data []byte, size int) (texts [][]byte) {
	for element := range slices.Chunk(data, size) {
		text := make([]byte, size)
		toUTF8(text, element)
		texts = append(texts, bytes.TrimRight(text, "\x00"))
	}
	return texts
}

// numbers encodes the values as for netCDF-4, narrows them if need be, and makes them big-endian.
func (f *file) numbers(v *variable) (*classicValues, error) {
	v.encoding = f.classicEncoding(v)
	e := v.encoding
	values := &classicValues{part: filemap.Values(v.source.Array), number: e.number}
	if e.convert != nil {
		values.part = values.part.Convert(v.source.Type().Size, e.number.Size, e.convert)
	}
	if f.lacks(e.number) {
		n, err := f.narrow(v)
		if err != nil {
			return nil, err
		}
		values.narrowing, values.number = n, n.to
		path := v.source.Path
		values.part = values.part.TryConvert(n.from.Size, n.to.Size, func(dst, src []byte) error {
			if err := n.convert(dst, src); err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
			return nil
		})
	}
	if big := values.number.Big(); big.Size > 1 {
		values.part = values.part.Convert(big.Size, big.Size, func(dst, src []byte) {
			copy(dst, src)
			big.Swap(dst)
		})
	}
	return values, nil
}

// classicEncoding counts NumPy's times in seconds where it can, or else in the longest
// fraction of one that will do. Most counts of nanoseconds fit no type of netCDF-3.
func (f *file) classicEncoding(v *variable) encoding {
	if isNumPyTime(v.source.Type().Kind) && v.inspected() {
		for _, unit := range []string{"s", "ms", "us"} {
			if e, whole := v.inLongerUnit(unit); whole {
				return e
			}
		}
	}
	return f.encodingOf(v.source.Path, v.source.Type())
}
