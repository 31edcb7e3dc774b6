package codec_test

import (
	"testing"

	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/testenv"
)

func reshaped(shape, after string) codec.Spec {
	return newSpec(3, "uint8", named("reshape", `"shape": `+shape)+after+`, "bytes"`, 2, 3, 2)
}

func TestReshapeDecidesWhatIsTransposed(t *testing.T) {
	swap := "," + named("transpose", `"order": [1, 0]`)
	for shape, stored := range map[string]string{
		"[[0, 1], [2]]": "acegikbdfhjl",
		"[[0], -1]":     "agbhcidjekfl",
		"[4, 3]":        "adgjbehkcfil",
		"[-1, [1, 2]]":  "agbhcidjekfl",
		"[[], 12]":      "abcdefghijkl",
	} {
		checkDecodes(t, reshaped(shape, swap), []byte(stored), []byte("abcdefghijkl"))
	}
}

func TestReshapeRefusesWhatItsSpecificationDoes(t *testing.T) {
	for _, shape := range []string{"[5, -1]", "[-1, -1]", "[0, 12]", "[[1], [0], 2]", "[[0, 0], 3]", "[[3]]", "[[1], 4]", "[[0, 2], 3]", `["a"]`, "[1.5, 8]", "[]"} {
		_, err := codec.NewChain(reshaped(shape, ""))
		testenv.WantFailure(t, err, "reshape")
	}
}
