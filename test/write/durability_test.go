//go:build integration

package write_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

// A dialect is how a writable view has the array "a", whose chunks are single elements.
type dialect struct {
	view string
	// chunkDir is the directory of its chunks.
	chunkDir string
	metadata func(chunks int) map[string]string
}

func v2Array(chunks int) string {
	return fmt.Sprintf(`{"zarr_format": 2, "shape": [%d], "chunks": [1], "dtype": "|u1", "fill_value": 0,
		"order": "C", "compressor": null, "filters": null}`, chunks)
}

func inEachDialect(t *testing.T, test func(*testing.T, dialect)) {
	for _, d := range []dialect{
		{"chunks", "a/c/", func(chunks int) map[string]string { return map[string]string{"a/zarr.json": e2e.PlainArray(chunks)} }},
		{"v2", "a/", func(chunks int) map[string]string { return map[string]string{"a/.zarray": v2Array(chunks)} }},
	} {
		t.Run(d.view, func(t *testing.T) { test(t, d) })
	}
}

func TestKillsLoseNoSyncedByte(t *testing.T) { inEachDialect(t, killWriters) }

func killWriters(t *testing.T, d dialect) {
	const chunks, writers, rounds = 24, 3, 12
	store, dir, random := t.TempDir(), e2e.MountPoint(t), rand.New(rand.NewPCG(7, 7))
	flags := []string{"mount", store, dir, "--rw", "--view", d.view, "--shards", "4", "--stage-size", "256K"}
	key := func(i int) string {
		if i >= chunks {
			return "a/file" + strconv.Itoa(i)
		}
		return d.chunkDir + strconv.Itoa(i)
	}
	var synced, tried [chunks + writers]int
	check := func(files map[string][]byte, oldest func(int) int) {
		t.Helper()
		for i := range synced {
			version := versionOf(t, files, key(i), i)
			if version < oldest(i) || version > tried[i] {
				t.Fatalf("%s has version %d, but %d was synced", key(i), version, synced[i])
			}
		}
	}
	e2e.Run(t, flags...)
	testenv.WriteFiles(t, dir, d.metadata(chunks))
	testenv.Check(t, os.MkdirAll(filepath.Join(dir, d.chunkDir), 0o777))
	for kill := range sized(rounds, 200) {
		pid := e2e.Status(t, dir).PID
		// Each round lets the writers come one key further before the kill, so that
		// all keys get written, however slow the machine is.
		var running, underWay sync.WaitGroup
		underWay.Add(writers)
		for writer := range writers {
			running.Go(func() {
				ready := sync.OnceFunc(underWay.Done)
				defer ready()
				for step := 0; ; step++ {
					if step == kill%rounds {
						ready()
					}
					i := (writer + step*writers) % len(synced)
					tried[i]++
					if writeDurably(filepath.Join(dir, key(i)), versionedContent(i, tried[i]), tried[i]%2 == 0) != nil {
						return
					}
					synced[i] = tried[i]
				}
			})
		}
		underWay.Wait()
		time.Sleep(time.Duration(random.IntN(150_000)) * time.Microsecond)
		killMount(t, pid)
		running.Wait()
		if kill%4 == 0 { // every shard is whole, even before the replay
			check(e2e.ReadTree(t, mountReadOnly(t, store, dir)), func(int) int { return 0 })
			e2e.Run(t, "unmount", dir)
		}
		if kill%4 == 1 {
			e2e.Run(t, "unmount", dir)
			e2e.Run(t, "replay", store)
		}
		e2e.Run(t, flags...)
		check(e2e.ReadTree(t, dir), func(i int) int { return synced[i] })
	}
	e2e.Run(t, "unmount", dir)
	e2e.WantNoLeftovers(t, store)
	check(e2e.ReadTree(t, mountReadOnly(t, store, dir)), func(i int) int { return max(synced[i], 1) })
}

// versionedContent returns the bytes of one version of the key with the number i.
func versionedContent(i, version int) []byte {
	return bytes.Repeat(fmt.Appendf(nil, "%d.%d ", i, version), 500+version%7*900)
}

// versionOf returns which whole version of key is in files, or 0 if it is absent.
func versionOf(t *testing.T, files map[string][]byte, key string, i int) (version int) {
	t.Helper()
	data, found := files[key]
	if !found {
		return 0
	}
	_, _ = fmt.Sscanf(string(data), "%d.%d", new(int), &version)
	if !bytes.Equal(data, versionedContent(i, version)) {
		t.Fatalf("%s is torn", key)
	}
	return version
}

func mountReadOnly(t *testing.T, store, dir string) string {
	t.Helper()
	e2e.Run(t, "mount", store, dir)
	return dir
}

func TestConflictsAreKeptAndReported(t *testing.T) {
	t.Parallel()
	inEachDialect(t, makeConflict)
}

