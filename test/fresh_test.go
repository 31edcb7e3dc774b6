//go:build integration

package test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
)

func TestReadersOfComputedFilesWhileTheStoreChanges(t *testing.T) {
	testenv.NeedFUSE(t)
	testenv.Program(t, "rsync")
	testenv.Run(t, testenv.Python(t, "readers"), "fresh_readers.py", binary, t.TempDir())
}

// The server gives every version of the shard one Last-Modified, by a clock that is off.
func TestShardReplacedWithinOneLastModified(t *testing.T) {
	for _, skew := range []time.Duration{-5 * time.Second, time.Hour} {
		t.Run(fmt.Sprint(skew), func(t *testing.T) {
			source, stamp := sampleStore(t), time.Now().Add(skew)
			server := httptest.NewServer(http.FileServer(http.Dir(source)))
			t.Cleanup(server.Close)
			shard := filepath.Join(source, "a/c/0")
			put := func(data []byte) {
				testenv.Check(t, os.WriteFile(shard+".new", data, 0o644))
				testenv.Check(t, os.Chtimes(shard+".new", stamp, stamp))
				testenv.Check(t, os.Rename(shard+".new", shard))
			}
			put(packShard(sampleChunk('a'), nil))
			dir := mountSource(t, server.URL, "--ttl", shortTTL.String(), "--cache-dir", t.TempDir())
			stat(t, dir, "a/c")
			began := time.Now()
			readFile(t, dir, "a/c/0")
			put(packShard(nil, sampleChunk('b')))
			if time.Since(began) >= time.Second {
				t.Log("the machine was too slow to write twice within a second")
				stamp = stamp.Add(time.Second)
				put(packShard(nil, sampleChunk('b')))
			}
			time.Sleep(shortTTL)
			if got := readTree(t, dir+"/a/c"); got["0"] != nil || !bytes.Equal(got["1"], sampleChunk('b')) {
				t.Errorf("chunk 0 has %d bytes and chunk 1 has %d", len(got["0"]), len(got["1"]))
			}
		})
	}
}
