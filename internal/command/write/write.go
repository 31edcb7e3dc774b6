// Package write stores the rows of an Arrow stream in arrays.
//
// Rows may have any shape and order. They are cut into chunks and held until a
// stored object is covered, which is then replaced. What is not covered by the
// end is merged into the stored object by a conditional write, so that other
// processes can write to the same shard.
package write

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/command/progress"
	"github.com/zarrfs/zarrfs/internal/command/rows"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// objectsAtOnce is how many objects are stored together. Most wait for a disk or a server.
const objectsAtOnce = 16

// A Destination is the store that is written, and the checks to make before changing
// it.
type Destination interface {
	Root() store.Dir
	// CheckConditions says why conditional writes cannot be trusted, if they cannot.
	CheckConditions() error
	// CheckArray says why the array at path may not be changed, if it may not.
	CheckArray(ctx context.Context, path string) error
}

// Options say what becomes of a stream.
type Options struct {
	Cache *cache.Cache
	// ScratchSize is the most that Cache may spill. Zero means its default.
	ScratchSize int64
	// Array, unless nil, is the path to which the rows of one array go instead of their own.
	Array *string
	// Start begins the arrays that do not exist, as New says. Readers see them
	// once a run with Finish, this one or a later, has reached its stream's end.
	Start, Finish bool
	New           Template
	// Progress may be nil.
	Progress *progress.Bar
}

// A Report says what was written.
type Report struct {
	Version int          `json:"version"`
	Rows    int64        `json:"rows"`
	Bytes   int64        `json:"bytes"`
	Arrays  []rows.Array `json:"arrays"`
	// Warnings are for the log.
	Warnings []string `json:"-"`
}

type run struct {
	Options
	dest   Destination
	root   store.Dir
	report Report
	// targets has the open arrays, and announced what the streams' headers say of them.
	// Both are keyed by the path in the rows.
	targets   map[string]*target
	announced map[string]rows.Array
	fragments *fragmentStore
	pending   map[objectKey]*object

	mu      sync.Mutex
	storing map[objectKey]*object // the last that was handed over
}

// Run stores the rows of the streams in input in the arrays of dest.
func Run(ctx context.Context, dest Destination, input io.Reader, options Options) (*Report, error) {
	r := &run{
		Options: options, dest: dest, root: dest.Root(), report: Report{Version: rows.Version, Arrays: []rows.Array{}},
		targets: map[string]*target{}, announced: map[string]rows.Array{},
		pending: map[objectKey]*object{}, storing: map[objectKey]*object{},
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r.fragments = newFragmentStore(r.Cache, cmp.Or(r.ScratchSize, cache.DefaultDirSize)/2, func() bool { return r.awaitOne(ctx) })
	defer r.fragments.pool.Close()
	var failure error
	objects := func(yield func(*object) bool) { failure = r.read(ctx, input, yield) }
	err := parallel.Each(ctx, objectsAtOnce, objects, func(ctx context.Context, o *object) error {
		defer r.stored(o)
		err := parallel.Safely(func() error { return o.store(ctx, dest.CheckConditions) })
		if err != nil {
			err = fmt.Errorf("%s: %w", o.target.name(), err)
			cancel(err)
		}
		return err
	})
	if err = cmp.Or(context.Cause(ctx), err, failure); err != nil {
		return nil, err
	}
	return &r.report, r.finish(ctx)
}

var errStopped = errors.New("storing has stopped")

// read hands over each object once it is covered, and the others at the end.
func (r *run) read(ctx context.Context, input io.Reader, yield func(*object) bool) error {
	for messages := receive(ctx, input); ; {
		var m message
		var more bool
		select {
		case m, more = <-messages:
		case <-ctx.Done():
		}
		if err := cmp.Or(ctx.Err(), m.err); err != nil {
			return err
		} else if !more {
			return r.handOverAll(yield)
		}
		for _, a := range m.arrays {
			r.announced[a.Path] = a
		}
		for _, row := range m.rows {
			if err := r.add(ctx, row, yield); err != nil {
				return err
			}
		}
	}
}

func (r *run) add(ctx context.Context, row row, yield func(*object) bool) error {
	t, err := r.target(ctx, row)
	if err != nil {
		return err
	}
	values, err := t.check(row)
	if err != nil {
		return fmt.Errorf("%s: the row from %v to %v: %w", t.name(), row.box.Start, row.box.Stop, err)
	}
	for cell := range t.meta.Grid().Chunks(row.box).Points() {
		key := objectKey{t, grid.Ravel(cell, t.counts)}
		if r.pending[key] == nil {
			r.pending[key] = newObject(key, cell, r.fragments)
		}
		o := r.pending[key]
		if err := o.add(row.box, values); err != nil {
			return err
		}
		if o.missing <= 0 && !r.handOver(o, yield) {
			return errStopped
		}
	}
	r.report.Rows, r.report.Bytes = r.report.Rows+1, r.report.Bytes+int64(len(row.data))
	r.Progress.Add(int64(len(row.data)))
	if r.fragments.isFull() {
		defer r.awaitAll(ctx)
		return r.handOverAll(yield)
	}
	return nil
}

func (r *run) handOver(o *object, yield func(*object) bool) bool {
	delete(r.pending, o.objectKey)
	r.mu.Lock()
	if earlier := r.storing[o.objectKey]; earlier != nil {
		o.earlier = earlier.done
	}
	r.storing[o.objectKey] = o
	r.mu.Unlock()
	if !yield(o) {
		r.stored(o)
		return false
	}
	return true
}

func (r *run) handOverAll(yield func(*object) bool) error {
	for _, o := range r.pending {
		if !r.handOver(o, yield) {
			return errStopped
		}
	}
	return nil
}

func (r *run) stored(o *object) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.storing[o.objectKey] == o {
		delete(r.storing, o.objectKey)
	}
	o.release()
}

