package blosc

import (
	"bytes"
	"strings"
	"testing"
)

func TestLZ(t *testing.T) {
	far := "\x00x" + "\x00a\xe0" + strings.Repeat("\xff", 32) + "\x16\x00" + "\x3f\xff\x00\x01"
	for src, want := range map[string]string{
		"\x22abc":             "abc",
		"\x01ab\x60\x01\x00c": "abababac",
		"\x00a\xe0\x01\x00":   strings.Repeat("a", 11),
		far:                   "x" + strings.Repeat("a", 8192) + "xaa",
		"":                    "",
		"\x02ab":              "",
		"\x00a\x20\x01":       "",
		"\x00a\xe0\xff":       "",
		"\x00a\x3f\xff\x00":   "",
	} {
		got, err := decodeLZ(nil, []byte(src), 9000)
		if string(got) != want || (err != nil) != (want == "") {
			t.Errorf("%.20q: got %.20q, %v; want %.20q", src, got, err, want)
		}
		if _, err := decodeLZ(nil, []byte(src), max(len(want)-1, 0)); err == nil {
			t.Errorf("%.20q: wrote past the limit", src)
		}
	}
}

func FuzzLZ(f *testing.F) {
	f.Add([]byte("\x01ab\x60\x01\x00c\xe0\x01\x00"))
	f.Fuzz(func(t *testing.T, src []byte) {
		if out, _ := decodeLZ(make([]byte, 0, 10_000), src, 9000); len(out) > 9000 {
			t.Errorf("got %d bytes", len(out))
		}
	})
}

func options(compressor, shuffle, typeSize uint8, blockSize uint16) Options {
	return Options{
		Compressor: []string{"lz4", "lz4hc", "snappy", "zlib", "zstd"}[compressor%5],
		Shuffle:    []Shuffle{NoShuffle, ByteShuffle, BitShuffle}[shuffle%3],
		Level:      1, TypeSize: 1 + int(typeSize), BlockSize: int(blockSize),
	}
}

func FuzzRoundTrip(f *testing.F) {
	for i := range uint8(15) {
		f.Add(bytes.Repeat([]byte("blosc"), 30*int(i*i)), i, i, i*i, 300*uint16(i))
	}
	f.Fuzz(func(t *testing.T, data []byte, compressor, shuffle, typeSize uint8, blockSize uint16) {
		stored, err := options(compressor, shuffle, typeSize, blockSize).Append(nil, data)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := Decode(nil, stored, len(data)); err != nil || !bytes.Equal(got, data) {
			t.Errorf("wrong bytes, or %v", err)
		}
	})
}

func FuzzDecode(f *testing.F) {
	const limit = 4000
	for i := range uint8(15) {
		stored, err := options(i, i, i%4, 600).Append(nil, bytes.Repeat([]byte("blosc"), 300))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(stored)
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		first, err := Decode(make([]byte, limit), stored, limit)
		if err != nil {
			return
		}
		if second, _ := Decode(bytes.Repeat([]byte{0xff}, limit), stored, limit); !bytes.Equal(first, second) {
			t.Error("a part of the output was never written")
		}
	})
}
