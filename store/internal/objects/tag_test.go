package objects

import (
	"net/http"
	"testing"
	"time"
)

func TestTagsMadeOfWholeSecondsAreRecognised(t *testing.T) {
	modTime := time.Unix(0x65000000, 0).UTC()
	date := modTime.Format(http.TimeFormat)
	for tag, want := range map[string]bool{
		date: true, `"65000000-1f"`: true, `W/"65000000-1f"`: true,
		`"9b2cf535f27731c974343645a3985328"`: false, "1694498816000001": false,
	} {
		response := Response{Response: &http.Response{Header: http.Header{"Last-Modified": {date}}}, Tag: tag}
		if got := response.tagIsTime(modTime); got != want {
			t.Errorf("%s: got %t", tag, got)
		}
	}
}
