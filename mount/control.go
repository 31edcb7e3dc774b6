package mount

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/zarrfs/zarrfs/fsnode"
	"github.com/zarrfs/zarrfs/internal/sys/mountpoint"
)

const (
	pidControl    = "pid"
	statusControl = "status"
	// controlTimeout is how long a mount gets to answer, or its process to end.
	controlTimeout = 3 * time.Second
)

// constant makes a control that always gives one answer.
func constant(answer string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) { return answer, nil }
}

// ReadStatus decodes the status of the mount at dir into status, as JSON.
func ReadStatus(ctx context.Context, dir string, status any) error {
	dir, err := findMount(dir)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, controlTimeout)
	defer cancel()
	text, err := ask(ctx, dir, statusControl)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(text), status)
}

// Unmount ends the mount at dir, whichever process serves it. It refuses one
// that is in use unless force is set, which makes its users' reads fail. For a
// writable mount it does [Sync] first.
func Unmount(ctx context.Context, dir string, force bool) error {
	dir, err := findMount(dir)
	if err != nil {
		return err
	}
	askCtx, cancel := context.WithTimeout(ctx, controlTimeout)
	defer cancel()
	answer, askErr := ask(askCtx, dir, pidControl)
	pid, _ := strconv.Atoi(answer)
	if askErr == nil {
		if journal, err := ask(ctx, dir, journalControl); err == nil {
			return unmountWritable(ctx, dir, journal, pid, force)
		}
	}
	// A writable mount that is slow, stopped or another user's is busy if it has
	// staged changes, and must then stay. Only a killed one is past storing them.
	alive := askErr == nil || IsWritable(dir) && !errors.As(askErr, new(killedError))
	return endMount(dir, pid, alive, force)
}

// endMount unmounts, and gives the mount's process some time to exit.
func endMount(dir string, pid int, alive, force bool) error {
	// A mount that does not answer is of no use to anyone who still holds it.
	err := unmount(dir, !alive)
	if errors.Is(err, syscall.EBUSY) {
		if !force {
			return fmt.Errorf("%s is in use: close its files and leave its directories, or %w", dir, mountpoint.ErrNeedsForce)
		}
		err = detachAndStop(dir, pid)
	}
	if err != nil {
		return err
	}
	awaitExit(pid, controlTimeout)
	return nil
}

// detachAndStop ends a mount that is in use.
func detachAndStop(dir string, pid int) error {
	if err := unmount(dir, true); err != nil || !isZarrfs(pid) {
		return err
	}
	return syscall.Kill(pid, syscall.SIGTERM)
}

func awaitExit(pid int, limit time.Duration) {
	for deadline := time.Now().Add(limit); isZarrfs(pid) && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
}

// isZarrfs reports whether pid is another live process of this program. It
// could be anything if the mount is served from another PID namespace.
func isZarrfs(pid int) bool {
	self, selfErr := os.Stat("/proc/self/exe")
	other, otherErr := os.Stat(fmt.Sprintf("/proc/%d/exe", pid))
	return pid != os.Getpid() && selfErr == nil && otherErr == nil && os.SameFile(self, other)
}

// findMount resolves a path, and fails unless a zarrfs is mounted there.
func findMount(given string) (string, error) {
	dir, err := mountpoint.Resolve(given)
	if err != nil {
		return "", err
	}
	if mounted, err := isMounted(dir); err != nil || mounted {
		return dir, err
	}
	return "", fmt.Errorf("%s is not a zarrfs mount; `findmnt -t %s` lists them", dir, filesystemType)
}

// A killedError says that the process of a mount has ended.
type killedError struct{ dir string }

func (e killedError) Error() string {
	return fmt.Sprintf("the zarrfs at %s was killed; unmount it or mount again", e.dir)
}

// ask reads one of the mount's control attributes.
func ask(ctx context.Context, dir, control string) (string, error) {
	var answer string
	failed := make(chan error, 1)
	go func() { // the call cannot be interrupted if the mount's process is stopped
		buffer := make([]byte, 64<<10)
		n, err := unix.Getxattr(dir, fsnode.ControlPrefix+control, buffer)
		answer = string(buffer[:max(n, 0)])
		failed <- err
	}()
	select {
	case <-ctx.Done():
		return "", fmt.Errorf("the mount at %s does not answer: %w", dir, ctx.Err())
	case err := <-failed:
		if errors.Is(err, syscall.ENOTCONN) || errors.Is(err, syscall.ECONNABORTED) {
			return "", killedError{dir}
		}
		if err != nil {
			return "", fmt.Errorf("the mount at %s: %w", dir, err)
		}
		return answer, nil
	}
}
