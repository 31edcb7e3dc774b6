package main

import (
	"runtime/debug"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
)

func TestArgumentsAreRewrittenForTheParser(t *testing.T) {
	for typed, want := range map[string]string{
		"zarrfs copy a --view v2 b --verify":                      "zarrfs copy --view v2 --verify -- a b",
		"zarrfs copy --view=v2 - b":                               "zarrfs copy --view=v2 -- - b",
		"zarrfs run a m --rw -- ls --all":                         "zarrfs run --rw -- a m ls --all",
		"zarrfs info --layout a":                                  "zarrfs info --layout -- a",
		"zarrfs copy a --help":                                    "zarrfs copy --help",
		"zarrfs nothing --view v2":                                "zarrfs nothing --view v2",
		"zarrfs a m -o rw,noauto,x-systemd.automount,allow_other": "zarrfs mount --allow-other -- a m",
		`/sbin/mount.zarrfs a m -n -t zarrfs -o chunks="1,2",ro`:  "/sbin/mount.zarrfs mount --chunks=1,2 -- a m",
		"zarrfs copy a b --view":                                  "--view needs a value",
		"zarrfs mount a m -o view":                                "-o: view needs a value",
		"zarrfs mount a m -o colour":                              `-o: there is no option "colour"`,
		"zarrfs mount a m -o header=Key:first,second":             "-o: an option after a header or URL is unknown; put a value that has a comma in double quotes",
	} {
		args, err := normalize(newApp(), strings.Fields(typed))
		got := strings.Join(args, " ")
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", typed, got, want)
		}
	}
}

func TestHiddenArgumentsPrecedeAnotherProgram(t *testing.T) {
	t.Setenv("ZARRFS_ARGS", `["--anonymous"]`)
	if got := strings.Join(testenv.Must(withHiddenArgs(strings.Fields("zarrfs run a m -- ls"))), " "); got != "zarrfs run a m --anonymous -- ls" {
		t.Error(got)
	}
	t.Setenv("ZARRFS_ARGS", "--anonymous")
	_, err := withHiddenArgs(nil)
	testenv.WantFailure(t, err, "JSON list")
}

func TestSizesArePowersOf1024(t *testing.T) {
	for text, want := range map[string]int64{"7": 7, "7b": 7, "2k": 2048, "2 KB": 2048, "1.5MiB": 3 << 19, "2G": 2 << 30, "0": 0, "-1": 0, "2X": 0, "": 0, "9999P": 0} {
		if got, err := parseSize(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestTheUsersMemoryLimitStands(t *testing.T) {
	const own = 1 << 40
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(own))
	for _, setting := range []string{"1TiB", ""} {
		t.Setenv("GOMEMLIMIT", setting)
		limitMemory(1 << 30)
		if limit := debug.SetMemoryLimit(-1); (limit == own) != (setting != "") {
			t.Errorf("with GOMEMLIMIT=%s the limit is %d", setting, limit)
		}
	}
}