func makeConflict(t *testing.T, d dialect) {
	store, flags := t.TempDir(), []string{"--rw", "--view", d.view, "--shards", "8"}
	first, second := e2e.Mount(t, store, flags...), e2e.Mount(t, store, flags...)
	testenv.WriteFiles(t, first, d.metadata(8))
	pid := e2e.Status(t, first).PID
	testenv.WriteFiles(t, first, map[string]string{d.chunkDir + "0": "staged", d.chunkDir + "1": "alone"})
	killMount(t, pid)
	testenv.WriteFiles(t, second, map[string]string{d.chunkDir + "0": "newer", d.chunkDir + "2": "beside"})
	e2e.Run(t, "unmount", second)

	e2e.WantText(t, e2e.Try(t, "info", store).Stderr, "is waiting with 2 changes")
	e2e.WantText(t, e2e.Try(t, "mount", store, second).Stderr, "is waiting")
	e2e.WantErrno(t, second+"/.zarrfs", syscall.ENOENT)
	for _, command := range []string{"copy", "convert"} {
		e2e.WantExit(t, e2e.Try(t, command, store, t.TempDir()+"/copy"), 1, "is waiting")
	}
	e2e.WantExit(t, e2e.Try(t, "convert", store, t.TempDir()+"/converted"), 1, "is waiting")
	e2e.WantExit(t, e2e.Try(t, "run", "--rw", store, first, "--", "true"), 1, "conflict", d.chunkDir+"0")
	chunk := func(i string) string { return e2e.Run(t, "cat", store, d.chunkDir+i) }
	if got := chunk("0") + chunk("1") + chunk("2"); got != "neweralonebeside" {
		t.Errorf("after the replay: %q", got)
	}
	e2e.Run(t, "mount", "--rw", store, first)
	e2e.WantExit(t, e2e.Try(t, "sync", first), 1, "conflict", d.chunkDir+"0")
	e2e.Run(t, "sync", "--keep", "staged", first)
	e2e.Run(t, "unmount", first)
	if got := chunk("0"); got != "staged" {
		t.Errorf("after keeping the staged chunk: %q", got)
	}
	e2e.WantNoLeftovers(t, store)
}

func TestManyChunksTakeFewInodes(t *testing.T) {
	const perShard = 1000
	chunks, store := sized(5000, 100_000), t.TempDir()
	dir := e2e.Mount(e2e.WithReleaseBuild(t), store, "--rw", "--shards", strconv.Itoa(perShard), "--stage-size", "1M")
	testenv.WriteFiles(t, dir, map[string]string{"a/zarr.json": e2e.PlainArray(chunks)})
	testenv.Check(t, os.MkdirAll(filepath.Join(dir, "a/c"), 0o777))
	for n, i := range rand.New(rand.NewPCG(1, 1)).Perm(chunks) {
		testenv.Check(t, os.WriteFile(fmt.Sprintf("%s/a/c/%d", dir, i), bytes.Repeat([]byte{byte(i)}, 300), 0o666))
		if n%100 != 0 {
			continue
		}
		others := 0
		_ = filepath.WalkDir(store, func(path string, _ os.DirEntry, _ error) error {
			if _, err := strconv.Atoi(filepath.Base(path)); err != nil {
				others++
			}
			return nil
		})
		if others > 100 {
			t.Fatalf("%d inodes beside the shards", others)
		}
	}
	e2e.Run(t, "unmount", dir)
	stored := e2e.ReadTree(t, store)
	for shard := range chunks / perShard {
		if size := len(stored["a/c/"+strconv.Itoa(shard)]); size != perShard*(300+16)+4 {
			t.Errorf("shard %d has %d bytes", shard, size)
		}
	}
}

func TestAFullDiskKeepsWhatWasStaged(t *testing.T) { inEachDialect(t, fillDisk) }

func fillDisk(t *testing.T, d dialect) {
	for _, elsewhere := range []bool{false, true} {
		store, dir := t.TempDir(), e2e.MountPoint(t)
		if err := syscall.Mount("tmpfs", store, "tmpfs", 0, "size=1m"); err != nil {
			t.Skipf("a small disk needs root: %v", err)
		}
		t.Cleanup(func() { _ = syscall.Unmount(store, syscall.MNT_DETACH) })
		flags := []string{"mount", store, dir, "--rw", "--view", d.view, "--shards", "4", "--stage-size", "1M"}
		if elsewhere {
			flags = append(flags, "--stage-dir", t.TempDir())
		}
		e2e.Run(t, flags...)
		testenv.WriteFiles(t, dir, d.metadata(100))
		testenv.Check(t, os.MkdirAll(filepath.Join(dir, d.chunkDir), 0o777))
		want := map[string][]byte{}
		for i := 0; ; i++ {
			key, data := d.chunkDir+strconv.Itoa(i), bytes.Repeat([]byte{byte(i)}, 100_000)
			if err := os.WriteFile(filepath.Join(dir, key), data, 0o666); errors.Is(err, syscall.ENOSPC) {
				break
			} else if err != nil {
				t.Fatal(err)
			}
			want[key] = data
		}
		if elsewhere {
			e2e.WantExit(t, e2e.Try(t, "unmount", dir), 1, "still staged", "no space left")
		}
		testenv.Check(t, syscall.Mount("tmpfs", store, "tmpfs", syscall.MS_REMOUNT, "size=16m"))
		e2e.Run(t, "unmount", dir)
		got := e2e.ReadTree(t, mountReadOnly(t, store, dir))
		e2e.Run(t, "unmount", dir)
		for key, data := range want {
			if !bytes.Equal(got[key], data) {
				t.Errorf("%s has %d bytes", key, len(got[key]))
			}
		}
		if len(got) != len(want)+1 {
			t.Errorf("%d files, but %d chunks were written whole", len(got), len(want))
		}
	}
}
