//go:build integration

package test

import (
	"bytes"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
)

// killWithStagedChunk makes the array "a" in source, and kills the mount once "x"
// has been synced as its chunk 1. It returns the journal.
func killWithStagedChunk(t *testing.T, source string, flags ...string) string {
	t.Helper()
	dir := mountSource(t, source, append([]string{"--rw", "--shards", "4"}, flags...)...)
	testenv.WriteFiles(t, dir, map[string]string{"zarr.json": emptyGroup, "a/zarr.json": plainArray(8)})
	testenv.Check(t, os.MkdirAll(dir+"/a/c", 0o777))
	report := statusOf(t, dir)
	testenv.Check(t, writeDurably(dir+"/a/c/1", []byte("x"), false))
	killMount(t, report.PID)
	return report.Staged.Journal
}

// runAdvice gives a shell the command of that name which a message holds.
func runAdvice(t *testing.T, message, name string) result {
	t.Helper()
	advice := regexp.MustCompile("`zarrfs (" + name + " [^`]*)`").FindStringSubmatch(message)
	if advice == nil {
		t.Fatalf("no %s command in:\n%s", name, message)
	}
	return finish(t, exec.Command("sh", "-c", `"$0" `+advice[1], binary))
}

// wantNoticed checks that each command tells of a journal, and returns what check says.
func wantNoticed(t *testing.T, source string) string {
	t.Helper()
	wantFailure(t, tryZarrfs(t, "ls", source), 0, "`zarrfs replay ")
	wantFailure(t, tryZarrfs(t, "copy", source, t.TempDir()), 1, "`zarrfs replay ")
	checked := tryZarrfs(t, "check", source)
	wantFailure(t, checked, 1)
	return checked.stdout
}

func wantReplayed(t *testing.T, source string) {
	t.Helper()
	if got := zarrfs(t, "cat", source, "a/c/1"); got != "x" {
		t.Errorf("the chunk is %q", got)
	}
	zarrfs(t, "check", source)
}

func TestAJournalIsNoticedByEveryWayToItsStore(t *testing.T) {
	top, staging := t.TempDir(), filepath.Join(t.TempDir(), `the "stage"`)
	store := filepath.Join(top, "it's $here")
	testenv.Check(t, os.Mkdir(store, 0o777))
	killWithStagedChunk(t, store, "--stage-dir", staging)

	linked := testenv.WriteFiles(t, t.TempDir(), map[string]string{"zarr.json": emptyGroup})
	testenv.Check(t, os.Symlink(store+"/a", linked+"/link"))
	for _, source := range []string{store, top, linked} {
		wantNoticed(t, source)
	}
	wantFailure(t, tryZarrfs(t, "info", "--attach", "b="+store+"/a", t.TempDir()), 0, "`zarrfs replay ")
	wantFailure(t, tryZarrfs(t, "replay", top), 1, "`zarrfs replay ")

	wantFailure(t, runAdvice(t, wantNoticed(t, store+"/a"), "replay"), 0)
	wantReplayed(t, store)
	wantNoLitter(t, top)
	if left, _ := os.ReadDir(staging); len(left) > 0 {
		t.Errorf("the stage still has %v", left)
	}
}

func TestAWritableMountReplaysTheJournalsAroundAndWithinIt(t *testing.T) {
	for _, mounted := range []string{"..", "a"} {
		store := filepath.Join(t.TempDir(), "store")
		testenv.Check(t, os.Mkdir(store, 0o777))
		killWithStagedChunk(t, store)
		zarrfs(t, "run", "--rw", filepath.Join(store, mounted), mountPoint(t), "--", "true")
		wantReplayed(t, store)
		wantNoLitter(t, filepath.Dir(store))
	}
}

func TestAJournalOfACompositeIsNoticedInItsPart(t *testing.T) {
	base, part := t.TempDir(), t.TempDir()
	killWithStagedChunk(t, base, "--attach", "a="+part)
	wantFailure(t, runAdvice(t, wantNoticed(t, part), "replay"), 0)
	if got := zarrfs(t, "cat", part, "c/1"); got != "x" {
		t.Errorf("the chunk is %q", got)
	}
	wantNoLitter(t, base)
	wantNoLitter(t, part)
}

func TestAMovedStoreGetsItsJournal(t *testing.T) {
	for _, flags := range [][]string{nil, {"--stage-dir", t.TempDir()}} {
		store, moved := t.TempDir(), t.TempDir()+"/moved"
		killWithStagedChunk(t, store, flags...)
		testenv.Check(t, os.Rename(store, moved))
		wantText(t, wantNoticed(t, moved+"/a"), moved+"`")
		zarrfs(t, "run", "--rw", moved, mountPoint(t), "--", "true")
		wantReplayed(t, moved)
		wantNoLitter(t, moved)
	}
}

