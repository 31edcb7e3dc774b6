// Package convert gives a whole hierarchy other chunks, shards, codecs or
// another Zarr format, within a memory budget.
//
// A [Plan] comes from the source's metadata and coordinates. [Plan.Write] stores the
// chunks, at once or in parts on any number of machines, and [Plan.Finish] then
// stores the metadata, before which no reader sees a store. Where an array's
// chunks and codecs stay the same, its stored bytes are moved and not decoded.
package convert

import (
	"context"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/engine/transcode"
	"github.com/zarrfs/zarrfs/shardcodec"
	"github.com/zarrfs/zarrfs/store"
)

// Options say what the result is like. With none it is Zarr v3, in shards of
// 256 MiB, with the source's chunks and codecs.
type Options struct {
	// Arrays, Slices, Select, Chunks and Shards are spelled as the flags of those names
	// are. The chosen arrays keep their coordinates, bounds and grid mappings.
	Arrays []string
	Slices []string
	Select []string
	Chunks []string
	Shards []string
	// ShardSize, in bytes before compression, shapes the shards that Shards does not.
	ShardSize int64
	NoShards  bool
	// Nested has, by the path of an array, the shapes of shards within its
	// shards, the outermost first.
	Nested map[string][][]int64
	// Codec is "none", or "zstd", "gzip" or "blosc" with any settings, as in
	// "zstd:9" or "blosc:zstd:5:bitshuffle".
	Codec string
	// Format is 2 or 3.
	Format int
	// IndexLocation is "start" or "end".
	IndexLocation string
	ChunkOrder    shardcodec.Order
}

// A Plan says what becomes of each array and group of a source. It does not
// depend on the machine, so each process of a shared run can make its own.
//
// Each of its steps fails if an array of the source has been moved, replaced or
// changed in its metadata since [NewPlan].
type Plan struct {
	plan     *transcode.Plan
	source   store.Dir
	snapshot *transcode.Snapshot
}

// NewPlan reads the metadata in source, and no chunk but those of the coordinates
// that place a window.
func NewPlan(ctx context.Context, source store.Dir, options Options) (*Plan, error) {
	plan, err := transcode.NewPlan(ctx, source, transcode.Options(options))
	if err != nil {
		return nil, err
	}
	snapshot, err := plan.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	return &Plan{plan, source, snapshot}, nil
}

// Notes say, a sentence each, what cannot be carried over.
func (p *Plan) Notes() []string { return p.plan.Notes }

// A Run is one process's work on a [Plan]. The zero Run does all of it.
type Run struct {
	// Cache is the memory budget, and the scratch space.
	Cache cache.Options
	// Part, from 0, is one of Parts disjoint shares of the stored objects. Writing
	// a part again does no harm.
	Part, Parts int
}

// Write stores the run's share of the chunks, on all cores, in a [store.Writer]
// that holds nothing but what this plan wrote. A chunk of the source that cannot
// be read is an error that names its key.
//
// A local dest is first closed to those who may not read every local file of the
// chosen arrays. To learn that, each call looks at all of those files.
func (p *Plan) Write(ctx context.Context, dest store.Dir, run Run) error {
	if err := p.plan.RestrictDest(ctx, dest); err != nil {
		return err
	}
	return p.do(ctx, dest, run, p.plan.Write)
}

// Verify decodes the run's share of what was written, and compares it with the
// source bit for bit. It need not wait for [Plan.Finish].
func (p *Plan) Verify(ctx context.Context, dest store.Dir, run Run) error {
	return p.do(ctx, dest, run, p.plan.Verify)
}

// Finish stores the metadata, consolidated too, and the root's last. Call it
// once every part has been written.
func (p *Plan) Finish(ctx context.Context, dest store.Dir) error {
	if err := p.snapshot.Check(ctx, p.source); err != nil {
		return err
	}
	if err := p.plan.RestrictDest(ctx, dest); err != nil {
		return err
	}
	return p.plan.Finish(ctx, dest)
}

func (p *Plan) do(ctx context.Context, dest store.Dir, r Run, step func(context.Context, transcode.Run) error) error {
	budget := cache.New(r.Cache)
	defer budget.Close()
	err := step(ctx, transcode.Run{Dest: dest, Cache: budget, ScratchSize: r.Cache.DirSize, Part: r.Part, Parts: r.Parts})
	if err != nil {
		return err
	}
	return p.snapshot.Check(ctx, p.source)
}
