package servers

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
)

// MinIO runs MinIO until the test ends.
func MinIO(t testing.TB) *Server { return run(t, StartMinIO, testenv.Program(t, "minio")) }

// FakeGCS runs fake-gcs-server until the test ends.
func FakeGCS(t testing.TB) *Server {
	return run(t, StartFakeGCS, testenv.Program(t, "fake-gcs-server"))
}

// Azurite runs Azure's emulator until the test ends.
func Azurite(t testing.TB) *Server {
	node := testenv.Node(t)
	testenv.NeedNetworkNamespace(t)
	return run(t, func(azurite, dir string) (*Server, error) { return StartAzurite(node, azurite, dir) }, testenv.Unpacked(t, "azurite"))
}

// Ceph runs Ceph until the test ends. It is slow to start, so give it many subtests.
func Ceph(t testing.TB) *Server { return run(t, StartCeph, testenv.Unpacked(t, "ceph")) }

func run(t testing.TB, start func(program, dir string) (*Server, error), program string) *Server {
	t.Helper()
	server, err := start(program, t.TempDir())
	testenv.Check(t, err)
	t.Cleanup(server.Stop)
	return server
}

// Web serves handler until the test ends, and returns its URL.
func Web(t testing.TB, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

// Through returns a proxy for the server at url, which runs until the test ends.
func Through(t testing.TB, url string) *Proxy {
	t.Helper()
	proxy, err := NewProxy(url)
	testenv.Check(t, err)
	t.Cleanup(proxy.Close)
	return proxy
}

// Setenv applies [Env] until the test ends.
func Setenv(t testing.TB, endpoint string) {
	for _, setting := range Env(endpoint) {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
}
