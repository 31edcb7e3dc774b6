package convert

import (
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/engine/transcode"
)

func TestParseShare(t *testing.T) {
	for _, test := range []struct {
		text string
		want Share
	}{
		{"0/1", Share{0, 1}},
		{"7/8", Share{7, 8}},
		{" 2 / 3 ", Share{2, 3}},
	} {
		if got, err := ParseShare(test.text); err != nil || got != test.want {
			t.Errorf("%q gives %v, %v; want %v", test.text, got, err, test.want)
		}
	}
	for _, text := range []string{"", "3", "8/8", "-1/8", "0/0", "a/b", "1/2/3", "0/1048577"} {
		if got, err := ParseShare(text); err == nil {
			t.Errorf("%q is accepted as %v", text, got)
		}
	}
}

func TestLaterStepsMayRepeatOptionsButNotChangeThem(t *testing.T) {
	plan := savedPlan{Options: transcode.Options{Codec: "zstd:5", Format: 3}}
	for _, given := range []transcode.Options{{}, {Codec: "zstd:5"}, plan.Options} {
		if err := plan.checkRepeated(given); err != nil {
			t.Errorf("%+v is refused: %v", given, err)
		}
	}
	for flag, given := range map[string]transcode.Options{"--codec": {Codec: "gzip"}, "--no-shards": {NoShards: true}} {
		if err := plan.checkRepeated(given); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("%+v gives %v, want an error that names %s", given, err, flag)
		}
	}
}
