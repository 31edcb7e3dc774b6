package source_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/source/layout"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/storetest"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// textArray returns the keys and contents of a v2 array of bytes in one chunk.
func textArray(path, dimension, values string) []string {
	return []string{
		path + "/.zarray", fmt.Sprintf(`{"zarr_format":2,"shape":[%d],"chunks":[%[1]d],"dtype":"|u1","fill_value":null,"order":"C","compressor":null,"filters":null}`, len(values)),
		path + "/.zattrs", fmt.Sprintf(`{"_ARRAY_DIMENSIONS":[%q]}`, dimension),
		path + "/0", values,
	}
}

// writeSeries returns a layout file beside the store s.zarr, whose coordinate t runs from 65 to 68.
func writeSeries(t *testing.T, text string) string {
	pairs := []string{"l.yaml", "zarrfs: 1\n" + text, "s.zarr/.zgroup", v2Group, "s.zarr/.zmetadata", "{}"}
	pairs = append(pairs, textArray("s.zarr/t", "t", "ABCD")...)
	pairs = append(pairs, textArray("s.zarr/a", "t", "abcd")...)
	pairs = append(pairs, textArray("s.zarr/other", "x", "xy")...)
	return filepath.Join(write(t, pairs...), "l.yaml")
}

func TestSelectShowsAPartCut(t *testing.T) {
	for _, text := range []string{"mounts: {p: {base: s.zarr, select: 't=66:67'}}", "mounts:\n  p:\n    base: s.zarr\n    select:\n      t: 66:67"} {
		loaded, err := load(t, writeSeries(t, text), source.Options{})
		testenv.Check(t, err)
		part := store.Sub(loaded.Root, "p")
		files := storetest.Contents(t, part)
		if got := fmt.Sprintf("%s %s %s", files["t/0"][:2], files["a/0"][:2], files["other/0"]); got != "BC bc xy" || !strings.Contains(string(files["a/.zattrs"]), `"t"`) {
			t.Errorf("got %q, with %s", got, files["a/.zattrs"])
		}
		wantAbsent(t, part, ".zmetadata", "a/1", "nothing")
		if err := store.PutBytes(t.Context(), loaded.Root, "p/other/0", store.Condition{}, nil); !errors.Is(err, store.ErrReadOnly) {
			t.Errorf("a write gives %v", err)
		}
		printed, err := layout.Parse("/l.yaml", testenv.Must(loaded.Layout.Format("", false)))
		testenv.Check(t, err)
		if got := fmt.Sprint(printed.Mounts[0].Inline.Select.Windows); got != "[t=66:67]" {
			t.Errorf("the printed layout selects %s", got)
		}
	}
}

func TestSelectFollowsTheCoordinate(t *testing.T) {
	file, budget := writeSeries(t, "base: s.zarr\nselect: t=66:67"), cache.New(cache.Options{Size: 32 << 20})
	root := open(t, file, source.Options{Cache: budget})
	openArray := func() *engine.Array {
		dir := store.Sub(root, "a")
		return testenv.Must(engine.OpenNode(dir, testenv.Must(catalog.Read(t.Context(), dir)), engine.Options{Cache: budget}))
	}
	before := openArray()
	testenv.WriteFiles(t, filepath.Dir(file), contents(append(textArray("s.zarr/t", "t", "?@ABCD"), textArray("s.zarr/a", "t", "--abcd")...)...))
	if block, err := virtual.Read(t.Context(), openArray(), grid.Whole([]int64{2})); err != nil || string(block.Bytes) != "bc" {
		t.Errorf("got %q, %v", block.Bytes, err)
	}
	if _, err := virtual.Read(t.Context(), before, grid.Whole([]int64{2})); !errors.Is(err, store.ErrChanged) {
		t.Errorf("an array that was opened before the window moved gives %v", err)
	}
}

func TestMistakesInASelectNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"t=70": "the nearest is 68", "{time: 1}": "the dimension names are t, x", "{t: [1, 2]}": "one value, or a range", "t": "want DIMENSION=", "{}": "needs a dimension",
	} {
		budget := cache.New(cache.Options{Size: 1 << 20})
		t.Cleanup(budget.Close)
		_, err := source.Open(t.Context(), writeSeries(t, "base: s.zarr\nselect: "+text), source.Options{Cache: budget})
		if err == nil || !strings.Contains(err.Error(), "line 3: select") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", text, err, want)
		}
	}
}
