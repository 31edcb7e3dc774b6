package e2e

import (
	"encoding/json"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
)

// ReadDigests reads the arrays at paths with "zarr3", "tensorstore" or "zarr2", which
// demands plain v2. An array that fails has a digest that starts with "error".
func ReadDigests(t testing.TB, reader string, paths ...string) (digests map[string]string) {
	t.Helper()
	python := testenv.Python(t, map[string]string{"zarr2": "zarr2", "zarr3": "readers", "tensorstore": "tensorstore"}[reader])
	output := Output(t, python, append([]string{"-m", "corpus_read", reader}, paths...)...)
	testenv.Check(t, json.Unmarshal([]byte(output), &digests))
	return digests
}
