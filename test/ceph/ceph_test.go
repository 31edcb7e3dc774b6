//go:build integration

package ceph_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/s3"
	"github.com/zarrfs/zarrfs/store/storetest"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

// Ceph wants ETags without quotes, and ignores the condition of an upload in
// parts, which an object above 8 MiB would otherwise be.
const aboveOnePart = 8<<20 + 1000

func TestCeph(t *testing.T) {
	server := servers.Ceph(t)
	servers.Setenv(t, server.URL) // for the client in this process, and inherited by commands
	t.Run("the contract of a writer", func(t *testing.T) { storetest.RunWriter(t, s3Dir(t, server.Root+"/contract")) })
	for _, size := range []int{100, aboveOnePart} {
		url := fmt.Sprint(server.Root, "/", size)
		t.Run(fmt.Sprint("racing puts of ", size), func(t *testing.T) { checkOneRacerWins(t, url+"/race", size) })
		t.Run(fmt.Sprint("two mounts, chunks of ", size), func(t *testing.T) { checkTwoMountsOfAShard(t, server, url+"/mounts", size) })
	}
	t.Run("rows into a stored shard", func(t *testing.T) { checkRowsIntoAShard(t, server.Root+"/rows") })
	t.Run("directory markers", func(t *testing.T) { checkDirectoryMarkers(t, server) })
	t.Run("a tenant's bucket", func(t *testing.T) {
		source := e2e.SampleStore(t)
		e2e.Run(t, "convert", "--verify", source, "s3://"+servers.CephTenant+":"+servers.Bucket+"/tenant@1")
		e2e.WantText(t, e2e.Run(t, "ls", server.Root+"/tenant@1"), "zarr.json")
	})
}

func s3Dir(t *testing.T, url string) store.Dir {
	t.Helper()
	client, err := s3.New(t.Context(), s3.Options{})
	testenv.Check(t, err)
	dir, err := client.Dir(url)
	testenv.Check(t, err)
	return dir
}

// checkOneRacerWins has several writers create a key, and then replace one version of it.
func checkOneRacerWins(t *testing.T, url string, size int) {
	const racers = 3
	dir, condition := s3Dir(t, url), store.Condition{Absent: true}
	for round := range 2 {
		contents, failures := make([][]byte, racers), make([]error, racers)
		var racing sync.WaitGroup
		for i := range racers {
			contents[i] = testenv.Noise(byte(round*racers+i), size)
			racing.Go(func() { failures[i] = store.PutBytes(t.Context(), dir, "key", condition, contents[i]) })
		}
		racing.Wait()
		file, stored, err := store.ReadFile(t.Context(), dir, "key", int64(size))
		testenv.Check(t, err)
		winners := 0
		for i, err := range failures {
			if err == nil && bytes.Equal(stored, contents[i]) {
				winners++
			} else if !errors.Is(err, store.ErrConflict) {
				t.Errorf("round %d: the bytes of writer %d are not stored, and it got %v", round, i, err)
			}
		}
		if winners != 1 {
			t.Errorf("round %d had %d winners", round, winners)
		}
		condition = store.Condition{Version: file.Info().Version}
	}
}

