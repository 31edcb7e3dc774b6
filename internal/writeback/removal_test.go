package writeback_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
)

// unlink deletes as the kernel does, which first looks the name up.
func (r *rig) unlink(key string) error {
	dir, name := r.parent(key)
	node, err := dir.Lookup(r.Context(), name)
	if err != nil {
		return err
	}
	defer node.(vfs.MutableNode).Forget(1)
	return dir.Remove(r.Context(), name)
}

func (r *rig) rename(from, to string) error {
	dir, name := r.parent(from)
	toDir, toName := r.parent(to)
	return dir.Rename(r.Context(), name, toDir, toName)
}

func (r *rig) remount() {
	r.Helper()
	testenv.Check(r, r.Close())
	r.open()
}

func (r *rig) storedKeys() (keys []string) {
	for key := range store.Walk(r.Context(), r.source) {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}

// another returns a second mount of the store.
func (r *rig) another() *rig {
	other := &rig{TB: r.TB, source: r.source, dir: r.TempDir()}
	other.open()
	r.Cleanup(func() { other.Kill() })
	return other
}

func TestACachedAbsenceDropsNoDeletion(t *testing.T) {
	one := newRig(t, 0)
	one.source.Write(t, map[string][]byte{"s/zarr.json": []byte(shardedSeries(2))})
	two := one.another()
	for _, key := range []string{"s/c/0", "s/c/1", "s/c/5"} { // in no shard, in a shard, and outside the shape
		if two.read(key) != "" {
			t.Fatalf("%s exists", key)
		}
		if key == "s/c/5" {
			one.put("s/zarr.json", series(6))
		}
		one.put(key, "new")
		one.put("s/c/0", "new")
		one.sync()
		testenv.Check(t, two.unlink(key))
		two.sync()
		if one.stored(key) != "" {
			t.Errorf("%s was not deleted", key)
		}
	}
}

func TestAnotherMountsChunksAreSeenAtOnce(t *testing.T) {
	one := newRig(t, 0)
	two := one.another()
	dir, name := two.parent("a/c/1")
	testenv.Check(t, dir.RemoveDir(t.Context(), name))
	for _, data := range []string{"old", "new"} {
		one.put("a/c/1/0", data)
		one.sync()
		if got := two.read("a/c/1/0"); got != data {
			t.Errorf("read %q, want %q", got, data)
		}
	}
	one.put("a/c/0/1", "new")
	one.sync()
	if err := dir.RemoveDir(t.Context(), "0"); !errors.Is(err, vfs.Refusal{Errno: syscall.ENOTEMPTY}) {
		t.Errorf("removing a directory with a chunk: %v", err)
	}

	temporary := "a/c/1/1." + strings.Repeat("0", 32) + ".partial"
	two.put(temporary, "second")
	one.put("a/c/1/1", "first")
	one.sync()
	err := two.use(temporary, false, func(file vfs.MutableFile) error {
		dir, name := two.parent("a/c/1/1")
		return dir.Link(t.Context(), name, file)
	})
	if !errors.Is(err, vfs.Refusal{Errno: syscall.EEXIST}) {
		t.Errorf("a create-only write: %v", err)
	}
}

func TestShardsStayDescribedWithoutTheirDocument(t *testing.T) {
	for name, remove := range map[string]func(*rig) error{
		"renamed": func(r *rig) error { return r.rename("a/zarr.json", "a/zarr.json.bak") },
		"copied": func(r *rig) error {
			return errors.Join(r.write("a/zarr.json.bak", r.read("a/zarr.json")), r.unlink("a/zarr.json"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 0)
			r.put("a/c/0/1", "kept")
			testenv.Check(t, remove(r))
			r.remount()
			testenv.Check(t, r.rename("a", "b"))
			if r.read("b/zarr.json") != "" || r.read("b/c/0/1") != "kept" {
				t.Errorf("the mount shows %q and %q", r.read("b/zarr.json"), r.read("b/c/0/1"))
			}
			if r.write("b/zarr.json", series(4)) == nil || r.write("b/.zarray", "{}") == nil {
				t.Error("another array's metadata was put over the shards")
			}
			testenv.Check(t, errors.Join(r.rename("b/zarr.json.bak", "b/zarr.json"), r.Close()))
			if keys := fmt.Sprint(r.storedKeys()); keys != "[b/c/0/0 b/zarr.json]" || r.stored("b/c/0/1") != "kept" {
				t.Errorf("the store has %s, and the chunk %q", keys, r.stored("b/c/0/1"))
			}
		})
	}
}

func TestAnArrayIsRemovedInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 2))
	for round := range 12 {
		r, keys := newRig(t, 0), []string{"a/c/0/0", "a/c/0/1", "a/c/3/3"}
		for _, key := range keys {
			r.put(key, "x")
		}
		r.sync()
		keys = append(keys, "a/zarr.json")
		random.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
		for _, key := range keys {
			testenv.Check(t, r.unlink(key))
			if random.IntN(4) == 0 {
				r.remount()
			}
		}
		if round%2 == 0 {
			testenv.Check(t, r.RemoveDir(t.Context(), "a"))
		}
		testenv.Check(t, r.Close())
		if left := r.storedKeys(); len(left) > 0 {
			t.Errorf("after deleting %v, the store has %v", keys, left)
		}
	}
}

func TestChunksThatPrecedeTheirDocumentAreNotTakenForShards(t *testing.T) {
	r := newRig(t, 0)
	document := r.read("a/zarr.json")
	r.put("a/c/0/0", "old")
	dir, name := r.parent("a/c/0/0")
	testenv.Check(t, errors.Join(r.unlink("a/zarr.json"), r.unlink("a/c/0/0")))
	file, err := dir.Create(t.Context(), name, 0)
	testenv.Check(t, err)
	testenv.Check(t, errors.Join(file.WriteAt(t.Context(), []byte("new"), 0), file.Close(t.Context(), true)))
	r.put("a/zarr.json", document)
	r.sync()
	if got := r.stored("a/c/0/0"); got != "new" {
		t.Errorf("the chunk is %q", got)
	}
}
