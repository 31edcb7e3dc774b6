package cdf_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/format/cdf"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
)

// words spells a header: a number is a word, and a text is padded to whole ones.
func words(fields ...any) (header []byte) {
	for _, field := range fields {
		switch field := field.(type) {
		case int:
			header = binary.BigEndian.AppendUint32(header, uint32(field))
		case string:
			header = append(header, field...)
			header = append(header, make([]byte, -len(header)&3)...)
		}
	}
	return header
}

// sample has the dimensions t and x = 3, and two variables of three records each.
func sample() []byte {
	header := words("CDF\x01", 3,
		0x0a, 2, 1, "t", 0, 1, "x", 3,
		0x0c, 1, 5, "title", 2, 2, "hi",
		0x0b, 2,
		1, "a", 2, 0, 1, 0, 0, 3, 8, 200,
		1, "b", 1, 0, 0, 0, 1, 4, 208)
	return append(header, make([]byte, 200+3*12-len(header))...)
}

func readHeader(t *testing.T, data []byte) (*cdf.Header, error) {
	return cdf.ReadHeader(t.Context(), store.Bytes(data, time.Time{}))
}

func TestReadHeader(t *testing.T) {
	streamed := sample()
	copy(streamed[4:], words(-1))
	for _, data := range [][]byte{sample(), streamed, streamed[:len(streamed)-5]} {
		h := testenv.Must(readHeader(t, data))
		if !slices.Equal(h.Dimensions, []cdf.Dimension{{Name: "t", Length: 3, IsRecord: true}, {Name: "x", Length: 3}}) ||
			!slices.Equal(h.Begins, []int64{200, 208}) || h.RecordSize != 12 || string(h.Attributes[0].Values) != "hi" {
			t.Errorf("got %+v", h)
		}
	}
}

func TestDamagedHeaders(t *testing.T) {
	for want, change := range map[string][2][]byte{
		"two record dimensions": {words("x", 3, 0x0c), words("x", 0, 0x0c)},
		"has the tag":           {words(0x0b, 2), words(0x0c, 2)},
		"13 is no type":         {words(3, 8, 200), words(13, 8, 200)},
		"there are only 2":      {words("a", 2, 0, 1), words("a", 2, 0, 2)},
		"is not the first":      {words("a", 2, 0, 1), words("a", 2, 1, 0)},
		"at offset 16":          {words(8, 200), words(8, 16)},
		"at offset 204":         {words(4, 208), words(4, 204)},
		"records overlap":       {words(4, 208), words(4, 212)},
		"cut short":             {words(2, 2, "hi"), words(6, 1<<31-1, "hi")},
	} {
		data := bytes.Replace(sample(), change[0], change[1], 1)
		if want == "two record dimensions" {
			data = bytes.Replace(data, words("a", 2, 0, 1, 0, 0), words("a", 1, 0, 0, 0), 1)
		}
		_, err := readHeader(t, data)
		testenv.WantFailure(t, err, want)
	}
	for size := range bytes.Index(sample(), words(208)) + 4 {
		_, err := readHeader(t, sample()[:size])
		testenv.WantFailure(t, err, "cut short")
	}
}
