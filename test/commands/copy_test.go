//go:build integration

package commands_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

// sameFiles checks that two directories hold the same files.
func sameFiles(t testing.TB, got, want string) {
	t.Helper()
	if got, want := e2e.ReadTree(t, got), e2e.ReadTree(t, want); !maps.EqualFunc(got, want, bytes.Equal) {
		t.Errorf("the files differ: %.20q, want %.20q", slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
	}
}

// sameStore checks that a source shows the files in the directory want.
func sameStore(t testing.TB, source, want string) {
	t.Helper()
	flat := t.TempDir()
	e2e.Run(t, "copy", source, flat)
	sameFiles(t, flat, want)
}

func TestCopiedCorpusIsReadByOthers(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	arrays, want := map[string][][2]string{}, map[string][]string{}
	for i, c := range testenv.Corpus(t).Cases {
		// Every case meets both views and both kinds of DEST.
		for j, view := range []string{"store", "chunks"} {
			dest := filepath.Join(out, c.Name+"-"+view+[]string{".zarr", ".zarr.zip"}[(i+j)%2])
			e2e.Run(t, "copy", "--verify", "--view", view, c.Source, dest)
			for _, array := range c.Arrays {
				for _, reader := range []string{"zarr3", "tensorstore"} {
					if slices.Contains(c.ReadBy, reader) || reader == "zarr3" && (len(c.ReadBy) == 0 || view == "chunks" && c.Uses("sharding")) {
						arrays[reader], want[reader] = append(arrays[reader], [2]string{dest, array.Path}), append(want[reader], array.SHA256)
					}
				}
			}
		}
	}
	for reader, environment := range map[string]string{"zarr3": "readers", "tensorstore": "tensorstore"} {
		text, err := json.Marshal(arrays[reader])
		testenv.Check(t, err)
		testenv.WriteFiles(t, out, map[string][]byte{"arrays.json": text})
		var got []string
		output := e2e.Python(t, environment, "copy_read.py", reader, filepath.Join(out, "arrays.json"))
		testenv.Check(t, json.Unmarshal([]byte(output), &got))
		for i, digest := range want[reader] {
			if got[i] != digest {
				t.Errorf("%s, %s: %s, want %s", reader, arrays[reader][i], got[i], digest)
			}
		}
		t.Logf("%s read %d arrays", reader, len(got))
	}
}

func TestCopySplitsArraysIntoStoresThatOpenAlone(t *testing.T) {
	t.Parallel()
	top, python := t.TempDir(), testenv.Python(t, "readers")
	flags := map[string][]string{}
	for line := range strings.Lines(e2e.Output(t, python, "copy_split.py", "write", top)) {
		version, split, _ := strings.Cut(strings.TrimSpace(line), " ")
		flags[version] = append(flags[version], "--split-array", split)
	}
	for version, splits := range flags {
		source, parts, zips := filepath.Join(top, "v"+version+".zarr"), filepath.Join(top, "parts"+version+".yaml"), filepath.Join(top, "zips"+version)
		e2e.Run(t, append([]string{"copy", "--verify", source, parts}, splits...)...)
		e2e.WantText(t, e2e.Run(t, "copy", "--verify", "--zip-parts", parts, zips), zips+".yaml")
		sameStore(t, parts, source)
		sameStore(t, zips+".yaml", source)
	}
	e2e.Output(t, python, "copy_split.py", "check", top)
}

func TestCopyToALayoutFile(t *testing.T) {
	t.Parallel()
	source := smallStore(t)
	top := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"l.yaml":     "zarrfs: 1\nbase: base.zip\nmounts: {g: inner.json}\narray_shards: {v: {dims: 1, path: 'v{index}.zarr'}}",
		"inner.json": `{"zarrfs": 1, "base": "g", "mounts": {"a": "a.ozx"}}`,
		"bare.yaml":  "zarrfs: 1\nmounts: {g: g2}",
		"v.txt":      "not a split store",
	})
	layout := filepath.Join(top, "l.yaml")
	e2e.Run(t, "copy", "--verify", source, layout)
	sameStore(t, layout, source)
	e2e.WantExit(t, e2e.Try(t, "copy", source, layout), 1, "already exists")
	e2e.WantExit(t, e2e.Try(t, "copy", "--overwrite", layout, layout), 1, "overlaps the source")
	e2e.WantExit(t, e2e.Try(t, "copy", source, filepath.Join(top, "bare.yaml")), 1, "no part of the layout would hold")
	e2e.WantExit(t, e2e.Try(t, "copy", source, filepath.Join(top, "none.yaml")), 1, "must exist")

	testenv.Check(t, os.Remove(filepath.Join(source, "v/1.0")))
	e2e.Run(t, "copy", "--overwrite", source, layout)
	sameStore(t, layout, source)
	e2e.WantText(t, string(e2e.ReadFile(t, top, "v.txt")), "not a split store")
}

