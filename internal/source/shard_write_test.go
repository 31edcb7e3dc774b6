package source_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
)

func TestASplitArrayTakesChunksRightAfterItsMetadata(t *testing.T) {
	folder := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"base/.zgroup": `{"zarr_format": 2}`,
		"layout.yaml":  `{zarrfs: 1, base: base, array_shards: {a: {dims: 1, path: "parts/{index}.zarr"}}}`,
	})
	budget := cache.New(cache.Options{})
	defer budget.Close()
	noURLs := func(string) (store.Dir, error) { return nil, errors.New("the layout has no URL") }
	opened, err := source.Load(t.Context(), filepath.Join(folder, "layout.yaml"), source.Options{Cache: budget, TTL: time.Hour, Create: noURLs})
	testenv.Check(t, err)

	// This leaves "there is no array" in the cache.
	if _, err := store.Stat(t.Context(), opened.Root, "a/1.0"); !errors.Is(err, store.ErrNotFound) {
		t.Fatal(err)
	}
	zarray := `{"zarr_format": 2, "shape": [2, 2], "chunks": [1, 2], "dtype": "|u1", "fill_value": 0}`
	testenv.Check(t, store.PutBytes(t.Context(), opened.Root, "a/.zarray", store.Condition{}, []byte(zarray)))
	testenv.Check(t, store.PutBytes(t.Context(), opened.Root, "a/1.0", store.Condition{}, []byte("xy")))
	if got, err := os.ReadFile(filepath.Join(folder, "parts/1.zarr/0")); string(got) != "xy" {
		t.Errorf("the store of the chunk has %q, %v", got, err)
	}
}
