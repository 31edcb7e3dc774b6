//go:build integration

package remote_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func wantTraffic(t *testing.T, proxy *servers.Proxy, what string, maxRequests int, maxBytes int64) {
	t.Helper()
	requests, sent := proxy.Take()
	var lines []string
	for _, r := range requests {
		lines = append(lines, fmt.Sprint(r.Method, " ", r.URL, " ", r.Header.Get("Range")))
	}
	if all := strings.Join(lines, "\n"); len(requests) > maxRequests || sent > maxBytes || strings.Contains(all, "HEAD") {
		t.Errorf("%s took %d requests and %d bytes, want at most %d and %d:\n%s", what, len(requests), sent, maxRequests, maxBytes, all)
	}
	t.Logf("%s: %d requests, %d bytes", what, len(requests), sent)
}

func TestRequestsThroughAMountOfS3(t *testing.T) {
	t.Parallel()
	const count, size, indexSize = 512, 64 << 10, 512*16 + 4
	source, chunks := noisyShard(t, 1, count, size)
	server := e2e.MinIO(t)
	rcloneMinIO(t, server.URL, "copy", source, rcloneRoot(server)+"/a.zarr")
	proxy := servers.Through(t, server.URL)
	cloud := e2e.WithEndpoint(t, proxy.URL)
	mountArray := func(flags ...string) string {
		dir := e2e.Mount(cloud, server.Root+"/a.zarr", append(flags, "--ttl", "1h")...)
		e2e.ReadFile(t, dir, "zarr.json")
		wantTraffic(t, proxy, "mounting", 12, 10_000)
		return dir
	}
	dir := mountArray()
	wantChunks(t, dir, chunks, 300)
	wantTraffic(t, proxy, "a cold chunk", 2, indexSize+size)
	wantChunks(t, dir, chunks, 20)
	wantTraffic(t, proxy, "a chunk with a warm index", 1, size)

	cacheDir, shuffled := t.TempDir(), rand.New(rand.NewPCG(1, 2)).Perm(count)
	inOrder := slices.Sorted(slices.Values(shuffled))
	dir = mountArray("--cache-dir", cacheDir, "--cache-dir-size", "64M")
	wantChunks(t, dir, chunks, shuffled...)
	wantTraffic(t, proxy, "all chunks, shuffled", 12, 34<<20)
	testenv.Check(t, syscall.Kill(e2e.Status(t, dir).PID, syscall.SIGKILL))

	dir = mountArray("--cache-dir", cacheDir, "--cache-dir-size", "64M")
	wantChunks(t, dir, chunks, inOrder...)
	wantTraffic(t, proxy, "all chunks, from the disk cache of a killed mount", 1, 1)

	wantChunks(t, mountArray(), chunks, inOrder...)
	wantTraffic(t, proxy, "all chunks, in order", 12, 35<<20)
}

func TestAChunkReadInSmallStepsTakesOneRequest(t *testing.T) {
	t.Parallel()
	const size = 600_000
	source, chunks := noisyShard(t, 1, 16, size)
	proxy := servers.Through(t, servers.Web(t, servers.Files(source, true)))
	file, err := os.Open(chunkPath(e2e.Mount(t, proxy.URL, "--ttl", "1h"), 5))
	testenv.Check(t, err)
	defer file.Close()
	proxy.Take()
	var got bytes.Buffer
	_, err = io.CopyBuffer(struct{ io.Writer }{&got}, struct{ io.Reader }{file}, make([]byte, 8<<10))
	if err != nil || !bytes.Equal(got.Bytes(), chunks[5]) {
		t.Errorf("wrong bytes, or %v", err)
	}
	wantTraffic(t, proxy, "a chunk in steps of 8 KiB", 1, size)
}

func TestAScanOfAnArrayFetchesEachByteOnce(t *testing.T) {
	t.Parallel()
	const count, size = 768, 64 << 10
	source, chunks := noisyShard(t, 1, count, size)
	proxy := servers.Through(t, servers.Web(t, servers.Files(source, true)))
	proxy.Delay(20 * time.Millisecond) // so that requests overlap
	dir := e2e.Mount(t, proxy.URL, "--ttl", "1h", "--view", "files")
	if !bytes.Equal(e2e.ReadFile(t, dir, "array.raw"), slices.Concat(chunks...)) {
		t.Error("wrong bytes")
	}
	wantTraffic(t, proxy, "a scan", 40, count*size*21/20)
}
