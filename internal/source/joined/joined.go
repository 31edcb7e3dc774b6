// Package joined shows many stores as one, joined along a dimension as
// xarray.concat(data_vars="minimal") joins them.
//
// Once in each period of the TTL in which it is used, a [Dataset]
//
//  1. lists its inputs, since a pattern may match more than before;
//  2. inspects each of them (member.go). A member keeps little: a shared form, a length and a
//     version for each array, and marks (marks.go). All else is in the cache, or is read again;
//  3. if any member has changed, puts them in order (order.go) and makes a new hierarchy of
//     them (hierarchy.go). That never changes, and serves until the next one.
//
// Only metadata and coordinates are read for that.
package joined

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/virtual/concat"
	"github.com/zarrfs/zarrfs/store"
)

// settleTime is how long a new input may take to fit in, since a writer makes its arrays one
// by one. Until then it is left out. After that it is an error.
const settleTime = time.Minute

// An Input is one of the stores to join.
type Input struct {
	Location location.Location
	Dir      store.Dir
	// FileVersion, unless nil, returns the version of the one file that Dir is made of, or ""
	// if there is no such file. Dir must not have been used yet.
	FileVersion func(context.Context) (string, error)
}

// Options describe a [Dataset].
type Options struct {
	// Dimension is a name, or for arrays without names an axis number.
	Dimension string
	// Inputs returns the stores as they are now. It gives the same pointer for the same store.
	// Their order counts where the dimension has no coordinate, and they state no [Part].
	Inputs func(context.Context) ([]*Input, error)
	// Arrays chooses among the arrays. Their coordinates come with them.
	Arrays selection.Request
	// Errorf returns an error that says where the join was asked for.
	Errorf func(format string, args ...any) error
	Cache  *cache.Cache
	TTL    time.Duration
	Log    *slog.Logger
}

// A Dataset is stores that are joined. It is safe for concurrent use.
type Dataset struct {
	Options
	created time.Time
	forms   concat.Forms
	// A joined array holds memory while it reads its pieces, so they have different accounts.
	arrayOptions, pieceOptions engine.Options
	latest                     atomic.Pointer[hierarchy]

	// Only a refresh uses the fields below, and no two overlap.

	stores map[*Input]*inputStore
	last   outcome
	// reserved is the memory of the stores, which the cache must leave free.
	reserved *reservation
}

// New returns a dataset. It reads nothing.
func New(options Options) *Dataset {
	layer := func() engine.Options {
		return engine.Options{Cache: options.Cache, Account: options.Cache.NewAccount(), TTL: options.TTL, Log: options.Log}
	}
	d := &Dataset{Options: options, created: time.Now(), arrayOptions: layer(), pieceOptions: layer(), reserved: &reservation{}}
	runtime.AddCleanup(d, (*reservation).end, d.reserved) // a tree is never closed
	return d
}

type reservation struct{ release func() }

func (r *reservation) end() {
	if r.release != nil {
		r.release()
	}
}

// Root returns the top directory, which is read-only.
func (d *Dataset) Root() store.Dir { return &dir{dataset: d} }

// Check says why the stores cannot be joined, if they cannot.
func (d *Dataset) Check(ctx context.Context) error {
	_, err := d.current(ctx)
	return err
}

// current returns the hierarchy as it is now. With an error it returns the last that there
// was, if any.
func (d *Dataset) current(ctx context.Context) (*hierarchy, error) {
	last, err := cache.Fresh(ctx, d.Cache, d, d.TTL, func(ctx context.Context, _ outcome) (outcome, int64, error) {
		if began := time.Now(); began.After(d.last.restUntil) {
			isFirst := d.stores == nil // which takes far longer than the others
			d.last = outcome{failure: d.refresh(ctx)}
			if took := time.Since(began); !isFirst && took > max(d.TTL/2, time.Second) {
				d.last.restUntil = time.Now().Add(took)
			}
		}
		return d.last, 0, nil
	})
	if last.failure != nil {
		err = d.Errorf("%w", store.Required(last.failure))
	}
	return d.latest.Load(), err
}

// An outcome is that of a refresh.
type outcome struct {
	// A failure is kept too, or each request would inspect all inputs again.
	failure error
	// restUntil is set if the TTL is too short for the inputs, so that readers get half of the time.
	restUntil time.Time
}

func (d *Dataset) refresh(ctx context.Context) error {
	stores, err := d.listStores(ctx)
	if err != nil {
		return err
	}
	few := len(stores) <= fewStores
	if err := parallel.Slice(ctx, parallel.Requests, stores, func(ctx context.Context, s *inputStore) error {
		s.member, s.failure = s.inspect(ctx, few)
		return ctx.Err()
	}); err != nil {
		return err
	}
	// A new store without metadata is not there yet: copy and convert write that last.
	stores = slices.DeleteFunc(stores, func(s *inputStore) bool { return s.isNew && errors.Is(s.failure, errNoMetadata) })
	err = d.join(ctx, stores)
	settled := slices.DeleteFunc(slices.Clone(stores), (*inputStore).isSettling)
	if err == nil || len(settled) == len(stores) || len(settled) == 0 {
		return err
	}
	if slices.ContainsFunc(stores, func(s *inputStore) bool { return s.isNew && !s.warned }) {
		d.Log.Warn(fmt.Sprintf("new sources are left out for up to %v, in case they are still being written", settleTime), "error", err)
	}
	for _, s := range stores {
		s.warned = true
	}
	return d.join(ctx, settled)
}

// listStores returns a store for each input, and forgets those that are gone.
func (d *Dataset) listStores(ctx context.Context) ([]*inputStore, error) {
	inputs, err := d.Inputs(ctx)
	if err != nil {
		return nil, err
	}
	stores, byInput := make([]*inputStore, len(inputs)), make(map[*Input]*inputStore, len(inputs))
	for i, input := range inputs {
		stores[i] = d.stores[input]
		if stores[i] == nil {
			stores[i] = d.newStore(input)
		}
		byInput[input] = stores[i]
	}
	d.stores = byInput
	const storeCost = 8 << 10
	d.reserved.end()
	d.reserved.release, _ = d.Cache.NewAccount().TryReserve(min(storeCost*int64(len(stores)), d.Cache.Size()/2))
	return stores, nil
}

// join makes the stores the latest hierarchy, unless they are that already.
func (d *Dataset) join(ctx context.Context, stores []*inputStore) error {
	if len(stores) == 0 {
		return errors.New("none of the sources is a Zarr store")
	}
	members := make([]*member, len(stores))
	for i, s := range stores {
		if s.failure != nil {
			return s.errorf("%w", s.failure)
		}
		members[i] = s.member
	}
	previous := d.latest.Load()
	if previous != nil && slices.Equal(previous.listed, members) {
		return nil
	}
	next, err := d.newHierarchy(ctx, members, previous)
	if err != nil {
		return err
	}
	for _, s := range stores {
		s.isNew = false
	}
	d.latest.Store(next)
	return nil
}
