package deflate64

import (
	"bufio"
	"bytes"
	"compress/flate"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"
)

// A stream is put together by hand, for what no common writer emits.
type stream struct {
	data []byte
	bits int
}

func (s *stream) number(value, width int) {
	for i := range width {
		if s.bits%8 == 0 {
			s.data = append(s.data, 0)
		}
		s.data[len(s.data)-1] |= byte(value>>i&1) << (s.bits % 8)
		s.bits++
	}
}

func (s *stream) code(value, width int) {
	for i := width - 1; i >= 0; i-- {
		s.number(value>>i, 1)
	}
}

func (s *stream) stored(data []byte) {
	s.number(0, 3)
	s.number(0, -s.bits&7)
	s.number(len(data), 16)
	s.number(^len(data), 16)
	for _, b := range data {
		s.number(int(b), 8)
	}
}

// longMatches returns a stream, and its content, with the longest match at the
// longest distance and at the shortest.
func longMatches() (packed, content []byte) {
	noise := make([]byte, windowSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	var s stream
	s.stored(noise[:100])
	s.stored(noise[100:])
	s.number(1|fixedBlock<<1, 3)
	content = slices.Clone(noise)
	for _, match := range []struct{ length, distance, code, extra, extraBits int }{
		{65538, 65536, 31, 16383, 14}, {65538, 32769, 30, 0, 14}, {3, 49153, 31, 0, 14}, {65538, 65536, 31, 16383, 14}, {65538, 1, 0, 0, 0},
	} {
		s.code(0b11000101, 8) // 285
		s.number(match.length-3, 16)
		s.code(match.code, 5)
		s.number(match.extra, match.extraBits)
		for range match.length {
			content = append(content, content[len(content)-match.distance])
		}
	}
	s.code(0, 7)
	return s.data, content
}

func decode(packed []byte) ([]byte, error) { return io.ReadAll(NewReader(bytes.NewReader(packed))) }

func TestLongAndDistantMatches(t *testing.T) {
	packed, want := longMatches()
	if got, err := decode(packed); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %d bytes and %v, want %d other ones", len(got), err, len(want))
	}
}

// deflated returns Deflate data without matches of 258 bytes, which is Deflate64 too.
func deflated(t testing.TB, size, level int) (packed, content []byte) {
	random := rand.New(rand.NewPCG(1, 2))
	for range size {
		content = append(content, byte(random.ExpFloat64()*3)) // rare bytes get long codes
	}
	var buffer bytes.Buffer
	w, _ := flate.NewWriter(&buffer, level)
	if _, err := w.Write(content); err != nil || w.Close() != nil {
		t.Fatal("cannot deflate")
	}
	return buffer.Bytes(), content
}

func TestEveryKindOfBlock(t *testing.T) {
	for _, level := range []int{flate.NoCompression, flate.HuffmanOnly, flate.DefaultCompression} {
		for _, size := range []int{0, 10, 300_000} {
			packed, want := deflated(t, size, level)
			if got, err := decode(packed); err != nil || !bytes.Equal(got, want) {
				t.Errorf("level %d, %d bytes: wrong bytes, or %v", level, size, err)
			}
		}
	}
}

func TestAStreamThatIsCutShortFails(t *testing.T) {
	packed, _ := deflated(t, 500, flate.DefaultCompression)
	failure := errors.New("the source failed")
	for end := range packed {
		if _, err := decode(packed[:end]); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatalf("cut at %d: %v", end, err)
		}
		source := bufio.NewReader(io.MultiReader(bytes.NewReader(packed[:end]), iotest.ErrReader(failure)))
		if _, err := io.ReadAll(NewReader(source)); !errors.Is(err, failure) {
			t.Fatalf("failing at %d: %v", end, err)
		}
	}
}

func FuzzReader(f *testing.F) {
	packed, _ := deflated(f, 500, flate.DefaultCompression)
	f.Add(packed)
	f.Add([]byte{0x03, 0x02, 0x00}) // a match before any data
	f.Fuzz(func(t *testing.T, packed []byte) {
		const bestRatio, limit = 29128, 1 << 22
		n, _ := io.Copy(io.Discard, io.LimitReader(NewReader(bytes.NewReader(packed)), limit))
		if n > int64(len(packed))*bestRatio {
			t.Errorf("%d bytes gave %d", len(packed), n)
		}
	})
}