// smallStore returns a v2 group with the arrays v, of two chunks, and g/a, of one.
func smallStore(t testing.TB) string {
	const array = `{"zarr_format": 2, "shape": [2, 2], "chunks": [%d, 2], "dtype": "|u1", "fill_value": 0, "order": "C", "compressor": null, "filters": null}`
	return testenv.WriteFiles(t, t.TempDir(), map[string]string{
		".zgroup": `{"zarr_format": 2}`, "g/.zgroup": `{"zarr_format": 2}`,
		"v/.zarray": fmt.Sprintf(array, 1), "v/0.0": "ab", "v/1.0": "cd", "g/a/.zarray": fmt.Sprintf(array, 2), "g/a/0.0": "efgh",
	})
}

func TestCopyRefusals(t *testing.T) {
	t.Parallel()
	source, out := smallStore(t), t.TempDir()
	before := e2e.ReadTree(t, source)
	for want, args := range map[string][]string{
		"overlaps the source":      {filepath.Join(source, "g", "copy.zip"), "--overwrite"},
		"must have length 1":       {filepath.Join(out, "p"), "--split-array", "g/a=1"},
		"cannot be split along 3":  {filepath.Join(out, "p"), "--split-array", "v=3"},
		"no array at this path":    {filepath.Join(out, "p"), "--split-array", "g=1"},
		"there is no directory":    {filepath.Join(out, "p"), "--split", "typo"},
		"lie inside one another":   {filepath.Join(out, "p"), "--split", "g", "--split", "g/a/"},
		"add --zip-parts":          {filepath.Join(out, "p.zip"), "--split", "g"},
		"write to a directory, s3": {"http://127.0.0.1:9/x"},
	} {
		e2e.WantExit(t, e2e.Try(t, append([]string{"copy", source}, args...)...), 1, want)
	}
	e2e.WantExit(t, e2e.Try(t, "copy", source, out, "--split", "../x"), 2, "--split")
	e2e.WantExit(t, e2e.Try(t, "copy", source, out, "--split-array", "v"), 2, "PATH=N")
	size := len(slices.Concat(slices.Collect(maps.Values(before))...))
	e2e.WantText(t, e2e.Run(t, "copy", "--dry-run", source, filepath.Join(out, "dry")), "objects  7\n", fmt.Sprintf("bytes    %d ", size), "memory")
	if left, _ := os.ReadDir(out); len(left) > 0 || !maps.EqualFunc(before, e2e.ReadTree(t, source), bytes.Equal) {
		t.Errorf("a refusal or a dry run wrote something: %v", left)
	}

	for _, name := range []string{"copy", "copy.zip"} {
		dest := filepath.Join(out, name)
		e2e.Run(t, "copy", source, dest)
		e2e.Run(t, "copy", "--resume", source, dest)
		e2e.WantExit(t, e2e.Try(t, "copy", source, dest), 1, "--overwrite")
		testenv.WriteFiles(t, source, map[string]string{"v/0.0": name[len(name)-2:]})
		e2e.WantExit(t, e2e.Try(t, "copy", "--resume", source, dest), 1, "v/0.0 has other bytes")
		e2e.Run(t, "copy", "--overwrite", source, dest)
		sameStore(t, dest, source)
	}
}

