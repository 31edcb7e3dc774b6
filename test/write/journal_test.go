//go:build integration

package write_test

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

// killWithStagedChunk makes the array "a" in source, and kills the mount once "x"
// has been synced as its chunk 1. It returns the journal.
func killWithStagedChunk(t testing.TB, source string, flags ...string) string {
	t.Helper()
	dir := e2e.Mount(t, source, append([]string{"--rw", "--shards", "4"}, flags...)...)
	testenv.WriteFiles(t, dir, map[string]string{"zarr.json": e2e.EmptyGroup, "a/zarr.json": e2e.PlainArray(8)})
	testenv.Check(t, os.MkdirAll(dir+"/a/c", 0o777))
	report := e2e.Status(t, dir)
	testenv.Check(t, writeDurably(dir+"/a/c/1", []byte("x"), false))
	killMount(t, report.PID)
	return report.Staged.Journal
}

// runAdvice gives a shell the command of that name which a message holds.
func runAdvice(t testing.TB, message, name string) e2e.Result {
	t.Helper()
	advice := regexp.MustCompile("`zarrfs (" + name + " [^`]*)`").FindStringSubmatch(message)
	if advice == nil {
		t.Fatalf("no %s command in:\n%s", name, message)
	}
	return e2e.Finish(t, e2e.Command(t, "sh", "-c", `"$0" `+advice[1], e2e.Binary(t)))
}

// wantNoticed checks that each command tells of a journal, and returns what check says.
func wantNoticed(t testing.TB, source string) string {
	t.Helper()
	e2e.WantExit(t, e2e.Try(t, "ls", source), 0, "`zarrfs replay ")
	e2e.WantExit(t, e2e.Try(t, "copy", source, t.TempDir()), 1, "`zarrfs replay ")
	checked := e2e.Try(t, "check", source)
	e2e.WantExit(t, checked, 1)
	return checked.Stdout
}

func wantReplayed(t testing.TB, source string) {
	t.Helper()
	if got := e2e.Run(t, "cat", source, "a/c/1"); got != "x" {
		t.Errorf("the chunk is %q", got)
	}
	e2e.Run(t, "check", source)
}

func TestAJournalIsNoticedByEveryWayToItsStore(t *testing.T) {
	t.Parallel()
	top, staging := t.TempDir(), filepath.Join(t.TempDir(), `the "stage"`)
	store := filepath.Join(top, "it's $here")
	testenv.Check(t, os.Mkdir(store, 0o777))
	killWithStagedChunk(t, store, "--stage-dir", staging)

	linked := testenv.WriteFiles(t, t.TempDir(), map[string]string{"zarr.json": e2e.EmptyGroup})
	testenv.Check(t, os.Symlink(store+"/a", linked+"/link"))
	for _, source := range []string{store, top, linked} {
		wantNoticed(t, source)
	}
	e2e.WantExit(t, e2e.Try(t, "info", "--attach", "b="+store+"/a", t.TempDir()), 0, "`zarrfs replay ")
	e2e.WantExit(t, e2e.Try(t, "replay", top), 1, "`zarrfs replay ")

	e2e.WantExit(t, runAdvice(t, wantNoticed(t, store+"/a"), "replay"), 0)
	wantReplayed(t, store)
	e2e.WantNoLeftovers(t, top)
	if left, _ := os.ReadDir(staging); len(left) > 0 {
		t.Errorf("the stage still has %v", left)
	}
}

func TestAWritableMountReplaysTheJournalsAroundAndWithinIt(t *testing.T) {
	t.Parallel()
	for _, mounted := range []string{"..", "a"} {
		store := filepath.Join(t.TempDir(), "store")
		testenv.Check(t, os.Mkdir(store, 0o777))
		killWithStagedChunk(t, store)
		e2e.Run(t, "run", "--rw", filepath.Join(store, mounted), e2e.MountPoint(t), "--", "true")
		wantReplayed(t, store)
		e2e.WantNoLeftovers(t, filepath.Dir(store))
	}
}

func TestAJournalOfACompositeIsNoticedInItsPart(t *testing.T) {
	t.Parallel()
	base, part := t.TempDir(), t.TempDir()
	killWithStagedChunk(t, base, "--attach", "a="+part)
	e2e.WantExit(t, runAdvice(t, wantNoticed(t, part), "replay"), 0)
	if got := e2e.Run(t, "cat", part, "c/1"); got != "x" {
		t.Errorf("the chunk is %q", got)
	}
	e2e.WantNoLeftovers(t, base)
	e2e.WantNoLeftovers(t, part)
}

