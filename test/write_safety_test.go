//go:build integration

package test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hanwen/go-fuse/v2/posixtest"

	"github.com/zarrfs/zarrfs/internal/testenv"
)

// plainArray is the metadata of that many chunks. Nothing here decodes them.
func plainArray(chunks int) string {
	return fmt.Sprintf(`{"zarr_format": 3, "node_type": "array", "shape": [%d], "data_type": "uint8", "fill_value": 0,
		"chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [1]}},
		"chunk_key_encoding": {"name": "default"}, "codecs": [{"name": "bytes"}]}`, chunks)
}

// sized returns the full size of a test if ZARRFS_LONG is set.
func sized(short, full int) int {
	if os.Getenv("ZARRFS_LONG") != "" {
		return full
	}
	return short
}

func killMount(t *testing.T, pid int) {
	t.Helper()
	testenv.Check(t, syscall.Kill(pid, syscall.SIGKILL))
	eventually(t, "the mount has died", func() bool {
		tasks, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
		_, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
		return err != nil && len(tasks) <= 1
	})
}

func writeDurably(path string, data []byte, viaTemporary bool) error {
	name := path
	if viaTemporary {
		name += ".__lock"
	}
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Write(data); err != nil {
		return err
	}
	if err := file.Sync(); err != nil || !viaTemporary {
		return err
	}
	if err := os.Rename(name, path); err != nil {
		return err
	}
	parent, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer parent.Close()
	return parent.Sync()
}

func TestKillsLoseNoSyncedByte(t *testing.T) {
	const chunks, writers = 24, 3
	store, dir, random := t.TempDir(), mountPoint(t), rand.New(rand.NewPCG(7, 7))
	flags := []string{"mount", store, dir, "--rw", "--shards", "4", "--stage-size", "256K"}
	key := func(i int) string {
		if i >= chunks {
			return "a/file" + strconv.Itoa(i)
		}
		return "a/c/" + strconv.Itoa(i)
	}
	content := func(i, version int) []byte {
		return bytes.Repeat(fmt.Appendf(nil, "%d.%d ", i, version), 500+version%7*900)
	}
	var synced, tried [chunks + writers]int
	check := func(files map[string][]byte, oldest func(int) int) {
		t.Helper()
		for i := range synced {
			version := 0
			if data, found := files[key(i)]; found {
				_, _ = fmt.Sscanf(string(data), "%d.%d", new(int), &version)
				if !bytes.Equal(data, content(i, version)) {
					t.Fatalf("%s is torn", key(i))
				}
			}
			if version < oldest(i) || version > tried[i] {
				t.Fatalf("%s has version %d, but %d was synced", key(i), version, synced[i])
			}
		}
	}
	zarrfs(t, flags...)
	testenv.WriteFiles(t, dir, map[string]string{"a/zarr.json": plainArray(chunks)})
	testenv.Check(t, os.MkdirAll(filepath.Join(dir, "a/c"), 0o777))
	for kill := range sized(12, 200) {
		pid := statusOf(t, dir).PID
		var running sync.WaitGroup
		for writer := range writers {
			running.Go(func() {
				for i := writer; ; i = (i + writers) % len(synced) {
					tried[i]++
					if writeDurably(filepath.Join(dir, key(i)), content(i, tried[i]), tried[i]%2 == 0) != nil {
						return
					}
					synced[i] = tried[i]
				}
			})
		}
		time.Sleep(time.Duration(random.IntN(150_000)) * time.Microsecond)
		killMount(t, pid)
		running.Wait()
		if kill%4 == 0 { // every shard is whole, even before the replay
			check(readTree(t, mountReadOnly(t, store, dir)), func(int) int { return 0 })
			zarrfs(t, "unmount", dir)
		}
		zarrfs(t, flags...)
		check(readTree(t, dir), func(i int) int { return synced[i] })
	}
	zarrfs(t, "unmount", dir)
	wantNoLitter(t, store)
	check(readTree(t, mountReadOnly(t, store, dir)), func(i int) int { return max(synced[i], 1) })
}

