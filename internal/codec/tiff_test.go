package codec_test

import (
	"bytes"
	"compress/lzw"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/testenv"
)

// The examples of TIFF 6.0 and of Apple's Technical Note 1023.
const (
	lzwExample      = "\x80\x01\xe0\x40\x80\x44\x08\x0c\x06\x80\x80" // the codes 256 7 258 8 8 258 6 6 257
	lzwPlain        = "\x07\x07\x07\x08\x08\x07\x07\x06\x06"
	packBitsExample = "\xfe\xaa\x02\x80\x00\x2a\xfd\xaa\x03\x80\x00\x2a\x22\xf7\xaa"
	packBitsPlain   = "\xaa\xaa\xaa\x80\x00\x2a\xaa\xaa\xaa\xaa\x80\x00\x2a\x22\xaa\xaa\xaa\xaa\xaa\xaa\xaa\xaa\xaa\xaa"
)

func TestTIFFCodecs(t *testing.T) {
	var oldLZW bytes.Buffer
	writer := lzw.NewWriter(&oldLZW, lzw.LSB, 8)
	testenv.Must(writer.Write([]byte(lzwPlain)))
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	delta := func(config string) string { return named("imagecodecs_delta", config) }
	// 1.0 and 2.5 are 3f800000 and 40200000.
	const floats, floatPlanes = "\x00\x00\x80\x3f\x00\x00\x20\x40", "\x3f\x01\x40\xa0\xe0\x00\x00\x00"
	for _, c := range []struct {
		spec         codec.Spec
		stored, want string
	}{
		{newSpec(2, "uint8", `"imagecodecs_lzw"`, 9), lzwExample, lzwPlain},
		{newSpec(2, "uint8", `"imagecodecs_lzw"`, 9), lzwExample[:9], lzwPlain}, // no end code
		{newSpec(2, "uint8", `"imagecodecs_lzw"`, 9), oldLZW.String(), lzwPlain},
		{newSpec(2, "uint8", `"imagecodecs_packbits"`, 24), packBitsExample, packBitsPlain},
		{newSpec(2, "uint8", `"imagecodecs_packbits"`, 24), "\x80" + packBitsExample + "\x00", packBitsPlain},
		{newSpec(2, "uint8", delta(`"shape": [2, 3], "dtype": "|u1"`), 1, 2, 3), "\x01\x01\xff\x05\x00\x01", "\x01\x02\x01\x05\x05\x06"},
		{newSpec(2, "uint8", delta(`"shape": [1, 3, 2], "axis": -2`), 3, 2), "\x01\x05\x01\x00\xff\x01", "\x01\x05\x02\x05\x01\x06"},
		{newSpec(2, ">u2", delta(`"shape": [2], "dtype": ">u2"`), 2), "\x00\xff\x00\x02", "\xff\x00\x01\x01"},
		{newSpec(3, "uint16", delta(`"dist": 2`)+","+little, 3), "\xff\x00\x07\x00\x02\x00", "\xff\x00\x07\x00\x01\x01"},
		{newSpec(2, "<f4", named("imagecodecs_floatpred", `"shape": [2], "dtype": "<f4"`), 2), floatPlanes, floats},
		{newSpec(2, ">f4", named("imagecodecs_floatpred", `"shape": [2], "dtype": ">f4"`), 2), floatPlanes, floats},
		{newSpec(3, "float32", `"imagecodecs_floatpred"`, 2, 2), floatPlanes + floatPlanes, floats + floats},
	} {
		checkDecodes(t, c.spec, []byte(c.stored), []byte(c.want))
	}
}

func TestTIFFCodecsRefuseDamage(t *testing.T) {
	for name, example := range map[string][2]string{"imagecodecs_lzw": {lzwExample, lzwPlain}, "imagecodecs_packbits": {packBitsExample, packBitsPlain}} {
		stored, size := example[0], len(example[1])
		for _, c := range []struct {
			stored string
			size   int
		}{{stored[:7], size}, {stored, size - 1}, {stored, size + 1}, {stored + "more", size}} {
			chain := testenv.Must(codec.NewChain(newSpec(2, "uint8", named(name, ""), int64(c.size))))
			if chain.Decode(make([]byte, c.size), []byte(c.stored)) == nil {
				t.Errorf("%s made %d bytes of %x", name, c.size, c.stored)
			}
		}
	}
}

func TestPredictorSettingsAreChecked(t *testing.T) {
	for config, want := range map[string]string{
		``:                           `"shape" is missing`,
		`"shape": [2, 2]`:            "not those of a chunk",
		`"shape": [-2, -3]`:          "not those of a chunk",
		`"shape": [2, 3], "axis": 2`: "no such axis",
		`"shape": [2, 3], "dist": 0`: `"dist" is 0`,
	} {
		_, err := codec.NewChain(newSpec(2, "uint8", named("imagecodecs_delta", config), 2, 3))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("{%s}: got %v, want %q", config, err, want)
		}
	}
}