func TestAMovedStoreGetsItsJournal(t *testing.T) {
	t.Parallel()
	for _, flags := range [][]string{nil, {"--stage-dir", t.TempDir()}} {
		store, moved := t.TempDir(), t.TempDir()+"/moved"
		killWithStagedChunk(t, store, flags...)
		testenv.Check(t, os.Rename(store, moved))
		e2e.WantText(t, wantNoticed(t, moved+"/a"), moved+"`")
		e2e.Run(t, "run", "--rw", moved, e2e.MountPoint(t), "--", "true")
		wantReplayed(t, moved)
		e2e.WantNoLeftovers(t, moved)
	}
}

func TestALostJournalIsDiscarded(t *testing.T) {
	t.Parallel()
	store := t.TempDir()
	testenv.Check(t, os.RemoveAll(killWithStagedChunk(t, store, "--stage-dir", t.TempDir())))
	e2e.WantExit(t, e2e.Try(t, "run", "--rw", store, e2e.MountPoint(t), "--", "true"), 1, "is gone", "`zarrfs discard ")
	e2e.WantExit(t, runAdvice(t, e2e.Try(t, "check", store+"/a").Stdout, "discard"), 0)
	e2e.Run(t, "check", store)
	e2e.WantNoLeftovers(t, store)
}

func TestADamagedJournalFailsTheReplay(t *testing.T) {
	t.Parallel()
	store := t.TempDir()
	data, _ := filepath.Glob(killWithStagedChunk(t, store) + "/data-*")
	for _, path := range data {
		testenv.Check(t, os.Truncate(path, 0))
	}
	e2e.WantExit(t, e2e.Try(t, "run", "--rw", store, e2e.MountPoint(t), "--", "true"), 1, "is damaged")
	e2e.WantExit(t, runAdvice(t, e2e.Try(t, "check", store).Stdout, "discard"), 0)
	e2e.WantNoLeftovers(t, store)
}

func TestAJournalNeverReachesReplacedData(t *testing.T) {
	t.Parallel()
	store := t.TempDir()
	killWithStagedChunk(t, store)
	fresh := filepath.Join(t.TempDir(), "a")
	testenv.WriteFiles(t, fresh, map[string][]byte{"zarr.json": e2e.ReadFile(t, store, "a/zarr.json")})
	e2e.Run(t, "copy", "--overwrite", fresh, store+"/a")
	e2e.WantExit(t, e2e.Try(t, "replay", store), 1, "not replayed", "a/c/1")
	e2e.WantExit(t, e2e.Try(t, "cat", store, "a/c/1"), 1, "has no a/c/1")
	e2e.Run(t, "check", store)
}

func TestAJournalOfABucketIsBoundToItsServerAndData(t *testing.T) {
	t.Parallel()
	server := e2e.MinIO(t)
	proxy, other := servers.Through(t, server.URL), servers.Through(t, server.URL)
	cloud := e2e.WithEndpoint(t, proxy.URL)
	store := server.Root + "/parent/store"
	killWithStagedChunk(cloud, store)

	cloud = e2e.WithEnv(cloud, "XDG_STATE_HOME="+t.TempDir()) // as on another node
	for _, source := range []string{server.Root + "/parent", store + "/a"} {
		wantNoticed(cloud, source)
	}
	if listing := e2e.Run(cloud, "ls", "-R", "--view", "store", store); strings.Contains(listing, ".zarrfs") {
		t.Errorf("the notices are shown:\n%s", listing)
	}
	e2e.WantExit(t, e2e.Try(cloud, "ls", store, ".zarrfs"), 1, "has no .zarrfs")
	e2e.WantExit(t, e2e.Try(e2e.WithEndpoint(cloud, other.URL), "replay", store), 1, "made for the server "+proxy.URL)
	e2e.WantExit(t, runAdvice(cloud, wantNoticed(cloud, store), "replay"), 0)
	wantReplayed(cloud, store)

	store = server.Root + "/replaced"
	killWithStagedChunk(cloud, store)
	fresh := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"zarr.json": e2e.EmptyGroup, "a/zarr.json": e2e.Run(cloud, "cat", "--view", "store", store, "a/zarr.json"),
	})
	e2e.Run(cloud, "copy", "--overwrite", fresh, store)
	e2e.Run(cloud, "check", store)
	e2e.WantExit(t, e2e.Try(cloud, "run", "--rw", store, e2e.MountPoint(t), "--", "true"), 0, "not replayed")
	e2e.WantExit(t, e2e.Try(cloud, "cat", store, "a/c/1"), 1, "has no a/c/1")

	// Without a notice nothing is acknowledged as durable.
	dir := e2e.Mount(cloud, store, "--rw")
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
	t.Parallel()
	store := filepath.Join(t.TempDir(), "old store")
	testenv.Check(t, os.CopyFS(store, os.DirFS("testdata/killed-v1")))
	journals, _ := filepath.Glob(store + "/.zarrfs/journal-*")
	testenv.Check(t, os.Chtimes(journals[0], time.Time{}, time.Now().Add(-time.Hour)))
	wantNoticed(t, filepath.Dir(store))
	e2e.WantExit(t, runAdvice(t, wantNoticed(t, store+"/a"), "replay"), 0)
	if got := e2e.Run(t, "cat", "--view", "files", store, "a.raw"); got != "aB\x00\x00\x00F\x00\x00" {
		t.Errorf("the array is %q", got)
	}
	e2e.WantNoLeftovers(t, store)
}

