//go:build integration

package remote_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

const shortTTL = 200 * time.Millisecond

// The server gives every version of the shard one Last-Modified, by a clock that is off.
func TestShardReplacedWithinOneLastModified(t *testing.T) {
	t.Parallel()
	for _, skew := range []time.Duration{-5 * time.Second, time.Hour} {
		t.Run(fmt.Sprint(skew), func(t *testing.T) {
			source, stamp := e2e.SampleStore(t), time.Now().Add(skew)
			server := httptest.NewServer(http.FileServer(http.Dir(source)))
			t.Cleanup(server.Close)
			shard := filepath.Join(source, "a/c/0")
			put := func(data []byte) {
				testenv.Check(t, os.WriteFile(shard+".new", data, 0o644))
				testenv.Check(t, os.Chtimes(shard+".new", stamp, stamp))
				testenv.Check(t, os.Rename(shard+".new", shard))
			}
			put(e2e.PackShard(e2e.SampleChunk('a'), nil))
			dir := e2e.Mount(t, server.URL, "--ttl", shortTTL.String(), "--cache-dir", t.TempDir())
			e2e.Stat(t, dir, "a/c")
			began := time.Now()
			e2e.ReadFile(t, dir, "a/c/0")
			put(e2e.PackShard(nil, e2e.SampleChunk('b')))
			if time.Since(began) >= time.Second {
				t.Log("the machine was too slow to write twice within a second")
				stamp = stamp.Add(time.Second)
				put(e2e.PackShard(nil, e2e.SampleChunk('b')))
			}
			time.Sleep(shortTTL)
			if got := e2e.ReadTree(t, dir+"/a/c"); got["0"] != nil || !bytes.Equal(got["1"], e2e.SampleChunk('b')) {
				t.Errorf("chunk 0 has %d bytes and chunk 1 has %d", len(got["0"]), len(got["1"]))
			}
		})
	}
}

func TestAReplacedObjectIsNewOrStale(t *testing.T) {
	t.Parallel()
	for _, fault := range []servers.Fault{servers.None, servers.IgnoreConditions} {
		dir, source, chunks, proxy := webMount(t, "--ttl", "1h")
		proxy.Inject(servers.Always(fault))
		wantChunks(t, dir, chunks, 0)
		held := e2e.Open(t, chunkPath(dir, 40))
		other, replaced := noisyShard(t, 2, 64, 20_000)
		testenv.Check(t, e2e.ReplaceFile(filepath.Join(source, "c/0/0"), e2e.ReadFile(t, other, "c/0/0")))
		if n, err := held.Read(make([]byte, 100)); !errors.Is(err, syscall.ESTALE) {
			t.Errorf("read %d bytes, %v", n, err)
		}
		wantChunks(t, dir, replaced, 40, 50)
	}
}

func TestAReplacedObjectIsNeverMixedWithTheOld(t *testing.T) {
	t.Parallel()
	source, _ := noisyShard(t, 1, 64, 200_000)
	other, _ := noisyShard(t, 2, 64, 200_000)
	server := e2e.MinIO(t)
	rcloneMinIO(t, server.URL, "copy", source, rcloneRoot(server))
	dir := e2e.Mount(e2e.WithEndpoint(t, server.URL), server.Root, "--view", "store", "--ttl", "1h")
	held, start := e2e.Open(t, dir, "c/0/0"), make([]byte, 100)
	_, err := io.ReadFull(held, start)
	testenv.Check(t, err)
	rcloneMinIO(t, server.URL, "copy", "--ignore-times", other, rcloneRoot(server))
	rest, err := io.ReadAll(held)
	if !errors.Is(err, syscall.ESTALE) || !bytes.HasPrefix(e2e.ReadFile(t, source, "c/0/0"), append(start, rest...)) {
		t.Errorf("read %d more bytes, perhaps new ones, then %v", len(rest), err)
	}
	if !bytes.Equal(e2e.ReadFile(t, dir, "c/0/0"), e2e.ReadFile(t, other, "c/0/0")) {
		t.Error("opening it again did not give the new bytes")
	}
}
