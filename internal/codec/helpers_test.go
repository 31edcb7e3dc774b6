package codec_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const little = `{"name": "bytes", "configuration": {"endian": "little"}}`

// named spells a codec, given the inside of its configuration.
func named(name, config string) string {
	return fmt.Sprintf(`{"name": %q, "configuration": {%s}}`, name, config)
}

// newSpec takes the inside of a codec list, which has v3's syntax in both formats.
func newSpec(format int, dtype, codecs string, shape ...int64) codec.Spec {
	return codec.Spec{
		Format: format, Type: testenv.Must(meta.ParseType(dtype)), Shape: shape,
		Codecs: testenv.Must(meta.ParseCodecs([]byte("[" + codecs + "]"))),
	}
}

// randomElements makes a chunk that is partly noise and partly repetitive.
func randomElements(random *rand.Rand, spec codec.Spec) [][]byte {
	elements := make([][]byte, grid.Product(spec.Shape...))
	for i := range elements {
		if spec.Type.Variable() {
			elements[i] = bytes.Repeat(fmt.Append(nil, "é", i), random.IntN(4))
			continue
		}
		elements[i] = bytes.Repeat([]byte{byte(i / 50)}, spec.Type.Size)
		elements[i][0] = byte(random.Uint32())
	}
	return elements
}

// flatten joins elements as the corpus does before hashing.
func flatten(dtype meta.DataType, elements [][]byte) []byte {
	if dtype.Variable() {
		return bytes.Join(elements, []byte{0})
	}
	return bytes.Join(elements, nil)
}

func checkDecodes(t *testing.T, spec codec.Spec, stored, want []byte) {
	t.Helper()
	chain, err := codec.NewChain(spec)
	if err != nil {
		t.Errorf("%s %s: %v", spec.Type.TypeString(), meta.Marshal(spec.Codecs), err)
		return
	}
	original := bytes.Clone(stored)
	elements, err := decodeElements(chain, spec.Type, stored)
	if got := flatten(spec.Type, elements); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s %v %s: got %.24x, %v; want %.24x", spec.Type.TypeString(), spec.Shape, meta.Marshal(spec.Codecs), got, err, want)
	}
	if !bytes.Equal(stored, original) {
		t.Errorf("%s: decoding changed its input", meta.Marshal(spec.Codecs))
	}
}
