package session_test

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/session"
	"github.com/zarrfs/zarrfs/internal/session/logs"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// The keys are read as the kernel does it: each name is looked up, and then the file is read.
func TestAFirstValueOverHTTPTakesFewRequests(t *testing.T) {
	const limit = 10
	array := zarrtest.Array{Shape: []int64{8, 8}, Chunks: []int64{2, 2}, Shards: []int64{4, 4}, Size: 1, Dimensions: []string{"y", "x"}}
	firstValue := array.Values(grid.Box{Start: []int64{0, 0}, Stop: []int64{1, 1}})
	files := array.Files("s.zarr/a")
	files["s.zarr/zarr.json"] = []byte(`{"zarr_format": 3, "node_type": "group"}`)
	folder := testenv.WriteFiles(t, t.TempDir(), files)

	for view, keys := range map[string][]string{
		session.FilesView:  {"a.raw"},
		session.ChunksView: {"zarr.json", "a/zarr.json", "a/c/0/0"},
		session.V2View:     {".zgroup", "a/.zarray", "a/0.0"},
	} {
		for _, lists := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s, listings %t", view, lists), func(t *testing.T) {
				proxy := servers.Through(t, servers.Web(t, servers.Files(folder, lists)))
				opened := testenv.Must(session.Open(t.Context(), session.Options{
					Source: proxy.URL + "/s.zarr", View: view, Log: logs.New(io.Discard, "text"),
				}))
				defer opened.Close()
				var data []byte
				for _, key := range keys {
					file := testenv.Must(store.Resolve(t.Context(), opened.Root, key)).(store.File)
					data = testenv.Must(store.ReadRange(t.Context(), file, store.Range{Length: file.Info().Size}))
				}
				if !bytes.HasPrefix(data, firstValue) {
					t.Errorf("the values start with %v, want %v", data[:1], firstValue)
				}

				requests, _ := proxy.Take()
				var paths []string
				for _, request := range requests {
					if !strings.Contains(request.URL.Path, "/a/c/") {
						paths = append(paths, request.URL.Path)
					}
				}
				t.Logf("%d requests for metadata: %q", len(paths), paths)
				if len(paths) > limit {
					t.Errorf("those are more than %d", limit)
				}
				if len(slices.Compact(slices.Sorted(slices.Values(paths)))) < len(paths) {
					t.Error("some were made twice")
				}
			})
		}
	}
}
