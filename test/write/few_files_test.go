//go:build integration

package write_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestAYearOfHourlyAppendsLeavesAHandfulOfFiles(t *testing.T) {
	t.Parallel()
	inEachDialect(t, func(t *testing.T, d dialect) {
		const hours = 8760
		store := t.TempDir()
		dir := e2e.Mount(e2e.WithReleaseBuild(t), store, "--rw", "--view", d.view, "--shard-size", "64M")
		want := map[string]byte{}
		for hour := 0; hour < hours; hour += sized(73, 1) {
			key := d.chunkDir + strconv.Itoa(hour)
			want[key] = byte(hour)
			testenv.WriteFiles(t, dir, d.metadata(hour+1))
			testenv.WriteFiles(t, dir, map[string]string{key: string([]byte{want[key]})})
		}
		e2e.Run(t, "unmount", dir)
		if stored := e2e.ReadTree(t, store); len(stored) != 6 {
			t.Errorf("%d files, want the metadata and five shards", len(stored))
		}
		shown := e2e.ReadTree(t, mountReadOnly(t, store, dir))
		for key, value := range want {
			if !bytes.Equal(shown[key], []byte{value}) {
				t.Errorf("%s is %v", key, shown[key])
			}
		}
	})
}

func TestCopiedTreesArePacked(t *testing.T) {
	t.Parallel()
	sources := map[string]map[string]string{
		"chunks": {"zarr.json": e2e.EmptyGroup, "a/zarr.json": strings.NewReplacer("[20]", "[5, 4]", "[1]", "[1, 1]").Replace(e2e.PlainArray(20))},
		"v2": {
			".zgroup": `{"zarr_format": 2}`, "a/.zattrs": `{"units": "K"}`,
			"a/.zarray": strings.NewReplacer("[20]", "[5, 4]", "[1]", "[1, 1]").Replace(v2Array(20)),
		},
	}
	for view, files := range sources {
		for i := range 20 {
			files[fmt.Sprintf(map[string]string{"chunks": "a/c/%d/%d", "v2": "a/%d.%d"}[view], i/4, i%4)] = string(rune('a' + i))
		}
		source, store := testenv.WriteFiles(t, t.TempDir(), files), t.TempDir()
		dir := e2e.Mount(t, store, "--rw", "--view", view, "--shards", "3,4")
		copiers := map[string]string{
			"cp":       `cp -r "$1" "$2"`,
			"forwards": `mkdir "$2" && cd "$1" && find . -type f | LC_ALL=C sort | tar -c -T - | tar -x -C "$2"`,
			"reversed": `mkdir "$2" && cd "$1" && find . -type f | LC_ALL=C sort -r | tar -c -T - | tar -x -C "$2"`,
		}
		if _, err := exec.LookPath("rsync"); err == nil {
			copiers["rsync"] = `rsync -a "$1/" "$2"`
		}
		for name, script := range copiers {
			e2e.Output(t, "/bin/sh", "-c", script, "sh", source, filepath.Join(dir, name))
		}
		e2e.Run(t, "unmount", dir)
		e2e.WantNoLeftovers(t, store)
		shown := e2e.ReadTree(t, mountReadOnly(t, store, dir))
		for name := range copiers {
			if stored := e2e.ReadTree(t, filepath.Join(store, name)); len(stored) != 4 {
				t.Errorf("%s to the %s view leaves %d files, want two documents and two shards", name, view, len(stored))
			}
			for key, want := range files {
				if got := shown[name+"/"+key]; len(want) == 1 && string(got) != want {
					t.Errorf("%s to the %s view: %s is %q", name, view, key, got)
				}
			}
		}
	}
}

func TestFlagsWithoutEffectSaySo(t *testing.T) {
	t.Parallel()
	store := t.TempDir()
	dir := e2e.Mount(t, store, "--rw", "--shards", "t=4,typo=4", "--shards", "x/a=4", "--shards", "old=4")
	testenv.WriteFiles(t, dir, map[string]string{"x/a/zarr.json": e2e.PlainArray(8), "old/.zarray": v2Array(8)})

	testenv.Check(t, os.Mkdir(dir+"/own", 0o777))
	if err := os.WriteFile(dir+"/own/zarr.json", e2e.ShardedArray("8", "4", "2"), 0o666); !errors.Is(err, syscall.EINVAL) {
		t.Errorf("describing shards gave %v", err)
	}
	e2e.WantText(t, e2e.Log(t, dir), "--view store", "/own=4", "v.encoding.pop('shards', None)")

	result := e2e.Try(t, "unmount", dir)
	e2e.WantExit(t, result, 0, "--shards t=4 has matched no array", "--shards typo=4 has", "/old gets no shards", "--view v2")
	if strings.Contains(result.Stderr, "x/a=4") {
		t.Errorf("a flag that had its effect is named: %s", result.Stderr)
	}
	result = e2e.Try(t, "run", "--rw", "--shards", "a=4,x/a=2", store, dir, "--", "sed", "-i", "s/uint8/&/", dir+"/x/a/zarr.json")
	e2e.WantExit(t, result, 0, "--shards a=4 has matched no array", "/x/a keeps the shards [4]")
}
