//go:build integration

package join_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestJoinedStoresEqualXarrays(t *testing.T) {
	t.Parallel()
	cases := t.TempDir()
	e2e.Python(t, "readers", "cases.py", "write", cases)
	all, count := filepath.Join(cases, "all.yaml"), len(testenv.Must(filepath.Glob(filepath.Join(cases, "*.json"))))
	compare := func(t testing.TB, kind, dir string, count int) {
		t.Helper()
		if same := strings.Fields(e2e.Python(t, "readers", "cases.py", "compare", cases, kind, dir)); len(same) != count {
			t.Errorf("%d cases were compared, want %d: %s", len(same), count, same)
		}
	}
	t.Run("chunks", func(t *testing.T) { compare(t, "zarr", e2e.Mount(t, all), count) })
	t.Run("files", func(t *testing.T) { compare(t, "netcdf", e2e.Mount(t, all, "--view", "files"), count) })

	t.Run("convert", func(t *testing.T) {
		converted, names := t.TempDir(), []string{"sharded", "v2", "ragged", "packed", "steps", "calendar_noleap"}
		for _, name := range names {
			dest := filepath.Join(converted, name)
			e2e.Run(t, "convert", "--concat", "time", "--verify", filepath.Join(cases, name, "*.zarr"), dest)
			if metadata := string(e2e.ReadFile(t, dest, "t2m/zarr.json")); !strings.Contains(metadata, "zstd") && !strings.Contains(metadata, "blosc") {
				t.Errorf("%s is not compressed: %s", name, metadata)
			}
		}
		compare(t, "zarr", converted, len(names))
	})

	t.Run("stored bytes pass through", func(t *testing.T) {
		joined := e2e.Mount(t, filepath.Join(cases, "sharded"), "--concat", "time", "--ttl", "1h")
		decoded, chunks := e2e.Status(t, joined).Decoded, e2e.ReadTree(t, filepath.Join(joined, "t2m/c"))
		var stored []byte
		for _, shard := range testenv.Must(filepath.Glob(filepath.Join(cases, "sharded/*/t2m/c/0/0/0"))) {
			stored = append(stored, e2e.ReadFile(t, shard)...)
		}
		for key, chunk := range chunks {
			if !bytes.Contains(stored, chunk) {
				t.Errorf("chunk %s is in no shard", key)
			}
		}
		if more := e2e.Status(t, joined).Decoded - decoded; len(chunks) != 6*2*2 || more != 0 {
			t.Errorf("%d bytes were decoded for %d chunks", more, len(chunks))
		}
	})

	t.Run("CDO", func(t *testing.T) {
		joined := e2e.Mount(t, filepath.Join(cases, "calendar_360_day"), "--concat", "time", "--view", "files")
		dates := strings.Fields(e2e.Tool(t, "cdo", "-s", "showdate", filepath.Join(joined, "dataset.nc")))
		if len(dates) != 11 || dates[0] != "1999-01-01" || dates[6] != "2000-02-21" || dates[10] != "2001-02-21" {
			t.Errorf("the dates are %s", dates)
		}
	})

	t.Run("bucket", func(t *testing.T) {
		bucket := e2e.WithEndpoint(t, e2e.MinIO(t).URL)
		prefix, converted := "s3://"+servers.Bucket+"/years/", t.TempDir()
		for _, store := range testenv.Must(filepath.Glob(filepath.Join(cases, "sharded/*.zarr"))) {
			e2e.Run(bucket, "copy", store, prefix+filepath.Base(store))
		}
		e2e.Run(bucket, "convert", "--concat", "time", prefix+"*.zarr", filepath.Join(converted, "sharded"))
		e2e.WantText(t, e2e.Run(bucket, "info", "--concat", "time", prefix), "3 sources are joined")
		compare(t, "zarr", converted, 1)
	})
}

// writeYear writes a store with one step.
func writeYear(t *testing.T, folder string, year byte) {
	const array = `{"zarr_format":2,"shape":[1],"chunks":[1],"dtype":"|u1","fill_value":null,"order":"C","compressor":null,"filters":null}`
	const attributes = `{"_ARRAY_DIMENSIONS":["time"]}`
	testenv.WriteFiles(t, filepath.Join(folder, fmt.Sprint(year, ".zarr")), map[string]string{
		".zgroup":      `{"zarr_format":2}`,
		"time/.zarray": array, "time/.zattrs": attributes, "time/0": string(year),
		"v/.zarray": array, "v/.zattrs": attributes, "v/0": string('a' + year),
	})
}

func TestANewSourceShowsOnAMount(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	writeYear(t, folder, 1)
	dir := e2e.Mount(t, folder+"/*.zarr", "--concat", "time", "--view", "files", "--ttl", "0.2")
	for year, want := range []string{1: "b", 2: "bc", 3: "bcd"} {
		if year > 0 {
			writeYear(t, folder, byte(year))
			e2e.Eventually(t, "the year shows", func() bool {
				values, _ := os.ReadFile(dir + "/v.raw") // a read in the middle of a change may fail
				return string(values) == want
			})
		}
	}
}

func TestMistakesWithConcatNameTheWayOut(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	writeYear(t, folder, 1)
	writeYear(t, folder, 2)
	pattern, point := folder+"/*.zarr", e2e.MountPoint(t)
	e2e.WantExit(t, e2e.Try(t, "info", pattern), 1, "give --concat")
	e2e.WantExit(t, e2e.Try(t, "info", "--concat", "time", folder+"/1.zarr", folder+"/2.zarr"), 2, "in quotes")
	e2e.WantExit(t, e2e.Try(t, "info", "--concat", "time", folder+"/*.nc"), 1, "nothing matches")
	e2e.WantExit(t, e2e.Try(t, "convert", "--concat", "time", pattern, folder+"/all.zarr"), 1, "would become part of it")
	e2e.WantExit(t, e2e.Try(t, "convert", "--concat", "time", "--overwrite", folder, folder+"/2.zarr"), 1, "overlaps the source")
	e2e.WantExit(t, e2e.Try(t, "mount", "--rw", "--concat", "time", pattern, point), 2, "--rw cannot go with --concat")
}
