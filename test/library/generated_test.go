//go:build integration

package library_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/mount"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
	"github.com/zarrfs/zarrfs/zarr/generate"
)

func mountGenerated(t *testing.T, root store.Dir) string {
	t.Helper()
	testenv.NeedFUSE(t)
	dir := t.TempDir()
	mounted, err := mount.New(dir, root, mount.Options{Log: slog.New(slog.DiscardHandler)})
	testenv.Check(t, err)
	t.Cleanup(func() { testenv.Check(t, mounted.Close()) })
	return dir
}

func TestXarrayOpensTheGeneratedExample(t *testing.T) {
	python, dir, program := testenv.Python(t, "readers"), e2e.MountPoint(t), filepath.Join(t.TempDir(), "example")
	// With the flags of the release build, the compiler's cache serves both.
	e2e.Output(e2e.WithEnv(t, "CGO_ENABLED=0"), "go", "build", "-trimpath", "-ldflags=-s -w", "-buildvcs=false", "-o", program, "../../examples/generate")
	example := e2e.Command(t, program, dir)
	testenv.Check(t, example.Start())
	e2e.Eventually(t, "the example has mounted", func() bool { return e2e.IsMounted(t, dir) })
	e2e.Output(t, python, "-c", `
import sys, numpy, xarray
height = xarray.open_zarr(sys.argv[1], consolidated=True, chunks=None).height.sel(time="2000-01-03")
y, x = numpy.ogrid[99_000:100_000, 500:520]
numpy.testing.assert_allclose(height[99_000:, 500:520], numpy.sin(numpy.hypot(x, y) / 20 - 2), atol=1e-6)`, dir)
	testenv.Check(t, errors.Join(example.Process.Signal(os.Interrupt), example.Wait()))
	if e2e.IsMounted(t, dir) {
		t.Error("the example left its mount behind")
	}
}

func counting(_ context.Context, chunk generate.Chunk) (any, error) {
	var values []int32
	for index := range chunk.Points() {
		values = append(values, int32(index[0]*7+index[1]))
	}
	return values, nil
}

func TestReadersDecodeGeneratedArrays(t *testing.T) {
	var dirs []string
	for _, format := range []int{2, 3} {
		s := generate.New(generate.Options{Format: format, Defaults: generate.Array{
			Dimensions: []string{"y", "x"}, Shape: []int64{5, 7}, Chunks: []int64{2, 3}, Type: "int32", Fill: 8,
		}})
		testenv.Check(t, s.SetAttributes(t.Context(), "", map[string]any{"title": "é"}))
		testenv.Check(t, s.Add(t.Context(),
			generate.Array{Path: "plain", Compute: counting},
			generate.Array{Path: "fortran", Compute: counting, Order: "F"},
			generate.Array{Path: "zstd", Compute: counting, Compressor: generate.Codec{"id": "zstd", "level": 3}},
			generate.Array{Path: "blosc", Compute: counting, Order: "F", Compressor: generate.Codec{"id": "blosc", "shuffle": 2}},
			generate.Array{
				Path: "filtered", Compute: counting, Compressor: generate.Codec{"id": "zlib"},
				Filters: []generate.Codec{{"id": "delta", "dtype": "<i4"}, {"id": "shuffle", "elementsize": 4}},
			},
			generate.Array{Path: "more/y", Dimensions: []string{"y"}, Data: strings.Fields("a b é d e"), Compressor: generate.Codec{"id": "gzip"}},
			generate.Array{Path: "more/one", Shape: []int64{}, Data: []float32{1.5}, Fill: "-Infinity"},
		))
		dirs = append(dirs, mountGenerated(t, s))
	}
	e2e.Python(t, "readers", append([]string{"-W", "ignore", "-c", `
import sys, numpy, xarray
want = numpy.arange(35.0).reshape(5, 7)
want[1, 1] = numpy.nan
for path in sys.argv[1:]:
    for consolidated in True, False:
        tree = xarray.open_datatree(path, engine="zarr", consolidated=consolidated)
        assert len(tree.data_vars) == 5 and tree.attrs == {"title": "é"}, tree
        for variable in tree.data_vars.values():
            numpy.testing.assert_array_equal(variable, want)
        assert list(tree["more/y"].values) == list("abéde") and tree["more/one"] == 1.5`}, dirs...)...)
	e2e.Python(t, "zarr2", "-c", `
import sys, numpy, zarr
top = zarr.open_consolidated(sys.argv[1], mode="r")
for _, array in top.arrays():
    numpy.testing.assert_array_equal(array, numpy.arange(35).reshape(5, 7))
assert top["more/one"].fill_value == -numpy.inf and top["more/y"][2] == "é"`, dirs[0])
}

func TestMountedGeneratedStoreChangesAndOutlivesFailures(t *testing.T) {
	s := generate.New(generate.Options{Defaults: generate.Array{Dimensions: []string{"x"}, Shape: []int64{3}, Chunks: []int64{1}, Type: "uint8"}})
	dir := mountGenerated(t, s)
	faulty := func(_ context.Context, chunk generate.Chunk) (any, error) {
		if chunk.Index[0] == 1 {
			return nil, fmt.Errorf("%w, %w", store.ErrNotFound, os.ErrPermission)
		}
		return []byte{"ab"[chunk.Index[0]]}, nil // which panics for the last
	}
	testenv.Check(t, s.Add(t.Context(),
		generate.Array{Path: "plain", Compute: faulty}, generate.Array{Path: "packed", Compute: faulty, Compressor: generate.Codec{"id": "zlib"}}))
	// Through another process: Go's poller can hang on a mount that its own process serves.
	cat := func(key string) e2e.Result { return e2e.Finish(t, e2e.Command(t, "cat", filepath.Join(dir, key))) }
	for _, key := range []string{"plain/1", "plain/2", "packed/1", "packed/2"} {
		if _, err := os.Stat(filepath.Join(dir, key)); err != nil {
			t.Errorf("zarr-python 2 would take %s for absent: %v", key, err)
		}
		e2e.WantText(t, strings.ToLower(cat(key).Stderr), syscall.EIO.Error())
	}
	testenv.Check(t, errors.Join(s.Rename(t.Context(), "plain", "new/name"), s.Remove("packed")))
	if got := cat("new/name/0").Stdout; got != "a" || cat("plain/0").Status == 0 {
		t.Errorf("after the renaming, the first chunk holds %q, or is still under the old name", got)
	}
	if listed := cat(".zmetadata").Stdout; !strings.Contains(listed, "new/name/.zarray") || strings.Contains(listed, "packed") {
		t.Errorf("the consolidated metadata did not follow:\n%s", listed)
	}
}