func TestALostJournalIsDiscarded(t *testing.T) {
	store := t.TempDir()
	testenv.Check(t, os.RemoveAll(killWithStagedChunk(t, store, "--stage-dir", t.TempDir())))
	wantFailure(t, tryZarrfs(t, "run", "--rw", store, mountPoint(t), "--", "true"), 1, "is gone", "`zarrfs discard ")
	wantFailure(t, runAdvice(t, tryZarrfs(t, "check", store+"/a").stdout, "discard"), 0)
	zarrfs(t, "check", store)
	wantNoLitter(t, store)
}

func TestADamagedJournalFailsTheReplay(t *testing.T) {
	store := t.TempDir()
	data, _ := filepath.Glob(killWithStagedChunk(t, store) + "/data-*")
	for _, path := range data {
		testenv.Check(t, os.Truncate(path, 0))
	}
	wantFailure(t, tryZarrfs(t, "run", "--rw", store, mountPoint(t), "--", "true"), 1, "is damaged")
	wantFailure(t, runAdvice(t, tryZarrfs(t, "check", store).stdout, "discard"), 0)
	wantNoLitter(t, store)
}

func TestAJournalNeverReachesReplacedData(t *testing.T) {
	store := t.TempDir()
	killWithStagedChunk(t, store)
	fresh := filepath.Join(t.TempDir(), "a")
	testenv.WriteFiles(t, fresh, map[string][]byte{"zarr.json": readFile(t, store, "a/zarr.json")})
	zarrfs(t, "copy", "--overwrite", fresh, store+"/a")
	wantFailure(t, tryZarrfs(t, "replay", store), 1, "not replayed", "a/c/1")
	wantFailure(t, tryZarrfs(t, "cat", store, "a/c/1"), 1, "has no a/c/1")
	zarrfs(t, "check", store)
}

func TestAJournalOfABucketIsBoundToItsServerAndData(t *testing.T) {
	server := servers.MinIO(t)
	proxy, other := servers.Through(t, server.URL), servers.Through(t, server.URL)
	servers.Setenv(t, proxy.URL)
	store := server.Root + "/parent/store"
	killWithStagedChunk(t, store)

	t.Setenv("XDG_STATE_HOME", t.TempDir()) // as on another node
	for _, source := range []string{server.Root + "/parent", store + "/a"} {
		wantNoticed(t, source)
	}
	if listing := zarrfs(t, "ls", "-R", "--view", "store", store); strings.Contains(listing, ".zarrfs") {
		t.Errorf("the notices are shown:\n%s", listing)
	}
	wantFailure(t, tryZarrfs(t, "ls", store, ".zarrfs"), 1, "has no .zarrfs")
	servers.Setenv(t, other.URL)
	wantFailure(t, tryZarrfs(t, "replay", store), 1, "made for the server "+proxy.URL)
	servers.Setenv(t, proxy.URL)
	wantFailure(t, runAdvice(t, wantNoticed(t, store), "replay"), 0)
	wantReplayed(t, store)

	store = server.Root + "/replaced"
	killWithStagedChunk(t, store)
	fresh := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"zarr.json": emptyGroup, "a/zarr.json": zarrfs(t, "cat", "--view", "store", store, "a/zarr.json"),
	})
	zarrfs(t, "copy", "--overwrite", fresh, store)
	zarrfs(t, "check", store)
	wantFailure(t, tryZarrfs(t, "run", "--rw", store, mountPoint(t), "--", "true"), 0, "not replayed")
	wantFailure(t, tryZarrfs(t, "cat", store, "a/c/1"), 1, "has no a/c/1")

	// Without a notice nothing is acknowledged as durable.
	dir := mountSource(t, store, "--rw")
	proxy.Inject(func(r *http.Request) servers.Fault {
		if r.Method == http.MethodPut {
			return http.StatusForbidden
		}
		return servers.None
	})
	if writeDurably(dir+"/a/c/2", []byte("y"), false) == nil {
		t.Error("fsync succeeded although the store has no notice")
	}
	proxy.Inject(nil)
	testenv.Check(t, writeDurably(dir+"/a/c/2", []byte("y"), false))
}

