// Package job runs a user's command beside a mount.
package job

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// Run runs a command on this process's standard streams, passes signals on to
// it, and returns its status as a shell would. The error is for a command that
// did not start.
func Run(command *exec.Cmd) (status int, err error) {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2)
	defer signal.Stop(signals)

	// The child inherits its capabilities from the thread that starts it, and gets its
	// parent-death signal when that thread ends. So stay on one thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	tieToThread(command)
	if err := command.Start(); errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return 127, err
	} else if err != nil {
		return 126, err
	}
	ended := make(chan error, 1)
	go func() { ended <- command.Wait() }()
	for {
		select {
		case received := <-signals:
			if !typedAtTerminal(received) {
				_ = command.Process.Signal(received) // it may have just ended
			}
		case <-ended:
			if wait := command.ProcessState.Sys().(syscall.WaitStatus); wait.Signaled() {
				return 128 + int(wait.Signal()), nil
			}
			return command.ProcessState.ExitCode(), nil
		}
	}
}

// typedAtTerminal reports whether the command has had the signal already, as a
// terminal sends Ctrl-C to its whole foreground group.
func typedAtTerminal(received os.Signal) bool {
	if received != syscall.SIGINT && received != syscall.SIGQUIT {
		return false
	}
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	foreground, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground == syscall.Getpgrp()
}
