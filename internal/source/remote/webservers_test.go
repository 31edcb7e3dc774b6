//go:build integration

package remote_test

import (
	"bufio"
	"io"
	"os/exec"
	"regexp"
	"testing"

	"github.com/zarrfs/zarrfs/internal/source/remote"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store/storetest"
)

// Python's server has index pages, but neither ranges nor ETags. Rclone's has
// all three, and pages of another kind.
func TestOtherPeoplesWebServers(t *testing.T) {
	files := storetest.Sample()
	root := testenv.WriteFiles(t, t.TempDir(), files)
	for name, command := range map[string]*exec.Cmd{
		"python": exec.Command(testenv.Python(t, "readers"), "-u", "-m", "http.server", "--bind", "127.0.0.1", "--directory", root, "0"),
		"rclone": exec.Command(testenv.Program(t, "rclone"), "serve", "http", "--config", "/dev/null", "--addr", "127.0.0.1:0", root),
	} {
		t.Run(name, func(t *testing.T) {
			output, err := command.StdoutPipe()
			testenv.Check(t, err)
			command.Stderr = command.Stdout
			testenv.Check(t, command.Start())
			defer func() { _, _ = command.Process.Kill(), command.Wait() }()
			lines, url := bufio.NewScanner(output), ""
			for url == "" && lines.Scan() {
				url = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(lines.Text())
			}
			go func() { _, _ = io.Copy(io.Discard, output) }()
			storetest.Run(t, open(t, url, remote.Options{}), files)
		})
	}
}