// checkTwoMountsOfAShard lets one mount store its chunk after the other has
// merged, and before the other's request that replaces the shard arrives.
func checkTwoMountsOfAShard(t *testing.T, server *servers.Server, url string, size int) {
	document := e2e.ShardedArray(fmt.Sprint(2*size), fmt.Sprint(2*size), fmt.Sprint(size))
	testenv.Check(t, store.PutBytes(t.Context(), s3Dir(t, url), "zarr.json", store.Condition{}, document))
	chunks := map[string][]byte{"c/0": testenv.Noise(1, size), "c/1": testenv.Noise(2, size)}
	fast := e2e.Mount(t, url, "--rw", "--stage-dir", t.TempDir())
	proxy := servers.Through(t, server.URL)
	slow := e2e.Mount(e2e.WithEndpoint(t, proxy.URL), url, "--rw", "--stage-dir", t.TempDir(), "--timeout", "2m")

	merged, overtaken := make(chan struct{}), make(chan struct{})
	letGo := sync.OnceFunc(func() { close(overtaken) })
	defer letGo()
	hold := sync.OnceFunc(func() {
		close(merged)
		<-overtaken
	})
	proxy.Inject(func(r *http.Request) servers.Fault {
		if strings.HasSuffix(r.URL.Path, "/c/0") && r.Header.Get("If-None-Match") != "" {
			hold()
		}
		return servers.None
	})
	var slowWriter errgroup.Group
	slowWriter.Go(func() error {
		return e2e.Command(t, "sh", "-c", `mkdir -p "$1/c" && cp "$2/chunk" "$1/c/0" && "$0" sync "$1"`,
			e2e.Binary(t), slow, testenv.WriteFiles(t, t.TempDir(), map[string][]byte{"chunk": chunks["c/0"]})).Run()
	})
	e2e.Eventually(t, "the slow mount stores its shard", func() bool {
		select {
		case <-merged:
			return true
		default:
			return false
		}
	})
	testenv.WriteFiles(t, fast, map[string][]byte{"c/1": chunks["c/1"]})
	e2e.Run(t, "sync", fast)
	letGo()
	testenv.Check(t, slowWriter.Wait())
	reader := e2e.Mount(t, url)
	for key, want := range chunks {
		if !bytes.Equal(e2e.ReadFile(t, reader, key), want) {
			t.Errorf("%s has wrong bytes", key)
		}
	}

	for key := range chunks {
		testenv.Check(t, os.Remove(filepath.Join(slow, key)))
	}
	e2e.Run(t, "sync", slow)
	wantKeys(t, url, "zarr.json")
}

func wantKeys(t *testing.T, url string, want ...string) {
	t.Helper()
	if got := slices.Sorted(maps.Keys(storetest.Contents(t, s3Dir(t, url)))); !slices.Equal(got, want) {
		t.Errorf("%s holds %q, want %q", url, got, want)
	}
}

func checkRowsIntoAShard(t *testing.T, url string) {
	document := e2e.ShardedArray("4", "4", "2")
	source := testenv.WriteFiles(t, t.TempDir(), map[string][]byte{"zarr.json": document, "c/0": e2e.PackShard([]byte{1, 2}, []byte{3, 4})})
	stale := testenv.WriteFiles(t, t.TempDir(), map[string][]byte{"zarr.json": document, "c/0": e2e.PackShard([]byte{9, 9}, []byte{3, 4})})
	e2e.Run(t, "copy", "--verify", stale, url)
	command := e2e.Zarrfs(t, "write", url)
	command.Stdin = strings.NewReader(e2e.Run(t, "rows", source, "--slice", "0=0:2"))
	e2e.WantExit(t, e2e.Finish(t, command), 0)
	if got := e2e.ReadTree(t, e2e.Mount(t, url)+"/c"); string(got["0"])+string(got["1"]) != "\x01\x02\x03\x04" {
		t.Errorf("the chunks are %v", got)
	}
}

func checkDirectoryMarkers(t *testing.T, server *servers.Server) {
	url := server.Root + "/marked"
	mark := func() {
		for _, key := range []string{"", "g/", "g/empty/", "h", "h/"} {
			testenv.Check(t, servers.PutEmpty(server.URL, "marked/"+key))
		}
		for _, key := range []string{"zarr.json", "g/zarr.json", "h/zarr.json"} {
			testenv.Check(t, store.PutBytes(t.Context(), s3Dir(t, url), key, store.Condition{}, []byte(e2e.EmptyGroup)))
		}
	}
	wantNames := func(want string) {
		t.Helper()
		var names []string
		for entry, err := range s3Dir(t, url).List(t.Context()) {
			testenv.Check(t, err)
			names = append(names, entry.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("the bucket lists %q, want %q", got, want)
		}
	}
	mark()
	dir := e2e.Mount(t, url, "--rw", "--stage-dir", t.TempDir())
	testenv.Check(t, os.Rename(dir+"/h", dir+"/moved"))
	e2e.Output(t, "rm", "-r", dir+"/g")
	testenv.Check(t, os.Mkdir(dir+"/g", 0o755))
	e2e.Run(t, "unmount", dir)
	wantNames("moved zarr.json")

	source := testenv.WriteFiles(t, t.TempDir(), map[string]string{"zarr.json": e2e.EmptyGroup})
	for _, command := range []string{"copy", "convert"} {
		mark()
		e2e.Run(t, command, "--overwrite", "--verify", source, url)
		wantNames("zarr.json")
	}
}