func mountReadOnly(t *testing.T, store, dir string) string {
	t.Helper()
	zarrfs(t, "mount", store, dir)
	return dir
}

func TestConflictsAreKeptAndReported(t *testing.T) {
	store, flags := t.TempDir(), []string{"--rw", "--shards", "8"}
	first, second := mountSource(t, store, flags...), mountSource(t, store, flags...)
	testenv.WriteFiles(t, first, map[string]string{"a/zarr.json": plainArray(8)})
	pid := statusOf(t, first).PID
	testenv.WriteFiles(t, first, map[string]string{"a/c/0": "staged", "a/c/1": "alone"})
	killMount(t, pid)
	testenv.WriteFiles(t, second, map[string]string{"a/c/0": "newer", "a/c/2": "beside"})
	zarrfs(t, "unmount", second)

	wantText(t, tryZarrfs(t, "info", store).stderr, "is waiting with 2 changes")
	wantText(t, tryZarrfs(t, "mount", store, second).stderr, "is waiting")
	wantErrno(t, second+"/.zarrfs", syscall.ENOENT)
	for _, command := range []string{"copy", "convert"} {
		wantFailure(t, tryZarrfs(t, command, store, t.TempDir()+"/copy"), 1, "is waiting")
	}
	wantFailure(t, tryZarrfs(t, "convert", store, t.TempDir()+"/converted"), 1, "is waiting")
	wantFailure(t, tryZarrfs(t, "run", "--rw", store, first, "--", "true"), 1, "conflict", "a/c/0")
	chunk := func(i string) string { return zarrfs(t, "cat", store, "a/c/"+i) }
	if got := chunk("0") + chunk("1") + chunk("2"); got != "neweralonebeside" {
		t.Errorf("after the replay: %q", got)
	}
	zarrfs(t, "mount", "--rw", store, first)
	wantFailure(t, tryZarrfs(t, "sync", first), 1, "conflict", "a/c/0")
	zarrfs(t, "sync", "--keep", "staged", first)
	zarrfs(t, "unmount", first)
	if got := chunk("0"); got != "staged" {
		t.Errorf("after keeping the staged chunk: %q", got)
	}
	wantNoLitter(t, store)
}

func TestManyChunksTakeFewInodes(t *testing.T) {
	useReleaseBuild(t)
	const perShard = 1000
	chunks, store := sized(5000, 100_000), t.TempDir()
	dir := mountSource(t, store, "--rw", "--shards", strconv.Itoa(perShard), "--stage-size", "1M")
	testenv.WriteFiles(t, dir, map[string]string{"a/zarr.json": plainArray(chunks)})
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
	zarrfs(t, "unmount", dir)
	stored := readTree(t, store)
	for shard := range chunks / perShard {
		if size := len(stored["a/c/"+strconv.Itoa(shard)]); size != perShard*(300+16)+4 {
			t.Errorf("shard %d has %d bytes", shard, size)
		}
	}
}

