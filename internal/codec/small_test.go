package codec_test

import (
	"bytes"
	"testing"

	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/testenv"
)

func TestSmallTypes(t *testing.T) {
	const plain, packed, toInt4 = `"bytes"`, `"packbits"`, `{"name": "cast_value", "configuration": {"data_type": "int4", "scalar_map": {"decode": [[-8, "NaN"]]}}}`
	for _, c := range []struct{ dtype, codecs, stored, values string }{
		{"int4", plain, "\x0f\xfd\xa7", "-1, -3, 7"},
		{"uint2", plain, "\xff\x06", "3, 2"},
		{"float6_e2m3fn", plain, "\xc8\x28", "1, -1"},
		{"bfloat16", named("bytes", `"endian": "big"`), "\x3f\x80\xc0\x00", "1, -2"},
		{"int4", packed, "\xf8\x07", "-8, -1, 7"},
		{"uint4", named("packbits", `"padding_encoding": "first_byte"`), "\x04\xf8\x07", "8, 15, 7"},
		{"int2", packed, "\xe4\x01", "0, 1, -2, -1, 1"},
		{"uint2", named("packbits", `"padding_encoding": "last_byte"`), "\xe4\x01\x06", "0, 1, 2, 3, 1"},
		{"int4", named("packbits", `"first_bit": 1, "last_bit": 2`), "\x39", "2, -4, -2"},
		{"float4_e2m1fn", packed, "\xf1", "0.5, -6"},
		{"float6_e3m2fn", packed, "\xcc\x0f", "1, -28"},
		{"bfloat16", named("packbits", `"first_bit": 8`), "\x40\xc0", "2, -2"},
		{"float32", toInt4 + "," + packed, "\xf8\x07", "NaN, -1, 7"},
		{"float32", toInt4 + "," + plain, "\x18\x0f", "NaN, -1"},
		{"float64", named("cast_value", `"data_type": "bfloat16"`) + "," + little, "\xc0\x3f", "1.5"},
	} {
		want, count := pack(c.dtype, c.values)
		spec := newSpec(3, c.dtype, c.codecs, count)
		checkDecodes(t, spec, []byte(c.stored), want)
		checkRefusesWrongLengths(t, spec, []byte(c.stored))
	}
}

func TestUnusedBitsAreWrittenAsZeros(t *testing.T) {
	chain := testenv.Must(codec.NewChain(newSpec(2, "float4_e2m1fn", "", 2)))
	if stored := testenv.Must(chain.Encode(nil, []byte{0x51, 0xff})); !bytes.Equal(stored, []byte{0x01, 0x0f}) {
		t.Errorf("stored %x", stored)
	}
}

func TestCodecsThatCannotComputeInASmallType(t *testing.T) {
	for _, codecs := range []string{`"scale_offset"`, named("cast_value", `"data_type": "float32"`), `"numcodecs.delta"`} {
		_, err := codec.NewChain(newSpec(3, "bfloat16", codecs+","+little, 2))
		testenv.WantFailure(t, err, "bfloat16")
	}
}
