// Package owner names the process that made a file, so that others can tell
// whether it has died.
package owner

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// An ID is the fields machine, boot, process namespace, process and start time,
// joined by "_". It can be part of a file's name.
type ID string

const (
	machine = iota
	boot
	namespace
	process
	started
	fields
)

// A State is what this process can know of another.
type State int

// Unknown is the state of a process on another machine or in another container.
const (
	Unknown State = iota
	Alive
	Dead
)

var self = sync.OnceValue(func() ID {
	host, _ := os.Hostname()
	machineID, _ := os.ReadFile("/etc/machine-id")
	bootID, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	processes, _ := os.Readlink("/proc/self/ns/pid")
	if len(bytes.TrimSpace(machineID)) == 0 {
		machineID = bootID // a host name alone may be shared
	}
	start, _ := startTime(os.Getpid())
	return ID(fmt.Sprintf("%s_%s_%s_%d_%s", digest(host+string(machineID)), digest(string(bootID)), digest(processes), os.Getpid(), start))
})

// Self returns the ID of this process.
func Self() ID { return self() }

// NewName returns a name that is unique and says that this process made it.
func NewName() string { return string(Self()) + "-" + rand.Text()[:12] }

// Of returns the maker of a name from [NewName].
func Of(name string) ID {
	id, _, _ := strings.Cut(name, "-")
	return ID(id)
}

// State says whether the process still runs.
func (id ID) State() State {
	theirs, ours := strings.Split(string(id), "_"), strings.Split(string(Self()), "_")
	switch {
	case len(theirs) != fields || theirs[machine] != ours[machine]:
		return Unknown
	case theirs[boot] != ours[boot]:
		return Dead
	case theirs[namespace] != ours[namespace]:
		return Unknown
	}
	pid, err := strconv.Atoi(theirs[process])
	if err != nil || pid <= 0 {
		return Unknown
	}
	if errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
		return Dead
	}
	if start, ended := startTime(pid); ended || start != "" && start != theirs[started] {
		return Dead
	}
	return Alive
}

// startTime returns when a process started, which tells it from a later one with the
// same PID. It is empty where /proc does not say. ended is set for a zombie, which
// only waits to be reaped.
func startTime(pid int) (start string, ended bool) {
	const state, threads, startTime = 0, 17, 19 // counted after the command's name
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	values := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(values) <= startTime {
		return "", false
	}
	return values[startTime], values[state] == "Z" && values[threads] == "1"
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:5])
}
