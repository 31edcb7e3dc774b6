package transcode

import (
	"cmp"
	"context"
	"fmt"
	"math/bits"
	"slices"
	"sync/atomic"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/shardcodec"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

const (
	// ttl is long, so that each shard is read in one version and not looked up again.
	ttl = 24 * time.Hour
	// smallArraysAtOnce is how many arrays are converted together, if each takes only a
	// small part of the budget.
	smallArraysAtOnce = 8
)

// A Run is one process's work on a [Plan].
type Run struct {
	// Dest must be a [store.Writer] that holds nothing but what this plan wrote.
	Dest store.Dir
	// Cache is the memory budget, and has the scratch space. It is required.
	Cache *cache.Cache
	// ScratchSize is the Cache's [cache.Options.DirSize].
	ScratchSize int64
	// Part, from 0, is one of Parts disjoint shares of the stored objects. Zero
	// Parts means everything. Writing a part again does no harm.
	Part, Parts int
	// Begun, unless zero, is when an interrupted run began. The objects that it
	// left are kept, except those of an array whose source has changed since.
	Begun time.Time
	// Progress, if not nil, is called from any goroutine with the bytes just done. They
	// add up to the Bytes in [Plan.Estimate].
	Progress func(bytes int64)
}

// A job is a run's share of one array.
type job struct {
	*array
	Run
	order shardcodec.Order
	root  store.Dir // of the source
	dest  store.Dir
	// share is boxes in the grid of objects.
	share []grid.Box

	// present, unless nil, has the objects that exist in the source. kept has the target's
	// objects that an interrupted run wrote and that are still valid.
	present, kept set
	done          atomic.Int64
}

func (p *Plan) jobs(run Run) ([]*job, error) {
	run.Parts, run.ScratchSize = cmp.Or(run.Parts, 1), cmp.Or(run.ScratchSize, cache.DefaultDirSize)
	if run.Part < 0 || run.Part >= run.Parts {
		return nil, fmt.Errorf("there is no part %d among %d, which count from 0", run.Part, run.Parts)
	}
	var jobs []*job
	for i, a := range p.arrays {
		objects := a.target.Grid().Indices()
		// Rotating the parts for each array spreads the work of arrays that have fewer objects
		// than there are parts.
		turn := (uint64(run.Part) + uint64(i)) % uint64(run.Parts)
		bound := func(turn uint64) int64 {
			high, low := bits.Mul64(uint64(objects.Len()), turn)
			quotient, _ := bits.Div64(high, low, uint64(run.Parts))
			return int64(quotient)
		}
		if share := slices.Collect(objects.Span(bound(turn), bound(turn+1))); len(share) > 0 {
			jobs = append(jobs, &job{array: a, Run: run, order: p.options.ChunkOrder, root: p.source, dest: store.Sub(run.Dest, a.path), share: share})
		}
	}
	return jobs, nil
}

// Write stores the run's share of the chunks, on all cores. A chunk of the
// source that cannot be read is an error that names its key.
func (p *Plan) Write(ctx context.Context, run Run) error {
	return p.each(ctx, run, func(ctx context.Context, j *job) error {
		if err := j.findKept(ctx); err != nil {
			return err
		}
		if j.moved != nil {
			return j.move(ctx)
		}
		return j.recode(ctx)
	})
}

// Verify decodes the run's share of what was written, and compares it with the
// source bit for bit.
func (p *Plan) Verify(ctx context.Context, run Run) error {
	return p.each(ctx, run, func(ctx context.Context, j *job) error { return j.verify(ctx) })
}

func (p *Plan) each(ctx context.Context, run Run, do func(context.Context, *job) error) error {
	jobs, err := p.jobs(run)
	if err != nil {
		return err
	}
	var small, large []*job
	for _, j := range jobs {
		if size := max(j.size(), j.bytes(grid.Product(j.chunks...)), j.bytes(grid.Product(j.sourceChunks...))); size < run.Cache.Size()/16/smallArraysAtOnce {
			small = append(small, j)
		} else {
			large = append(large, j)
		}
	}
	one := func(ctx context.Context, j *job) error {
		err := j.findPresent(ctx)
		if err == nil {
			err = do(ctx, j)
		}
		j.present, j.kept = nil, nil
		if err != nil {
			return fmt.Errorf("%s: %w", j.name(), err)
		}
		j.advance(j.size() - j.done.Load()) // what was kept, or is empty
		return nil
	}
	if err := parallel.Slice(ctx, smallArraysAtOnce, small, one); err != nil {
		return err
	}
	return parallel.Slice(ctx, 1, large, one)
}

// size returns the bytes of the share's values.
func (j *job) size() (size int64) {
	for _, objects := range j.share {
		size += j.bytes(j.elements(objects).Len())
	}
	return size
}

func (j *job) advance(bytes int64) {
	j.done.Add(bytes)
	if j.Progress != nil {
		j.Progress(bytes)
	}
}
