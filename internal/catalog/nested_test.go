package catalog_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/local"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// openChunks returns a directory of files, and the same as the chunks of an array
// whose .zarray also has the given fields.
func openChunks(t *testing.T, fields string, files map[string]string) (stored, chunks store.Dir) {
	array, err := meta.ParseV2Array([]byte(`{"zarr_format": 2, "shape": [2, 2], "chunks": [1, 1], "dtype": "|u1"`+fields+`}`), nil)
	testenv.Check(t, err)
	stored, err = new(local.FS).OpenDir(testenv.WriteFiles(t, t.TempDir(), files))
	testenv.Check(t, err)
	return stored, catalog.ChunkDir(stored, array)
}

func wantFiles(t *testing.T, dir store.Dir, want ...string) {
	t.Helper()
	var got []string
	for key, err := range store.Walk(t.Context(), dir) {
		testenv.Check(t, err)
		got = append(got, key)
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("the files are %q, want %q", got, want)
	}
}

func TestAFlatChunkHidesANestedOne(t *testing.T) {
	files := map[string]string{"0/0": "nested", "1/1": "old", "1.1": "flat"}
	stored, chunks := openChunks(t, "", files)
	for key, want := range map[string]string{"0.0": "nested", "1.1": "flat"} {
		if _, got, err := store.ReadFile(t.Context(), chunks, key, 10); string(got) != want {
			t.Errorf("%s is %q, %v", key, got, err)
		}
	}
	testenv.Check(t, store.Delete(t.Context(), chunks, "1.1", store.Condition{}))
	wantFiles(t, stored, "0/0")
	testenv.Check(t, store.Delete(t.Context(), chunks, "0.0", store.Condition{}))
	wantFiles(t, stored)

	_, chunks = openChunks(t, `, "dimension_separator": "."`, files)
	if _, err := store.Stat(t.Context(), chunks, "0.0"); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("with a stated separator, 0.0 gave %v", err)
	}
}

func TestNewChunksGoWhereTheOthersAre(t *testing.T) {
	for existing, want := range map[string]string{"0/0": "1/0", "0.0": "1.0", ".zarray": "1.0"} {
		stored, chunks := openChunks(t, "", map[string]string{existing: "x"})
		testenv.Check(t, store.PutBytes(t.Context(), chunks, "1.0", store.Condition{}, []byte("y")))
		wantFiles(t, stored, existing, want)
	}
}