func TestAnotherUserSeesTheNoticeAndNotTheJournal(t *testing.T) {
	t.Parallel()
	e2e.NeedRoot(t)
	e2e.ShareTempDirs(t)
	store := t.TempDir()
	testenv.Check(t, os.Chmod(store, 0o755))
	journal := killWithStagedChunk(t, store)
	e2e.WantExit(t, e2e.Finish(t, e2e.AsUser(t, e2e.Nobody, "cat", journal+"/log")), 1, "denied")
	checked := e2e.Finish(t, e2e.AsUser(t, e2e.Nobody, e2e.Binary(t), "check", store))
	e2e.WantExit(t, checked, 1)
	e2e.WantText(t, checked.Stdout, "only the user root", "`zarrfs replay ")
}

func TestUmountFailsUntilTheStoreHasTheChanges(t *testing.T) {
	t.Parallel()
	store := t.TempDir()
	dir := e2e.Mount(t, store, "--rw", "--shards", "4")
	testenv.WriteFiles(t, dir, map[string]string{"a/zarr.json": e2e.PlainArray(8)})
	testenv.WriteFiles(t, dir, map[string]string{"a/c/1": "staged"})
	e2e.Eventually(t, "fusermount3 unmounts", func() bool { return e2e.Command(t, "fusermount3", "-u", dir).Run() == nil })
	if !bytes.Contains(e2e.ReadFile(t, store, "a/c/0"), []byte("staged")) {
		t.Error("the store lacks the chunk")
	}
}

func TestALazyUnmountEndsAMountThatCannotStore(t *testing.T) {
	t.Parallel()
	store := t.TempDir()
	killWithStagedChunk(t, store)
	wider := bytes.Replace(e2e.ReadFile(t, store, "a/zarr.json"), []byte("uint8"), []byte("int8"), 1)
	testenv.WriteFiles(t, store, map[string][]byte{"a/zarr.json": wider})
	dir := e2e.Mount(t, store, "--rw")
	report := e2e.Status(t, dir)
	e2e.WantExit(t, e2e.Finish(t, e2e.Command(t, "fusermount3", "-u", dir)), 1, "busy")
	e2e.Output(t, "fusermount3", "-uz", dir)
	e2e.Eventually(t, "the journal is closed", func() bool {
		_, err := os.Stat(report.Staged.Journal + "/closed")
		return err == nil
	})
	e2e.WantExit(t, e2e.Try(t, "replay", store), 1, "conflict")
	e2e.Run(t, "replay", "--keep", "store", store)
	e2e.WantNoLeftovers(t, store)
}

func TestAJournalOnAnotherHostIsNamed(t *testing.T) {
	t.Parallel()
	const notice = "/.zarrfs/notice-TAG"
	store := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"zarr.json": e2e.EmptyGroup,
		notice[1:]: `{"zarrfs_notice": 1, "journal": "/elsewhere/journal-a_b_c_1_1-TAG", "host": "node7", "user": "ada",
			"source": "s3://bucket/store", "dir": ""}`,
	})
	e2e.WantText(t, wantNoticed(t, store), "host node7", "`zarrfs replay --stage-dir /elsewhere s3://bucket/store`")
	// While the notice is being renewed, other mounts may write beside its owner.
	mount := []string{"run", "--rw", store, e2e.MountPoint(t), "--", "true"}
	e2e.WantExit(t, e2e.Try(t, mount...), 0, "host node7")
	testenv.Check(t, os.Chtimes(store+notice, time.Time{}, time.Now().Add(-time.Hour)))
	refused := e2e.Try(t, mount...)
	e2e.WantExit(t, refused, 1, "host node7")
	e2e.WantExit(t, runAdvice(t, refused.Stderr, "discard"), 0)
	e2e.WantNoLeftovers(t, store)
}

