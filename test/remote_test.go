//go:build integration

package test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
)

// noisyShard returns a store of one shard, and its chunks c/0/0, c/1/0 and so on.
func noisyShard(t *testing.T, seed byte, count, size int) (string, [][]byte) {
	random, chunks := rand.NewChaCha8([32]byte{seed}), make([][]byte, count)
	for i := range chunks {
		chunks[i] = make([]byte, size)
		_, _ = random.Read(chunks[i])
	}
	shape := fmt.Sprintf("%d, %d", count, size)
	return testenv.WriteFiles(t, t.TempDir(), map[string][]byte{
		"zarr.json": shardedDocument(shape, shape, fmt.Sprintf("1, %d", size)), "c/0/0": packShard(chunks...),
	}), chunks
}

func chunkPath(dir string, i int) string { return fmt.Sprintf("%s/c/%d/0", dir, i) }

func wantChunks(t *testing.T, dir string, chunks [][]byte, indices ...int) {
	t.Helper()
	for _, i := range indices {
		if !bytes.Equal(readFile(t, chunkPath(dir, i)), chunks[i]) {
			t.Fatalf("chunk %d has wrong bytes", i)
		}
	}
}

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
	const count, size, indexSize = 512, 64 << 10, 512*16 + 4
	source, chunks := noisyShard(t, 1, count, size)
	server := servers.MinIO(t)
	rcloneMinIO(t, server.URL, "copy", source, ":s3:"+servers.Bucket+"/a.zarr")
	proxy := servers.Through(t, server.URL)
	servers.Setenv(t, proxy.URL)
	mountArray := func(flags ...string) string {
		dir := mountSource(t, server.Root+"/a.zarr", append(flags, "--ttl", "1h")...)
		readFile(t, dir, "zarr.json")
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
	testenv.Check(t, syscall.Kill(statusOf(t, dir).PID, syscall.SIGKILL))

	dir = mountArray("--cache-dir", cacheDir, "--cache-dir-size", "64M")
	wantChunks(t, dir, chunks, inOrder...)
	wantTraffic(t, proxy, "all chunks, from the disk cache of a killed mount", 1, 1)

	wantChunks(t, mountArray(), chunks, inOrder...)
	wantTraffic(t, proxy, "all chunks, in order", 12, 35<<20)
}

func TestAChunkReadInSmallStepsTakesOneRequest(t *testing.T) {
	const size = 600_000
	source, chunks := noisyShard(t, 1, 16, size)
	proxy := servers.Through(t, servers.Web(t, servers.Files(source, true)))
	file, err := os.Open(chunkPath(mountSource(t, proxy.URL, "--ttl", "1h"), 5))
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
	const count, size = 768, 64 << 10
	source, chunks := noisyShard(t, 1, count, size)
	proxy := servers.Through(t, servers.Web(t, servers.Files(source, true)))
	proxy.Delay(20 * time.Millisecond) // so that requests overlap
	dir := mountSource(t, proxy.URL, "--ttl", "1h", "--view", "files")
	if !bytes.Equal(readFile(t, dir, "array.raw"), slices.Concat(chunks...)) {
		t.Error("wrong bytes")
	}
	wantTraffic(t, proxy, "a scan", 40, count*size*21/20)
}

// webMount mounts a shard of 64 small chunks from behind a proxy.
func webMount(t *testing.T, flags ...string) (dir, source string, chunks [][]byte, proxy *servers.Proxy) {
	source, chunks = noisyShard(t, 1, 64, 20_000)
	proxy = servers.Through(t, servers.Web(t, servers.Files(source, true)))
	return mountSource(t, proxy.URL, flags...), source, chunks, proxy
}

func TestMountsShareABoundedPrivateDiskCache(t *testing.T) {
	cacheDir := filepath.Join(t.TempDir(), "cache")
	flags := []string{"--cache-dir", cacheDir, "--cache-dir-size", "1M"} // less than the shard
	first, source, chunks, proxy := webMount(t, flags...)
	second := mountSource(t, proxy.URL, flags...)
	for i := range chunks {
		wantChunks(t, first, chunks, i)
		wantChunks(t, second, chunks, len(chunks)-1-i)
	}
	files, err := filepath.Glob(cacheDir + "/*")
	if err != nil || len(files) != 1 {
		t.Fatalf("the cache is %v, or %v", files, err)
	}
	if st := stat(t, files[0]); st.Size > 1<<20 || st.Mode&0o777 != 0o600 {
		t.Errorf("the cache has %d bytes and mode %o", st.Size, st.Mode)
	}
	damaged := readFile(t, files[0])
	for i := 5000; i < len(damaged); i += 5000 {
		damaged[i]++
	}
	testenv.Check(t, os.WriteFile(files[0], damaged, 0))
	all := rand.New(rand.NewPCG(1, 2)).Perm(len(chunks))
	wantChunks(t, mountSource(t, proxy.URL, flags...), chunks, all...)

	other, replaced := noisyShard(t, 2, 64, 20_000)
	testenv.Check(t, replaceFile(filepath.Join(source, "c/0/0"), readFile(t, other, "c/0/0")))
	wantChunks(t, mountSource(t, proxy.URL, flags...), replaced, all...)
}

func TestTheDiskCacheServesLocalFilesWhenAsked(t *testing.T) {
	const size = 20_000
	source, chunks := noisyShard(t, 1, 64, size)
	shard, cacheDir := filepath.Join(source, "c/0/0"), t.TempDir()
	wantFailure(t, tryZarrfs(t, "ls", source, "--cache-local"), 2, "--cache-dir")
	wantCached := func(what string, want bool, flags ...string) {
		t.Helper()
		dir := mountSource(t, source, append(flags, "--cache-dir", cacheDir)...)
		wantChunks(t, dir, chunks, 40)
		if counted := statusOf(t, dir).Remote.Disk; counted.HitBytes >= size != want {
			t.Errorf("%s: %+v", what, counted)
		} else if want {
			wantText(t, zarrfs(t, "status", dir), "disk cache")
		}
	}

	// A file that may still be changing is not kept.
	written, err := os.Stat(shard)
	testenv.Check(t, err)
	time.Sleep(time.Until(written.ModTime().Add(2200 * time.Millisecond)))
	wantCached("a first read", false, "--cache-local")
	wantCached("a second read", true, "--cache-local")
	wantCached("without the flag", false)

	modified := time.Unix(stat(t, shard).Mtim.Sec, 0)
	other, chunks := noisyShard(t, 2, 64, size)
	testenv.Check(t, os.WriteFile(shard, readFile(t, other, "c/0/0"), 0))
	testenv.Check(t, os.Chtimes(shard, time.Time{}, modified))
	wantCached("a file changed in place, with its old time", false, "--cache-local")
}