func TestCopyFromAMountOntoItsSource(t *testing.T) {
	t.Parallel()
	source := smallStore(t)
	dir := e2e.MountPoint(t)
	mount := e2e.Zarrfs(t, "mount", ".", dir)
	mount.Dir = source
	e2e.WantExit(t, e2e.Finish(t, mount), 0)
	e2e.WantExit(t, e2e.Try(t, "copy", "--overwrite", dir, source), 1, "overlaps the source")
}

func TestCopyStopsAtDamage(t *testing.T) {
	t.Parallel()
	source, out := t.TempDir(), filepath.Join(t.TempDir(), "out")
	testenv.Check(t, os.CopyFS(source, os.DirFS(testenv.CaseSource(t, "xarray-cf-v3"))))
	testenv.Check(t, os.Truncate(filepath.Join(source, "rain/c/1/0/1"), 20))
	for _, view := range []string{"chunks", "files"} {
		e2e.WantExit(t, e2e.Try(t, "copy", "--view", view, source, out+view), 1, "rain", "c/1/0/1")
		if _, err := os.Stat(filepath.Join(out+view, "zarr.json")); err == nil {
			t.Errorf("the copy of the %s view looks whole", view)
		}
	}
	for _, args := range [][]string{{"copy", out + "files", out}, {"check", out + "files"}, {"info", out + "files"}} {
		e2e.WantExit(t, e2e.Try(t, args...), 1, "unfinished")
	}

	testenv.Check(t, os.Symlink("offline", filepath.Join(source, "lat/c/1")))
	e2e.WantExit(t, e2e.Try(t, "copy", source, out), 1, "lat/c/1", "broken symbolic link")

	archive := out + ".zip"
	e2e.Run(t, "copy", smallStore(t), archive)
	testenv.Check(t, os.WriteFile(archive, bytes.Replace(e2e.ReadFile(t, archive), []byte("efgh"), []byte("efgX"), 1), 0o666))
	e2e.WantExit(t, e2e.Try(t, "copy", archive, out), 1, "g/a/0.0", "CRC-32")
}

func TestCopiedFilesAreRealAndSparse(t *testing.T) {
	t.Parallel()
	source, out := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		".zarray": `{"zarr_format": 2, "shape": [64, 1048576], "chunks": [1, 1048576], "dtype": "|u1", "fill_value": 0, "order": "C", "compressor": null, "filters": null}`,
		"40.0":    strings.Repeat("\x07", 1<<20),
	}), t.TempDir()
	e2e.Run(t, "copy", "--verify", "--view", "files", "--formats", "npy,nc", "--cache-size", "32M", source, out)
	e2e.Python(t, "readers", "-c", `
import sys, netCDF4, numpy
want = numpy.zeros((64, 1 << 20), "u1")
want[40] = 7
assert numpy.array_equal(numpy.load(sys.argv[1] + "/array.npy"), want)
assert numpy.array_equal(netCDF4.Dataset(sys.argv[1] + "/dataset.nc")["array"][:].data, want)`, out)
	var status syscall.Stat_t
	testenv.Check(t, syscall.Stat(filepath.Join(out, "array.npy"), &status))
	if status.Blocks*512 > 8<<20 {
		t.Errorf("array.npy takes %d blocks", status.Blocks)
	}
	e2e.Run(t, "copy", "--overwrite", "--view", "files", "--formats", "npy,nc", "--slice", "0=0:1", source, out)
}

