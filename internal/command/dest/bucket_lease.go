package dest

import (
	"context"
	"errors"
	"path"
	"sync/atomic"
	"time"

	"github.com/zarrfs/zarrfs/internal/sys/owner"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
)

const (
	renewalInterval = 10 * time.Second
	// leaseValidity is how long after a renewal began its holder may write. Others
	// wait for leaseExpiry, which leaves time for the requests under way.
	leaseValidity = 40 * time.Second
	leaseExpiry   = 60 * time.Second
	// pollInterval is how often a lease is looked at by those who wait for it.
	pollInterval = time.Second
	// releaseTimeout keeps a server that is down from delaying the end of a run.
	releaseTimeout = 2 * time.Second
)

// A bucketLease keeps the chunks of one run out of another run's DEST in a bucket.
//
// It is an object, named after its process, that the process rewrites at intervals. A
// run creates its own lease and then looks for others, so of two runs that start
// together at least one sees the other. This needs no conditional write. A run deletes
// the leases of runs that have died. If one of those was only stalled, it must renew
// its lease before it writes again, and then finds that it has lost it.
type bucketLease struct {
	dir store.Dir
	key string
	// exclusive is false for the processes of a shared run, which work side by side.
	exclusive bool

	// held ends when the lease is released or lost.
	held    context.Context
	end     context.CancelCauseFunc
	stopped chan struct{}
	// renewed is when the last successful renewal began, in Unix nanoseconds. It is
	// wall time, since the monotonic clock stands still while a machine sleeps.
	renewed atomic.Int64
}

var errLeaseLost = errors.New("the lease is lost")

// takeBucketLease makes a lease in folder. An exclusive one fails with
// errLeaseHeld if another there is alive.
func takeBucketLease(ctx context.Context, dir store.Dir, folder string, exclusive bool) (*bucketLease, error) {
	l := &bucketLease{dir: dir, key: store.Join(folder, owner.NewName()), exclusive: exclusive, stopped: make(chan struct{})}
	began := time.Now()
	if err := l.write(ctx); err != nil {
		return nil, err
	}
	l.renewed.Store(began.UnixNano())
	l.held, l.end = context.WithCancelCause(context.WithoutCancel(ctx))
	go l.keepRenewing()
	if !exclusive {
		return l, nil
	}
	if err := l.evictOthers(ctx, folder); err != nil {
		l.release()
		return nil, err
	}
	return l, nil
}

// write gives the object new content, and so a new version.
func (l *bucketLease) write(ctx context.Context) error {
	return store.PutBytes(ctx, l.dir, l.key, store.Condition{}, []byte(time.Now().Format(time.RFC3339Nano)))
}

func (l *bucketLease) isValid() bool {
	return time.Duration(time.Now().UnixNano()-l.renewed.Load()) < leaseValidity
}

func (l *bucketLease) keepRenewing() {
	defer close(l.stopped)
	for sleep(l.held, renewalInterval) == nil {
		// Any other failure is tried again, as long as the lease is valid.
		if err := l.renew(l.held); errors.Is(err, errLeaseLost) || err != nil && !l.isValid() {
			l.end(err)
		}
	}
}

func (l *bucketLease) renew(ctx context.Context) error {
	began := time.Now()
	own, err := store.Current(ctx, l.dir, l.key)
	if err != nil {
		return err
	}
	if own == nil {
		return errLeaseLost
	}
	if err := l.write(ctx); err != nil {
		return err
	}
	// A rival may have deleted a lapsed lease just before it was written again.
	if l.exclusive && !l.isValid() {
		others, err := l.othersIn(ctx, path.Dir(l.key))
		if err != nil {
			return err
		}
		if len(others) > 0 {
			return errLeaseLost
		}
	}
	l.renewed.Store(began.UnixNano())
	return nil
}

// await waits until the lease is valid, so that its holder may write. It returns an
// error if the lease is lost or released.
func (l *bucketLease) await(ctx context.Context) error {
	for l.held.Err() == nil && !l.isValid() {
		if err := sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
	return context.Cause(l.held)
}

func (l *bucketLease) othersIn(ctx context.Context, folder string) ([]string, error) {
	var keys []string
	for entry, err := range store.Sub(l.dir, folder).List(ctx) {
		if err != nil {
			return nil, err
		}
		if key := store.Join(folder, entry.Name); key != l.key && !entry.IsDir {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

// evictOthers deletes the other leases in folder, or returns errLeaseHeld.
func (l *bucketLease) evictOthers(ctx context.Context, folder string) error {
	others, err := l.othersIn(ctx, folder)
	if err != nil {
		return err
	}
	return parallel.Slice(ctx, parallel.Requests, others, func(ctx context.Context, key string) error {
		if err := l.checkAbandoned(ctx, key); err != nil {
			return err
		}
		return store.Delete(ctx, l.dir, key, store.Condition{})
	})
}

// checkAbandoned returns errLeaseHeld if the owner of the lease at key is alive.
func (l *bucketLease) checkAbandoned(ctx context.Context, key string) error {
	switch owner.Of(path.Base(key)).State() {
	case owner.Alive:
		return errLeaseHeld
	case owner.Dead:
		return nil
	case owner.Unknown:
	}
	first, err := store.Current(ctx, l.dir, key)
	if first == nil {
		return err
	}
	own, err := store.Stat(ctx, l.dir, l.key)
	if err != nil {
		return store.Required(err)
	}
	// Both times are the server's, so a lease that expired long ago costs no wait.
	var age time.Duration
	if written := first.Info().ModTime; !written.IsZero() {
		age = max(own.Info().ModTime.Sub(written), 0)
	}
	for ; age < leaseExpiry; age += pollInterval {
		if err := sleep(ctx, pollInterval); err != nil {
			return err
		}
		now, err := store.Current(ctx, l.dir, key)
		if now == nil {
			return err
		}
		if now.Info().Version != first.Info().Version {
			return errLeaseHeld
		}
	}
	return nil
}

func (l *bucketLease) release() {
	l.end(nil)
	<-l.stopped
	ctx, cancel := context.WithTimeout(context.WithoutCancel(l.held), releaseTimeout)
	defer cancel()
	_ = store.Delete(ctx, l.dir, l.key, store.Condition{}) // a lease that cannot be deleted expires by itself
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
	return ctx.Err()
}
