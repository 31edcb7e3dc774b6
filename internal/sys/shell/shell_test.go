package shell_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/sys/shell"
)

func TestAShellReadsTheWordsBack(t *testing.T) {
	words := []string{"plain", "", "a b", "it's", `"$HOME"`, "`id`", `back\slash`, "~", "*", "a=b", "=a", "line\nbreak'", "\x1b[2J1", "caf\xe9", "café"}
	line := shell.Join(words...)
	output, err := exec.Command("bash", "-c", `printf '%s\0' `+line).Output()
	if want := strings.Join(words, "\x00") + "\x00"; err != nil || string(output) != want || strings.ContainsAny(line, "\n\x1b") {
		t.Errorf("%s is read as %q: %v", line, output, err)
	}
}