func TestPrintedLayoutsShowTheSameStore(t *testing.T) {
	t.Parallel()
	printed := 0
	for _, c := range testenv.Corpus(t).Cases {
		if ext := filepath.Ext(c.Source); ext != ".json" && ext != ".yaml" {
			continue
		}
		flat := t.TempDir()
		e2e.Run(t, "copy", c.Source, flat)
		withoutConsolidated := func() { _ = os.Remove(filepath.Join(flat, ".zmetadata")) }
		for _, flags := range [][]string{{"--layout=shardedstore"}, {"--layout"}, {"--layout", "--json"}} {
			r := e2e.Try(t, append([]string{"info", c.Source}, flags...)...)
			if r.Status != 0 && flags[0] != "--layout" {
				e2e.WantExit(t, r, 1, "shardedstore could not read")
				continue
			}
			if flags[0] == "--layout" {
				withoutConsolidated()
			}
			sameStore(t, filepath.Join(testenv.WriteFiles(t, t.TempDir(), map[string]string{"l.json": r.Stdout}), "l.json"), flat)
			printed++
		}
	}
	if printed == 0 {
		t.Error("the corpus has no composite")
	}
}

func TestGeneratedArraysAreKeptOrWrittenOut(t *testing.T) {
	t.Parallel()
	top := testenv.WriteFiles(t, t.TempDir(), map[string]string{"l.yaml": `zarrfs: 1
base: s
arrays:
  lon: {dims: &dims [lon], range: {start: -179.5, step: 1, count: 360}, attrs: {units: degrees_east, n: 1.0, 1: null}}
  g/ones: {dims: *dims, constant: 1.0, shape: [360]}
  time: {dtype: "datetime64[s]", values: [2020-01-01, 2020-01-02]}
  both: {concat: {dim: 0, sources: [s, {source: t, array: v}], array: v}}
`})
	flat, layout := t.TempDir(), filepath.Join(top, "l.yaml")
	e2e.Run(t, "copy", smallStore(t), filepath.Join(top, "s"))
	e2e.Run(t, "copy", smallStore(t), filepath.Join(top, "t"))
	e2e.Run(t, "copy", "--verify", layout, flat)
	e2e.WantText(t, string(e2e.ReadFile(t, flat, "both/3.0")), "cd")
	for _, flags := range [][]string{{"--layout"}, {"--layout", "--json"}} {
		text := e2e.Run(t, append([]string{"info", layout}, flags...)...)
		sameStore(t, filepath.Join(testenv.WriteFiles(t, t.TempDir(), map[string]string{"l.yaml": text}), "l.yaml"), flat)
	}
	e2e.WantExit(t, e2e.Try(t, "info", "--layout=shardedstore", layout), 1, "generated")
	e2e.WantExit(t, e2e.Try(t, "copy", "--overwrite", flat, layout), 1, "would hide")
	e2e.Run(t, "copy", "--zip-parts", layout, filepath.Join(top, "zips"))
	sameStore(t, filepath.Join(top, "zips.yaml"), flat)
}

func TestLayoutForShardedstoreSaysWhyNot(t *testing.T) {
	t.Parallel()
	split := func(source string, flags ...string) e2e.Result {
		layout := filepath.Join(t.TempDir(), "p.yaml")
		e2e.Run(t, append([]string{"copy", source, layout}, flags...)...)
		return e2e.Try(t, "info", "--layout=shardedstore", layout)
	}
	source := smallStore(t)
	e2e.WantText(t, split(source, "--split", "g", "--split-array", "v=1", "--zip-parts").Stdout, `"ZipStore"`, "p/v/1.zarr.zip")
	e2e.WantExit(t, split(testenv.CaseSource(t, "xarray-cf-v3"), "--split", "rain"), 1, "Zarr v3")
	testenv.WriteFiles(t, source, map[string]string{"v/10.0": "xy", "gg/.zgroup": `{"zarr_format": 2}`})
	e2e.WantExit(t, split(source, "--split-array", "v=1"), 1, "from 10 up")
	e2e.WantExit(t, split(source, "--split", "g"), 1, `"gg"`)
}
