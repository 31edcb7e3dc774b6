package session_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/session"
	"github.com/zarrfs/zarrfs/internal/session/logs"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/storetest"
)

// firstChunk is a file of each view that holds the first chunk of the array "a".
var firstChunk = map[string]string{
	session.StoreView: "a/c/0/0", session.ChunksView: "a/c/0/0", session.V2View: "a/0.0", session.FilesView: "a.raw",
}

func writeStore(t *testing.T, array zarrtest.Array) string {
	files := array.Files("a")
	files["zarr.json"] = []byte(`{"zarr_format": 3, "node_type": "group"}`)
	return testenv.WriteFiles(t, t.TempDir(), files)
}

func openView(t *testing.T, folder, view string) store.Dir {
	opened := testenv.Must(session.Open(t.Context(), session.Options{
		Source: folder, View: view, TTL: new(time.Duration), Log: logs.New(io.Discard, "text"),
	}))
	t.Cleanup(opened.Close)
	return opened.Root
}

func TestEveryViewGivesNewValuesANewVersion(t *testing.T) {
	for _, view := range session.Views() {
		t.Run(view, func(t *testing.T) {
			folder := writeStore(t, zarrtest.Array{Shape: []int64{4, 4}, Chunks: []int64{2, 2}, Size: 1})
			storetest.RunChange(t, openView(t, folder, view), firstChunk[view], func() error {
				return os.WriteFile(filepath.Join(folder, "a/c/0/0"), []byte("anew"), 0o600)
			})
		})
	}
}

func TestNoViewTakesAFileInThePlaceOfChunksForFillValues(t *testing.T) {
	for name, shards := range map[string][]int64{"unsharded": nil, "sharded": {2, 4}} {
		folder := writeStore(t, zarrtest.Array{Shape: []int64{4, 40}, Chunks: []int64{2, 2}, Shards: shards, Size: 1})
		testenv.Check(t, os.RemoveAll(filepath.Join(folder, "a/c/0")))
		testenv.WriteFiles(t, folder, map[string]string{"a/c/0": ""})
		for _, view := range session.Views() {
			t.Run(name+" "+view, func(t *testing.T) {
				root := openView(t, folder, view)
				testenv.WantFailure(t, readAsAMount(t, root, firstChunk[view]), "c/0 is a file")
				if session.Decodes(view) {
					return
				}
				var failures error
				for key, err := range store.Walk(t.Context(), root) {
					if err == nil {
						err = readAsAMount(t, root, key)
					}
					failures = errors.Join(failures, err)
				}
				testenv.WantFailure(t, failures, "c/0 is a file")
			})
		}
	}
}

// readAsAMount looks up each name of key, and reads the file.
func readAsAMount(t *testing.T, root store.Dir, key string) error {
	node, err := store.Resolve(t.Context(), root, key)
	if err == nil {
		_, err = store.ReadRange(t.Context(), node.(store.File), store.Range{Length: node.Info().Size})
	}
	return err
}

func TestAnUnknownViewIsRefused(t *testing.T) {
	_, err := session.Open(t.Context(), session.Options{Source: t.TempDir(), View: "none", Log: logs.New(io.Discard, "text")})
	testenv.WantFailure(t, err, `there is no view "none"`)
}
