//go:build integration

package commands_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestEveryCommandsHelpHasAnExample(t *testing.T) {
	t.Parallel()
	rows := regexp.MustCompile(`(?m)^   ([a-z]+)(, [a-z]+)?  `).FindAllStringSubmatch(e2e.Run(t, "--help"), -1)
	if len(rows) < 18 {
		t.Errorf("the help lists only %q", rows)
	}
	for _, row := range rows {
		name := row[1]
		if _, example, _ := strings.Cut(e2e.Run(t, name, "--help"), "Example"); !strings.Contains(example, "zarrfs "+name) {
			t.Errorf("the help of %s has no example", name)
		}
	}
}

func demoClimate() string {
	return filepath.Join(testenv.Root(), "cmd/zarrfs/internal/demo/data/climate.zarr")
}

func TestUsageMistakesNameTheWayOut(t *testing.T) {
	t.Parallel()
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
		e2e.WantExit(t, e2e.Try(t, strings.Fields(line)...), 2, want)
	}
	e2e.WantText(t, e2e.Run(t, "copy", "a", "b", "--help"), "zarrfs copy")
	if joined, apart := e2e.Run(t, "ls", "-lR", demoClimate()), e2e.Run(t, "ls", "-l", "-R", demoClimate()); joined != apart {
		t.Errorf("ls -lR gives\n%s\nwant\n%s", joined, apart)
	}
}

func TestUsageOfAnUnfinishedSourceWarns(t *testing.T) {
	t.Parallel()
	source, dir := filepath.Join(t.TempDir(), "half.zarr"), e2e.MountPoint(t)
	e2e.Run(t, "convert", "--start", demoClimate(), source)
	const warning = "half.zarr is unfinished"
	e2e.WantExit(t, e2e.Try(t, "ls", source), 0, warning)
	e2e.WantExit(t, e2e.Try(t, "cat", source, "zarr.json"), 1, warning)
	e2e.WantExit(t, e2e.Try(t, "run", source, dir, "--", "true"), 0, warning)
	e2e.WantExit(t, e2e.Try(t, "mount", source, dir), 0, warning)
}

func TestUsageOfAMountPointWithFilesWarns(t *testing.T) {
	t.Parallel()
	dir := e2e.MountPoint(t)
	if r := e2e.Try(t, "run", demoClimate(), dir, "--", "true"); r != (e2e.Result{}) {
		t.Errorf("on an empty mount point: %+v", r)
	}
	testenv.WriteFiles(t, dir, map[string]string{"notes.txt": "mine"})
	e2e.WantExit(t, e2e.Try(t, "mount", demoClimate(), dir), 0, "not empty")
}

func TestUsageOfAMissingStoreToWrite(t *testing.T) {
	t.Parallel()
	e2e.WantExit(t, e2e.Try(t, "mount", "--rw", filepath.Join(t.TempDir(), "new.zarr"), e2e.MountPoint(t)), 1, "create it with mkdir")
}

func TestUsageOfInfo(t *testing.T) {
	t.Parallel()
	e2e.WantExit(t, e2e.Try(t, "info", t.TempDir()), 0, "found no Zarr array or group")
	r := e2e.Try(t, "info", "--array", "lat", demoClimate())
	if r.Status != 0 || r.Stderr != "" || !strings.Contains(r.Stdout, "/lat ") || strings.Contains(r.Stdout, "/lon ") {
		t.Errorf("info --array lat: %+v", r)
	}
}
