//go:build integration

package commands_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestConversionKeepsTheMeaningWithWhichItBegan(t *testing.T) {
	t.Parallel()
	source, out := filepath.Join(testenv.Root(), "cmd/zarrfs/internal/demo/data/climate.zarr"), filepath.Join(t.TempDir(), "out")
	// This is the plan in which time=5 names the array and not the dimension.
	e2e.Run(t, "convert", "--start", "--chunks", "/time=5", source, out)
	for name, text := range e2e.ReadTree(t, out) {
		testenv.Check(t, os.WriteFile(filepath.Join(out, name), bytes.ReplaceAll(text, []byte("/time=5"), []byte("time=5")), 0o600))
	}
	for _, step := range [][]string{{"--start", "--resume"}, {"--part", "0/1"}, {"--finish", "--verify"}} {
		e2e.Run(t, append(append([]string{"convert", "--chunks", "time=5"}, step...), source, out)...)
	}
	e2e.WantText(t, e2e.Run(t, "info", out), "(time=12)  chunks (5)", "lon=72)  chunks (1, ")
}
