//go:build integration

package commands_test

import (
	"encoding/json"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestTheCorpusSurvivesRowsAndWrite(t *testing.T) {
	t.Parallel()
	manifest := filepath.Join(testenv.CorpusDir(), "manifest.json")
	var problems map[string]string
	output := e2e.Python(t, "readers", "-W", "ignore", "rows_corpus.py", e2e.Binary(t), manifest, t.TempDir())
	testenv.Check(t, json.Unmarshal([]byte(output), &problems))
	corpus := testenv.Corpus(t)
	for _, c := range corpus.Cases {
		if problem, tried := problems[c.Name]; !tried || problem != "" {
			t.Errorf("%s: %s", c.Name, problem)
		}
	}
	for _, c := range corpus.Invalid {
		if r := e2e.Try(t, "rows", c.Source); r.Status != 1 {
			t.Errorf("%s: status %d", c.Name, r.Status)
		}
	}
}

func TestRowsFromAServerThatDoesNotList(t *testing.T) {
	t.Parallel()
	files := func(name string) string {
		dir := testenv.CaseSource(t, name)
		return servers.Web(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/") || r.Header.Get("Authorization") != "secret" {
				http.NotFound(w, r)
				return
			}
			http.ServeFile(w, r, filepath.Join(dir, r.URL.Path))
		}))
	}
	authorized := e2e.WithEnv(t, `ZARRFS_ARGS=["--header", "Authorization: secret"]`)
	if e2e.Run(authorized, "rows", files("xarray-cf-v3")) != e2e.Run(authorized, "rows", testenv.CaseSource(t, "xarray-cf-v3")) {
		t.Error("consolidated metadata over HTTP gave other rows")
	}
	unlisted := files("v3-strings-vlen")
	e2e.WantExit(t, e2e.Try(authorized, "rows", unlisted), 1, "--array")
	for _, c := range testenv.Corpus(t).Cases {
		if c.Name == "v3-strings-vlen" && e2e.Run(authorized, "rows", unlisted, "--array", c.Arrays[0].Path) != e2e.Run(authorized, "rows", c.Source, "--array", c.Arrays[0].Path) {
			t.Error("a named array over HTTP gave other rows")
		}
	}
}

func TestWriteEndsOnASignalWhileItWaitsForRows(t *testing.T) {
	t.Parallel()
	stream, dest := e2e.Run(t, "rows", testenv.CaseSource(t, "xarray-cf-v3")), t.TempDir()
	command := e2e.Zarrfs(t, "write", "--create", dest)
	input, err := command.StdinPipe()
	testenv.Check(t, err)
	testenv.Check(t, command.Start())
	_, err = io.WriteString(input, stream[:len(stream)-8])
	testenv.Check(t, err)
	e2e.Eventually(t, "an array is begun", func() bool {
		begun, _ := filepath.Glob(filepath.Join(dest, "*", ".zarrfs-unfinished.json"))
		return len(begun) > 0
	})
	testenv.Check(t, command.Process.Signal(syscall.SIGTERM))
	_ = command.Wait()
	if command.ProcessState.ExitCode() != 1 {
		t.Errorf("it ended with %v", command.ProcessState)
	}
	e2e.WantExit(t, e2e.Try(t, "rows", dest), 1, "no Zarr array")
}
