//go:build integration

package write_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/posixtest"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestPOSIX(t *testing.T) {
	// docs/writing.md lists these.
	refused := strings.Fields("SymlinkReadlink SetattrSymlink OpenSymlinkRace XAttr XAttrLarge Tmpfile FcntlFlockLocksFile")
	for _, view := range []string{"store", "chunks"} {
		dir := e2e.Mount(t, t.TempDir(), "--rw", "--view", view)
		for name, check := range posixtest.All {
			if !slices.Contains(refused, name) {
				testenv.Check(t, os.Mkdir(filepath.Join(dir, name), 0o777))
				t.Run(view+"/"+name, func(t *testing.T) { check(t, filepath.Join(dir, name)) })
			}
		}
	}
}

func TestWritingIsRefused(t *testing.T) {
	t.Parallel()
	store, dir := t.TempDir(), e2e.MountPoint(t)
	for _, flags := range [][]string{{"--view", "v2", "--array", "a"}, {"--view", "files"}, {"--slice", "0=:1"}, {"--chunks", "1"}} {
		e2e.WantExit(t, e2e.Try(t, append([]string{"mount", "--rw", store, dir}, flags...)...), 2, "--rw")
	}
	for options, want := range map[string]error{"rw": syscall.EROFS, "rw,writable": nil} {
		e2e.Run(t, "mount", store, dir, "-o", options)
		if err := os.WriteFile(dir+"/file", nil, 0o666); !errors.Is(err, want) {
			t.Errorf("-o %s: %v", options, err)
		}
		e2e.Run(t, "unmount", dir)
	}
	e2e.ReadFile(t, store, "file")
}

func TestShellTools(t *testing.T) {
	t.Parallel()
	store := testenv.WriteFiles(t, t.TempDir(), map[string]string{"plain.json": e2e.PlainArray(8)})
	dir := e2e.MountPoint(t)
	e2e.Run(t, "run", "--rw", "--shards", "4", store, dir, "--", "sh", "-c", `set -e; cd "$0"
		mkdir a; cat plain.json > a/zarr.json; mkdir a/c; printf one > a/c/0; printf more >> a/c/0
		sed -i 's/"fill_value"/"attributes": {"k": 1}, &/' a/zarr.json
		mv a/zarr.json a/backup; cp a/backup a/zarr.json; rm a/backup
		printf two > a/c/1.tmp; mv a/c/1.tmp a/c/5; ln a/c/5 a/c/6; truncate -s 2 a/c/0
		mv a b; tar -cf - b | (mkdir copy; tar -C copy -xf -); diff -r b copy/b; rm -r copy`, dir)
	chunk := func(i string) string { return e2e.Run(t, "cat", store, "b/c/"+i) }
	if got := chunk("0") + chunk("5") + chunk("6"); got != "ontwotwo" || len(e2e.ReadTree(t, store)) != 4 {
		t.Errorf("chunks %q, and %d files in the store", got, len(e2e.ReadTree(t, store)))
	}
	e2e.WantText(t, string(e2e.ReadFile(t, store, "b/zarr.json")), "sharding_indexed", `"k": 1`)
}

// Programs that copy a tree make each directory, and write a group before its arrays.
func TestATreeIsCopiedInFromTheTop(t *testing.T) {
	t.Parallel()
	store := t.TempDir()
	dir := e2e.Mount(t, store, "--rw", "--shards", "4")
	put := func(key, text string) { testenv.Check(t, os.WriteFile(filepath.Join(dir, key), []byte(text), 0o666)) }
	mkdir := func(key string) { testenv.Check(t, os.Mkdir(filepath.Join(dir, key), 0o777)) }
	mkdir("g")
	put("g/zarr.json", fmt.Sprintf(`{"zarr_format": 3, "node_type": "group", "consolidated_metadata":
		{"kind": "inline", "must_understand": false, "metadata": {"a": %[1]s, "b": %[1]s}}}`, e2e.PlainArray(8)))
	for _, array := range []string{"g/a", "temporary"} {
		mkdir(array)
		put(array+"/zarr.json", e2e.PlainArray(8))
		mkdir(array + "/c")
		put(array+"/c/1", "x")
		testenv.Check(t, os.RemoveAll(filepath.Join(dir, array, "c")))
		mkdir(array + "/c")
		put(array+"/c/5", "y")
	}
	testenv.Check(t, os.Rename(filepath.Join(dir, "temporary"), filepath.Join(dir, "g/b")))
	e2e.Run(t, "sync", dir)
	if entries, _ := os.ReadDir(dir); len(entries) != 1 || string(e2e.ReadFile(t, dir, "g/b/c/5")) != "y" {
		t.Errorf("after the move there is %v", entries)
	}
	if group := e2e.ReadFile(t, store, "g/zarr.json"); bytes.Count(group, []byte("sharding_indexed")) != 2 {
		t.Errorf("the consolidated metadata lacks shards: %s", group)
	}
}
