// Package progress shows how far a long command has come.
package progress

import (
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// A Bar shows bytes done, their rate and the time left. It is safe for
// concurrent use, and a nil Bar shows nothing.
type Bar struct {
	bar *progressbar.ProgressBar
	mu  sync.Mutex // for changing the total
}

// New returns a bar on out, or nil if that is not a terminal. It spins until it
// is given a total.
func New(out *os.File, label string) *Bar {
	if !term.IsTerminal(int(out.Fd())) {
		return nil
	}
	return &Bar{bar: progressbar.NewOptions64(-1,
		progressbar.OptionSetWriter(out),
		progressbar.OptionSetDescription(label),
		progressbar.OptionShowBytes(true),
		progressbar.OptionUseIECUnits(true),
		progressbar.OptionShowCount(),
		progressbar.OptionSetWidth(20),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0), // else a goroutine draws after Close
		progressbar.OptionClearOnFinish(),
	)}
}

// SetTotal says how many bytes there are in all.
func (b *Bar) SetTotal(bytes int64) {
	if b != nil && bytes > 0 {
		b.bar.ChangeMax64(bytes)
	}
}

// Add counts bytes as done.
func (b *Bar) Add(bytes int64) {
	if b != nil {
		_ = b.bar.Add64(bytes) // a bar that cannot be drawn is no reason to stop
	}
}

// Skip takes bytes that need no work off the total, where they would otherwise
// raise the rate.
func (b *Bar) Skip(bytes int64) {
	if b != nil && bytes > 0 {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.bar.ChangeMax64(max(b.bar.GetMax64()-bytes, 1))
	}
}

// Close erases the bar.
func (b *Bar) Close() {
	if b != nil {
		_ = b.bar.Clear()
	}
}
