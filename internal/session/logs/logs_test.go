package logs_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zarrfs/zarrfs/internal/session/logs"
)

func TestRepeatsAreDroppedForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var output strings.Builder
		log := logs.New(&output, "text")
		log.Error("read failed", "path", "a")
		log.Error("read failed", "path", "a")
		log.Error("read failed", "path", "b")
		time.Sleep(time.Minute)
		log.Error("read failed", "path", "a")
		if a, b := strings.Count(output.String(), "path=a"), strings.Count(output.String(), "path=b"); a != 2 || b != 1 {
			t.Error(output.String())
		}
	})
}

func TestAFloodIsCutShortAndSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var output strings.Builder
		log := logs.New(&output, "json")
		for i := range 1500 {
			log.Error("read failed", "chunk", i)
		}
		log.Warn("no error")
		if lines := strings.Count(output.String(), "\n"); lines != 1000 || strings.Count(output.String(), "too many lines") != 1 {
			t.Errorf("%d lines", lines)
		}
		if recent := log.Recent(); len(recent) != 20 || recent[19].Message != "read failed: 999" {
			t.Errorf("the latest errors are %v", recent)
		}
	})
}

func TestACommandInAWarningIsNotEscaped(t *testing.T) {
	var output strings.Builder
	logs.New(&output, "text").WarnVerbatim(`run "a b"`)
	if got := output.String(); got != "zarrfs: warning: run \"a b\"\n" {
		t.Error(got)
	}
}

func TestSentencesBecomeRecordsOnceAServiceRuns(t *testing.T) {
	var output strings.Builder
	log := logs.New(&output, "")
	log.With("url", "s3://数据").Warn("an upload is left", "error", errors.New("denied"), "path", "a\nb")
	log.Info("replaying")
	log.BeginService()
	log.Error("read failed", "path", "a")
	sentences, records, _ := strings.Cut(output.String(), "time=")
	if sentences != "zarrfs: warning: an upload is left (url s3://数据, path \"a\\nb\"): denied\nzarrfs: replaying\n" ||
		!strings.HasSuffix(records, " level=ERROR msg=\"read failed\" path=a\n") {
		t.Error(output.String())
	}
}