func TestASyncedMountLeavesNoNotice(t *testing.T) {
	t.Parallel()
	store := t.TempDir()
	dir := e2e.Mount(t, store, "--rw", "--shards", "4", "--stage-dir", t.TempDir())
	for _, array := range []string{"moved", "removed"} {
		testenv.WriteFiles(t, dir, map[string]string{array + "/zarr.json": e2e.PlainArray(8)})
		testenv.WriteFiles(t, dir, map[string]string{array + "/c/1": "x"})
	}
	testenv.Check(t, os.Rename(dir+"/moved", dir+"/a"))
	testenv.Check(t, os.RemoveAll(dir+"/removed"))
	testenv.WriteFiles(t, dir, map[string]string{"a/c/2": "y"})
	e2e.Run(t, "sync", dir)
	e2e.WantNoLeftovers(t, store)
	wantReplayed(t, store)
}

func TestAJournalAboveOrBelowTheSourceStopsACopyOrAWrite(t *testing.T) {
	t.Parallel()
	top := testenv.WriteFiles(t, t.TempDir(), map[string]string{"zarr.json": e2e.EmptyGroup, "g/zarr.json": e2e.EmptyGroup, "g/other/zarr.json": e2e.PlainArray(8)})
	store := filepath.Join(top, "g")
	dir := e2e.Mount(t, store, "--rw", "--shards", "4")
	testenv.WriteFiles(t, dir, map[string]string{"a/zarr.json": e2e.PlainArray(8)})
	pid := e2e.Status(t, dir).PID
	testenv.WriteFiles(t, dir, map[string]string{"a/c/1": "x"})
	killMount(t, pid)
	e2e.WantExit(t, e2e.Try(t, "copy", top, t.TempDir()), 1, "journal")
	e2e.WantExit(t, e2e.Try(t, "convert", filepath.Join(store, "a"), t.TempDir()), 1, "journal")
	e2e.Run(t, "convert", filepath.Join(store, "other"), t.TempDir())

	rows := e2e.Run(t, "rows", filepath.Join(store, "other"))
	write := func(array, dest string) e2e.Result {
		command := e2e.Zarrfs(t, "write", "--array", array, dest)
		command.Stdin = strings.NewReader(rows)
		return e2e.Finish(t, command)
	}
	e2e.WantExit(t, e2e.Try(t, "rows", filepath.Join(store, "a")), 0, "journal")
	e2e.WantExit(t, write("g/a", top), 1, "journal")
	e2e.WantExit(t, write("/", filepath.Join(store, "a")), 1, "journal")
	e2e.WantExit(t, write("other", store), 0)
}

func TestAJournalInAStageDirStopsACopyOrAWrite(t *testing.T) {
	t.Parallel()
	store := testenv.WriteFiles(t, t.TempDir(), map[string]string{"zarr.json": e2e.EmptyGroup, "other/zarr.json": e2e.PlainArray(8)})
	staging := t.TempDir()
	rows := e2e.Run(t, "rows", filepath.Join(store, "other"))
	write := func(array string) e2e.Result {
		command := e2e.Zarrfs(t, "write", "--stage-dir", staging, "--array", array, store)
		command.Stdin = strings.NewReader(rows)
		return e2e.Finish(t, command)
	}
	dir := e2e.Mount(t, store, "--rw", "--shards", "4", "--stage-dir", staging)
	testenv.WriteFiles(t, dir, map[string]string{"a/zarr.json": e2e.PlainArray(8)})
	pid := e2e.Status(t, dir).PID
	testenv.WriteFiles(t, dir, map[string]string{"a/c/1": "x"})
	killMount(t, pid)
	for _, command := range []string{"copy", "convert"} {
		e2e.WantExit(t, e2e.Try(t, command, "--stage-dir", staging, store, t.TempDir()), 1, "journal")
	}
	e2e.WantExit(t, write("a"), 1, "journal")
	e2e.WantExit(t, write("other"), 0)

	e2e.Run(t, "run", "--rw", "--stage-dir", staging, store, e2e.MountPoint(t), "--", "true")
	copied := t.TempDir()
	e2e.Run(t, "copy", "--stage-dir", staging, store, copied)
	if got := e2e.Run(t, "cat", "--view", "chunks", copied, "a/c/1"); got != "x" {
		t.Errorf("the copy holds %q", got)
	}
}
