package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// A plainDecoder returns the value at the start of data, and what follows it.
type plainDecoder[T any] func(data []byte, physicalType int64) (value T, rest []byte, _ error)

func plainInteger(data []byte, physicalType int64) (int64, []byte, error) {
	switch {
	case physicalType != typeInt32 && physicalType != typeInt64:
		return 0, nil, errors.New("its values are not integers")
	case physicalType == typeInt32 && len(data) >= 4:
		return int64(int32(binary.LittleEndian.Uint32(data))), data[4:], nil
	case len(data) >= 8:
		return int64(binary.LittleEndian.Uint64(data)), data[8:], nil
	}
	return 0, nil, errCutShort
}

func plainBytes(data []byte, physicalType int64) (value, rest []byte, _ error) {
	if physicalType != typeByteArray {
		return nil, nil, errors.New("its values are not text or bytes")
	}
	if len(data) < 4 || int(binary.LittleEndian.Uint32(data)) > len(data)-4 {
		return nil, nil, errCutShort
	}
	end := 4 + int(binary.LittleEndian.Uint32(data))
	return data[4:end:end], data[end:], nil
}

// decodeRuns decodes count numbers of width bits from runs that each repeat one number or pack
// several. It is what the format calls the RLE/bit-packing hybrid.
func decodeRuns(data []byte, width, count int) ([]uint32, error) {
	if width > 32 {
		return nil, fmt.Errorf("numbers cannot have %d bits", width)
	}
	numbers := make([]uint32, 0, count)
	for len(numbers) < count {
		header, n := binary.Uvarint(data)
		if n <= 0 {
			return nil, errCutShort
		}
		data = data[n:]
		isPacked, length := header&1 == 1, int(min(header>>1, uint64(count)))
		size := (width + 7) / 8
		if isPacked {
			// The last group of eight may lack its padding.
			length = min(8*length, count-len(numbers))
			size = (length*width + 7) / 8
		}
		if size > len(data) {
			return nil, errCutShort
		}
		if isPacked {
			for i := range length {
				numbers = append(numbers, bitsAt(data, i*width, width))
			}
		} else {
			repeated := bitsAt(data, 0, 8*size)
			if uint64(repeated)>>width != 0 {
				return nil, fmt.Errorf("the number %d has more than %d bits", repeated, width)
			}
			for range min(length, count-len(numbers)) {
				numbers = append(numbers, repeated)
			}
		}
		data = data[size:]
	}
	return numbers, nil
}

// bitsAt returns the number in width bits from a bit offset, least significant first.
func bitsAt(data []byte, offset, width int) uint32 {
	var word [8]byte
	copy(word[:], data[offset/8:])
	return uint32(binary.LittleEndian.Uint64(word[:]) >> (offset % 8) & (1<<width - 1))
}
