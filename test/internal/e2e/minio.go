package e2e

import (
	"fmt"
	"path/filepath"
	"sync"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
)

// sharedMinIO is started by the first test that asks for it, and stopped by [Main].
var sharedMinIO struct {
	mu      sync.Mutex
	server  *servers.Server
	buckets int
}

// MinIO returns a new, empty bucket. MinIO is slow to start, so the tests of a
// package share one, and must not stop it.
func MinIO(t testing.TB) *servers.Server {
	t.Helper()
	program := testenv.Program(t, "minio")
	sharedMinIO.mu.Lock()
	defer sharedMinIO.mu.Unlock()
	if sharedMinIO.server == nil {
		server, err := servers.StartMinIO(program, filepath.Join(scratch(), "minio"))
		testenv.Check(t, err)
		sharedMinIO.server = server
	}
	sharedMinIO.buckets++
	url, bucket := sharedMinIO.server.URL, fmt.Sprint("bucket-", sharedMinIO.buckets)
	testenv.Check(t, servers.MakeBucket(url, bucket))
	return &servers.Server{URL: url, Root: "s3://" + bucket}
}

// stopMinIO is called once all tests have ended.
func stopMinIO() {
	if sharedMinIO.server != nil {
		sharedMinIO.server.Stop()
	}
}
