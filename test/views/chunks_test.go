//go:build integration

package views_test

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestCorpusThroughTheChunksView(t *testing.T) {
	t.Parallel()
	want := map[string]map[string]string{"zarr3": {}, "tensorstore": {}}
	names := map[string]string{}
	for _, c := range testenv.Corpus(t).Cases {
		dir := e2e.Mount(t, c.Source)
		for _, array := range c.Arrays {
			path := filepath.Join(dir, array.Path)
			names[path] = c.Name
			for reader := range want {
				// Once unsharded, every sharded case is within zarr-python's reach.
				if slices.Contains(c.ReadBy, reader) || reader == "zarr3" && c.Uses("sharding") {
					want[reader][path] = array.SHA256
				}
			}
		}
	}
	for reader, wanted := range want {
		got := e2e.ReadDigests(t, reader, slices.Collect(maps.Keys(wanted))...)
		for path, digest := range wanted {
			if got[path] != digest {
				t.Errorf("%s, %s of %s: %s, want %s", reader, filepath.Base(path), names[path], got[path], digest)
			}
		}
		t.Logf("%s read %d arrays", reader, len(wanted))
	}
}

func TestInvalidCorpusFailsInTheReader(t *testing.T) {
	t.Parallel()
	var paths []string
	for _, c := range testenv.Corpus(t).Invalid {
		if strings.HasSuffix(c.Source, ".zip") {
			e2e.WantExit(t, e2e.Try(t, "mount", c.Source, e2e.MountPoint(t)), 1, filepath.Base(c.Source))
		} else {
			paths = append(paths, filepath.Join(e2e.Mount(t, c.Source), c.Array))
		}
	}
	for path, digest := range e2e.ReadDigests(t, "zarr3", paths...) {
		if !strings.HasPrefix(digest, "error") {
			t.Errorf("%s was read", path)
		}
	}
}

func TestConsolidatedMetadataMatchesTheArrays(t *testing.T) {
	t.Parallel()
	source := testenv.CaseSource(t, "xarray-cf-v3")
	e2e.Python(t, "readers", "-W", "ignore", "-c", `
import sys, xarray
source, shown = (xarray.open_zarr(path, consolidated=True).load() for path in sys.argv[1:])
xarray.testing.assert_identical(source, shown)
assert source.rain.encoding["shards"] and not shown.rain.encoding["shards"]`, source, e2e.Mount(t, source))
}
