package dest

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/zarrfs/zarrfs/internal/sys/owner"
)

const (
	heartbeatInterval = time.Second
	// leaseTimeout is how long a run on another machine may give no sign of life.
	leaseTimeout = 10 * heartbeatInterval
)

// A lease keeps two runs out of one directory where flock does nothing, or binds
// one node only, as on GPFS and Lustre.
//
// It is a directory, named after its process, in which the run stages its files. The
// run updates its modification time as a heartbeat. A run creates its own lease and
// then looks for others, so of two runs that start together at least one sees the
// other. A run removes the leases of runs that have died. If one of those was only
// stalled, it has lost its staging directory and can store nothing more.
type lease struct {
	path string
	stop context.CancelFunc
}

var errLeaseHeld = errors.New("another run holds the lease")

func takeLease(ctx context.Context, folder string) (*lease, error) {
	l := &lease{path: filepath.Join(folder, owner.NewName())}
	// Files are private here until they are whole and have their mode.
	if err := os.Mkdir(l.path, 0o700); err != nil {
		return nil, err
	}
	beating, stop := context.WithCancel(context.WithoutCancel(ctx))
	l.stop = stop
	go l.beat(beating)
	if err := l.evictOthers(ctx); err != nil {
		l.release()
		return nil, err
	}
	return l, nil
}

func (l *lease) beat(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-time.After(heartbeatInterval):
			_ = os.Chtimes(l.path, now, now) // a lease that is lost fails the next write
		}
	}
}

func (l *lease) evictOthers(ctx context.Context) error {
	folder := filepath.Dir(l.path)
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if path == l.path {
			continue
		}
		if entry.IsDir() {
			if err := checkAbandoned(ctx, path); err != nil {
				return err
			}
		}
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	return nil
}

// checkAbandoned returns errLeaseHeld if the owner of a lease is alive. It
// watches for a heartbeat, since the clocks of two machines cannot be compared.
func checkAbandoned(ctx context.Context, path string) error {
	switch owner.Of(filepath.Base(path)).State() {
	case owner.Alive:
		return errLeaseHeld
	case owner.Dead:
		return nil
	case owner.Unknown:
	}
	var first time.Time
	for waited := time.Duration(0); waited <= leaseTimeout; waited += heartbeatInterval {
		beat, err := lastHeartbeat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case waited == 0:
			first = beat
		case !beat.Equal(first):
			return errLeaseHeld
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(heartbeatInterval):
		}
	}
	return nil
}

func lastHeartbeat(path string) (time.Time, error) {
	// Opening the directory makes NFS fetch fresh attributes. That fails for another
	// user's lease, for which Stat alone must do.
	if dir, err := os.Open(path); err == nil {
		defer dir.Close()
	}
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}, err
	}
	return info.ModTime(), nil
}

func (l *lease) release() {
	l.stop()
	_ = os.RemoveAll(l.path) // if this fails, the next run removes it
}
