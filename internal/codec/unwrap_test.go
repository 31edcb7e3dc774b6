package codec_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func unwrapAll(codecs []meta.Codec, src io.Reader) ([]byte, error) {
	reader, err := codec.Unwrap(codecs, src)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return io.ReadAll(reader)
}

func TestUnwrap(t *testing.T) {
	errSource := errors.New("the source failed")
	lists := append(writable(), `"gzip", "crc32c"`, `"crc32c", "zstd"`, `"numcodecs.zlib", "blosc", "crc32c", "crc32c"`)
	for _, list := range lists {
		spec := newSpec(3, "int32", little+","+list, 20_000)
		codecs := spec.Codecs[1:]
		want := bytes.Join(randomElements(rand.New(rand.NewPCG(5, 5)), spec), nil)
		stored := testenv.Must(testenv.Must(codec.NewChain(spec)).Encode(nil, want))
		for _, src := range []io.Reader{bytes.NewReader(stored), iotest.DataErrReader(iotest.HalfReader(bytes.NewReader(stored)))} {
			if err := iotest.TestReader(testenv.Must(codec.Unwrap(codecs, src)), want); err != nil {
				t.Errorf("%s: %.200v", list, err)
			}
		}
		for _, length := range []int{0, 3, len(stored) / 2, len(stored) - 1, len(stored)} {
			if _, err := unwrapAll(codecs, io.MultiReader(bytes.NewReader(stored[:length]), iotest.ErrReader(errSource))); !errors.Is(err, errSource) {
				t.Errorf("%s, failing after %d bytes: got %v", list, length, err)
			}
			if _, err := unwrapAll(codecs, bytes.NewReader(stored[:length])); length < len(stored) && (err == nil || errors.Is(err, io.EOF)) {
				t.Errorf("%s, cut to %d bytes: got %v", list, length, err)
			}
		}
		if _, err := unwrapAll(codecs, bytes.NewReader(append(slices.Clip(stored), "trailing"...))); err == nil {
			t.Errorf("%s: accepted trailing bytes", list)
		}
		stored[len(stored)-1]++
		if strings.HasSuffix(list, `"crc32c"`) {
			if _, err := unwrapAll(codecs, bytes.NewReader(stored)); err == nil {
				t.Errorf("%s: accepted a wrong checksum", list)
			}
		}
	}
}

func TestUnwrapRefusesOtherCodecs(t *testing.T) {
	for _, name := range []string{"example.unknown", "bytes", "transpose"} {
		if _, err := codec.Unwrap([]meta.Codec{{Name: name}}, strings.NewReader("x")); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
