package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
)

// testdata/version1 has what the first release left of interrupted runs, whose
// source was /tmp/v1/source and had files of this time.
var version1Time = time.Unix(1700000000, 0)

// version1EmptyDirs belong to the fixture too, but git keeps no empty directory.
var version1EmptyDirs = []string{
	"convert/.zarrfs/partial", "copy/.zarrfs/partial", "copy.zip.unfinished/partial", "shared/.zarrfs/partial",
	"shared/.zarrfs/run/partial-4c34444545485733585255515a4d475243564a33454a5132594c",
}

// unpackVersion1 makes a copy of the fixture the working directory. A marker has a
// digest of the source's path, which is the one thing that is changed.
func unpackVersion1(t *testing.T) {
	dir := testenv.Must(filepath.EvalSymlinks(t.TempDir()))
	testenv.Check(t, os.CopyFS(dir, os.DirFS("testdata/version1")))
	t.Chdir(dir)
	for _, empty := range version1EmptyDirs {
		testenv.Check(t, os.Mkdir(empty, 0o777))
	}
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	t.Setenv("GOMEMLIMIT", "off")
	digest := func(path string) []byte {
		sum := sha256.Sum256([]byte(path))
		slices.Reverse(sum[:8])
		return fmt.Appendf(nil, "%x", sum[:8])
	}
	testenv.Check(t, filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == "unfinished.json" {
			marker := bytes.Replace(testenv.Must(os.ReadFile(path)), digest("/tmp/v1/source"), digest(dir+"/source"), 1)
			err = os.WriteFile(path, marker, 0o666)
		}
		return errors.Join(err, os.Chtimes(path, version1Time, version1Time))
	}))
}

func TestWhatVersion1StoredResumesAndOpens(t *testing.T) {
	for result, commands := range map[string][]string{
		"copy":     {"copy --resume source copy"},
		"copy.zip": {"copy --resume source copy.zip"},
		"convert":  {"convert --resume --chunks 4 --no-shards source convert"},
		"shared":   {"convert --part 1/2 source shared", "convert --finish source shared"},
		"write":    {"write --finish write"},

		"split/parts.yaml": nil, // a finished composite, with its layout file
	} {
		t.Run(result, func(t *testing.T) {
			unpackVersion1(t)
			stdin := os.Stdin
			os.Stdin = testenv.Must(os.Open("rows1.arrows"))
			defer func() { os.Stdin = stdin }()
			for _, command := range append(commands, "copy --view files --formats raw "+result+" values") {
				if status := run(t.Context(), strings.Fields("zarrfs "+command)); status != 0 {
					t.Fatalf("%s: status %d", command, status)
				}
			}
			if got := string(testenv.Must(os.ReadFile("values/a.raw"))); got != "0x1x2x3x" {
				t.Errorf("the values are %q", got)
			}
		})
	}
}
