package files_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/store"
)

// series returns the files of an array along t whose values are the bytes of a text.
func series(path, values string) map[string][]byte {
	files := map[string][]byte{path + "/zarr.json": bytes.Replace(row(len(values), ""), []byte(`"attributes"`), []byte(`"dimension_names":["t"],"attributes"`), 1)}
	for i, chunk := range slices.Collect(slices.Chunk([]byte(values), 2)) {
		files[fmt.Sprint(path, "/c/", i)] = append(chunk, 0)[:2]
	}
	return files
}

func TestSelectionFollowsItsCoordinate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := zarrtest.NewStore(series("t", "CDEF"))
		source.Write(t, series("a", "cdef"))
		o := options(t, selection.Flags{}, "raw")
		o.Select = []string{fmt.Sprint("t=:", 'G')}
		view := show(t, source, o)
		open := stat(t, view, "a.raw").(store.Follower).Follow()

		for _, step := range []struct {
			name, path, values, want string
			moved                    bool
		}{
			{name: "the data grows first", path: "a", values: "cdefgh", want: "cdef"},
			{name: "the coordinate is resized", path: "t", values: "CDEF\x00\x00", want: "cdef"},
			{name: "the coordinate is written", path: "t", values: "CDEFGH", want: "cdefg"},
			{name: "the coordinate moves, under the same first index", path: "t", values: "BCDEFG", want: "cdefgh", moved: true},
		} {
			source.Write(t, series(step.path, step.values))
			time.Sleep(ttl + 1)
			if got := string(read(t, view, "a.raw")); got != step.want {
				t.Errorf("%s: a new file has %q, want %q", step.name, got, step.want)
			}
			got, err := readAll(t.Context(), open)
			if step.moved && !errors.Is(err, store.ErrChanged) || !step.moved && got != "cdef" {
				t.Errorf("%s: the open file has %q, %v", step.name, got, err)
			}
		}

		source.Write(t, series("t", "BCDAFG"))
		time.Sleep(ttl + 1)
		if _, err := store.Stat(t.Context(), view, "a.raw"); err == nil || errors.Is(err, store.ErrNotFound) {
			t.Errorf("a coordinate that is out of order gives %v", err)
		}
		time.Sleep(ttl)
	})
}
