package writeback_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/writeback/journal"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// raw returns a file of the store as it is, or "".
func (r *rig) raw(key string) string {
	_, data, _ := store.ReadFile(r.Context(), r.source, key, 1<<20)
	return string(data)
}

func (r *rig) noticeKey(dir string) string {
	return store.Join(dir, ".zarrfs/notice-"+journal.Tag(r.Journal()))
}

func TestNothingIsStagedWithoutANotice(t *testing.T) {
	withDataset(t, false, func(r *rig) {
		notice := r.noticeKey("g/t")
		r.source.failingKey.Store(&notice)
		for name, err := range map[string]error{
			"a chunk":    r.write("g/t/c/0", "new"),
			"a deletion": r.unlink("g/t/c/0"),
			"a rename":   errors.Join(r.write("g/t/c/0.__lock", "new"), r.rename("g/t/c/0.__lock", "g/t/c/0")),
			"a shape":    r.write("g/t/zarr.json", series(2)),
		} {
			if !errors.Is(err, errInjected) {
				r.Errorf("%s: %v", name, err)
			}
		}
		if found, _ := journal.Inspect(r.Journal()); len(found.Keys) > 0 || r.read("g/t/c/0") != "x" {
			r.Errorf("the journal has %q, and the chunk is %q", found.Keys, r.read("g/t/c/0"))
		}
		r.source.failingKey.Store(nil)
		r.put("g/t/c/0", "new")
		if r.raw(notice) == "" {
			r.Error("the store has no notice")
		}
	})
}

func TestAFileThatCouldNotBeStoredIsAnnounced(t *testing.T) {
	withDataset(t, false, func(r *rig) {
		key := "g/time/c/0"
		r.source.failingKey.Store(&key)
		if r.write(key, "new") == nil {
			r.Fatal("the write succeeded")
		}
		time.Sleep(3 * time.Second)
		if r.raw(r.noticeKey("g/time")) == "" {
			r.Errorf("the store has only %q", r.storedKeys())
		}
	})
}

func TestAnArrayThatWasOverwrittenInPlaceGetsNoOldChunks(t *testing.T) {
	retitled := strings.Replace(string(sample().Metadata()), "{", `{"attributes": {"title": "new"}, `, 1)
	writeMetadata := func(r *rig) { r.source.Write(r, map[string][]byte{"a/zarr.json": []byte(retitled)}) }
	mergeChunk := func(r *rig) {
		other := r.another()
		other.put("a/c/0/1", "other")
		testenv.Check(r, other.Close())
	}
	for name, c := range map[string]struct {
		beforeKill, afterKill []func(*rig)
		conflict              bool
	}{
		"overwritten":    {afterKill: []func(*rig){writeMetadata, mergeChunk}, conflict: true},
		"new attributes": {afterKill: []func(*rig){writeMetadata}},
		"another chunk":  {afterKill: []func(*rig){mergeChunk}},
		"copied":         {afterKill: []func(*rig){writeMetadata, mergeChunk, func(r *rig) { r.origin = "/copy" }}},
		"own attributes": {afterKill: []func(*rig){mergeChunk}, beforeKill: []func(*rig){func(r *rig) {
			r.put("a/zarr.json", strings.Replace(r.read("a/zarr.json"), "{", `{"attributes": {"title": "own"}, `, 1))
		}}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 0)
			r.put("a/c/0/0", "staged")
			for _, step := range slices.Concat(c.beforeKill, []func(*rig){func(r *rig) { r.die() }}, c.afterKill) {
				step(r)
			}
			r.open()
			err := r.Publish(t.Context(), vfs.Unresolved)
			if got := r.stored("a/c/0/0"); errors.As(err, new(vfs.Conflicts)) != c.conflict || (got == "") != c.conflict {
				t.Fatalf("the chunk is %q: %v", got, err)
			}
			testenv.Check(t, r.Publish(t.Context(), vfs.KeepStaged))
			if got := r.stored("a/c/0/0"); got != "staged" {
				t.Errorf("the chunk that was kept is %q", got)
			}
		})
	}
}

