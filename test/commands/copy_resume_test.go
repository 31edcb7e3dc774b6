//go:build integration

package commands_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

// randomStore returns a v2 group with the arrays a and b, each of rows chunks.
func randomStore(t testing.TB, rows, chunkSize int) string {
	array := fmt.Sprintf(`{"zarr_format": 2, "shape": [%d, %d], "chunks": [1, %[2]d], "dtype": "|u1", "fill_value": 0,
		"order": "C", "compressor": null, "filters": null}`, rows, chunkSize)
	files := map[string][]byte{".zgroup": []byte(`{"zarr_format": 2}`), "a/.zarray": []byte(array), "b/.zarray": []byte(array)}
	random := rand.NewChaCha8([32]byte{})
	for i := range 2 * rows {
		chunk := make([]byte, chunkSize)
		_, _ = random.Read(chunk)
		files[fmt.Sprintf("%c/%d.0", 'a'+i%2, i/2)] = chunk
	}
	return testenv.WriteFiles(t, t.TempDir(), files)
}

// bytesWritten returns how much a process has written, or -1 once it has ended.
func bytesWritten(pid int) int {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/io", pid))
	var read, written int
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if _, err := fmt.Sscanf(string(text), "rchar: %d\nwchar: %d", &read, &written); err != nil || strings.Contains(string(status), ") Z ") {
		return -1
	}
	return written
}

// killAfter runs zarrfs until it has written that much, and reports whether it was killed.
func killAfter(t *testing.T, bytes int, signal syscall.Signal, args ...string) bool {
	t.Helper()
	var stderr strings.Builder
	command := e2e.Zarrfs(t, args...)
	command.Stderr = &stderr
	testenv.Check(t, command.Start())
	for written := 0; written >= 0 && written < bytes; written = bytesWritten(command.Process.Pid) {
		time.Sleep(100 * time.Microsecond)
	}
	_ = command.Process.Signal(signal)
	err := command.Wait()
	if command.ProcessState.ExitCode() > 0 && !strings.Contains(stderr.String(), "interrupted") {
		t.Fatalf("zarrfs %q: %s", args, stderr.String())
	}
	return err != nil
}

// ZARRFS_COPY_ROUNDS repeats it with other moments.
func TestCopyIsKilledAndResumed(t *testing.T) {
	t.Parallel()
	const rows, chunkSize, total = 100, 100_000, 2 * 100 * 100_000
	source := randomStore(t, rows, chunkSize)
	generated := filepath.Join(testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"l.yaml": "zarrfs: 1\narrays: {x: {range: {start: 0, step: 1, count: 2500000}, chunks: [10000]}}",
	}), "l.yaml")
	rounds, err := strconv.Atoi(cmp.Or(os.Getenv("ZARRFS_COPY_ROUNDS"), "1"))
	testenv.Check(t, err)
	random := rand.New(rand.NewPCG(1, 2))
	for _, flags := range slices.Repeat([][]string{
		{"out.zarr"}, {"out.zip"}, {"out.yaml", "--split", "a", "--split-array", "b=1"},
		{"out.yaml", "--split", "a", "--split-array", "b=1", "--zip-parts"}, {"files", "--view", "files", "--formats", "npy"},
		{"v2", "--view", "v2"}, {"generated"},
	}, rounds) {
		from, dest, want := source, filepath.Join(t.TempDir(), flags[0]), source
		if flags[0] == "generated" {
			from = generated
		}
		if slices.Contains(flags, "--view") || from == generated {
			want = t.TempDir()
			e2e.Run(t, append([]string{"copy", from, want}, flags[1:]...)...)
		}
		// No run may write more than a share, so only one that keeps earlier work ends.
		args := slices.Concat([]string{"copy", "--resume", "--cache-size", "8M", from, dest}, flags[1:])
		kills := 0
		for ; killAfter(t, total/8+random.IntN(total/4), []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM}[kills%2], args...); kills++ {
			if flat := t.TempDir(); e2e.Try(t, "copy", dest, flat).Status == 0 {
				sameFiles(t, flat, want) // what opens must be whole
			}
			if kills > 40 {
				t.Fatalf("%q makes no progress", flags)
			}
		}
		t.Logf("%q: %d kills", flags, kills)
		sameStore(t, dest, want)
	}
}

func TestCopyWithBuckets(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) *servers.Server{"S3": e2e.MinIO, "GCS": servers.FakeGCS} {
		t.Run(name, func(t *testing.T) {
			server := start(t)
			proxy := servers.Through(t, server.URL)
			cloud := e2e.WithEndpoint(t, proxy.URL)
			source, dest := randomStore(t, 10, 1000), server.Root+"/with space/out.zarr"

			uploads := 0
			proxy.Inject(func(r *http.Request) servers.Fault {
				if r.Method == http.MethodPut || r.Method == http.MethodPost {
					uploads++
					if uploads > 10 {
						return http.StatusForbidden
					}
				}
				return servers.None
			})
			e2e.WantExit(t, e2e.Try(cloud, "copy", source, dest), 1)
			proxy.Inject(nil)
			e2e.WantExit(t, e2e.Try(cloud, "cat", dest, ".zgroup"), 1)
			e2e.WantExit(t, e2e.Try(cloud, "copy", source, dest), 1, "--resume")
			e2e.WantExit(t, e2e.Try(cloud, "copy", "--resume", "--view", "chunks", source, dest), 1, `--view was "store"`)
			e2e.WantExit(t, e2e.Try(cloud, "copy", "--resume", smallStore(t), dest), 1, "another source")
			e2e.Run(cloud, "copy", "--resume", "--verify", source, dest+"/")
			sameStore(cloud, dest, source)
			e2e.WantExit(t, e2e.Try(cloud, "copy", "--overwrite", dest, server.Root+"/with space"), 1, "overlaps")
			e2e.WantExit(t, e2e.Try(cloud, "copy", "--overwrite", source, server.Root), 1, "will not delete")

			small := smallStore(t)
			e2e.Run(cloud, "copy", "--overwrite", "--verify", small, dest)
			e2e.Run(cloud, "copy", "--verify", "--split", "g", "--split-array", "v=1", "--zip-parts", dest, server.Root+"/p.yaml")
			sameStore(cloud, server.Root+"/p.yaml", small)

			// These entries are larger than the buffer, and the archive than one part of an upload.
			large, local := randomStore(t, 1, 5<<20), filepath.Join(t.TempDir(), "large.zip")
			e2e.Run(cloud, "copy", "--verify", "--cache-size", "16M", large, server.Root+"/archives/large.zip")
			e2e.Run(cloud, "copy", server.Root+"/archives", filepath.Dir(local))
			e2e.Tool(t, "unzip", "-q", local, "-d", local+".d")
			sameFiles(t, local+".d", large)
		})
	}
}

func TestCopyFromAServerWithoutListings(t *testing.T) {
	t.Parallel()
	serve := func(name string) string {
		return servers.Web(t, servers.Files(testenv.CaseSource(t, name), false))
	}
	sameStore(t, serve("xarray-cf-v3"), testenv.CaseSource(t, "xarray-cf-v3"))
	sameStore(t, serve("xarray-cf-v2"), testenv.CaseSource(t, "xarray-cf-v2"))
	e2e.WantExit(t, e2e.Try(t, "copy", serve("v2-names"), t.TempDir()), 1, "cannot be listed")
}
