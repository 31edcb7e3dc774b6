package tiff

import (
	"context"
	"encoding/binary"
	"math"

	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Rounded returns the "tif32" format: a float32 stack of an array of 64-bit
// numbers, which ImageJ cannot open as they are.
func Rounded() filemap.Format {
	file := filemap.ArrayFile{Suffix: ".float32.tif", Check: checkRounded, Build: buildRounded}
	return filemap.Format{Name: "tif32", OnRequest: true, Arrays: []filemap.ArrayFile{file}}
}

func checkRounded(a *filemap.Array) error {
	if !isWideReal(a.Type()) {
		return filemap.ErrNotApplicable
	}
	return checkArray(a)
}

func isWideReal(t meta.DataType) bool {
	return t.Size == 8 && (t.Kind == meta.Int || t.Kind == meta.Uint || t.Kind == meta.Float)
}

func buildRounded(ctx context.Context, a *filemap.Array) (*filemap.Map, error) {
	s, _, err := newStack(ctx, a)
	if err != nil {
		return nil, err
	}
	s.rounded = true
	return s.build(ctx)
}

// roundToFloat32 returns the conversion of 64-bit numbers of that kind.
func roundToFloat32(kind meta.Kind) func(dst, src []byte) {
	return func(dst, src []byte) {
		for i := range len(src) / 8 {
			var value float32
			switch bits := binary.LittleEndian.Uint64(src[8*i:]); kind {
			case meta.Int:
				value = float32(int64(bits))
			case meta.Uint:
				value = float32(bits)
			default:
				value = float32(math.Float64frombits(bits))
			}
			binary.LittleEndian.PutUint32(dst[4*i:], math.Float32bits(value))
		}
	}
}
