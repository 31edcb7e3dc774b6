package rows

import (
	"encoding/binary"
	"fmt"
)

// AppendElements appends elements of variable length as Zarr's vlen codecs store
// them: their count, then the length and bytes of each.
func AppendElements(dst []byte, elements [][]byte) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(elements)))
	for _, element := range elements {
		dst = append(binary.LittleEndian.AppendUint32(dst, uint32(len(element))), element...)
	}
	return dst
}

// SplitElements returns the count elements of variable length in a row's values.
func SplitElements(data []byte, count int64) ([][]byte, error) {
	invalid := fmt.Errorf("its %d bytes are not a count of %d and then each element's length and bytes", len(data), count)
	if int64(len(data))/4-1 < count || int64(binary.LittleEndian.Uint32(data)) != count {
		return nil, invalid
	}
	elements, rest := make([][]byte, count), data[4:]
	for i := range elements {
		if len(rest) < 4 || int64(binary.LittleEndian.Uint32(rest)) > int64(len(rest)-4) {
			return nil, invalid
		}
		end := 4 + int(binary.LittleEndian.Uint32(rest))
		elements[i], rest = rest[4:end:end], rest[end:]
	}
	if len(rest) > 0 {
		return nil, invalid
	}
	return elements, nil
}
