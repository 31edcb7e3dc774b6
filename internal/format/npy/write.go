package npy

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/internal/format/plain"
)

// Format returns the "npy" format, NumPy's own.
func Format() filemap.Format {
	return filemap.Format{Name: "npy", Arrays: []filemap.ArrayFile{{Suffix: ".npy", Check: plain.CheckFixedSize, Build: build}}}
}

func build(_ context.Context, a *filemap.Array) (*filemap.Map, error) {
	// A small file is what numpy.save writes. In a large one the header fills a
	// page, so that reading it touches no chunk and mapped rows are aligned.
	const small, numpyAlignment, pageSize = 1 << 20, 64, 4096
	values, alignment := filemap.Values(a.Array), numpyAlignment
	if values.Size() > small {
		alignment = pageSize
	}
	return plain.WithHeader(encodeHeader(a.Type().Descr(), a.Shape(), alignment), values), nil
}

// encodeHeader returns the header of values in C order, padded to a multiple of
// alignment. It has version 1 unless it is too long for that.
func encodeHeader(descr string, shape []int64, alignment int) []byte {
	lengths := make([]string, len(shape))
	for axis, length := range shape {
		lengths[axis] = strconv.FormatInt(length, 10)
	}
	tuple := strings.Join(lengths, ", ")
	if len(shape) == 1 {
		tuple += ","
	}
	text := fmt.Sprintf("{'descr': %s, 'fortran_order': False, 'shape': (%s), }", descr, tuple)
	if len(shape) > 0 {
		const growthDigits = 21 // NumPy leaves room for the first axis to grow
		text += strings.Repeat(" ", growthDigits-len(lengths[0]))
	}
	padded := func(prefix int) string {
		return text + strings.Repeat(" ", alignment-(prefix+len(text)+1)%alignment) + "\n"
	}
	if text := padded(10); len(text) <= math.MaxUint16 {
		return append(binary.LittleEndian.AppendUint16([]byte(magic+"\x01\x00"), uint16(len(text))), text...)
	}
	text = padded(12)
	return append(binary.LittleEndian.AppendUint32([]byte(magic+"\x02\x00"), uint32(len(text))), text...)
}
