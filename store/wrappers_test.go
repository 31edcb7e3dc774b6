package store_test

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/composite"
	"github.com/zarrfs/zarrfs/store/local"
	"github.com/zarrfs/zarrfs/store/memory"
	"github.com/zarrfs/zarrfs/store/storetest"
	"github.com/zarrfs/zarrfs/store/zipfs"
)

func newZipFS(t *testing.T) *zipfs.FS {
	budget := cache.New(cache.Options{})
	t.Cleanup(budget.Close)
	return &zipfs.FS{Cache: budget}
}

func partOf(dir store.Dir, readOnly bool) store.Dir {
	return (&composite.Part{Open: func(context.Context) (store.Dir, error) { return dir, nil }, ReadOnly: readOnly}).Dir()
}

func joined(t *testing.T, base store.Dir, mounts map[string]store.Dir) store.Dir {
	dir, err := composite.New(composite.Tree{Base: base, Mounts: mounts})
	testenv.Check(t, err)
	return dir
}

func TestWrappersKeepEveryAbility(t *testing.T) {
	for name, wrap := range map[string]func(store.Dir) store.Dir{
		"part":     func(dir store.Dir) store.Dir { return partOf(dir, false) },
		"archives": newZipFS(t).Expand,
		"base": func(dir store.Dir) store.Dir {
			return joined(t, dir, map[string]store.Dir{"group/mounted": memory.New(nil)})
		},
		"sub of a mount": func(dir store.Dir) store.Dir {
			return store.Sub(joined(t, memory.New(nil), map[string]store.Dir{"x/y": dir}), "x/y")
		},
		"split": func(dir store.Dir) store.Dir { return (&composite.Split{Base: dir}).Dir() },
	} {
		t.Run(name, func(t *testing.T) { storetest.RunWrapper(t, wrap) })
	}
}

// youngFile has a version that cannot be trusted yet.
type youngFile struct{ store.File }

func (f youngFile) Info() store.Info {
	info := f.File.Info()
	info.TrustedFrom, info.ChangeTime, info.Streaming = time.Unix(2, 0), time.Unix(1, 0), true
	return info
}

func openZipOf(t *testing.T, method uint16, files map[string]string) store.Dir {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for key, text := range files {
		w, err := archive.CreateHeader(&zip.FileHeader{Name: key, Method: method})
		testenv.Check(t, err)
		_, err = w.Write([]byte(text))
		testenv.Check(t, err)
	}
	testenv.Check(t, archive.Close())
	file := youngFile{store.Bytes(data.Bytes(), time.Time{})}
	dir, err := newZipFS(t).Open(t.Context(), "test.zip", file, func(context.Context) (store.File, error) { return file, nil })
	testenv.Check(t, err)
	return dir
}

func TestPartsOfAFileKeepItsFacts(t *testing.T) {
	for _, method := range []uint16{zip.Store, zip.Deflate} {
		entry, err := store.Stat(t.Context(), openZipOf(t, method, map[string]string{"key": "bytes"}), "key")
		testenv.Check(t, err)
		for _, file := range []store.File{entry, store.Section(entry, 1, 2)} {
			if info := file.Info(); info.TrustedFrom.Unix() != 2 || info.ChangeTime.Unix() != 1 || !info.Streaming {
				t.Errorf("method %d: %+v", method, info)
			}
		}
	}
}

func TestAFileInThePlaceOfADirectoryOfChunksIsNoAbsence(t *testing.T) {
	files := map[string]string{"zarr.json": "{}", "a/c/0": "x", "b/c": "x", "v2/3": "x", "notes": "x", "a/c/1/0": "x"}
	inMemory := memory.New(nil)
	for key, text := range files {
		testenv.Check(t, store.PutBytes(t.Context(), inMemory, key, store.Condition{}, []byte(text)))
	}
	onDisk, err := new(local.FS).OpenDir(testenv.WriteFiles(t, t.TempDir(), files))
	testenv.Check(t, err)
	for name, dir := range map[string]store.Dir{"memory": inMemory, "local": onDisk, "zip": openZipOf(t, zip.Store, files)} {
		t.Run(name, func(t *testing.T) {
			for key, above := range map[string]string{"a/c/0/1": "a/c/0", "a/c/0/1/2": "a/c/0", "b/c/0/0": "b/c", "v2/3/4": "v2/3"} {
				_, err := store.Stat(t.Context(), dir, key)
				testenv.WantFailure(t, err, above+" is a file")
			}
			for _, key := range []string{"a/c/2/0", "a/c/1/1", "v2/3/zarr.json", "notes/0", "none/0/0"} {
				if _, err := store.Stat(t.Context(), dir, key); !errors.Is(err, store.ErrNotFound) {
					t.Errorf("%s: %v, want ErrNotFound", key, err)
				}
			}
		})
	}
}

// deleteCounter is a backend that counts its deletes.
type deleteCounter struct {
	vfs.Forward
	deletes int
}

func (d *deleteCounter) Delete(ctx context.Context, key string, c store.Condition) error {
	d.deletes++
	return d.Forward.Delete(ctx, key, c)
}

func TestWritabilityIsAskedOfTheOwner(t *testing.T) {
	base := &deleteCounter{Forward: vfs.Forward{Dir: memory.New(nil)}}
	onDisk, err := new(local.FS).OpenDir(t.TempDir())
	testenv.Check(t, err)
	dir := joined(t, base, map[string]store.Dir{
		"disk": onDisk, "locked": partOf(onDisk, true), "zip": partOf(openZipOf(t, zip.Store, map[string]string{"key": ""}), false),
	})
	for key, want := range map[string]error{"key": nil, "disk": nil, "disk/not/yet": nil, "locked/key": store.ErrReadOnly, "zip/key": store.ErrReadOnly} {
		if err := vfs.CheckWritable(t.Context(), dir, key); !errors.Is(err, want) {
			t.Errorf("%s: %v, want %v", key, err, want)
		}
	}
	if base.deletes > 0 {
		t.Error("asking deleted something")
	}
}

func TestLocalFetchHidesWhatLookupHides(t *testing.T) {
	hidden := []string{".zarrfs-tmp-1", ".zarrfs-lock-1/token", ".nfs0001/below"}
	files := map[string]string{store.WorkFolder + "/marker": "x"}
	for _, key := range hidden {
		files[key] = "x"
	}
	dir, err := new(local.FS).OpenDir(testenv.WriteFiles(t, t.TempDir(), files))
	testenv.Check(t, err)
	for key := range files {
		_, lookupErr := store.Resolve(t.Context(), dir, key)
		_, fetchErr := store.Stat(t.Context(), dir, key)
		if isPrivate := key == store.WorkFolder+"/marker"; !errors.Is(lookupErr, store.ErrNotFound) || isPrivate != (fetchErr == nil) {
			t.Errorf("%s: Lookup gives %v, and Fetch %v", key, lookupErr, fetchErr)
		}
	}
}
