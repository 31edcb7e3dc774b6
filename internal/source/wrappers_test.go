package source_test

import (
	"context"
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/source/attrs"
	"github.com/zarrfs/zarrfs/internal/source/remote/blocks"
	"github.com/zarrfs/zarrfs/internal/source/remote/disk"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/vfs/standin"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/storetest"
	"github.com/zarrfs/zarrfs/view/stored"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// These are all the wrappers that may stand between a backend and a mount. Those
// of package store are checked there.
func TestWrappersKeepEveryAbility(t *testing.T) {
	budget := cache.New(cache.Options{})
	defer budget.Close()
	blockCache := blocks.New(budget)
	defer blockCache.Close()
	diskCache := testenv.Must(disk.Open(t.TempDir(), 64<<20, slog.New(slog.DiscardHandler)))
	defer diskCache.Close()
	array := testenv.Must(meta.ParseDocuments(contents(".zarray",
		`{"zarr_format": 2, "shape": [2, 2], "chunks": [1, 1], "dtype": "|u1", "fill_value": 0, "order": "C", "compressor": null, "filters": null}`))).Array

	asBaseOf := func(rest string) func(store.Dir) store.Dir {
		return func(base store.Dir) store.Dir {
			folder := write(t, "l.yaml", "zarrfs: 1\nbase: s3://bucket/base\n"+rest, "part/key", "")
			return open(t, filepath.Join(folder, "l.yaml"), source.Options{
				Remote: func(context.Context, string) (store.Node, error) { return base, nil },
			})
		}
	}
	for name, wrap := range map[string]func(store.Dir) store.Dir{
		"layout with a mount": asBaseOf("mounts: {group/part: part}"),
		"layout with arrays":  asBaseOf("arrays: {group/zeros: {shape: [2], dtype: uint8, constant: 0}}"),
		"layout with its origins": func(base store.Dir) store.Dir {
			folder := write(t, "l.yaml", "zarrfs: 1\nbase: s3://bucket/base\n")
			return testenv.Must(load(t, filepath.Join(folder, "l.yaml"), source.Options{
				Remote: func(context.Context, string) (store.Node, error) { return base, nil },
			})).RootWithOrigins()
		},
		"attrs": func(dir store.Dir) store.Dir {
			changes := testenv.Must(meta.ParseObject([]byte(`{"_FillValue": 1}`)))
			return attrs.New(dir, map[string]meta.Object{"group": changes, "a": changes}, attrs.Options{Cache: budget}).Root()
		},
		"block cache":   func(dir store.Dir) store.Dir { return blockCache.Wrap(dir).(store.Dir) },
		"disk cache":    func(dir store.Dir) store.Dir { return diskCache.Wrap(dir, "name").(store.Dir) },
		"chunk guard":   catalog.NewChunkGuard(array).Wrap,
		"nested chunks": func(dir store.Dir) store.Dir { return catalog.ChunkDir(dir, array) },
		"store view":    stored.New,
		"stand-ins":     standin.New,
	} {
		t.Run(name, func(t *testing.T) { storetest.RunWrapper(t, wrap) })
	}
}

func TestKindsAreKnownByTheirNames(t *testing.T) {
	if !source.NamesFile("https://host/a.OZX?x=y") || !source.NamesFile("/a.yml") || source.NamesFile("s3://bucket/a.zarr") {
		t.Error("files and directories are mixed up")
	}
	_, err := load(t, "", source.Options{})
	testenv.WantFailure(t, err, "give a directory, ", "a zip, ", "a layout file or a URL")
}
