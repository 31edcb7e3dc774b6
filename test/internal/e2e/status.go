package e2e

import (
	"encoding/json"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
)

// A Report is the part of `zarrfs status --json` that tests look at.
type Report struct {
	PID        int
	Log        string
	Memory     uint64
	Goroutines int
	Decoded    int64 `json:"decoded_bytes"`
	Cache      struct{ Budget, Hits, Misses int64 }
	Requests   struct {
		BytesRead int64 `json:"bytes_read"`
		Reads     int64
		Inodes    int64
	}
	Remote struct {
		Errors, Retries int64
		BytesRead       int64 `json:"bytes_read"`
		Disk            struct {
			HitBytes int64 `json:"hit_bytes"`
		}
	}
	Staged *struct{ Journal string }
}

// Status asks the mount at dir for its report.
func Status(t testing.TB, dir string) (report Report) {
	t.Helper()
	testenv.Check(t, json.Unmarshal([]byte(Run(t, "status", "--json", dir)), &report))
	return report
}

// Log returns what the mount at dir has logged.
func Log(t testing.TB, dir string) string {
	t.Helper()
	return string(ReadFile(t, Status(t, dir).Log))
}