// awaitOne waits until an object has been stored, if any is on its way.
func (r *run) awaitOne(ctx context.Context) bool {
	var done chan struct{}
	r.mu.Lock()
	for _, o := range r.storing {
		done = o.done
	}
	r.mu.Unlock()
	return done != nil && await(ctx, done) == nil
}

func (r *run) awaitAll(ctx context.Context) {
	for r.awaitOne(ctx) {
		continue
	}
}

// target returns the array that a row goes to, and opens it on first use. The row may
// have only a path.
func (r *run) target(ctx context.Context, first row) (t *target, err error) {
	t = r.targets[first.path]
	if t != nil {
		return t, nil
	}
	path := first.path
	if r.Array != nil {
		for other := range r.targets {
			return nil, fmt.Errorf("--array takes the rows of one array, but there are rows of %q and %q", other, path)
		}
		path = *r.Array
	}
	if err := r.dest.CheckArray(ctx, path); err != nil {
		return nil, err
	}
	var describe func() (*meta.Array, error)
	if r.Start {
		describe = func() (*meta.Array, error) { return r.New.metadata(ctx, r.root, path, r.announced[first.path], first) }
	}
	if t, err = openTarget(ctx, r.root, path, r.Cache, describe); err == nil {
		r.targets[first.path] = t
	}
	return t, err
}

// finish opens the announced arrays that had no rows, so that they are created too.
// With Finish it then publishes the metadata of the new arrays.
func (r *run) finish(ctx context.Context) error {
	if r.Start || r.Finish {
		for _, path := range slices.Sorted(maps.Keys(r.announced)) {
			if r.Array != nil && len(r.targets) > 0 {
				break
			} else if _, err := r.target(ctx, row{path: path}); err != nil {
				return err
			}
		}
	}
	written := map[string]*meta.Array{}
	for _, t := range r.targets {
		written[t.path] = t.meta
	}
	r.report.Warnings = r.New.Shapes.Unmatched(written)
	for _, path := range slices.Sorted(maps.Keys(r.targets)) {
		t := r.targets[path]
		r.report.Arrays = append(r.report.Arrays, t.describe())
		if r.Finish && t.unfinished {
			if err := t.publish(ctx, r.root); err != nil {
				return fmt.Errorf("%s: %w", t.name(), err)
			}
		}
	}
	return nil
}
