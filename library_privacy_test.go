package zarrfs_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/zarrfs/zarrfs"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/local"
	"github.com/zarrfs/zarrfs/view/chunks"
	"github.com/zarrfs/zarrfs/view/files"
	"github.com/zarrfs/zarrfs/view/v2"
	"github.com/zarrfs/zarrfs/zarr/convert"
)

func TestOnePrivateFileKeepsWhatTheLibraryWritesPrivate(t *testing.T) {
	ctx := t.Context()
	writers := map[string]func(from *zarrfs.Source, to string) error{
		"v2": func(from *zarrfs.Source, to string) error {
			return zarrfs.Copy(ctx, testenv.Must(v2.New(ctx, from.Root(), v2.Options{Cache: from.Cache()})), to, zarrfs.CopyOptions{})
		},
		"files": func(from *zarrfs.Source, to string) error {
			return zarrfs.Copy(ctx, testenv.Must(files.New(ctx, from.Root(), files.Options{Cache: from.Cache()})), to, zarrfs.CopyOptions{})
		},
		"chunks": func(from *zarrfs.Source, to string) error {
			return zarrfs.Copy(ctx, chunks.New(from.Root(), chunks.Options{Cache: from.Cache()}), to, zarrfs.CopyOptions{})
		},
		"convert": func(from *zarrfs.Source, to string) error {
			dest := store.Sub(testenv.Must(new(local.FS).OpenDir(filepath.Dir(to))), filepath.Base(to))
			plan := testenv.Must(convert.NewPlan(ctx, from.Root(), convert.Options{}))
			return errors.Join(plan.Write(ctx, dest, convert.Run{}), plan.Finish(ctx, dest))
		},
	}
	zarr := map[string]string{
		".zgroup": `{"zarr_format": 2}`, "a/0/0": "x", "a/1/0": "y",
		"a/.zarray": `{"zarr_format":2,"shape":[2,1],"chunks":[1,1],"dtype":"|u1","compressor":null,"fill_value":0,"order":"C","filters":null,"dimension_separator":"/"}`,
	}
	n5 := map[string]string{
		"attributes.json": `{"n5": "4.0.0"}`, "a/0": "\x00\x00\x00\x01\x00\x00\x00\x01x",
		"a/attributes.json": `{"dimensions":[1],"blockSize":[1],"dataType":"uint8","compression":{"type":"raw"}}`,
	}
	for private, content := range map[string]map[string]string{"": zarr, "a/1/0": zarr, "a/1": zarr, ".": zarr, "a/0": n5} {
		directory := testenv.WriteFiles(t, t.TempDir(), content)
		testenv.Check(t, filepath.WalkDir(directory, func(path string, _ fs.DirEntry, err error) error { return errors.Join(err, os.Chmod(path, 0o755)) }))
		if private != "" {
			testenv.Check(t, os.Chmod(filepath.Join(directory, private), 0o700))
		}
		for _, layout := range []string{
			"", "concat: {dim: 0, sources: [%q]}", "arrays: {b: {concat: {dim: 0, array: a, sources: [%q]}}}",
			"mounts: {m: %q}",
		} {
			location := directory
			if layout != "" {
				location = testenv.WriteFiles(t, t.TempDir(), map[string]string{"l.yaml": fmt.Sprintf("zarrfs: 1\n"+layout, directory)}) + "/l.yaml"
				testenv.Check(t, os.Chmod(location, 0o644))
			}
			source := testenv.Must(zarrfs.Open(ctx, location, zarrfs.Options{}))
			defer source.Close()
			for name, write := range writers {
				parent := t.TempDir()
				testenv.Check(t, os.Chmod(parent, 0o755))
				to := filepath.Join(parent, "out")
				testenv.Check(t, write(source, to))
				testenv.Check(t, filepath.WalkDir(to, func(path string, entry fs.DirEntry, err error) error {
					if mode := testenv.Must(entry.Info()).Mode(); (mode&0o044 == 0) != (private != "") {
						t.Errorf("%s of %q, whose %q is private: %s has mode %v", name, layout, private, path, mode)
						return fs.SkipAll
					}
					return err
				}))
			}
		}
	}
}

func TestACopyOfDecodedReferencesIsAsPrivateAsTheirTargets(t *testing.T) {
	top := t.TempDir()
	testenv.Check(t, os.CopyFS(top, os.DirFS(filepath.Dir(testenv.CaseSource(t, "codecs-tiff-delta")))))
	testenv.Check(t, os.Rename(top+"/targets", top+"/moved"))
	testenv.Check(t, os.Chmod(top+"/moved/image.tif", 0o600))
	source := testenv.Must(zarrfs.Open(t.Context(), top+"/refs.json", zarrfs.Options{Follow: []string{"targets=" + top + "/moved"}}))
	defer source.Close()
	testenv.Check(t, zarrfs.Copy(t.Context(), source.Root(), top+"/out.zarr", zarrfs.CopyOptions{}))
	if mode := testenv.Must(os.Stat(top + "/out.zarr/0.0")).Mode(); mode&0o077 != 0 {
		t.Errorf("a chunk has mode %v", mode)
	}
}
