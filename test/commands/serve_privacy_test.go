//go:build integration

package commands_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

// startServing returns the process of `zarrfs serve` and its URL.
func startServing(t *testing.T, args ...string) (*os.Process, string) {
	server := e2e.Zarrfs(t, append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)
	url := e2e.ReadLine(t, e2e.Start(t, server))
	return server.Process, url
}

func TestServeAnswersOtherUsersOnlyIfAllowed(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("only root can be another user")
	}
	source := testenv.WriteFiles(t, t.TempDir(), byteArray("AAAA", "BBBB"))
	get := func(user uint32, url string) string {
		port := strings.Trim(url[strings.LastIndex(url, ":"):], ":/")
		client := e2e.Command(t, "bash", "-c", `exec 3<>/dev/tcp/127.0.0.1/$0; printf 'GET /1 HTTP/1.0\r\n\r\n' >&3; cat <&3`, port)
		client.Dir, client.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}}
		return string(testenv.Must(client.Output()))
	}
	_, private := startServing(t, source)
	_, shared := startServing(t, "--allow-other", source)
	e2e.WantText(t, get(0, private), "BBBB")
	e2e.WantText(t, get(e2e.Nobody, private), "only the user who started it")
	e2e.WantText(t, get(e2e.Nobody, shared), "BBBB")
}

func TestSecretsAreInNoCommandLineOrUsageError(t *testing.T) {
	t.Parallel()
	_, url := startServing(t, "--view", "store", testenv.WriteFiles(t, t.TempDir(), byteArray("AAAA", "BBBB")))
	url = strings.Replace(url, "://", "://me:SECRET@", 1) + "?sig=SECRET"
	process, _ := startServing(t, "--header", "X-Key: SECRET", url)
	line := string(testenv.Must(os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", process.Pid))))
	if strings.Contains(line, "SECRET") || !strings.Contains(line, "serve") {
		t.Errorf("the command line is %q", line)
	}
	for _, args := range [][]string{{url}, {"ls", "--view", url, "."}, {"ls", "--header X-Key: SECRET", "."}, {"mount", "-o", "header=X-Key: a,SECRET", ".", "."}} {
		output, err := e2e.Zarrfs(t, args...).CombinedOutput()
		if err == nil || strings.Contains(string(output), "SECRET") {
			t.Errorf("%q: %v: %s", args, err, output)
		}
	}
}
