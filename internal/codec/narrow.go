package codec

import (
	"encoding/binary"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// MayBeNarrow reports whether chunks of that type may hold one byte for each
// character, and not four. netCDF-C 4.9.0 labels its char type "<U1", and in
// plain Zarr mode nothing but the size of a chunk tells the two apart.
func MayBeNarrow(format int, t meta.DataType) bool {
	return format == 2 && t.TypeString() == "<U1"
}

// narrowChain returns the chain for such chunks, or nil if there can be none.
func narrowChain(spec Spec) *Chain {
	if !MayBeNarrow(spec.Format, spec.Type) {
		return nil
	}
	spec.Type, spec.Fill = meta.DataType{Kind: meta.Uint, Size: 1}, nil
	chain, _ := NewChain(spec) // codecs that cannot take bytes did not write any
	return chain
}

// decodeNarrow makes each byte of a chunk the character with that number.
func (c *Chain) decodeNarrow(dst, src []byte) error {
	narrow := make([]byte, c.count)
	if err := c.narrow.Decode(narrow, src); err != nil {
		return err
	}
	for i, character := range narrow {
		binary.LittleEndian.PutUint32(dst[4*i:], uint32(character))
	}
	return nil
}
