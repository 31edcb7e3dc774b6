package blosc

import (
	"errors"

	"github.com/zarrfs/zarrfs/internal/codec/compress"
)

var errLZ = errors.New("the BloscLZ stream is damaged")

// decodeLZ is the [compress.Decoder] of BloscLZ, a variant of FastLZ. A control
// byte below 32 starts a run of literals, and any other a match.
func decodeLZ(dst, src []byte, limit int) ([]byte, error) {
	if len(src) == 0 {
		return nil, errLZ
	}
	dst = compress.Sized(dst, limit)
	in, out := 0, 0
	for in < len(src) {
		control := int(src[in])
		if in == 0 {
			control &= 31 // the first byte's top bits are a version
		}
		in++
		if control < 32 {
			length := control + 1
			if in+length > len(src) || out+length > len(dst) {
				return nil, errLZ
			}
			copy(dst[out:], src[in:in+length])
			in, out = in+length, out+length
			continue
		}
		length, distance, used := parseMatch(control, src[in:])
		if used == 0 || distance > out || out+length > len(dst) {
			return nil, errLZ
		}
		in += used
		// A match may overlap its own output, so the part to copy from keeps growing.
		for from, end := out-distance, out+length; out < end; {
			out += copy(dst[out:end], dst[from:out])
		}
	}
	return dst[:out], nil
}

// parseMatch reads what follows a match's control byte. It uses no bytes if src
// is cut short.
func parseMatch(control int, src []byte) (length, distance, used int) {
	const (
		longMatch = 7    // the length goes on in further bytes
		farMatch  = 8191 // the distance goes on in two further bytes
	)
	length = control>>5 + 2
	for more := control>>5 == longMatch; more && used < len(src); used++ {
		length, more = length+int(src[used]), src[used] == 255
	}
	if used == len(src) {
		return 0, 0, 0
	}
	distance = control&31<<8 | int(src[used])
	used++
	if distance == farMatch {
		if used+2 > len(src) {
			return 0, 0, 0
		}
		distance, used = distance+int(src[used])<<8+int(src[used+1]), used+2
	}
	return length, distance + 1, used
}
