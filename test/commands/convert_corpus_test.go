//go:build integration

package commands_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/store/local"
	"github.com/zarrfs/zarrfs/store/memory"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
	"github.com/zarrfs/zarrfs/zarr/convert"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

func readConverted(t *testing.T, environment string, args ...string) string {
	t.Helper()
	return e2e.Python(t, environment, append([]string{"convert_read.py"}, args...)...)
}

// convertedDigests reads arrays in a Python environment, with its Zarr library.
func convertedDigests(t *testing.T, environment string, paths ...string) (digests map[string]string) {
	t.Helper()
	testenv.Check(t, json.Unmarshal([]byte(readConverted(t, environment, append([]string{"digests", environment}, paths...)...)), &digests))
	return digests
}

// readersOf returns the environments that must be able to read an array after a
// step. Moved bytes need a reader that has their codec.
func readersOf(c testenv.Case, array testenv.Array, step string) (environments []string) {
	if step == "encoded" || !strings.Contains(c.Name, "snappy") {
		environments = append(environments, "readers")
	}
	if step == "back" && slices.Contains(c.ReadBy, "zarr2") {
		environments = append(environments, "zarr2")
	}
	// TensorStore has zlib and bz2 only in v2, and refuses Python's NaN in a zarr.json.
	numeric := slices.Contains([]string{"bool", "int", "uint", "float", "complex"}, strings.TrimRight(array.Dtype, "0123456789"))
	hasCodec := step == "encoded" || slices.Contains(c.ReadBy, "tensorstore") && !c.Uses("zlib") && !c.Uses("bz2")
	if numeric && hasCodec && c.Name != "v2-attrs-nan" {
		environments = append(environments, "tensorstore")
	}
	return environments
}

func TestConvertCorpusAndBack(t *testing.T) {
	t.Parallel()
	top, cases := t.TempDir(), testenv.Corpus(t).Cases
	steps := []struct {
		name, from string
		flags      []string
	}{
		{"sharded", "", []string{"--verify"}},
		{"back", "sharded", []string{"--format", "2"}},
		{"encoded", "", []string{"--codec", "blosc:zstd:3:bitshuffle", "--shard-size", "200", "--index-location", "start", "--chunk-order", "morton"}},
	}
	testenv.Check(t, parallel.Slice(t.Context(), 4, cases, func(_ context.Context, c testenv.Case) error {
		for _, step := range steps {
			source := c.Source
			if step.from != "" {
				source = filepath.Join(top, c.Name, step.from)
			}
			if r := e2e.Try(t, append([]string{"convert", source, filepath.Join(top, c.Name, step.name)}, step.flags...)...); r.Status != 0 {
				return fmt.Errorf("%s, %s: %s", c.Name, step.name, r.Stderr)
			}
		}
		return nil
	}))
	want := map[string]map[string]string{"readers": {}, "tensorstore": {}, "zarr2": {}}
	for _, c := range cases {
		for _, array := range c.Arrays {
			for _, step := range steps {
				for _, environment := range readersOf(c, array, step.name) {
					want[environment][filepath.Join(top, c.Name, step.name, array.Path)] = array.SHA256
				}
			}
		}
	}
	for environment, wanted := range want {
		t.Run(environment, func(t *testing.T) {
			t.Parallel()
			got := convertedDigests(t, environment, slices.Collect(maps.Keys(wanted))...)
			for _, path := range slices.Sorted(maps.Keys(wanted)) {
				if got[path] != wanted[path] {
					t.Errorf("%s: %s", strings.TrimPrefix(path, top), got[path])
				}
			}
			t.Logf("read %d arrays", len(wanted))
		})
	}
}

func TestConvertRefusesTheInvalidCorpus(t *testing.T) {
	t.Parallel()
	for _, c := range testenv.Corpus(t).Invalid {
		for _, flags := range [][]string{nil, {"--chunks", "5"}} {
			dest := filepath.Join(t.TempDir(), "out.zarr")
			r := e2e.Try(t, append([]string{"convert", c.Source, dest}, flags...)...)
			e2e.WantExit(t, r, 1)
			if strings.Contains(c.Why, "c/0/0") {
				e2e.WantText(t, r.Stderr, c.Array+"/c/0/0")
			}
			if found, _ := filepath.Glob(dest + "/zarr.json"); found != nil {
				t.Errorf("%s left a store", c.Name)
			}
		}
	}
}

func TestConvertKeepsWhatXarraySees(t *testing.T) {
	t.Parallel()
	args := []string{"same_datasets"}
	for _, name := range []string{"xarray-cf-v2", "xarray-cf-v3"} {
		for flags, window := range map[string]string{
			"--format 3": "{}", "--format 2": "{}", "--format 2 --chunks 2,4 --codec zstd": "{}",
			"--slice time=1:4,lat=2: --shard-size 300": `{"time": [1, 4], "lat": [2, null]}`,
		} {
			source, dest := testenv.CaseSource(t, name), filepath.Join(t.TempDir(), "out.zarr")
			e2e.Run(t, append([]string{"convert", source, dest}, strings.Fields(flags)...)...)
			args = append(args, source, dest, window)
		}
	}
	readConverted(t, "readers", args...)
}

func TestConvertOrdersChunksAsZarrPython(t *testing.T) {
	t.Parallel()
	model := zarrtest.Array{Shape: []int64{6, 10, 8}, Chunks: []int64{2, 2, 2}, Size: 2}
	source := testenv.WriteFiles(t, t.TempDir(), model.Files(""))
	for _, codec := range []string{"none", "gzip"} { // moved, and encoded
		args := []string{"storage_order"}
		for _, order := range []string{"morton", "lexicographic", "colexicographic"} {
			args = append(args, filepath.Join(t.TempDir(), order))
			e2e.Run(t, "convert", source, args[len(args)-1], "--chunk-order", order, "--index-location", "start", "--codec", codec)
		}
		readConverted(t, "readers", args...)
	}
}

func TestTensorStoreReadsNestedShards(t *testing.T) {
	t.Parallel()
	model := zarrtest.Array{Shape: []int64{21, 30}, Chunks: []int64{2, 3}, Size: 4, Absent: 0.4}
	var paths []string
	for _, options := range []convert.Options{{}, {IndexLocation: "start"}, {IndexLocation: "start", Codec: "zstd", ChunkOrder: "morton"}} {
		options.Shards, options.Nested = []string{"16,18"}, map[string][][]int64{"": {{8, 18}, {4, 6}}}
		paths = append(paths, t.TempDir())
		dest, err := new(local.FS).OpenDir(paths[len(paths)-1])
		testenv.Check(t, err)
		plan, err := convert.NewPlan(t.Context(), memory.New(model.Files("")), options)
		testenv.Check(t, err)
		testenv.Check(t, plan.Write(t.Context(), dest, convert.Run{}))
		testenv.Check(t, plan.Finish(t.Context(), dest))
	}
	wantModel(t, model, paths...)
}

// wantModel has TensorStore read arrays that must hold the model's values.
func wantModel(t *testing.T, model zarrtest.Array, paths ...string) {
	t.Helper()
	got, want := convertedDigests(t, "tensorstore", paths...), fmt.Sprintf("%x", sha256.Sum256(model.Values(grid.Whole(model.Shape))))
	for _, path := range paths {
		if got[path] != want {
			t.Errorf("%s: %s, want %s", path, got[path], want)
		}
	}
}
