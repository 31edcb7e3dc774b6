//go:build integration

package commands_test

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestCheckPrintsTheDocumentedDigest(t *testing.T) {
	t.Parallel()
	args, want := []string{"-W", "ignore", "check_digest.py"}, []string{}
	for _, name := range []string{"xarray-cf-v3", "v3-scalar-and-empty", "v3-strings-vlen"} {
		var report struct {
			Arrays []struct{ Path, Digest string }
		}
		source := testenv.CaseSource(t, name)
		testenv.Check(t, json.Unmarshal([]byte(e2e.Run(t, "check", "--json", source)), &report))
		for _, array := range report.Arrays {
			args, want = append(args, filepath.Join(source, array.Path)), append(want, array.Digest)
		}
	}
	if got := strings.Fields(e2e.Python(t, "readers", args...)); len(got) == 0 || !slices.Equal(got, want) {
		t.Errorf("for %q Python computes\n%q, but check printed\n%q", args[3:], got, want)
	}
}

func TestCheckFailsOnDamage(t *testing.T) {
	t.Parallel()
	r := e2e.Try(t, "check", testenv.CaseSource(t, "invalid-index-crc"))
	e2e.WantText(t, r.Stdout, "FAILED: a/c/", "index", "no digest")
	if r.Status != 1 || r.Stderr != "" {
		t.Errorf("status %d, standard error %q", r.Status, r.Stderr)
	}
	e2e.WantExit(t, e2e.Try(t, "check", t.TempDir()), 1, "no Zarr array")
	e2e.WantExit(t, e2e.Try(t, "check"), 2, "usage")
}

func TestCheckShowsProgressOnATerminal(t *testing.T) {
	t.Parallel()
	shell := e2e.WithEnv(t, "ZARRFS="+e2e.Binary(t), "SOURCE="+testenv.CaseSource(t, "xarray-cf-v3"))
	screen := e2e.Tool(shell, "script", "-qec", `"$ZARRFS" check "$SOURCE"`, filepath.Join(t.TempDir(), "screen"))
	e2e.WantText(t, screen, "checking", "0 problems")
	if strings.LastIndex(screen, "checking") > strings.Index(screen, "z1:") {
		t.Errorf("the bar was drawn over the report: %q", screen)
	}
}
