//go:build integration

package test

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/command/check"
	"github.com/zarrfs/zarrfs/internal/testenv"
)

func TestCheckPrintsTheDocumentedDigest(t *testing.T) {
	args, want := []string{"-W", "ignore", "check_digest.py"}, []string{}
	for _, name := range []string{"xarray-cf-v3", "v3-scalar-and-empty", "v3-strings-vlen"} {
		var report check.Report
		source := testenv.CaseSource(t, name)
		testenv.Check(t, json.Unmarshal([]byte(zarrfs(t, "check", "--json", source)), &report))
		for _, array := range report.Arrays {
			args, want = append(args, filepath.Join(source, array.Path)), append(want, array.Digest)
		}
	}
	if got := strings.Fields(testenv.Run(t, testenv.Python(t, "readers"), args...)); len(got) == 0 || !slices.Equal(got, want) {
		t.Errorf("for %q Python computes\n%q, but check printed\n%q", args[3:], got, want)
	}
}

func TestCheckFailsOnDamage(t *testing.T) {
	r := tryZarrfs(t, "check", testenv.CaseSource(t, "invalid-index-crc"))
	wantText(t, r.stdout, "FAILED: a/c/", "index", "no digest")
	if r.status != 1 || r.stderr != "" {
		t.Errorf("status %d, standard error %q", r.status, r.stderr)
	}
	wantFailure(t, tryZarrfs(t, "check", t.TempDir()), 1, "no Zarr array")
	wantFailure(t, tryZarrfs(t, "check"), 2, "usage")
}

func TestCheckShowsProgressOnATerminal(t *testing.T) {
	t.Setenv("ZARRFS", binary)
	t.Setenv("SOURCE", testenv.CaseSource(t, "xarray-cf-v3"))
	screen := testenv.Run(t, testenv.Program(t, "script"), "-qec", `"$ZARRFS" check "$SOURCE"`, filepath.Join(t.TempDir(), "screen"))
	wantText(t, screen, "checking", "0 problems")
	if strings.LastIndex(screen, "checking") > strings.Index(screen, "z1:") {
		t.Errorf("the bar was drawn over the report: %q", screen)
	}
}
