package source_test

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/view/files"
)

func TestAnOpenFileNoticesWhenANestedConcatMovesItsElements(t *testing.T) {
	series := func(name, values string) []string {
		return []string{
			name + "/.zarray", fmt.Sprintf(`{"zarr_format":2,"shape":[%d],"chunks":[4],"dtype":"|u1","fill_value":null}`, len(values)),
			name + "/.zattrs", `{"_ARRAY_DIMENSIONS":["time"]}`,
			name + "/0", fmt.Sprintf("%-4s", values),
		}
	}
	for _, c := range []struct {
		grown, want string
		moved       bool
	}{{"c", "aabbccc", false}, {"b", "aabbbcc", true}} {
		folder := write(t, slices.Concat(
			series("a", "aa"), series("b", "bb"), series("c", "cc"), joining("a, inner.yaml"),
			[]string{"inner.yaml", joining("b, c")[1]})...)
		budget := cache.New(cache.Options{Size: 8 << 20})
		t.Cleanup(budget.Close)
		root := open(t, filepath.Join(folder, "l.yaml"), source.Options{})
		view := testenv.Must(files.New(t.Context(), root, files.Options{Cache: budget}))
		before, npy, err := store.ReadFile(t.Context(), view, "v.npy", 1<<20)
		if err != nil || !bytes.HasSuffix(npy, []byte("aabbcc")) {
			t.Fatalf("got %q and %v", npy, err)
		}

		testenv.WriteFiles(t, folder, contents(series(c.grown, c.grown+c.grown+c.grown)...))
		err = store.ReadFull(t.Context(), before.(store.Follower).Follow(), npy, 0)
		if c.moved && !errors.Is(err, store.ErrChanged) || !c.moved && (err != nil || !bytes.HasSuffix(npy, []byte("aabbcc"))) {
			t.Errorf("after %s grew, the open file has %q and %v", c.grown, npy, err)
		}
		if _, npy, err := store.ReadFile(t.Context(), view, "v.npy", 1<<20); err != nil || !bytes.HasSuffix(npy, []byte(c.want)) {
			t.Errorf("after %s grew, a new file has %q and %v", c.grown, npy, err)
		}
	}
}
