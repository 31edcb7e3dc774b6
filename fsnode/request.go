package fsnode

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// A request is the context of one call from the kernel.
//
// The kernel interrupts a call for any signal to the client. But programs do not
// expect EINTR from a regular file: NumPy takes it for the end of the file, and
// zarr-python 2 for an absent chunk. So the context is cancelled only by a signal
// that will kill the client, which then never sees the error. Watching for one
// starts when something first waits on Done, which most calls never do.
type request struct {
	// interrupted is closed once the client may have a signal.
	interrupted <-chan struct{}
	pid         uint32

	watch     sync.Once
	done      chan struct{}
	finished  chan struct{}
	cancelled atomic.Bool
}

func newRequest(interrupted <-chan struct{}, header *fuse.InHeader) *request {
	return &request{interrupted: interrupted, pid: header.Pid}
}

// newReadRequest watches the client without waiting for an interrupt. The kernel
// sends none for read-ahead, although a client waits for it.
func newReadRequest(header *fuse.InHeader) *request { return newRequest(alwaysInterrupted, header) }

var alwaysInterrupted = func() <-chan struct{} {
	closed := make(chan struct{})
	close(closed)
	return closed
}()

func (r *request) Deadline() (deadline time.Time, ok bool) { return }

func (r *request) Value(any) any { return nil }

func (r *request) Err() error {
	if r.cancelled.Load() {
		return context.Canceled
	}
	return nil
}

func (r *request) Done() <-chan struct{} {
	r.watch.Do(func() {
		r.done, r.finished = make(chan struct{}), make(chan struct{})
		go r.cancelIfClientDies()
	})
	return r.done
}

// finish ends the watch. The context is never cancelled after that.
func (r *request) finish() {
	r.watch.Do(func() {})
	if r.finished != nil {
		close(r.finished)
	}
}

func (r *request) cancelIfClientDies() {
	select {
	case <-r.finished:
		return
	case <-r.interrupted:
	}
	// The kernel reports only the first signal, so later ones are polled for.
	// A call that is about to succeed gets the first interval to do so.
	poll := time.NewTicker(100 * time.Millisecond)
	defer poll.Stop()
	for {
		select {
		case <-r.finished:
			return
		case <-poll.C:
		}
		// A client that cannot be seen, as in another PID namespace, waits for its answer.
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.pid))
		if err == nil && hasFatalSignal(string(status)) {
			r.cancelled.Store(true)
			close(r.done)
			return
		}
	}
}

// nonFatalSignals are those that by default are ignored, or only stop a process.
const nonFatalSignals = 1<<(syscall.SIGCHLD-1) | 1<<(syscall.SIGCONT-1) | 1<<(syscall.SIGURG-1) | 1<<(syscall.SIGWINCH-1) |
	1<<(syscall.SIGSTOP-1) | 1<<(syscall.SIGTSTP-1) | 1<<(syscall.SIGTTIN-1) | 1<<(syscall.SIGTTOU-1)

// hasFatalSignal reports whether the text of /proc/PID/status shows a pending
// signal that will kill the process.
func hasFatalSignal(status string) bool {
	var pending, survived uint64
	traced := false
	for line := range strings.Lines(status) {
		field, value, _ := strings.Cut(line, ":")
		number, _ := strconv.ParseUint(strings.TrimSpace(value), 16, 64)
		switch field {
		case "SigPnd", "ShdPnd":
			pending |= number
		case "SigBlk", "SigIgn", "SigCgt":
			survived |= number
		case "TracerPid":
			traced = number != 0
		}
	}
	if traced { // a debugger can discard any other signal
		pending &= 1 << (syscall.SIGKILL - 1)
	}
	return pending&^survived&^nonFatalSignals != 0
}