func TestAFullDiskKeepsWhatWasStaged(t *testing.T) {
	for _, elsewhere := range []bool{false, true} {
		store, dir := t.TempDir(), mountPoint(t)
		if err := syscall.Mount("tmpfs", store, "tmpfs", 0, "size=1m"); err != nil {
			t.Skipf("a small disk needs root: %v", err)
		}
		t.Cleanup(func() { _ = syscall.Unmount(store, syscall.MNT_DETACH) })
		flags := []string{"mount", store, dir, "--rw", "--shards", "4", "--stage-size", "1M"}
		if elsewhere {
			flags = append(flags, "--stage-dir", t.TempDir())
		}
		zarrfs(t, flags...)
		testenv.WriteFiles(t, dir, map[string]string{"a/zarr.json": plainArray(100)})
		testenv.Check(t, os.MkdirAll(filepath.Join(dir, "a/c"), 0o777))
		want := map[string][]byte{}
		for i := 0; ; i++ {
			key, data := "a/c/"+strconv.Itoa(i), bytes.Repeat([]byte{byte(i)}, 100_000)
			if err := os.WriteFile(filepath.Join(dir, key), data, 0o666); errors.Is(err, syscall.ENOSPC) {
				break
			} else if err != nil {
				t.Fatal(err)
			}
			want[key] = data
		}
		if elsewhere {
			wantFailure(t, tryZarrfs(t, "unmount", dir), 1, "still staged", "no space left")
		}
		testenv.Check(t, syscall.Mount("tmpfs", store, "tmpfs", syscall.MS_REMOUNT, "size=16m"))
		zarrfs(t, "unmount", dir)
		got := readTree(t, mountReadOnly(t, store, dir))
		zarrfs(t, "unmount", dir)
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

func TestPOSIX(t *testing.T) {
	// docs/writing.md lists these.
	refused := strings.Fields("SymlinkReadlink SetattrSymlink OpenSymlinkRace XAttr XAttrLarge Tmpfile FcntlFlockLocksFile")
	for _, view := range []string{"store", "chunks"} {
		dir := mountSource(t, t.TempDir(), "--rw", "--view", view)
		for name, check := range posixtest.All {
			if !slices.Contains(refused, name) {
				testenv.Check(t, os.Mkdir(filepath.Join(dir, name), 0o777))
				t.Run(view+"/"+name, func(t *testing.T) { check(t, filepath.Join(dir, name)) })
			}
		}
	}
}

func TestWritingIsRefused(t *testing.T) {
	store, dir := t.TempDir(), mountPoint(t)
	for _, flags := range [][]string{{"--view", "v2"}, {"--view", "files"}, {"--slice", "0=:1"}, {"--chunks", "1"}} {
		wantFailure(t, tryZarrfs(t, append([]string{"mount", "--rw", store, dir}, flags...)...), 2, "--rw")
	}
	for options, want := range map[string]error{"rw": syscall.EROFS, "rw,writable": nil} {
		zarrfs(t, "mount", store, dir, "-o", options)
		if err := os.WriteFile(dir+"/file", nil, 0o666); !errors.Is(err, want) {
			t.Errorf("-o %s: %v", options, err)
		}
		zarrfs(t, "unmount", dir)
	}
	readFile(t, store, "file")
}

func TestShellTools(t *testing.T) {
	store := testenv.WriteFiles(t, t.TempDir(), map[string]string{"plain.json": plainArray(8)})
	dir := mountPoint(t)
	zarrfs(t, "run", "--rw", "--shards", "4", store, dir, "--", "sh", "-c", `set -e; cd "$0"
		mkdir a; cat plain.json > a/zarr.json; mkdir a/c; printf one > a/c/0; printf more >> a/c/0
		sed -i 's/"fill_value"/"attributes": {"k": 1}, &/' a/zarr.json
		mv a/zarr.json a/backup; cp a/backup a/zarr.json; rm a/backup
		printf two > a/c/1.tmp; mv a/c/1.tmp a/c/5; ln a/c/5 a/c/6; truncate -s 2 a/c/0
		mv a b; tar -cf - b | (mkdir copy; tar -C copy -xf -); diff -r b copy/b; rm -r copy`, dir)
	chunk := func(i string) string { return zarrfs(t, "cat", store, "b/c/"+i) }
	if got := chunk("0") + chunk("5") + chunk("6"); got != "ontwotwo" || len(readTree(t, store)) != 4 {
		t.Errorf("chunks %q, and %d files in the store", got, len(readTree(t, store)))
	}
	wantText(t, string(readFile(t, store, "b/zarr.json")), "sharding_indexed", `"k": 1`)
}
