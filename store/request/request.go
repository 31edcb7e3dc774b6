// Package request holds what the network backends have in common: their
// options and their counters.
package request

import (
	"context"
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/zarrfs/zarrfs/store"
)

// DefaultTimeout is what a zero [Options.Timeout] means.
const DefaultTimeout = 15 * time.Second

// Options say how a backend talks to its server.
type Options struct {
	// Timeout is how long a request may wait for an answer, or for the next
	// 16 KiB of one. It does not limit a transfer that keeps moving.
	Timeout time.Duration
	// AbsentStatus lists the HTTP statuses, beside "not found", by which the
	// server says that a key is absent.
	AbsentStatus []int
	// TTL is how long a directory is taken to exist once it has been seen.
	TTL time.Duration
	// Spool keeps an object that the server only sends whole, as the cache's
	// Inflated method does. Without it, reading far into such an object fails.
	Spool func(ctx context.Context, info store.Info, open func(context.Context) (io.ReadCloser, error)) (store.File, error)
	// NewTempFile makes a file for a request too large to keep in memory. If it
	// is nil, such files go to the system's temporary directory.
	NewTempFile func() (TempFile, error)
	// AllowUnenforcedConditions lets a put with a [store.Condition] go to a server
	// that ignores conditions. The condition is then checked just before the put,
	// which misses a writer in between. By default such a put fails with
	// [errors.ErrUnsupported].
	AllowUnenforcedConditions bool
	// Counters and Log may be nil.
	Counters *Counters
	Log      *slog.Logger
}

// A TempFile is a file that is deleted when it is closed.
type TempFile interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
}

// Counters count traffic. Several backends may share them.
type Counters struct {
	Requests, BytesRead, BytesWritten, Retries atomic.Int64
	// Errors counts operations that failed for good. An absent key is not one.
	Errors atomic.Int64
}
