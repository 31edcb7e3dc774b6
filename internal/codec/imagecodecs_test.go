package codec

import (
	"encoding/base64"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func chainWith(compressor string) (*Chain, error) {
	array := testenv.Must(meta.ParseV2Array([]byte(`{"zarr_format": 2, "shape": [24], "chunks": [24], "dtype": "|u1", "compressor": `+compressor+`}`), nil))
	return NewChain(Spec{Format: 2, Codecs: array.Codecs, Type: array.Type, Shape: array.Chunks})
}

// The chunks were written by imagecodecs.
func TestCompressorsOfImagecodecs(t *testing.T) {
	for _, c := range []struct{ compressor, chunk string }{
		{`{"id": "imagecodecs_zlib", "level": null}`, "eJxLTEpOxIYAcuAJMQ=="},
		{`{"id": "imagecodecs_zstd", "level": null}`, "KLUv/SAYTQAAGGFiYwEAfm4I"},
		{`{"id": "imagecodecs_bz2", "level": null}`, "QlpoOTFBWSZTWX+LQ4EAAAOBADgAIAAwzAVBhRhxdyRThQkH+LQ4EA=="},
		{`{"id": "imagecodecs_lzma", "level": null}`, "/Td6WFoAAATm1rRGAgAhARYAAAB0L+Wj4AAXAAldADCYiKrtm2mAAAAAAAAwxW+CLhjicgABJRia/RnbH7bzfQEAAAAABFla"},
		{`{"id": "imagecodecs_blosc", "level": null}`, "AgETARgAAAAYAAAAKAAAAGFiY2FiY2FiY2FiY2FiY2FiY2FiY2FiYw=="},
		{`{"id": "imagecodecs_snappy"}`, "GAhhYmNSAwA="},
		{`{"id": "imagecodecs_lz4f", "level": null}`, "BCJNGGhAGAAAAAAAAABPDAAAADxhYmMDAFBiY2FiYwAAAAA="},
		{`{"id": "imagecodecs_lz4", "level": null, "hc": false, "header": false}`, "PGFiYwMAUGJjYWJj"},
		{`{"id": "imagecodecs_lz4", "level": null, "hc": false, "header": true}`, "GAAAADxhYmMDAFBiY2FiYw=="},
		{`{"id": "imagecodecs_deflate", "level": null, "raw": false}`, "eJwBGADn/2FiY2FiY2FiY2FiY2FiY2FiY2FiY2FiY3LgCTE="},
		{`{"id": "imagecodecs_deflate", "level": null, "raw": true}`, "ARgA5/9hYmNhYmNhYmNhYmNhYmNhYmNhYmNhYmM="},
		{`{"id": "imagecodecs_lzf", "header": true}`, "GAAAAANhYmNh4AoCAGM="},
		{`{"id": "imagecodecs_lzf", "header": false}`, "A2FiY2HgCgIAYw=="},
		{`{"id": "imagecodecs_lz4h5"}`, "AAAAAAAAABgAAAAYAAAADDxhYmMDAFBiY2FiYw=="},
	} {
		chain, chunk := testenv.Must(chainWith(c.compressor)), testenv.Must(base64.StdEncoding.DecodeString(c.chunk))
		got := make([]byte, chain.Size())
		if err := chain.Decode(got, chunk); err != nil || string(got) != "abcabcabcabcabcabcabcabc" {
			t.Errorf("%s gave %q, %v", c.compressor, got, err)
		}
		if chain.Decode(got, chunk[:len(chunk)/2]) == nil {
			t.Errorf("%s took half of a chunk", c.compressor)
		}
	}
}

func TestGRIBIsNamed(t *testing.T) {
	_, err := chainWith(`{"id": "grib", "var": "t2m"}`)
	testenv.WantFailure(t, err, "GRIB is not supported")
}