func TestAChunkWrittenAgainWhileItsEmptyVersionIsPackedIsNoConflict(t *testing.T) {
	r := newRig(t, 0)
	r.put("a/c/0/0", "old")
	r.sync()
	testenv.Check(t, r.use("a/c/0/0", true, func(file vfs.MutableFile) error { return file.Truncate(t.Context(), 0) }))
	r.source.beforeDelete = func() {
		r.source.beforeDelete = nil
		r.put("a/c/0/0", "new")
	}
	r.sync()
	r.die()
	r.open()
	r.sync()
	if got := r.stored("a/c/0/0"); got != "new" {
		t.Errorf("the chunk is %q", got)
	}
}

func TestAFileWithAGapIsNeverSaved(t *testing.T) {
	for failures, want := range map[int]string{1: "abcd", 2: "old"} {
		r, ctx := newRig(t, 0), t.Context()
		r.put("a/c/0/0", "old")
		r.sync()
		err := r.use("a/c/0/0", true, func(file vfs.MutableFile) error {
			testenv.Check(t, file.Truncate(ctx, 0))
			testenv.Check(t, os.Rename(r.Journal(), r.Journal()+".away")) // so that no data file can be made
			for off := range int64(failures) {
				if file.WriteAt(ctx, []byte("ab"), 2*off) == nil {
					t.Fatal("the write succeeded")
				}
			}
			testenv.Check(t, os.Rename(r.Journal()+".away", r.Journal()))
			return errors.Join(file.WriteAt(ctx, []byte("ab"), 0), file.WriteAt(ctx, []byte("cd"), int64(2*failures)))
		})
		if got := r.read("a/c/0/0"); got != want || (err == nil) != (failures == 1) {
			t.Errorf("after %d failures and one repeat the chunk is %q: %v", failures, got, err)
		}
	}
}

func TestSyncFailsIfAnEmptiedFileCannotBeSaved(t *testing.T) {
	r, ctx := newRig(t, 0), t.Context()
	r.put("a/c/0/0", "old")
	r.sync()
	_ = r.use("a/c/0/0", true, func(file vfs.MutableFile) error {
		testenv.Check(t, errors.Join(file.Truncate(ctx, 0), file.Flush(ctx)))
		r.source.failing.Store(true)
		if r.Publish(ctx, vfs.Unresolved) == nil {
			t.Error("the sync succeeded")
		}
		return nil
	})
}

func TestChunksInFoldersStayThere(t *testing.T) {
	r := newRig(t, 0)
	zarray := []byte(`{"zarr_format": 2, "shape": [2, 2], "chunks": [1, 1], "dtype": "|u1", "fill_value": 0, "order": "C", "compressor": null, "filters": null}`)
	r.source.Write(t, map[string][]byte{
		"nested/.zarray": zarray, "nested/0/0": []byte("a"), "nested/0/1": []byte("b"), "flat/.zarray": zarray, "flat/0.0": []byte("a"),
	})
	for _, key := range []string{"nested/0.0", "nested/1.1", "flat/0.0", "flat/1.1"} {
		r.put(key, "new")
	}
	testenv.Check(t, errors.Join(r.unlink("nested/0.1"), r.Close()))
	want := "[a/zarr.json flat/.zarray flat/0.0 flat/1.1 nested/.zarray nested/0/0 nested/1/1]"
	if got := fmt.Sprint(r.storedKeys()); got != want || r.raw("nested/0/0") != "new" {
		t.Errorf("the store has %s, and the chunk %q", got, r.raw("nested/0/0"))
	}
}

func TestAShapeIsHeldInTheStoreViewToo(t *testing.T) {
	withDataset(t, false, func(r *rig) {
		r.storeView = true
		r.remount()
		shard := r.raw("g/t/c/0")
		grow := func(length int) {
			r.put("g/t/zarr.json", shardedSeries(length))
			time.Sleep(10 * time.Second)
			synctest.Wait()
			if shown, stored := lengthIn(r.read("g/t/zarr.json")), lengthIn(r.raw("g/t/zarr.json")); shown != length || stored == length {
				r.Fatalf("before its shards, the mount shows %d steps and the store has %d", shown, stored)
			}
		}
		wantStored := func(length int) {
			synctest.Wait()
			if got := lengthIn(r.raw("g/t/zarr.json")); got != length {
				r.Fatalf("the store has %d steps, want %d", got, length)
			}
		}
		grow(65)
		r.put("g/t/c/0", shard)
		time.Sleep(10 * time.Second)
		wantStored(1)
		r.put("g/t/c/1", shard)
		time.Sleep(8 * time.Second)
		wantStored(65)

		grow(66)
		r.die()
		r.open()
		wantStored(66)
	})
}

