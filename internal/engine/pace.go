package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
)

const (
	// A fetch counts as slow after patience, and patiencePerByte for its length:
	// on a busy machine, even a copy from the page cache can take that.
	patience, patiencePerByte = 4 * time.Millisecond, 4 * time.Nanosecond
	// slowStreak is how many slow fetches in a row make a store distant.
	slowStreak = 3
)

// A pace decides how far fetching runs ahead of decoding. From a store that
// answers at once, bytes are fetched just before they are decoded, so that few
// buffers are in use and they stay warm. A distant store gets every request
// that is waiting, up to [maxRequests].
type pace struct {
	requests, indexes, decoders semaphore
	// near is held from the fetch to the end of decoding.
	near semaphore
	slow atomic.Int64
}

func newPace() *pace {
	return &pace{
		requests: make(semaphore, maxRequests), indexes: make(semaphore, maxRequests),
		decoders: make(semaphore, parallel.Cores()), near: make(semaphore, parallel.Cores()+1),
	}
}

// fetch runs a request for about length bytes in its turn. Call done after
// decoding what it fetched.
func (p *pace) fetch(length int64, request func() error) (done func(), err error) {
	p.near.enter()
	done = sync.OnceFunc(p.near.leave)
	if p.slow.Load() >= slowStreak {
		done()
	}
	p.requests.enter()
	defer p.requests.leave()
	overdue := time.AfterFunc(patience+time.Duration(length)*patiencePerByte, func() {
		p.slow.Add(1)
		done()
	})
	err = parallel.Safely(request)
	if overdue.Stop() {
		p.slow.Store(0)
	}
	return done, err
}
