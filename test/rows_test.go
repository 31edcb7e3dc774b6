//go:build integration

package test

import (
	"encoding/json"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
)

func TestTheCorpusSurvivesRowsAndWrite(t *testing.T) {
	useReleaseBuild(t)
	manifest := filepath.Join(testenv.CorpusDir(), "manifest.json")
	var problems map[string]string
	output := testenv.Run(t, testenv.Python(t, "readers"), "-B", "-W", "ignore", "rows_corpus.py", binary, manifest, t.TempDir())
	testenv.Check(t, json.Unmarshal([]byte(output), &problems))
	corpus := testenv.Corpus(t)
	for _, c := range corpus.Cases {
		if problem, tried := problems[c.Name]; !tried || problem != "" {
			t.Errorf("%s: %s", c.Name, problem)
		}
	}
	for _, c := range corpus.Invalid {
		if r := tryZarrfs(t, "rows", c.Source); r.status != 1 {
			t.Errorf("%s: status %d", c.Name, r.status)
		}
	}
}

func TestRowsFromAServerThatDoesNotList(t *testing.T) {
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
	t.Setenv("ZARRFS_ARGS", `["--header", "Authorization: secret"]`)
	if zarrfs(t, "rows", files("xarray-cf-v3")) != zarrfs(t, "rows", testenv.CaseSource(t, "xarray-cf-v3")) {
		t.Error("consolidated metadata over HTTP gave other rows")
	}
	unlisted := files("v3-strings-vlen")
	wantFailure(t, tryZarrfs(t, "rows", unlisted), 1, "--array")
	for _, c := range testenv.Corpus(t).Cases {
		if c.Name == "v3-strings-vlen" && zarrfs(t, "rows", unlisted, "--array", c.Arrays[0].Path) != zarrfs(t, "rows", c.Source, "--array", c.Arrays[0].Path) {
			t.Error("a named array over HTTP gave other rows")
		}
	}
}

func TestWriteEndsOnASignalWhileItWaitsForRows(t *testing.T) {
	stream, dest := zarrfs(t, "rows", testenv.CaseSource(t, "xarray-cf-v3")), t.TempDir()
	command := exec.CommandContext(t.Context(), binary, "write", "--create", dest)
	input, err := command.StdinPipe()
	testenv.Check(t, err)
	testenv.Check(t, command.Start())
	_, err = io.WriteString(input, stream[:len(stream)-8])
	testenv.Check(t, err)
	eventually(t, "an array is begun", func() bool {
		begun, _ := filepath.Glob(filepath.Join(dest, "*", ".zarrfs-unfinished.json"))
		return len(begun) > 0
	})
	testenv.Check(t, command.Process.Signal(syscall.SIGTERM))
	_ = command.Wait()
	if command.ProcessState.ExitCode() != 1 {
		t.Errorf("it ended with %v", command.ProcessState)
	}
	wantFailure(t, tryZarrfs(t, "rows", dest), 1, "no Zarr array")
}