// Each way of writing is given with what it may cost for a chunk after the first.
func TestChunkAfterChunkCostsNoRequests(t *testing.T) {
	for name, c := range map[string]struct {
		write    func(r *rig, key string)
		requests int64
	}{
		"zarr-python": {write: func(r *rig, key string) {
			temporary := key + "." + strings.Repeat("0", 32) + ".partial"
			r.put(temporary, "x")
			r.renameAsKernel(temporary, key)
		}},
		"TensorStore": {write: func(r *rig, key string) {
			testenv.Check(r, r.use(key+".__lock", true, func(file vfs.MutableFile) error {
				testenv.Check(r, errors.Join(file.WriteAt(r.Context(), []byte("x"), 0), file.Sync(r.Context())))
				r.renameAsKernel(key+".__lock", key)
				return nil
			}))
		}},
		// Its lookup cannot be told from that of a deletion, which must not miss a chunk.
		"open with O_CREAT": {write: func(r *rig, key string) { r.put(key, "x") }, requests: 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, 0)
				r.source.Write(t, map[string][]byte{"s/zarr.json": []byte(shardedSeries(64))})
				r.put("s/c/0", "stored")
				r.sync()
				c.write(r, "s/c/1")
				requests, bytes := r.source.Requests.Load(), r.source.Bytes.Load()
				const chunks = 20
				for i := range chunks {
					time.Sleep(time.Millisecond) // or what is cached would have no age
					c.write(r, fmt.Sprint("s/c/", 2+i))
				}
				requests, bytes = r.source.Requests.Load()-requests, r.source.Bytes.Load()-bytes
				if requests != chunks*c.requests || bytes > 0 {
					t.Errorf("%d chunks took %d requests, which read %d bytes", chunks, requests, bytes)
				}
			})
		})
	}
}

// renameAsKernel looks the new name up first.
func (r *rig) renameAsKernel(from, to string) {
	r.Helper()
	dir, name := r.parent(to)
	if _, err := dir.Lookup(r.Context(), name); !errors.Is(err, store.ErrNotFound) {
		r.Fatalf("looking up %s: %v", to, err)
	}
	testenv.Check(r, r.rename(from, to))
}

func TestEmptyDirectoriesOfANewArrayAreHiddenUnlessAZarrLibraryIsWriting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 0)
		r.shardShape = func(string, *meta.Array) ([]int64, error) { return []int64{4, 4}, nil }
		r.remount()
		makeDir := func(key string) {
			dir, name := r.parent(key)
			testenv.Must(dir.MakeDir(t.Context(), name))
		}
		exists := func(key string) bool {
			_, err := store.Resolve(t.Context(), r.Tree, key)
			return err == nil
		}
		makeDir("b")
		r.put("b/zarr.json", r.read("a/zarr.json"))
		makeDir("b/c")
		makeDir("b/c/0")
		if exists("b/c/1") {
			t.Error("an empty directory exists in a new array")
		}
		r.put("b/c/0/0.__lock", "x")
		time.Sleep(time.Millisecond)
		if requests := r.source.Requests.Load(); !exists("b/c/2") || r.source.Requests.Load() != requests {
			t.Error("the store was asked about a directory while a library writes")
		}
		time.Sleep(2 * time.Second)
		if exists("b/c/3") {
			t.Error("an empty directory exists after the library has finished")
		}
		if dir, name := r.parent("b/c/0"); !errors.Is(dir.RemoveDir(t.Context(), name), vfs.Refusal{Errno: syscall.ENOTEMPTY}) {
			t.Error("a directory with a file was removed")
		}
	})
}
