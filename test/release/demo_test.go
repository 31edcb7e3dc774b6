//go:build integration

package release_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestDemo(t *testing.T) {
	t.Parallel()
	testenv.NeedFUSE(t)
	scratch := t.TempDir()
	demo := e2e.Zarrfs(t, "demo")
	demo.Env = append(demo.Env, "TMPDIR="+scratch)
	output := e2e.Start(t, demo)
	var suggestions []string
	for line := ""; !strings.Contains(line, "Ctrl-C"); {
		var err error
		line, err = output.ReadString('\n')
		testenv.Check(t, err)
		if strings.HasPrefix(line, "  ") {
			suggestions = append(suggestions, line)
		}
	}
	testenv.Program(t, "ncdump")
	testenv.Program(t, "gdalinfo")
	try := e2e.Command(t, "sh", "-e", "-c", strings.Join(suggestions, ""))
	try.Env = append(try.Env, "PATH="+filepath.Dir(e2e.Binary(t))+":"+filepath.Dir(testenv.Python(t, "readers"))+":"+os.Getenv("PATH"))
	tried := e2e.Finish(t, try)
	e2e.WantExit(t, tried, 0)
	e2e.WantText(t, tried.Stdout, "chunks/climate/temperature/c/11/1/1", "image.ome.tif", "float temperature(time, lat, lon)", "Size is 72, 36")

	testenv.Check(t, demo.Process.Signal(syscall.SIGINT))
	_, _ = io.Copy(io.Discard, output)
	testenv.Check(t, demo.Wait())
	if leftovers, _ := os.ReadDir(scratch); len(leftovers) > 0 {
		t.Errorf("left behind: %v", leftovers)
	}
	e2e.WantText(t, e2e.Run(t, "demo", "--", "ls", "chunks/cells"), "zarr.json")
}
