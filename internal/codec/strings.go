package codec

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/codec/compress"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// The codecs here are those in which Kerchunk keeps the strings of netCDF-4 and HDF5 files.
// Each decodes to the layout of the vlen codecs.

// addJSON adds json2: nested lists of the elements, followed by NumPy's type and the shape.
func (b *builder) addJSON(config meta.Object) error {
	encoding := "utf-8"
	if err := config.Decode("encoding", &encoding); err != nil {
		return err
	}
	if !slices.Contains([]string{"utf-8", "utf8", "ascii"}, encoding) {
		return fmt.Errorf("the encoding %q is not supported", encoding)
	}
	if b.dtype.Kind != meta.VarText {
		return fmt.Errorf("it is supported for strings of variable length, not for %s", b.dtype)
	}
	count := int(grid.Product(b.shape...))
	decode := func(dst, src []byte, limit int) ([]byte, error) { return decodeJSON(dst, src, count, limit) }
	b.push(stage{decode: decode}, unknownExtent())
	return nil
}

func decodeJSON(dst, src []byte, count, limit int) ([]byte, error) {
	// Tokens keep the memory in step with the output, which a tree of values would not.
	tokens := json.NewDecoder(bytes.NewReader(src))
	if first, err := tokens.Token(); err != nil || first != json.Delim('[') || !json.Valid(src) {
		return nil, errors.New("the chunk is no JSON list")
	}
	dst = binary.LittleEndian.AppendUint32(dst[:0], uint32(count))
	depth, elementDepth := 0, -1
	for found := 0; found < count || depth > 0; {
		token, err := tokens.Token()
		if err != nil {
			return nil, errWrongJSON
		}
		text, isText := token.(string)
		switch {
		case token == json.Delim('['):
			depth++
			continue
		case token == json.Delim(']'):
			depth--
			continue
		case token == 0.0: // the fill value that zarr-python 2 pads objects with
			text = "0"
		case !isText && token != nil:
			return nil, fmt.Errorf("only strings are supported, but an element is %.20v", token)
		}
		if found == count || found > 0 && depth != elementDepth {
			return nil, errWrongJSON
		}
		found, elementDepth = found+1, depth
		dst = append(binary.LittleEndian.AppendUint32(dst, uint32(len(text))), text...)
		if len(dst) > limit {
			return nil, compress.TooLong(limit)
		}
	}
	var dtype string
	var shape []int64
	if tokens.Decode(&dtype) != nil || tokens.Decode(&shape) != nil || tokens.More() || max(len(shape), 1) != elementDepth+1 ||
		slices.ContainsFunc(shape, func(n int64) bool { return n < 1 }) || grid.Product(shape...) != int64(count) {
		return nil, errWrongJSON
	}
	return dst, nil
}

var errWrongJSON = errors.New("the JSON does not have one string for each element of the chunk")

// addHDFStrings adds fill_hdf_strings. The chunk has HDF5's ids of strings, and the
// configuration has the string for each, or one for all.
func (b *builder) addHDFStrings(config meta.Object) error {
	const idSize = 16
	if b.dtype.Kind != meta.VarText || config.Value("dtype") != "S16" {
		return errors.New("it is supported for strings, but not for records")
	}
	var byID map[string]string
	var forAll string
	if config.Decode("id_map", &forAll) != nil {
		if err := config.Decode("id_map", &byID); err != nil {
			return err
		}
	}
	decode := func(dst, src []byte, limit int) ([]byte, error) {
		dst = binary.LittleEndian.AppendUint32(dst[:0], uint32(len(src)/idSize))
		for id := range slices.Chunk(src, idSize) {
			text, found := byID[string(bytes.TrimRight(id, "\x00"))]
			if byID == nil {
				text = forAll
			} else if !found {
				return nil, fmt.Errorf("there is no string for the id %x", id)
			}
			dst = append(binary.LittleEndian.AppendUint32(dst, uint32(len(text))), text...)
			if len(dst) > limit {
				return nil, compress.TooLong(limit)
			}
		}
		return dst, nil
	}
	b.push(stage{decode: decode}, extent{size: idSize * int(grid.Product(b.shape...)), exact: true})
	return nil
}
