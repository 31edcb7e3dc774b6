package compressor_test

import (
	"testing"

	"github.com/zarrfs/zarrfs/internal/codec/compressor"
	"github.com/zarrfs/zarrfs/internal/testenv"
)

func TestSettingsSurviveBothFormats(t *testing.T) {
	for _, text := range []string{"zstd", "zstd:-7", "ZSTD:level=22", "gzip:0", "blosc", "blosc:zstd,9,bitshuffle", "blosc:noshuffle:blocksize=4096"} {
		want := testenv.Must(compressor.Parse(text))
		for _, format := range []int{2, 3} {
			if got, ok := compressor.Of(want.Codecs(format, 4)[0], 4); !ok || got != want {
				t.Errorf("%q in v%d: got %+v, want %+v", text, format, got, want)
			}
		}
	}
}

func TestChecksumIsWrittenOnlyInV3(t *testing.T) {
	setting := testenv.Must(compressor.Parse("zstd:checksum"))
	if v2, v3 := setting.Codecs(2, 1)[0].Config, setting.Codecs(3, 1)[0].Config; v2.Has("checksum") || v3.Value("checksum") != true {
		t.Errorf("v2 has %s, and v3 has %s", v2.JSON(), v3.JSON())
	}
}

func TestMistakesNameWhatIsAllowed(t *testing.T) {
	for text, want := range map[string]string{
		"": "choose zstd", "lz4": "choose zstd", "zstd:23": "from -7 to 22", "gzip:10": "from 0 to 9",
		"gzip:checksum": "from 0 to 9", "none:1": "no settings", "blosc:blocksize=-1": "blocksize=BYTES",
	} {
		_, err := compressor.Parse(text)
		testenv.WantFailure(t, err, want)
	}
}
