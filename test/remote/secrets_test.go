//go:build integration

package remote_test

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestSecretsShowNowhere(t *testing.T) {
	t.Parallel()
	const secret = "hunter2"
	source, chunks := noisyShard(t, 1, 64, 20_000)
	proxy := servers.Through(t, servers.Web(t, servers.Files(source, true)))
	url := strings.Replace(proxy.URL, "//", "//me:"+secret+"@", 1) + "/?sig=" + secret
	flags := []string{"--header", "X-Key: a,b " + secret, "--timeout", "100ms", "--cache-dir", t.TempDir()}
	dir := e2e.Mount(t, url, flags...)
	wantChunks(t, dir, chunks, 0)
	requests, _ := proxy.Take()
	for _, r := range requests {
		if _, password, _ := r.BasicAuth(); password != secret || r.URL.RawQuery != "sig="+secret || r.Header.Get("X-Key") != "a,b "+secret {
			t.Errorf("sent %s with %v", r.URL, r.Header)
		}
	}
	proxy.Inject(servers.Always(servers.Reset))
	e2e.WantErrno(t, chunkPath(dir, 30), syscall.EIO)
	proxy.Inject(servers.Always(401))
	for place, text := range map[string]string{
		"log": e2e.Log(t, dir), "status": e2e.Run(t, "status", dir) + e2e.Run(t, "status", "--json", dir),
		"mount table":  string(e2e.ReadFile(t, "/proc/self/mountinfo")),
		"failed mount": e2e.Try(t, append([]string{"mount", url, e2e.MountPoint(t)}, flags...)...).Stderr,
		"failed ls":    e2e.Try(t, "ls", url).Stderr,
	} {
		if strings.Contains(text, secret) || !strings.Contains(text, proxy.URL) {
			t.Errorf("the %s shows the secret, or not the server:\n%s", place, text)
		}
	}
}

func TestSecretsDoNotFollowARedirect(t *testing.T) {
	t.Parallel()
	const secret = "hunter2"
	source, chunks := noisyShard(t, 1, 64, 20_000)
	elsewhere := servers.Through(t, servers.Web(t, servers.Files(source, true)))
	home := servers.Web(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, elsewhere.URL+r.URL.RequestURI(), http.StatusTemporaryRedirect)
	}))
	url := strings.Replace(home, "//", "//me:"+secret+"@", 1) + "/?sig=" + secret
	wantChunks(t, e2e.Mount(t, url, "--header", "X-Key: "+secret, "--header", "Cookie: a="+secret), chunks, 7)
	requests, _ := elsewhere.Take()
	for _, r := range requests {
		if sent := fmt.Sprint(r.URL, r.Header); strings.Contains(sent, secret) || strings.Contains(sent, "Authorization") {
			t.Errorf("the other host got %s", sent)
		}
	}
}

func TestARemoteLayoutCannotNameLocalPaths(t *testing.T) {
	t.Parallel()
	local := e2e.SampleStore(t)
	url := servers.Web(t, servers.Files(testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"path.yaml": "zarrfs: 1\nbase: " + local, "url.yaml": "zarrfs: 1\nbase: file://" + local, "home.yaml": "zarrfs: 1\nbase: ~/a",
	}), true))
	for _, name := range []string{"path.yaml", "url.yaml", "home.yaml"} {
		e2e.WantExit(t, e2e.Try(t, "mount", url+"/"+name, e2e.MountPoint(t)), 1, name, "local")
	}
}
