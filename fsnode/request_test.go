package fsnode

import (
	"fmt"
	"syscall"
	"testing"
)

func TestOnlyASignalThatKillsIsFatal(t *testing.T) {
	line := func(field string, signal syscall.Signal) string {
		return fmt.Sprintf("%s:\t%016x\n", field, uint64(1)<<(signal-1))
	}
	term := line("ShdPnd", syscall.SIGTERM)
	for status, want := range map[string]bool{
		"":                                     false,
		term:                                   true,
		term + line("SigCgt", syscall.SIGINT):  true,
		term + line("SigCgt", syscall.SIGTERM): false,
		term + line("SigBlk", syscall.SIGTERM): false,
		term + line("SigIgn", syscall.SIGTERM): false,
		term + "TracerPid:\t12\n":              false,
		line("ShdPnd", syscall.SIGXCPU):        true,
		line("ShdPnd", syscall.SIGTSTP):        false,
		line("SigPnd", syscall.SIGCHLD):        false,
		line("SigPnd", syscall.SIGKILL) + "TracerPid:\t12\n": true,
	} {
		if got := hasFatalSignal(status); got != want {
			t.Errorf("%q: %t", status, got)
		}
	}
}
