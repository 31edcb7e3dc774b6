package dest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/zarrfs/zarrfs/internal/source/remote"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
)

// partLeasesName is the folder for the leases of the processes of a shared run.
const partLeasesName = workName + "/leases"

// A prefix is a DEST in a bucket, where every write is atomic and durable. Keys are
// stored only while a lease is held.
type prefix struct {
	vfs.Forward
	target Target
	lease  *bucketLease // nil before claim or join, and after release
}

func openPrefix(target Target, opener *remote.Opener) (storage, error) {
	if opener == nil {
		return nil, fmt.Errorf("%s: URLs cannot be written here; give a local path", target.folder())
	}
	dir, err := opener.Create(string(target.folder()))
	return &prefix{Forward: vfs.Forward{Dir: dir}, target: target}, err
}

func (p *prefix) claim(ctx context.Context) (err error) {
	p.lease, err = takeBucketLease(ctx, p.Dir, p.target.runFile(stagingName), true)
	return p.explain(err)
}

func (p *prefix) join(ctx context.Context, _ marker) (err error) {
	p.lease, err = takeBucketLease(ctx, p.Dir, p.target.runFile(partLeasesName), false)
	return err
}

func (p *prefix) checkNoParts(ctx context.Context) error {
	return p.explain(p.lease.evictOthers(ctx, p.target.runFile(partLeasesName)))
}

func (p *prefix) checkOwned(ctx context.Context) error {
	if p.lease == nil {
		return nil
	}
	return p.explain(p.lease.await(ctx))
}

// explain puts the errors of the lease in the user's terms.
func (p *prefix) explain(err error) error {
	switch {
	case errors.Is(err, errLeaseHeld):
		return errBusy(string(p.target.Location))
	case errors.Is(err, errLeaseLost):
		return errTakenOver(p.target.Location)
	}
	return err
}

func (*prefix) start(context.Context, marker, bool) error { return nil }

func (*prefix) sync() error { return nil }

func (p *prefix) release(bool) {
	if p.lease != nil {
		p.lease.release()
		p.lease = nil
	}
}

// Put checks the lease both before and after write, which may take long. The upload is
// cancelled if the lease is lost.
func (p *prefix) Put(ctx context.Context, key string, c store.Condition, write func(io.Writer) error) error {
	lease := p.lease
	if lease == nil {
		return fmt.Errorf("%s: %w", p.target.Location, store.ErrReadOnly)
	}
	if err := lease.await(ctx); err != nil {
		return p.explain(err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(lease.held, cancel)()
	err := store.Put(ctx, p.Dir, key, c, func(w io.Writer) error {
		if err := write(w); err != nil {
			return err
		}
		return lease.await(ctx)
	})
	if err != nil {
		return p.explain(cmp.Or(context.Cause(lease.held), err))
	}
	return nil
}

func (p *prefix) Delete(ctx context.Context, key string, c store.Condition) error {
	if err := p.checkOwned(ctx); err != nil {
		return err
	}
	return store.Delete(ctx, p.Dir, key, c)
}

func (p *prefix) removeAll(ctx context.Context, entry store.Entry, parent string) error {
	key := store.Join(parent, entry.Name)
	if !entry.IsDir {
		return p.Delete(ctx, key, store.Condition{})
	}
	if err := removeEntries(ctx, p, key); err != nil {
		return err
	}
	return vfs.RemoveMarkers(ctx, p.Dir, key)
}

// removeEntries empties the directory at key, but for the names to keep.
func removeEntries(ctx context.Context, p storage, key string, keep ...string) error {
	return removeListed(ctx, p, key, store.Sub(p, key).List(ctx), keep...)
}

func removeListed(ctx context.Context, p storage, key string, listed iter.Seq2[store.Entry, error], keep ...string) error {
	var failure error
	files := func(yield func(store.Entry) bool) {
		for entry, err := range listed {
			switch {
			case err != nil:
				failure = err
			case slices.Contains(keep, entry.Name):
			case entry.IsDir:
				failure = p.removeAll(ctx, entry, key)
			case !yield(entry):
				return
			}
			if failure != nil {
				return
			}
		}
	}
	if err := parallel.Each(ctx, parallel.Requests, files, func(ctx context.Context, entry store.Entry) error { return p.removeAll(ctx, entry, key) }); err != nil {
		return err
	}
	return failure
}
