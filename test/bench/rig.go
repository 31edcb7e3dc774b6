package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zarrfs/zarrfs/internal/testenv"
)

// A rig runs the programs of one workload. Any failure cleans up and exits.
type rig struct {
	ctx     context.Context
	dir     string
	scale   int
	readers int
	env     []string
	// mountFlags are given to each read-only mount of zarrfs.
	mountFlags []string
	// cleanups may be shared with another rig.
	cleanups    *[]func()
	withoutPeer bool
}

func newRig(ctx context.Context, dir string, scale, readers int) *rig {
	r := &rig{ctx: ctx, dir: filepath.Join(dir, fmt.Sprintf("x%d", scale)), scale: scale, readers: readers, cleanups: new([]func())}
	// OpenBLAS's threads would spin on a core for the first tenth of a second after NumPy's import.
	r.env = append(os.Environ(), fmt.Sprint("BENCH_READERS=", readers), "OPENBLAS_NUM_THREADS=1")
	r.check(os.MkdirAll(r.mountPoint(), 0o755))
	return r
}

func (r *rig) atClose(cleanup func()) { *r.cleanups = append(*r.cleanups, cleanup) }

func (r *rig) close() {
	for _, cleanup := range slices.Backward(*r.cleanups) {
		cleanup()
	}
}

func (r *rig) check(err error) {
	if err != nil {
		r.close()
		log.Fatal(err)
	}
}

func (r *rig) mountPoint() string { return filepath.Join(r.dir, "mnt") }

func (r *rig) zarrfs() string { return filepath.Join(testenv.Root(), "bin", "zarrfs") }

func (r *rig) command(program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(r.ctx, program, args...)
	command.Env, command.Stderr = r.env, os.Stderr
	return command
}

// run runs a program to its end, and returns its output, time and peak memory.
func (r *rig) run(program string, args ...string) ([]byte, sample) {
	command, start := r.command(program, args...), time.Now()
	output, err := command.Output()
	if err != nil {
		r.check(fmt.Errorf("%s: %w", command, err))
	}
	return output, sample{Seconds: time.Since(start).Seconds(), memory: command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10}
}

// measure runs a trial. It first resets this process's peak memory, from which Linux starts
// to count that of a child.
func (r *rig) measure(run trial) sample {
	const resetPeak = "5"
	debug.FreeOSMemory()
	r.check(os.WriteFile("/proc/self/clear_refs", []byte(resetPeak), 0))
	return run(false)
}

// client runs a task of clients.py in a Python environment. The task times
// itself, which leaves out the interpreter's start.
func (r *rig) client(environment string, verify bool, task string, args ...string) sample {
	return r.task("clients.py", environment, verify, task, args...)
}

func (r *rig) task(script, environment string, verify bool, task string, args ...string) sample {
	script = filepath.Join(testenv.Root(), "test", "bench", script)
	output, result := r.run(testenv.PythonPath(environment), slices.Concat([]string{"-B", script, task, strconv.FormatBool(verify)}, args)...)
	r.check(json.Unmarshal(output, &result))
	return result
}

// together times the rig's readers, which all start at once.
func (r *rig) together(read func(number int) error) sample {
	var readers errgroup.Group
	start := time.Now()
	for number := range r.readers {
		readers.Go(func() error { return read(number) })
	}
	r.check(readers.Wait())
	return sample{Seconds: time.Since(start).Seconds()}
}

// made returns the path of a data set, and has build write it if it is not there.
func (r *rig) made(name string, build func(path string)) string {
	path := filepath.Join(r.dir, name)
	if _, err := os.Stat(path); err != nil {
		log.Printf("making %s", path)
		partial := filepath.Join(r.dir, "partial-"+name)
		r.check(os.RemoveAll(partial))
		build(partial)
		r.check(os.Rename(partial, path))
		syscall.Sync() // so that no trial competes with write-back
	}
	return path
}

// volume returns a store that holds the benchmark volume as the array "a".
func (r *rig) volume(chunks, codec string) string {
	return r.made(chunks+"-"+codec+".zarr", func(path string) {
		r.client("tensorstore", false, "make_volume", path, chunks, codec, strconv.Itoa(r.scale))
	})
}

// mounted starts a program that mounts in the foreground, and calls use while it
// does. The sample gets the program's peak memory.
func (r *rig) mounted(use func(dir string) sample, program string, args ...string) sample {
	dir, server := r.mountPoint(), r.command(program, args...)
	before := r.device(dir)
	r.check(server.Start())
	ended := make(chan error, 1)
	go func() { ended <- server.Wait() }()
	unmount := func() { _ = exec.Command("fusermount3", "-uqz", dir).Run() } // it may never have mounted
	r.atClose(unmount)
	for r.device(dir) == before {
		select {
		case err := <-ended:
			r.check(fmt.Errorf("%s ended without mounting: %w", server, err))
		case <-time.After(500 * time.Microsecond):
		}
	}
	result := use(dir)
	result.memory = r.peakMemory(server.Process.Pid)
	unmount()
	*r.cleanups = (*r.cleanups)[:len(*r.cleanups)-1]
	r.check(<-ended)
	return result
}

// throughZarrfs returns a trial that makes a fresh mount for use.
func (r *rig) throughZarrfs(source string, use func(dir string, verify bool) sample, flags ...string) trial {
	return func(verify bool) sample {
		args := slices.Concat([]string{"mount", "--foreground", source, r.mountPoint()}, flags, r.mountFlags)
		return r.mounted(func(dir string) sample { return use(dir, verify) }, r.zarrfs(), args...)
	}
}

// directly returns a trial that calls use on the source itself.
func directly(source string, use func(dir string, verify bool) sample) trial {
	return func(verify bool) sample { return use(source, verify) }
}

func (r *rig) device(path string) uint64 {
	var st syscall.Stat_t
	r.check(syscall.Stat(path, &st))
	return uint64(st.Dev) //nolint:unconvert // its type differs between platforms
}

func (r *rig) peakMemory(pid int) int64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	r.check(err)
	kibibytes, err := strconv.ParseInt(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 10, 64)
	r.check(err)
	return kibibytes << 10
}
