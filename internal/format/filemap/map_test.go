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

func TestEveryRangeOfRecords(t *testing.T) {
	column := func(text string) filemap.Part { return filemap.Bytes([]byte(text)) }
	m := filemap.New(filemap.Records(3, 4, column("abc"), column("ABCDEFGHIJKL"), column("01234ppppp56789")))
	want := []byte("a___ABCD01234___" + "b___EFGHppppp___" + "c___IJKL56789___")
	want = bytes.ReplaceAll(want, []byte("_"), []byte{0})
	for off := range len(want) {
		for end := off + 1; end <= len(want); end++ {
			p := bytes.Repeat([]byte{0xff}, end-off)
			if _, err := m.ReadAt(t.Context(), p, int64(off)); err != nil || !bytes.Equal(p, want[off:end]) {
				t.Fatalf("from %d to %d: %q, %v", off, end, p, err)
			}
		}
	}
}

func TestAColumnFailsOnlyItsOwnBytes(t *testing.T) {
	damage := errors.New("damage")
	m := filemap.New(filemap.Records(2, 1, filemap.Zeros(4), filemap.Failing(2, damage), filemap.Zeros(4)))
	if _, err := m.ReadAt(t.Context(), make([]byte, 4), 3); err != nil {
		t.Errorf("between the failing pieces: %v", err)
	}
	if _, err := m.ReadAt(t.Context(), make([]byte, 5), 3); !errors.Is(err, damage) {
		t.Errorf("up to the second one: %v", err)
	}
}
