//go:build integration

// These tests check mounts of HTTP servers and buckets: requests, faults, caches and secrets.
package remote_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestMain(m *testing.M) { e2e.Main(m) }

// rcloneMinIO runs rclone, in which ":s3:" is the MinIO at endpoint.
func rcloneMinIO(t *testing.T, endpoint string, args ...string) {
	t.Helper()
	cloud := e2e.WithEnv(e2e.WithEndpoint(t, endpoint), "AWS_CA_BUNDLE=") // rclone cannot use one
	e2e.Tool(cloud, "rclone", append(args, "--config", os.DevNull, "--transfers", "16",
		"--s3-provider", "Minio", "--s3-env-auth", "--s3-endpoint", endpoint, "--s3-no-head", "--s3-no-check-bucket")...)
}

// noisyShard returns a store of one shard, and its chunks c/0/0, c/1/0 and so on.
func noisyShard(t *testing.T, seed byte, count, size int) (string, [][]byte) {
	random, chunks := rand.NewChaCha8([32]byte{seed}), make([][]byte, count)
	for i := range chunks {
		chunks[i] = make([]byte, size)
		_, _ = random.Read(chunks[i])
	}
	shape := fmt.Sprintf("%d, %d", count, size)
	return testenv.WriteFiles(t, t.TempDir(), map[string][]byte{
		"zarr.json": e2e.ShardedArray(shape, shape, fmt.Sprintf("1, %d", size)), "c/0/0": e2e.PackShard(chunks...),
	}), chunks
}

func chunkPath(dir string, i int) string { return fmt.Sprintf("%s/c/%d/0", dir, i) }

func wantChunks(t *testing.T, dir string, chunks [][]byte, indices ...int) {
	t.Helper()
	for _, i := range indices {
		if !bytes.Equal(e2e.ReadFile(t, chunkPath(dir, i)), chunks[i]) {
			t.Fatalf("chunk %d has wrong bytes", i)
		}
	}
}

// webMount mounts a shard of 64 small chunks from behind a proxy.
func webMount(t *testing.T, flags ...string) (dir, source string, chunks [][]byte, proxy *servers.Proxy) {
	source, chunks = noisyShard(t, 1, 64, 20_000)
	proxy = servers.Through(t, servers.Web(t, servers.Files(source, true)))
	return e2e.Mount(t, proxy.URL, flags...), source, chunks, proxy
}

// rcloneRoot returns rclone's name for the server's bucket.
func rcloneRoot(server *servers.Server) string {
	return ":s3:" + strings.TrimPrefix(server.Root, "s3://")
}
