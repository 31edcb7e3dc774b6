package owner

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

// selfWith returns this process's ID with one field replaced.
func selfWith(field int, value string) ID {
	values := strings.Split(string(Self()), "_")
	values[field] = value
	return ID(strings.Join(values, "_"))
}

func TestNamesAreUniqueAndTellTheirMaker(t *testing.T) {
	first, second := NewName(), NewName()
	if first == second {
		t.Errorf("NewName returned %q twice", first)
	}
	if got := Of(first); got != Self() {
		t.Errorf("Of(%q) = %q, want %q", first, got, Self())
	}
}

func TestState(t *testing.T) {
	child := exec.CommandContext(t.Context(), "true")
	if err := child.Run(); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		name string
		id   ID
		want State
	}{
		{"this process", Self(), Alive},
		{"a process that has exited", selfWith(process, strconv.Itoa(child.Process.Pid)), Dead},
		{"an earlier boot", selfWith(boot, "other"), Dead},
		{"another machine", selfWith(machine, "other"), Unknown},
		{"another container", selfWith(namespace, "other"), Unknown},
		{"an invalid PID", selfWith(process, "0"), Unknown},
		{"a malformed ID", "journal", Unknown},
	} {
		if got := test.id.State(); got != test.want {
			t.Errorf("%s: State() = %d, want %d", test.name, got, test.want)
		}
	}
}

func TestReusedPIDIsDead(t *testing.T) {
	if strings.HasSuffix(string(Self()), "_") {
		t.Skip("this system does not tell when a process started")
	}
	if got := selfWith(started, "other").State(); got != Dead {
		t.Errorf("State() = %d, want Dead", got)
	}
}