// The store in testdata was left by a killed mount of the first release, which had
// stored "a", "b" and "c", and then staged "B", a deletion and "F".
func TestAJournalOfVersion1IsNoticedAndReplayed(t *testing.T) {
	store := filepath.Join(t.TempDir(), "old store")
	testenv.Check(t, os.CopyFS(store, os.DirFS("testdata/killed-v1")))
	journals, _ := filepath.Glob(store + "/.zarrfs/journal-*")
	testenv.Check(t, os.Chtimes(journals[0], time.Time{}, time.Now().Add(-time.Hour)))
	wantNoticed(t, filepath.Dir(store))
	wantFailure(t, runAdvice(t, wantNoticed(t, store+"/a"), "replay"), 0)
	if got := zarrfs(t, "cat", "--view", "files", store, "a.raw"); got != "aB\x00\x00\x00F\x00\x00" {
		t.Errorf("the array is %q", got)
	}
	wantNoLitter(t, store)
}

func TestAnotherUserSeesTheNoticeAndNotTheJournal(t *testing.T) {
	needRoot(t)
	shareTempDirs(t)
	store := t.TempDir()
	testenv.Check(t, os.Chmod(store, 0o755))
	journal := killWithStagedChunk(t, store)
	wantFailure(t, finish(t, asUser(nobody, "cat", journal+"/log")), 1, "denied")
	checked := finish(t, asUser(nobody, binary, "check", store))
	wantFailure(t, checked, 1)
	wantText(t, checked.stdout, "only the user root", "`zarrfs replay ")
}

func TestUmountFailsUntilTheStoreHasTheChanges(t *testing.T) {
	store := t.TempDir()
	dir := mountSource(t, store, "--rw", "--shards", "4")
	testenv.WriteFiles(t, dir, map[string]string{"a/zarr.json": plainArray(8)})
	testenv.WriteFiles(t, dir, map[string]string{"a/c/1": "staged"})
	eventually(t, "fusermount3 unmounts", func() bool { return exec.Command("fusermount3", "-u", dir).Run() == nil })
	if !bytes.Contains(readFile(t, store, "a/c/0"), []byte("staged")) {
		t.Error("the store lacks the chunk")
	}
}

func TestALazyUnmountEndsAMountThatCannotStore(t *testing.T) {
	store := t.TempDir()
	killWithStagedChunk(t, store)
	wider := bytes.Replace(readFile(t, store, "a/zarr.json"), []byte("uint8"), []byte("int8"), 1)
	testenv.WriteFiles(t, store, map[string][]byte{"a/zarr.json": wider})
	dir := mountSource(t, store, "--rw")
	report := statusOf(t, dir)
	wantFailure(t, finish(t, exec.Command("fusermount3", "-u", dir)), 1, "busy")
	testenv.Run(t, "fusermount3", "-uz", dir)
	eventually(t, "the journal is closed", func() bool {
		_, err := os.Stat(report.Staged.Journal + "/closed")
		return err == nil
	})
	wantFailure(t, tryZarrfs(t, "replay", store), 1, "conflict")
	zarrfs(t, "replay", "--keep", "store", store)
	wantNoLitter(t, store)
}

func TestAJournalOnAnotherHostIsNamed(t *testing.T) {
	const notice = "/.zarrfs/notice-TAG"
	store := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"zarr.json": emptyGroup,
		notice[1:]: `{"zarrfs_notice": 1, "journal": "/elsewhere/journal-a_b_c_1_1-TAG", "host": "node7", "user": "ada",
			"source": "s3://bucket/store", "dir": ""}`,
	})
	wantText(t, wantNoticed(t, store), "host node7", "`zarrfs replay --stage-dir /elsewhere s3://bucket/store`")
	// While the notice is being renewed, other mounts may write beside its owner.
	mount := []string{"run", "--rw", store, mountPoint(t), "--", "true"}
	wantFailure(t, tryZarrfs(t, mount...), 0, "host node7")
	testenv.Check(t, os.Chtimes(store+notice, time.Time{}, time.Now().Add(-time.Hour)))
	refused := tryZarrfs(t, mount...)
	wantFailure(t, refused, 1, "host node7")
	wantFailure(t, runAdvice(t, refused.stderr, "discard"), 0)
	wantNoLitter(t, store)
}

func TestASyncedMountLeavesNoNotice(t *testing.T) {
	store := t.TempDir()
	dir := mountSource(t, store, "--rw", "--shards", "4", "--stage-dir", t.TempDir())
	for _, array := range []string{"moved", "removed"} {
		testenv.WriteFiles(t, dir, map[string]string{array + "/zarr.json": plainArray(8)})
		testenv.WriteFiles(t, dir, map[string]string{array + "/c/1": "x"})
	}
	testenv.Check(t, os.Rename(dir+"/moved", dir+"/a"))
	testenv.Check(t, os.RemoveAll(dir+"/removed"))
	testenv.WriteFiles(t, dir, map[string]string{"a/c/2": "y"})
	zarrfs(t, "sync", dir)
	wantNoLitter(t, store)
	wantReplayed(t, store)
}
