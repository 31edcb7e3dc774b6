// Package background starts this program again as a daemon, and waits until it
// says that it is ready.
//
// Until then the daemon shares the caller's standard error, so that its
// complaints, and fusermount3's, reach the user.
package background

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	marker = "ZARRFS_DAEMON"
	// maxLogSize is the size at which a log is emptied by the next mount.
	maxLogSize = 16 << 20
)

// IsDaemon reports whether this process was started by [Start].
func IsDaemon() bool { return os.Getenv(marker) != "" }

// Start runs this command line again, and returns the path of the daemon's log.
// If the daemon fails it has said why, and the error is an [os/exec.ExitError].
func Start(ctx context.Context) (logPath string, err error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	daemon := Again(self)
	daemon.Env = append(daemon.Env, marker+"=1")
	daemon.Stderr = os.Stderr
	daemon.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	report, err := daemon.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := daemon.Start(); err != nil {
		return "", err
	}
	defer context.AfterFunc(ctx, func() { _ = daemon.Process.Signal(syscall.SIGTERM) })()
	text, err := io.ReadAll(report)
	if len(text) > 0 || err != nil {
		return string(text), err
	}
	if err := daemon.Wait(); err != nil {
		return "", err
	}
	return "", errors.New("the mount ended before it was ready")
}

// Ready sends all further output to log and, in a daemon, lets [Start] return.
func Ready(log *os.File) error {
	if err := unix.Dup2(int(log.Fd()), unix.Stderr); err != nil || !IsDaemon() {
		return err
	}
	if err := os.Chdir("/"); err != nil { // so as to keep no filesystem busy
		return err
	}
	if _, err := os.Stdout.WriteString(log.Name()); err != nil {
		return err
	}
	return unix.Dup2(int(log.Fd()), unix.Stdout)
}

// OpenLog opens the log at path or, if that is empty, the one for mountPoint.
func OpenLog(path, mountPoint string) (*os.File, error) {
	if path != "" {
		return appendTo(path)
	}
	log, err := openUsualLog(mountPoint)
	if err != nil { // compute nodes and services often have no home to write to
		return os.CreateTemp("", "zarrfs-*.log")
	}
	return log, nil
}

func openUsualLog(mountPoint string) (*os.File, error) {
	state, err := StateDir()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(state, 0o700); err != nil {
		return nil, err
	}
	host, _ := os.Hostname() // tells apart the nodes that share a home
	digest := sha256.Sum256([]byte(host + ":" + mountPoint))
	path := filepath.Join(state, fmt.Sprintf("%.40s-%x.log", filepath.Base(mountPoint), digest[:4]))
	if info, err := os.Stat(path); err == nil && info.Size() > maxLogSize {
		if err := os.Truncate(path, 0); err != nil {
			return nil, err
		}
	}
	return appendTo(path)
}

// StateDir returns $XDG_STATE_HOME/zarrfs, which may not exist yet.
func StateDir() (string, error) {
	if state := os.Getenv("XDG_STATE_HOME"); state != "" {
		return filepath.Join(state, "zarrfs"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state", "zarrfs"), err
}

func appendTo(path string) (*os.File, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}
