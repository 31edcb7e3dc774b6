package writeback_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/writeback/journal"
	"github.com/zarrfs/zarrfs/store"
)

// plant gives a rig the journal in testdata, as left long ago on another machine.
func plant(t *testing.T, edit func(name string, data []byte) []byte) *rig {
	r := newRig(t, 0)
	testenv.Check(t, r.Close())
	dir := filepath.Join(r.dir, "journal-a_b_c_1_1-V1")
	for _, name := range []string{"log", "data-1"} {
		data, err := os.ReadFile(filepath.Join("testdata", "v1", name))
		testenv.Check(t, err)
		testenv.WriteFiles(t, dir, map[string][]byte{name: edit(name, data)})
	}
	testenv.Check(t, os.Chtimes(dir, time.Time{}, time.Now().Add(-time.Hour)))
	return r
}

func TestVersion1IsReplayed(t *testing.T) {
	r := plant(t, func(_ string, data []byte) []byte { return data })
	r.open()
	for key, want := range map[string]string{"a/c/0/0": "second", "a/c/0/1": "", "a/c/3/2": "far\x00\x00away", "caf\xe9 %": "plain"} {
		if got := r.stored(key); got != want {
			t.Errorf("%s is %q, want %q", key, got, want)
		}
	}
	testenv.Check(t, r.Close())
}

func TestANewerJournalIsRefused(t *testing.T) {
	r := plant(t, func(string, []byte) []byte {
		const header = `{"zarrfs_journal":3}`
		return fmt.Appendf(nil, "%08x %s\n", journal.Checksum(0, []byte(header)), header)
	})
	if _, err := r.tryOpen(); err == nil || !strings.Contains(err.Error(), "version 3") {
		t.Errorf("opening: %v", err)
	}
}

func TestDamageIsKeptAndNotStored(t *testing.T) {
	r := plant(t, func(_ string, data []byte) []byte { return bytes.Replace(data, []byte("second"), []byte("sEcond"), 1) })
	r.open()
	kept, _ := filepath.Glob(filepath.Join(r.dir, "damaged-*", "data-1"))
	if r.stored("a/c/0/0") != "" || r.stored("a/c/3/2") == "" || len(kept) != 1 {
		t.Errorf("stored %q and %q, kept %q", r.stored("a/c/0/0"), r.stored("a/c/3/2"), kept)
	}
	if recoveries := r.Recoveries(); len(recoveries) != 1 || len(recoveries[0].Damage) != 1 {
		t.Errorf("recoveries: %q", recoveries)
	}
}

func TestALiveJournalIsLeftAlone(t *testing.T) {
	r := newRig(t, 0)
	testenv.Check(t, r.write("a/c/0/0", "mine"))
	other, err := r.tryOpen()
	testenv.Check(t, err)
	testenv.Check(t, other.Close())
	if r.stored("a/c/0/0") != "" || r.Sync(t.Context()) != nil {
		t.Error("the journal was taken over")
	}
}

func TestChangedMetadataIsAConflict(t *testing.T) {
	r := newRig(t, 0)
	testenv.Check(t, r.write("a/c/0/0", "bytes"))
	r.die()
	wider := sample()
	wider.Size = 2
	r.source.Write(t, map[string][]byte{"a/zarr.json": wider.Metadata()})
	r.open()
	if err := r.Publish(t.Context(), vfs.Unresolved); !errors.As(err, new(vfs.Conflicts)) || r.stored("a/c/0/0") != "" {
		t.Errorf("publishing: %v", err)
	}
}

func TestAnOpenChunkOutlivesItsShard(t *testing.T) {
	r, ctx := newRig(t, 0), t.Context()
	publish := func(key, data string) {
		testenv.Check(t, errors.Join(r.write(key, data), r.Publish(ctx, vfs.Unresolved)))
	}
	publish("a/c/0/0", "abcdef")
	testenv.Check(t, r.use("a/c/0/0", false, func(file vfs.MutableFile) error {
		got := make([]byte, 4)
		testenv.Check(t, store.ReadFull(ctx, file, got[:2], 0))
		publish("a/c/0/1", "neighbour")
		if err := store.ReadFull(ctx, file, got[2:], 2); err != nil || string(got) != "abcd" {
			t.Errorf("after packing: %q, %v", got, err)
		}
		dir, name := r.parent("a/c/0/0")
		testenv.Check(t, dir.Remove(ctx, name))
		publish("a/c/0/0", "ABCDEF")
		if err := store.ReadFull(ctx, file, got[:2], 4); string(got[:2]) != "ef" && !errors.Is(err, store.ErrChanged) {
			t.Errorf("after replacing: %q, %v", got[:2], err)
		}
		return nil
	}))
}

func TestTheJournalStaysSmall(t *testing.T) {
	const limit = 64 << 10
	r := newRig(t, limit)
	for i := range 6000 {
		if i%100 == 0 { // these are never renamed, so each would pin a data file
			testenv.Check(t, r.write(fmt.Sprintf("a/c/0/%d.__lock", i), fmt.Sprint(i)))
		}
		testenv.Check(t, r.write(fmt.Sprintf("a/c/%d/0", i%4), strings.Repeat("x", 500)))
	}
	files, _ := os.ReadDir(r.Journal())
	log, err := os.Stat(filepath.Join(r.Journal(), "log"))
	testenv.Check(t, err)
	if size := r.Stats().JournalBytes; len(files) > 20 || size > 2*limit || log.Size() > 1<<20 || r.read("a/c/0/100.__lock") != "100" {
		t.Errorf("%d files, %d bytes of data, %d of log", len(files), size, log.Size())
	}
}

func BenchmarkWriteChunk(b *testing.B) {
	r, data := newRig(b, 64<<20), strings.Repeat("x", 64<<10)
	b.ReportAllocs()
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		testenv.Check(b, r.write("a/c/0/0", data))
	}
}

func TestAChunkNeverReplacesTheShardOfAnUnseenArray(t *testing.T) {
	r, ctx := newRig(t, 0), t.Context()
	var dir vfs.MutableDir = r.Tree
	for _, name := range []string{"b", "c", "0"} {
		var err error
		dir, err = dir.MakeDir(ctx, name)
		testenv.Check(t, err)
	}
	r.source.Write(t, sample().Files("b"))
	neighbour := r.stored("b/c/0/1")
	testenv.Check(t, errors.Join(r.write("b/c/0/0", "new"), r.Close()))
	if r.stored("b/c/0/0") != "new" || r.stored("b/c/0/1") != neighbour || neighbour == "" {
		t.Error("the shard was replaced")
	}
}

func TestDeletingAShardSparesAnotherMountsChunk(t *testing.T) {
	source := newRig(t, 0).source
	mount := func() *rig {
		r := &rig{TB: t, source: source, dir: t.TempDir(), grace: time.Minute}
		r.open()
		return r
	}
	first, second, published := mount(), mount(), make(chan error, 1)
	testenv.Check(t, errors.Join(first.write("a/c/0/0", "old"), first.Publish(t.Context(), vfs.Unresolved), second.write("a/c/0/1", "new")))
	source.beforeDelete = func() {
		go func() { published <- second.Close() }()
		time.Sleep(100 * time.Millisecond)
	}
	dir, name := first.parent("a/c/0/0")
	testenv.Check(t, errors.Join(dir.Remove(t.Context(), name), first.Close(), <-published))
	if old, added := first.stored("a/c/0/0"), first.stored("a/c/0/1"); old != "" || added != "new" {
		t.Errorf("the shard holds %q and %q", old, added)
	}
}
