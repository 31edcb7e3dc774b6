package filemap_test

import (
	"bytes"
	"errors"
	"io"
	"math"
	"testing"

	"github.com/zarrfs/zarrfs/internal/format/filemap"
)

func TestEveryRangeOfEveryKindOfPart(t *testing.T) {
	doubled := filemap.Bytes([]byte("xyz")).Convert(1, 2, func(dst, src []byte) {
		for i, b := range src {
			dst[2*i], dst[2*i+1] = b, b
		}
	})
	table := filemap.Table(3, 2, func(dst []byte, i int64) { dst[i%2] = '0' + byte(i) })
	m := filemap.New(filemap.Bytes([]byte("head")), filemap.Bytes(nil), filemap.Zeros(2), table, doubled)
	want := []byte("head\x00\x00" + "0\x00\x0012\x00" + "xxyyzz")
	for off := range len(want) + 1 {
		for length := range len(want) + 2 {
			p := bytes.Repeat([]byte{0xff}, length)
			n, err := m.ReadAt(t.Context(), p, int64(off))
			if !bytes.Equal(p[:n], want[off:min(off+length, len(want))]) || (n < length) != errors.Is(err, io.EOF) {
				t.Fatalf("%d bytes at %d: %q, %v", length, off, p[:n], err)
			}
		}
	}
}

func TestImpossiblePartsSpoilTheMap(t *testing.T) {
	for _, part := range []filemap.Part{filemap.Zeros(-1), filemap.Table(math.MaxInt64/2, 8, nil), filemap.Zeros(3).Convert(2, 4, nil)} {
		if filemap.New(filemap.Zeros(1), part).Err() == nil {
			t.Errorf("a part of %d bytes was accepted", part.Size())
		}
	}
}
