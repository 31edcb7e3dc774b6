//go:build integration

package remote_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

// blockedReader starts a program once the server is frozen, and returns when its
// request has arrived. The channel gets the result.
func blockedReader(t *testing.T, proxy *servers.Proxy, program ...string) (*os.Process, chan error) {
	var frozen atomic.Bool
	proxy.Inject(func(*http.Request) servers.Fault { frozen.Store(true); return servers.Freeze })
	reader, ended := e2e.Command(t, program[0], program[1:]...), make(chan error, 1)
	testenv.Check(t, reader.Start())
	go func() { ended <- reader.Wait() }()
	e2e.Eventually(t, "the server has been asked", frozen.Load)
	return reader.Process, ended
}

func TestFatalSignalsFreeReadersOfAFrozenServer(t *testing.T) {
	t.Parallel()
	// The kernel treats a signal that dumps core, as SIGQUIT does, differently from one that only kills.
	for view, file := range map[string]string{"chunks": "c/30/0", "store": "c/0/0", "v2": "30.0", "files": "array.npy"} {
		for _, signal := range []os.Signal{syscall.SIGINT, syscall.SIGQUIT} {
			t.Run(view+" "+signal.String(), func(t *testing.T) {
				t.Parallel()
				dir, _, _, proxy := webMount(t, "--view", view, "--timeout", "1h", "--ttl", "1h")
				e2e.Stat(t, dir, file)
				reader, ended := blockedReader(t, proxy, "prlimit", "--core=0", "cat", filepath.Join(dir, file))
				testenv.Check(t, reader.Signal(signal))
				e2e.Eventually(t, "the reader has ended", func() bool { return len(ended) > 0 })
			})
		}
	}
}

func TestACaughtSignalInterruptsNoRead(t *testing.T) {
	t.Parallel()
	for view, file := range map[string]string{"chunks": "c/30/0", "files": "array.npy"} {
		dir, _, _, proxy := webMount(t, "--view", view, "--ttl", "1h")
		// Unlike Python's own files, the C library does not try again after EINTR.
		reader := e2e.Command(t, testenv.Python(t, "readers"), "-Sc", `
import ctypes, os, signal, sys
signal.signal(signal.SIGTERM, lambda *_: None)
libc, buffer = ctypes.CDLL(None), ctypes.create_string_buffer(4096)
print("ready", flush=True)
sys.stdin.read()
fd = libc.open(sys.argv[1].encode(), os.O_RDONLY)
print(fd >= 0 and libc.pread(fd, buffer, 1, ctypes.c_long(os.fstat(fd).st_size - 1)))`, filepath.Join(dir, file))
		begin, err := reader.StdinPipe()
		testenv.Check(t, err)
		output := e2e.Start(t, reader)
		e2e.ReadLine(t, output)
		var signalled atomic.Bool
		proxy.Inject(func(*http.Request) (none servers.Fault) {
			if !signalled.Swap(true) {
				_ = reader.Process.Signal(syscall.SIGTERM)
				time.Sleep(500 * time.Millisecond) // several times what the mount takes to notice
			}
			return none
		})
		testenv.Check(t, begin.Close())
		if got := e2e.ReadLine(t, output); got != "1" || !signalled.Load() {
			t.Errorf("%s view: the read gave %s; signalled: %t", view, got, signalled.Load())
		}
	}
}

func TestCtrlCDoesNotCrashTheReaderOfAMemoryMap(t *testing.T) {
	t.Parallel()
	dir, _, _, proxy := webMount(t, "--ttl", "1h")
	e2e.Stat(t, chunkPath(dir, 30))
	proxy.Take()
	proxy.Delay(1500 * time.Millisecond)
	reader := e2e.Command(t, testenv.Python(t, "readers"), "-Sc", `
import mmap, sys, time
with open(sys.argv[1]) as file:
    try:
        mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)[0]
        while True: time.sleep(0.01)
    except KeyboardInterrupt:
        print("interrupted")`, chunkPath(dir, 30))
	output := e2e.Start(t, reader)
	e2e.Eventually(t, "the server has been asked", func() bool {
		requests, _ := proxy.Take()
		return len(requests) > 0
	})
	testenv.Check(t, reader.Process.Signal(os.Interrupt))
	e2e.WantText(t, e2e.ReadLine(t, output), "interrupted")
}

func TestAFrozenServerHoldsNeitherLookupsNorUnmount(t *testing.T) {
	t.Parallel()
	dir, _, chunks, proxy := webMount(t, "--timeout", "1h", "--ttl", "1h")
	wantChunks(t, dir, chunks, 0)
	for _, program := range [][]string{{"stat", dir + "/other"}, {"ls", dir}} {
		reader, ended := blockedReader(t, proxy, program...)
		testenv.Check(t, reader.Signal(os.Interrupt))
		e2e.Eventually(t, program[0]+" has ended", func() bool { return len(ended) > 0 })
	}
	_, ended := blockedReader(t, proxy, "cat", chunkPath(dir, 60))
	pid := e2e.Status(t, dir).PID
	e2e.WantExit(t, e2e.Try(t, "unmount", dir), 1, "--force")
	e2e.Run(t, "unmount", "--force", dir)
	e2e.Eventually(t, "the reader and the mount have ended", func() bool { return len(ended) > 0 && !e2e.IsRunning(pid) })
	if err := <-ended; err == nil || e2e.IsMounted(t, dir) {
		t.Errorf("the reader ended with %v, or the mount is still there", err)
	}
}

