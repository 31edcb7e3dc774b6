package codec

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// variableSizeGuess is the memory that an element of variable length is taken to
// need, with the slice that points to it.
const variableSizeGuess = 64

var errElementsCutShort = errors.New("the list of variable-length elements is cut short")

// SizeInMemory returns the bytes that a decoded element of type t needs. For a
// type of variable length that is a guess, for planning with.
func SizeInMemory(t meta.DataType) int64 { return int64(cmp.Or(t.Size, variableSizeGuess)) }

// Between stages, variable-length elements always have the layout of the vlen
// codecs: their count, then each one's length and bytes. So those codecs add
// no stage.
func (b *builder) addVlen(meta.Object) error {
	if !b.dtype.Variable() {
		return fmt.Errorf("it needs elements of variable length, not %s", b.dtype)
	}
	return nil
}

// DecodeElements decodes a chunk of a variable-length type into its elements,
// in C order. They share one new buffer.
func (c *Chain) DecodeElements(src []byte) ([][]byte, error) {
	if !c.dtype.Variable() {
		return nil, fmt.Errorf("elements of type %s have a fixed size", c.dtype)
	}
	work := getScratch()
	defer work.release()
	data, err := c.run(nil, src, work)
	if err != nil {
		return nil, err
	}
	if c.direct == len(c.stages) { // no stage has made a buffer for us
		data = bytes.Clone(data)
	}
	elements, err := SplitElements(data, c.count)
	if err != nil {
		return nil, err
	}
	return elements, c.checkText(elements)
}

// EncodeElements is the inverse of [Chain.DecodeElements]. It appends to dst.
func (c *Chain) EncodeElements(dst []byte, elements [][]byte) ([]byte, error) {
	size := elementsSize(elements)
	switch {
	case !c.dtype.Variable():
		return nil, fmt.Errorf("elements of type %s have a fixed size", c.dtype)
	case len(elements) != c.count:
		return nil, fmt.Errorf("there are %d elements, but a chunk has %d", len(elements), c.count)
	case size > MaxVariableSize:
		return nil, fmt.Errorf("the chunk is larger than the limit of %d GiB", MaxVariableSize>>30)
	}
	if err := c.checkText(elements); err != nil {
		return nil, err
	}
	return c.encode(dst, AppendElements(make([]byte, 0, size), elements))
}

func (c *Chain) checkText(elements [][]byte) error {
	for i, element := range elements {
		if c.dtype.Kind == meta.VarText && !utf8.Valid(element) {
			return fmt.Errorf("string %d is not UTF-8", i)
		}
	}
	return nil
}

// SplitElements is the inverse of [AppendElements] for a known count. The
// elements share data.
func SplitElements(data []byte, count int) ([][]byte, error) {
	if len(data) < 4 {
		return nil, errElementsCutShort
	}
	if found := binary.LittleEndian.Uint32(data); int(found) != count {
		return nil, fmt.Errorf("found %d variable-length elements, want %d", found, count)
	}
	data = data[4:]
	if len(data)/4 < count {
		return nil, errElementsCutShort
	}
	elements := make([][]byte, count)
	for i := range elements {
		if len(data) < 4 {
			return nil, errElementsCutShort
		}
		end := 4 + int(binary.LittleEndian.Uint32(data))
		if end > len(data) {
			return nil, errElementsCutShort
		}
		elements[i], data = data[4:end:end], data[end:]
	}
	if len(data) > 0 {
		return nil, errors.New("other bytes follow the variable-length elements")
	}
	return elements, nil
}

// AppendElements appends elements of variable length as the vlen codecs store
// them: their count, then the length and bytes of each.
func AppendElements(dst []byte, elements [][]byte) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(elements)))
	for _, element := range elements {
		dst = append(binary.LittleEndian.AppendUint32(dst, uint32(len(element))), element...)
	}
	return dst
}

// elementsSize returns how many bytes [AppendElements] appends.
func elementsSize(elements [][]byte) int {
	size := 4
	for _, element := range elements {
		size += 4 + len(element)
	}
	return size
}
