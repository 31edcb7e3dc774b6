package background

import (
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/zarrfs/zarrfs/internal/location/redact"
)

// commandLineVariable carries the whole command line to a process whose own
// lacks the secrets. Only its user can read a process's environment.
const commandLineVariable = "ZARRFS_COMMAND_LINE"

// commandLine is what [TakeCommandLine] found.
var commandLine []string

// TakeCommandLine returns the program's arguments, and wipes their secrets from
// the list of processes. Call it once, before anything else reads [os.Args].
func TakeCommandLine() []string {
	commandLine = unquoteAll(os.Getenv(commandLineVariable))
	if commandLine != nil {
		_ = os.Unsetenv(commandLineVariable) // it is not for children
		return commandLine
	}
	for _, arg := range os.Args {
		commandLine = append(commandLine, strings.Clone(arg))
	}
	for i, shown := range redact.Arguments(commandLine) {
		if shown != commandLine[i] && runtime.GOOS == "linux" {
			// The strings of os.Args are the very memory that /proc/PID/cmdline shows.
			memory := unsafe.Slice(unsafe.StringData(os.Args[i]), len(os.Args[i]))
			clear(memory)
			copy(memory, shown)
		}
		os.Args[i] = shown
	}
	return commandLine
}

// Again returns a command that runs program, which is this one, with the same
// arguments. Other users see them without their secrets.
func Again(program string) *exec.Cmd {
	command := exec.Command(program)
	command.Args, command.Env = os.Args, os.Environ()
	if commandLine != nil && !slices.Equal(commandLine, os.Args) {
		quoted := make([]string, len(commandLine))
		for i, arg := range commandLine {
			quoted[i] = strconv.Quote(arg) // unlike JSON, this keeps names that are not UTF-8
		}
		command.Env = append(command.Env, commandLineVariable+"="+strings.Join(quoted, "\n"))
	}
	return command
}

// unquoteAll returns nil unless each line of text is a quoted string.
func unquoteAll(text string) (args []string) {
	for line := range strings.SplitSeq(text, "\n") {
		arg, err := strconv.Unquote(line)
		if err != nil {
			return nil
		}
		args = append(args, arg)
	}
	return args
}
