//go:build integration

package sources_test

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

// digestsOf returns what check says of each array, but for the number of its chunks.
func digestsOf(t *testing.T, source string) []string {
	t.Helper()
	return regexp.MustCompile(`z1:\w+ +\S+ +\S+`).FindAllString(e2e.Run(t, "check", source), -1)
}

// writeRows pipes the rows of source into a new store.
func writeRows(t *testing.T, source, dest string) {
	t.Helper()
	write := e2e.Zarrfs(t, "write", "--create", dest)
	write.Stdin = strings.NewReader(e2e.Run(t, "rows", source))
	e2e.WantExit(t, e2e.Finish(t, write), 0)
}

func TestRandomRectilinearArraysEqualZarrPythons(t *testing.T) {
	t.Parallel()
	root, out := t.TempDir(), t.TempDir()
	e2e.Python(t, "readers", "rectilinear.py", "make", root)
	source := filepath.Join(root, "a.zarr")
	copied, converted, fromRows := filepath.Join(out, "copied"), filepath.Join(out, "converted"), filepath.Join(out, "rows")
	e2e.Run(t, "copy", source, copied)
	e2e.Run(t, "convert", "--verify", source, converted)
	writeRows(t, source, fromRows)
	e2e.Python(t, "readers", "rectilinear.py", "compare", root, e2e.Mount(t, source), copied, e2e.Mount(t, source, "--view", "files"),
		e2e.Mount(t, source, "--view", "v2", "--select", "t=25:110"), e2e.Mount(t, root, "--concat", "t"),
		e2e.Mount(t, source, "--view", "v2"), converted, fromRows)

	if digests := digestsOf(t, source); len(digests) != 9 || !slices.Equal(digests, digestsOf(t, converted)) {
		t.Errorf("the digests %q are not those of the converted arrays", digests)
	}
	e2e.WantText(t, e2e.Run(t, "info", source), "rectilinear chunks (", "rectilinear shards (")
	write := e2e.Zarrfs(t, "write", source)
	write.Stdin = strings.NewReader(e2e.Run(t, "rows", converted))
	e2e.WantExit(t, e2e.Finish(t, write), 1, "rectilinear chunk grid can be read but not written")
}

func TestWritingRectilinearArrays(t *testing.T) {
	t.Parallel()
	stored := t.TempDir()
	mounted := e2e.Mount(t, stored, "--rw", "--shard-size", "1MiB", "--ttl", "0")
	e2e.Python(t, "readers", "rectilinear.py", "write", stored, mounted)
	e2e.WantText(t, e2e.Log(t, mounted), "/even gets no shards", "/sharded has shards in a rectilinear chunk grid")
	e2e.Run(t, "unmount", mounted)
	e2e.Python(t, "readers", "rectilinear.py", "written", stored, e2e.Mount(t, stored, "--rw", "--view", "v2"))
}

func TestARunOfATrillionChunks(t *testing.T) {
	t.Parallel()
	source := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"zarr.json": `{"zarr_format": 3, "node_type": "array", "shape": [2000000000004], "data_type": "uint8", "fill_value": 46, "codecs": ["bytes"],
			"chunk_grid": {"name": "rectilinear", "configuration": {"kind": "inline", "chunk_shapes": [[1, [2, 1000000000000], 3]]}},
			"chunk_key_encoding": {"name": "default"}}`,
		"c/1000000000000": "ab", "c/1000000000001": "cde",
	})
	e2e.WantText(t, e2e.Run(t, "info", "--json", source), `"chunk_shapes"`, "1000000000000")
	e2e.WantText(t, e2e.Run(t, "check", source), "2 chunks")
	if got := e2e.Run(t, "cat", "--view", "v2", source, "1000000000000"); got != "bc" {
		t.Errorf("a chunk of the v2 view is %q", got)
	}
	converted := filepath.Join(t.TempDir(), "out.zarr")
	e2e.Run(t, "convert", "--slice", "0=1999999999998:", "--chunks", "6", "--codec", "none", source, converted)
	if got := e2e.Run(t, "cat", converted, "c/0"); got != ".abcde" {
		t.Errorf("the converted end is %q", got)
	}
}
