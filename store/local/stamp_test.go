package local

import (
	"testing"
	"time"
)

func TestTickFollowsFromTheChangeTime(t *testing.T) {
	for changed, want := range map[time.Duration]time.Duration{
		1001 * time.Second:   time.Second,
		1002 * time.Second:   2 * time.Second,
		1001*time.Second + 7: 10 * time.Millisecond,
	} {
		// A modification time in whole seconds, as tar sets it, says nothing of the clock.
		if got := (identity{modified: int64(time.Hour), changed: int64(changed)}).stamp().Tick; got != want {
			t.Errorf("changed at %v: the tick is %v, want %v", changed, got, want)
		}
	}
}
