package journal

import (
	"bytes"
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/sys/owner"
	"github.com/zarrfs/zarrfs/store"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newJournal(t *testing.T, dir string) *Journal {
	j, err := Create(Place{Dir: dir, Source: "store", Server: "server"}, 800)
	check(t, err)
	t.Cleanup(j.Abandon)
	return j
}

func set(t *testing.T, j *Journal, change Change, value string) {
	t.Helper()
	change.Content = j.NewContent()
	defer change.Content.Release()
	_, err := change.Content.WriteAt([]byte(value), 0)
	check(t, err)
	check(t, j.Set(change))
}

func changeTo(key Key) Change { return Change{ID: ID{Key: key}} }

func text(t *testing.T, c *Content) string {
	t.Helper()
	data, err := store.ReadRange(t.Context(), c, store.Range{Length: c.Size()})
	check(t, err)
	return string(data)
}

// adopt replays a journal into a new one beside it, as after a kill.
func adopt(t *testing.T, old *Journal) (collector, Recovery) {
	t.Helper()
	old.Abandon()
	found, _ := Inspect(old.Dir())
	taken := collector{newJournal(t, filepath.Dir(old.Dir())), map[Key]string{}}
	recovery, err := taken.journal.Adopt(t.Context(), found, taken)
	check(t, err)
	return taken, recovery
}

func TestAContentBehavesLikeAFile(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	c := newJournal(t, t.TempDir()).NewContent()
	var want []byte
	resize := func(size int) { want = append(want, make([]byte, size)...)[:size] }
	for step := range 300 {
		at := random.IntN(len(want) + 20)
		if step%7 == 0 {
			resize(at)
			c.Truncate(int64(at))
		} else {
			data := bytes.Repeat([]byte{byte(step)}, 1+random.IntN(30))
			resize(max(len(want), at+len(data)))
			copy(want[at:], data)
			_, err := c.WriteAt(data, int64(at))
			check(t, err)
		}
		check(t, c.Seal(t.Context()))
		if got := text(t, c); got != string(want) || c.Info().Version != Sum(int64(len(want)), Checksum(0, want)) {
			t.Fatalf("step %d: %q with version %s, want %q", step, got, c.Info().Version, want)
		}
	}
}

func TestASharedContentIsCopiedBeforeItChanges(t *testing.T) {
	j := newJournal(t, t.TempDir())
	set(t, j, changeTo("key"), "staged")
	staged := j.changes[ID{Key: "key"}].Content
	edited := staged.Hold().Unshared()
	_, err := edited.WriteAt([]byte("ST"), 0)
	check(t, err)
	if text(t, staged) != "staged" || text(t, edited) != "STaged" {
		t.Errorf("the contents are %q and %q", text(t, staged), text(t, edited))
	}
}

func TestAReplayGetsTheLatestChangesWithAllTheirFields(t *testing.T) {
	j := newJournal(t, t.TempDir())
	chunk := Change{
		ID: ID{Key: "caf\xe9 %/c/1", Shard: "caf\xe9 %/c/0"}, Array: "caf\xe9 %", Encoding: "digest",
		Replaces: []string{"absent"}, Basis: Basis{Metadata: "1@2", Shard: "3@4"},
	}
	set(t, j, chunk, "old")
	set(t, j, chunk, "new")
	set(t, j, changeTo("stored"), "x")
	j.Done(ID{Key: "stored"})

	taken, recovery := adopt(t, j)
	if len(taken.values) != 1 || taken.values[chunk.Key] != "new" || recovery.Kept != "" {
		t.Fatalf("replayed %q, %+v", taken.values, recovery)
	}
	got := *taken.journal.changes[chunk.ID]
	got.Content = nil
	if !reflect.DeepEqual(got, chunk) {
		t.Errorf("the change came back as %+v", got)
	}
	if _, exists := Inspect(j.Dir()); exists {
		t.Error("the old journal is still there")
	}
}

func TestOnlySyncedBytesThatAreLostCountAsDamage(t *testing.T) {
	for _, synced := range []bool{false, true} {
		j := newJournal(t, t.TempDir())
		set(t, j, changeTo("key"), "old")
		set(t, j, changeTo("key"), "new")
		if synced {
			check(t, j.Sync())
		}
		check(t, os.Truncate(segmentPath(j.Dir(), 1), int64(len("old"))))
		taken, recovery := adopt(t, j)
		damaged := slices.Equal(recovery.Damage, []string{"key"}) && strings.HasPrefix(filepath.Base(recovery.Kept), damagedPrefix)
		if fellBack := taken.values["key"] == "old"; damaged != synced || fellBack == synced {
			t.Errorf("synced %t: replayed %q, %+v", synced, taken.values, recovery)
		}
	}
}

// A refuser is a Replayer that answers every change with one error.
type refuser struct{ err error }

func (r refuser) Take(context.Context, Change) error { return r.err }

func (refuser) Finish(context.Context, Recovery) error { return nil }

func TestAJournalThatIsNotReplayedIsKept(t *testing.T) {
	dir := t.TempDir()
	old := newJournal(t, dir)
	set(t, old, changeTo("key"), "value")
	check(t, old.Close())
	found, _ := Inspect(old.Dir())
	if _, err := newJournal(t, dir).Adopt(t.Context(), found, refuser{os.ErrDeadlineExceeded}); err == nil {
		t.Error("a failed replay succeeded")
	}
	found, _ = Follow(old.Dir())
	recovery, err := newJournal(t, dir).Adopt(t.Context(), found, refuser{ErrObsolete})
	check(t, err)
	if kept, _ := Inspect(recovery.Kept); !slices.Equal(kept.Keys, []string{"key"}) || !slices.Equal(recovery.Obsolete, kept.Keys) {
		t.Errorf("%+v, which has %q", recovery, kept.Keys)
	}
	if _, waiting := Follow(old.Dir()); waiting {
		t.Error("an obsolete journal still waits for a replay")
	}
}

func TestFindTellsWhetherAnOwnerLives(t *testing.T) {
	dir := t.TempDir()
	j := newJournal(t, dir)
	set(t, j, changeTo("a/x"), "value")
	check(t, j.SetNotices([]string{"a"}, NoticePosted))
	want := func(state owner.State) {
		t.Helper()
		all, err := Find(dir)
		check(t, err)
		if len(all) != 1 || all[0].State != state || all[0].Server != "server" || all[0].ChangesBelow("a") != 1 || all[0].Notices["a"] != NoticePosted {
			t.Errorf("want state %v, found %+v", state, all)
		}
	}
	want(owner.Alive)

	foreign := filepath.Join(dir, dirPrefix+"a_b_c_1_1-TAG")
	check(t, os.Rename(j.Dir(), foreign))
	want(owner.Unknown)
	check(t, os.Chtimes(foreign, time.Time{}, time.Now().Add(-2*Lease)))
	want(owner.Dead)

	check(t, os.Rename(foreign, j.Dir()))
	check(t, j.Close())
	want(owner.Dead)
}

func TestSpaceComesBackAndAnEmptyJournalIsDeleted(t *testing.T) {
	dir := t.TempDir()
	j := newJournal(t, dir)
	var watched []bool
	j.Watch(func(hasChanges bool) { watched = append(watched, hasChanges) })
	for range 20 {
		set(t, j, changeTo("key"), strings.Repeat("x", 100))
	}
	j.Done(ID{Key: "key"})
	check(t, j.Reclaim())
	if j.Size() != 0 || !slices.Equal(watched, []bool{false, true, false}) {
		t.Errorf("%d bytes are left, and the watcher got %v", j.Size(), watched)
	}
	check(t, j.Close())
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

func TestAJournalIsPrivate(t *testing.T) {
	j := newJournal(t, t.TempDir())
	set(t, j, changeTo("key"), "secret")
	for _, path := range []string{j.Dir(), filepath.Join(j.Dir(), logName), segmentPath(j.Dir(), 1)} {
		info, err := os.Stat(path)
		check(t, err)
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
}

func TestSyncFailsOnceTheJournalHasBeenTakenOver(t *testing.T) {
	j := newJournal(t, t.TempDir())
	set(t, j, changeTo("key"), "value")
	check(t, j.Sync())
	check(t, os.Rename(j.Dir(), j.Dir()+"-taken"))
	if j.Sync() == nil {
		t.Error("Sync succeeded")
	}
}
