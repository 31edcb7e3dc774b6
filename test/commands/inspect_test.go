//go:build integration

package commands_test

import (
	"encoding/json"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestLsCatAndInfo(t *testing.T) {
	t.Parallel()
	source := e2e.SampleStore(t)
	for want, args := range map[string][]string{
		"a/\nzarr.json\n":            {"ls", source},
		"0\n1\n2\n":                  {"ls", source, "/a/c/"},
		"0\n1\n":                     {"ls", source, "a/c", "--view=store"},
		"b/\nzarr.json\n":            {"ls", source, "x", "--attach", "x/b=" + source + "/a"},
		string(e2e.SampleChunk('b')): {"cat", source, "a/c/1"},
	} {
		if got := e2e.Run(t, args...); got != want {
			t.Errorf("%q printed %.80q", args, got)
		}
	}
	e2e.WantText(t, e2e.Run(t, "ls", "-l", "-R", source), "1048576", "a/c/2")
	e2e.WantExit(t, e2e.Try(t, "cat", source, "a/c/3"), 1, "has no a/c/3")
	e2e.WantText(t, e2e.Run(t, "info", source), "uint8 (6291456)  chunks (1048576)  shards (2097152)")
	var report struct {
		Nodes []struct {
			Path       string
			Shards     []int64
			Attributes map[string]any
		}
	}
	testenv.Check(t, json.Unmarshal([]byte(e2e.Run(t, "info", "--json", source)), &report))
	if array := report.Nodes[1]; array.Path != "a" || array.Shards[0] != 2*e2e.SampleChunkSize || array.Attributes["units"] != "°C" {
		t.Errorf("%+v", array)
	}
	for name, why := range map[string]string{
		"invalid-inner-shape": "does not divide", "invalid-unknown-codec": "example.unknown",
		"invalid-must-understand": "example_extension", "invalid-truncated-json-v2": "invalid metadata",
	} {
		e2e.WantText(t, e2e.Run(t, "info", testenv.CaseSource(t, name)), why)
	}
}
