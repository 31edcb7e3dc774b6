//go:build integration

package test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
)

// startServing returns the process of `zarrfs serve` and its URL.
func startServing(t *testing.T, args ...string) (*os.Process, string) {
	server := exec.Command(binary, append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)
	output := testenv.Must(server.StdoutPipe())
	testenv.Check(t, server.Start())
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	return server.Process, strings.TrimSpace(testenv.Must(bufio.NewReader(output).ReadString('\n')))
}

func TestServeAnswersOtherUsersOnlyIfAllowed(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can be another user")
	}
	source := testenv.WriteFiles(t, t.TempDir(), byteArray("AAAA", "BBBB"))
	get := func(user uint32, url string) string {
		port := strings.Trim(url[strings.LastIndex(url, ":"):], ":/")
		client := exec.Command("bash", "-c", `exec 3<>/dev/tcp/127.0.0.1/$0; printf 'GET /1 HTTP/1.0\r\n\r\n' >&3; cat <&3`, port)
		client.Dir, client.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}}
		return string(testenv.Must(client.Output()))
	}
	const nobody = 65534
	_, private := startServing(t, source)
	_, shared := startServing(t, "--allow-other", source)
	wantText(t, get(0, private), "BBBB")
	wantText(t, get(nobody, private), "only the user who started it")
	wantText(t, get(nobody, shared), "BBBB")
}

func TestSecretsAreInNoCommandLineOrUsageError(t *testing.T) {
	_, url := startServing(t, "--view", "store", testenv.WriteFiles(t, t.TempDir(), byteArray("AAAA", "BBBB")))
	url = strings.Replace(url, "://", "://me:SECRET@", 1) + "?sig=SECRET"
	process, _ := startServing(t, "--header", "X-Key: SECRET", url)
	line := string(testenv.Must(os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", process.Pid))))
	if strings.Contains(line, "SECRET") || !strings.Contains(line, "serve") {
		t.Errorf("the command line is %q", line)
	}
	for _, args := range [][]string{{url}, {"ls", "--view", url, "."}, {"ls", "--header X-Key: SECRET", "."}, {"mount", "-o", "header=X-Key: a,SECRET", ".", "."}} {
		output, err := exec.Command(binary, args...).CombinedOutput()
		if err == nil || strings.Contains(string(output), "SECRET") {
			t.Errorf("%q: %v: %s", args, err, output)
		}
	}
}
