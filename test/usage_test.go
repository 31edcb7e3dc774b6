//go:build integration

package test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
)

func demoClimate() string { return filepath.Join(testenv.Root(), "cmd/zarrfs/internal/demo/data/climate.zarr") }

func TestUsageMistakesNameTheWayOut(t *testing.T) {
	for line, want := range map[string]string{
		"mount --veiw files a b":       "there is no flag --veiw",
		"ls --veiw files a":            "there is no flag --veiw",
		"--view files mount a b":       "--view goes after the command",
		"ls --json a":                  "ls has no flag --json, which is for status, info",
		"run a b ls -l":                "run has no flag -l; if it is COMMAND's, put -- before",
		"ls --view file a":             `zarrfs: --view "file": choose one of`,
		"convert --codec lz4 a b":      `zarrfs: --codec "lz4": choose zstd`,
		"help nope":                    `there is no command "nope"`,
		"cat a":                        "usage: zarrfs cat [flags] SOURCE PATH",
		"info --layout shardedstore a": "--layout=shardedstore",
	} {
		wantFailure(t, tryZarrfs(t, strings.Fields(line)...), 2, want)
	}
	wantText(t, zarrfs(t, "copy", "a", "b", "--help"), "zarrfs copy")
	if joined, apart := zarrfs(t, "ls", "-lR", demoClimate()), zarrfs(t, "ls", "-l", "-R", demoClimate()); joined != apart {
		t.Errorf("ls -lR gives\n%s\nwant\n%s", joined, apart)
	}
}

func TestUsageOfAnUnfinishedSourceWarns(t *testing.T) {
	source, dir := filepath.Join(t.TempDir(), "half.zarr"), mountPoint(t)
	zarrfs(t, "convert", "--start", demoClimate(), source)
	const warning = "half.zarr is unfinished"
	wantFailure(t, tryZarrfs(t, "ls", source), 0, warning)
	wantFailure(t, tryZarrfs(t, "cat", source, "zarr.json"), 1, warning)
	wantFailure(t, tryZarrfs(t, "run", source, dir, "--", "true"), 0, warning)
	wantFailure(t, tryZarrfs(t, "mount", source, dir), 0, warning)
}

func TestUsageOfAMountPointWithFilesWarns(t *testing.T) {
	dir := mountPoint(t)
	if r := tryZarrfs(t, "run", demoClimate(), dir, "--", "true"); r != (result{}) {
		t.Errorf("on an empty mount point: %+v", r)
	}
	testenv.WriteFiles(t, dir, map[string]string{"notes.txt": "mine"})
	wantFailure(t, tryZarrfs(t, "mount", demoClimate(), dir), 0, "not empty")
}

func TestUsageOfAMissingStoreToWrite(t *testing.T) {
	wantFailure(t, tryZarrfs(t, "mount", "--rw", filepath.Join(t.TempDir(), "new.zarr"), mountPoint(t)), 1, "create it with mkdir")
}

func TestUsageOfInfo(t *testing.T) {
	wantFailure(t, tryZarrfs(t, "info", t.TempDir()), 0, "found no Zarr array or group")
	r := tryZarrfs(t, "info", "--array", "lat", demoClimate())
	if r.status != 0 || r.stderr != "" || !strings.Contains(r.stdout, "/lat ") || strings.Contains(r.stdout, "/lon ") {
		t.Errorf("info --array lat: %+v", r)
	}
}
