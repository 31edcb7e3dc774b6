package transcode

import (
	"context"
	"iter"
	"sync"
	"sync/atomic"

	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/engine/strided"
	"github.com/zarrfs/zarrfs/internal/sys/buffers"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// A block is a box of the target, and the objects that wait for it.
type block struct {
	box     grid.Box
	outputs []*output
	last    tile // in the temporary store
}

// An output is an object of the target that is being written.
type output struct {
	cell   []int64
	blocks atomic.Int64 // still to come
	begin  sync.Once
	object *engine.Object
}

// A pass brings the values of a job's share into memory, block by block.
type pass struct {
	*job
	blocking
	values *engine.Array
	// extra is the memory that using a block takes.
	extra   int64
	buffers buffers.Pool
}

// A consumer uses the values of a block, and must not keep them.
type consumer func(ctx context.Context, b *block, values engine.Values) error

func (j *job) newPass() (*pass, error) {
	source, err := j.openSource(engine.Options{Cache: j.Cache, TTL: ttl, Path: j.path})
	if err != nil {
		return nil, err
	}
	// Encoding takes a copy of a chunk, a codec's scratch and the result.
	return &pass{job: j, blocking: j.chooseBlocking(), values: source.Window(j.window), extra: 3 * j.bytes(grid.Product(j.chunks...))}, nil
}

// blockMemory returns what the work on one block takes.
func (p *pass) blockMemory() int64 {
	if p.slab != nil {
		return p.clipped(p.block) + min(p.clipped(p.block), p.clipped(p.slab)) + p.extra
	}
	return p.clipped(p.block) + p.values.ReadOnceRoom() + p.extra
}

// reserve takes memory from the budget, but never more than half of it. An
// [engine.Writer] may be holding the rest until further blocks arrive, so asking for
// more could deadlock.
func (j *job) reserve(ctx context.Context, size int64) (release func(), err error) {
	return j.Cache.Reserve(ctx, min(size, j.Cache.Size()/2))
}

// borrow returns an uninitialised buffer for the values of a box, and a function that
// gives it back.
func (p *pass) borrow(box grid.Box) (_ engine.Values, release func()) {
	if p.target.Type.Variable() {
		return engine.Values{Elements: make([][]byte, box.Len())}, func() {}
	}
	buffer := p.buffers.Get(p.bytes(box.Len()))
	return engine.Values{Bytes: buffer}, func() { p.buffers.Put(buffer) }
}

// blocks yields the blocks that are to be written, those of a shard in the order
// in which it takes their chunks.
func (p *pass) blocks(yield func(*block) bool) {
	for objects := range p.tasks(grid.Count(p.task, p.target.Chunks)) {
		var outputs []*output
		for _, cell := range p.missing(objects) {
			outputs = append(outputs, &output{cell: cell})
		}
		if len(outputs) == 0 {
			continue
		}
		task := p.elements(objects)
		cells := task.Chunks(p.block)
		for _, o := range outputs {
			o.blocks.Store(cells.Len())
		}
		for cell := range p.inOrder(task, cells) {
			if !yield(&block{box: grid.Cell(cell, p.block).Intersect(task), outputs: outputs}) {
				return
			}
		}
	}
}

func (p *pass) inOrder(task, cells grid.Box) iter.Seq[[]int64] {
	if cells.Len() == 1 {
		return cells.Points()
	}
	return func(yield func([]int64) bool) {
		seen, at, cell := set{}, strided.Dense(nil, cells, 1), make([]int64, len(p.block))
		for chunk := range p.layout.Chunks(task.Chunks(p.chunks), p.order) {
			for axis, i := range chunk {
				cell[axis] = i * p.chunks[axis] / p.block[axis]
			}
			if position := at.At(cell); !seen.has(position) {
				seen.add(position)
				if !yield(cell) {
					return
				}
			}
		}
	}
}

func (p *pass) run(ctx context.Context, use consumer) error {
	if p.slab != nil {
		return p.runTiled(ctx, use)
	}
	return p.deliver(ctx, p.blocks, use, func(ctx context.Context, b *block, values engine.Values) error {
		defer p.advance(p.bytes(b.box.Len()))
		return p.read(ctx, values, b.box)
	})
}

// read decodes a box, and asks for no chunk if the source is known to have none there.
func (p *pass) read(ctx context.Context, values engine.Values, box grid.Box) error {
	if p.mayHold(box) || values.Elements != nil {
		return store.Required(p.values.ReadOnce(ctx, values, box))
	}
	strided.Repeat(values.Bytes, p.source.Fill)
	return nil
}

// deliver has each block filled and then used.
func (p *pass) deliver(ctx context.Context, blocks iter.Seq[*block], use, fill consumer) error {
	each := p.blockMemory()
	return parallel.Each(ctx, p.workers(each), blocks, func(ctx context.Context, b *block) error {
		unreserve, err := p.reserve(ctx, each)
		if err != nil {
			return err
		}
		defer unreserve()
		values, release := p.borrow(b.box)
		defer release()
		if err := fill(ctx, b, values); err != nil {
			return err
		}
		return use(ctx, b, values)
	})
}
