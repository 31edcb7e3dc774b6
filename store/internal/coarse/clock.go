// Package coarse makes true versions out of timestamps from a coarse clock.
//
// Where a version is made of a time in whole seconds, as on Lustre or with
// Last-Modified, a file can be written twice in one tick and keep its version.
// Every cache is keyed by version, so this is solved here, below all of them.
//
// Until a file's tick is over, the [Clock] remembers a checksum of each range
// that was read from it. Every further read and lookup reads those ranges again,
// and so does one last check when the tick has ended. If one differs, the
// version is retired: its reads fail with [store.ErrChanged], and lookups give a
// new one. So a file that was written once keeps its version throughout, and is
// read without delay. Only where the checks would cost too much does a reader
// wait for the end of the tick.
package coarse

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/zarrfs/zarrfs/store"
)

// maxStamps bounds how many timestamps a [Clock] remembers having seen.
const maxStamps = 1 << 14

// A Clock is what is known about the clock of one filesystem or server. The zero
// Clock is ready for use, and is safe for concurrent use.
type Clock struct {
	mu sync.Mutex
	// firstSeen has when each recent timestamp, in Unix nanoseconds, first appeared.
	firstSeen map[int64]time.Time
	// records has the files whose tick has not been checked to its end, and
	// those that changed within it, by the version that the backend gave them.
	records map[string]*record
}

// A Stamp is the time from which a file's version is made.
type Stamp struct {
	Time time.Time
	// Now is the best guess at what the clock which made Time shows now, and Skew
	// is how far off that guess may be.
	Now  time.Time
	Skew time.Duration
	// Tick is how long that clock shows one time.
	Tick time.Duration
}

// TickEnd returns the moment, on this machine's clock, from which no write can
// get the stamp any more. It is the zero time if that is long past.
//
// However wrong the other clock is, it has moved on one tick after a stamp was
// first seen.
func (c *Clock) TickEnd(stamp Stamp) time.Time {
	if stamp.Now.Sub(stamp.Time) >= stamp.Tick+stamp.Skew {
		return time.Time{}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	seen, found := c.firstSeen[stamp.Time.UnixNano()]
	if !found {
		if c.firstSeen == nil || len(c.firstSeen) >= maxStamps {
			c.firstSeen = map[int64]time.Time{}
		}
		seen = time.Now()
		c.firstSeen[stamp.Time.UnixNano()] = seen
	}
	return seen.Add(stamp.Tick)
}

// Guard returns file, which has just been looked up, with a version that keeps
// the contract of [store.File]. tickEnd is what [Clock.TickEnd] gave for it.
func (c *Clock) Guard(ctx context.Context, file store.File, tickEnd time.Time) (store.File, error) {
	r := c.recordOf(file, tickEnd)
	if r == nil {
		return file, nil
	}
	if err := r.check(ctx, file); err != nil && !r.is(retired) {
		return nil, err
	}
	if r.is(retired) {
		// Its successor is newer than this lookup, and so needs no check.
		r = c.recordOf(file, tickEnd)
		if r == nil {
			return file, nil
		}
	}
	return &guarded{file, r}, nil
}

// recordOf returns nil for a file whose own version can be trusted.
func (c *Clock) recordOf(file store.File, tickEnd time.Time) *record {
	c.mu.Lock()
	defer c.mu.Unlock()
	if tickEnd.IsZero() && len(c.records) == 0 {
		return nil
	}
	key := file.Info().Version
	r := c.records[key]
	switch {
	case r == nil && time.Now().Before(tickEnd):
		if c.records == nil {
			c.records = map[string]*record{}
		}
		r = newRecord(key, tickEnd)
		c.records[key] = r
		time.AfterFunc(time.Until(tickEnd), func() { c.conclude(key, file) })
	case r != nil && r.is(retired):
		r = newRecord(key+"~"+rand.Text(), r.tickEnd)
		c.records[key] = r
	}
	return r
}

// conclude makes the last check of a file, and forgets the file if it kept its
// bytes or the backend itself says that it is gone. After any other failure, the
// next lookup checks.
func (c *Clock) conclude(key string, file store.File) {
	c.mu.Lock()
	r := c.records[key]
	c.mu.Unlock()
	err := r.check(context.Background(), file)
	if err == nil && r.version == key || errors.Is(err, store.ErrChanged) && !errors.Is(err, errRewritten) {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.records, key)
	}
}

// Wait returns once the moment has come, or with the error of ctx.
func Wait(ctx context.Context, moment time.Time) error {
	left := time.Until(moment)
	if left <= 0 {
		return nil
	}
	timer := time.NewTimer(left)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
