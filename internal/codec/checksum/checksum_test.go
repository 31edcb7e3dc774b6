package checksum_test

import (
	"bytes"
	"testing"

	"github.com/zarrfs/zarrfs/internal/codec/checksum"
)

// The values are those in the self-test of Jenkins's lookup3.c.
func TestLookup3(t *testing.T) {
	const sentence = "Four score and seven years ago"
	for _, c := range []struct {
		text       string
		seed, want uint32
	}{{"", 0, 0xdeadbeef}, {sentence, 0, 0x17770551}, {sentence, 1, 0xcd628161}} {
		if got := checksum.Lookup3([]byte(c.text), c.seed); got != c.want {
			t.Errorf("%q with the seed %d: got %#x, want %#x", c.text, c.seed, got, c.want)
		}
	}
}

func TestFletcher32(t *testing.T) {
	for _, c := range []struct {
		data []byte
		want uint32
	}{
		{[]byte{0, 0}, 0},
		{[]byte{1, 2, 3, 4}, 0x0508_0406},
		{[]byte{1, 2, 3}, 0x0504_0402},
		{bytes.Repeat([]byte{0xff}, 3<<20), 0xffff_ffff}, // a multiple of 65535 is not folded to 0
	} {
		if got := checksum.Fletcher32(c.data); got != c.want {
			t.Errorf("%d bytes: got %#x, want %#x", len(c.data), got, c.want)
		}
	}
}