func TestAMountOutlastsPassingFaults(t *testing.T) {
	t.Parallel()
	for _, fault := range []servers.Fault{
		servers.Reset, servers.LoseAnswer, servers.ShortBody, servers.FreezeBody, 429, 500, 503,
		servers.IgnoreRange, servers.ShiftRange, servers.ShortRange, servers.UnlabelledRange,
	} {
		dir, _, chunks, proxy := webMount(t, "--timeout", "1s", "--ttl", "1h")
		e2e.ReadFile(t, dir, "zarr.json")
		proxy.Inject(servers.Script(fault)) // the index
		e2e.Stat(t, chunkPath(dir, 30))
		proxy.Inject(servers.Script(fault)) // the data
		wantChunks(t, dir, chunks, 30)
	}
}

func TestAMountReadsFromAServerWithoutRanges(t *testing.T) {
	t.Parallel()
	dir, _, chunks, proxy := webMount(t)
	proxy.Inject(servers.Always(servers.IgnoreRange))
	wantChunks(t, dir, chunks, 63, 0, 60, 30)
	e2e.WantText(t, e2e.Log(t, dir), "ignores or mangles byte ranges")
}

func TestForbiddenMeansAbsentOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	proxy := servers.Through(t, servers.Web(t, servers.Files(e2e.SampleStore(t), true)))
	plain, lenient := e2e.Mount(t, proxy.URL), e2e.Mount(t, proxy.URL, "--absent-status", "403")
	e2e.WantErrno(t, e2e.Mount(t, proxy.URL)+"/a/c/4", syscall.ENOENT)
	proxy.Inject(func(r *http.Request) servers.Fault {
		if r.URL.Path == "/a/c/2" {
			return http.StatusForbidden
		}
		return servers.None
	})
	e2e.WantErrno(t, plain+"/a/c/4", syscall.EACCES)
	e2e.WantErrno(t, lenient+"/a/c/4", syscall.ENOENT)
}

func TestAMountFailsLoudlyAndRecovers(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		fault servers.Fault
		errno syscall.Errno
		cause string
	}{
		{servers.Freeze, syscall.EIO, "--timeout"},
		{servers.Reset, syscall.EIO, "gave up"},
		{503, syscall.EIO, "503"},
		{403, syscall.EACCES, "--absent-status 403"},
	} {
		t.Run(c.cause, func(t *testing.T) {
			t.Parallel()
			dir, _, chunks, proxy := webMount(t, "--timeout", "400ms", "--ttl", "1h")
			e2e.ReadFile(t, dir, "zarr.json")
			for _, i := range []int{0, 40} { // the index fails, and then the data
				proxy.Inject(servers.Always(c.fault))
				e2e.WantErrno(t, chunkPath(dir, i), c.errno)
				proxy.Inject(nil)
				wantChunks(t, dir, chunks, i)
			}
			e2e.WantText(t, e2e.Log(t, dir), c.cause, "c/0/0")
			if counted := e2e.Status(t, dir).Remote; counted.Errors < 2 {
				t.Errorf("status has %+v", counted)
			}
		})
	}
}

func TestAMountUnderRandomFaultsNeverLies(t *testing.T) {
	t.Parallel()
	for seed, view := range []string{"chunks", "v2"} {
		dir, _, chunks, proxy := webMount(t, "--view", view, "--timeout", "300ms", "--ttl", "0s", "--cache-size", "256K")
		proxy.Inject(servers.Randomly(uint64(seed), 0.2, servers.Reset, servers.Freeze, servers.ShortBody, servers.FreezeBody,
			servers.ShiftRange, servers.ShortRange, servers.UnlabelledRange, servers.IgnoreRange, 429, 500, 503))
		var running sync.WaitGroup
		var succeeded atomic.Int64
		for i, want := range chunks[:32] {
			path := map[string]string{"chunks": chunkPath(dir, i), "v2": fmt.Sprintf("%s/%d.0", dir, i)}[view]
			running.Go(func() {
				if got, err := os.ReadFile(path); err == nil && bytes.Equal(got, want) {
					succeeded.Add(1)
				} else if !errors.Is(err, syscall.EIO) {
					t.Errorf("%s: wrong bytes, or %v", path, err)
				}
			})
		}
		running.Wait()
		if succeeded.Load() == 0 || e2e.Status(t, dir).Remote.Retries == 0 {
			t.Errorf("%s: every read failed, or no request did", view)
		}
	}
}
