package transcode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/engine/strided"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// extentMemory is the memory for recording where one chunk is stored.
const extentMemory = 256

// A mover writes objects from the stored bytes of the source's chunks.
type mover struct {
	*job
	shards *shards.Reader // nil if the source has none
	offset []int64        // of the window, in chunks
	counts []int64        // of the source's objects
	// filled stands in for an absent chunk where the fill value changes.
	filled func() (store.File, error)
	fill   *fillTest
}

// batchSize has room for a whole chunk if the budget allows, so that it can be inspected.
func (j *job) batchSize() int64 {
	const inflation = 64 << 10
	return max(shards.DefaultBatchSize, min(j.bytes(grid.Product(j.chunks...))+inflation, j.Cache.Size()/4))
}

// movers returns how many objects are moved at once, and the memory of each.
func (j *job) movers() (count int, each int64) {
	size := j.clipped(j.target.Chunks)
	chunks := grid.Whole(j.target.Chunks).Intersect(grid.Whole(j.target.Shape)).Chunks(j.chunks).Len()
	each = min(size, j.batchSize()) + min(size, vfs.UploadMemory) + chunks*extentMemory
	return int(min(max(j.Cache.Size()/2/each, 1), parallel.Requests)), each
}

func (j *job) move(ctx context.Context) error {
	m := &mover{job: j, offset: grid.Count(j.window.Start, j.chunks), counts: j.sourceGrid(), fill: j.newFillTest()}
	if j.sourceLayout != nil {
		m.shards = shards.NewReader(j.dir, j.source, j.sourceLayout, j.Cache, ttl)
		m.shards.Path = j.path
	}
	m.filled = sync.OnceValues(func() (store.File, error) {
		stored, err := j.filler(j.moved, j.source.Fill)
		return store.Bytes(stored, time.Time{}), err
	})
	count, each := j.movers()
	return parallel.Each(ctx, count, j.tasks(slices.Repeat([]int64{1}, len(j.chunks))), func(ctx context.Context, object grid.Box) error {
		if len(j.missing(object)) == 0 {
			return nil
		}
		release, err := j.reserve(ctx, each)
		if err != nil {
			return err
		}
		defer release()
		return m.moveObject(ctx, object)
	})
}

func (m *mover) moveObject(ctx context.Context, object grid.Box) error {
	key, elements := m.target.Keys.Format(object.Start), m.elements(object)
	chunks := elements.Chunks(m.chunks)
	extents, at := make([]shards.Extent, chunks.Len()), strided.Dense(nil, chunks, 1)
	err := parallel.Slice(ctx, parallel.Requests, slices.Collect(chunks.Cloned()), func(ctx context.Context, chunk []int64) (err error) {
		extents[at.At(chunk)], err = m.find(ctx, chunk)
		return store.Required(err)
	})
	if err != nil {
		return err
	}
	size := m.bytes(elements.Len())
	switch {
	case !slices.ContainsFunc(extents, func(e shards.Extent) bool { return e.File != nil }):
	case m.layout == nil:
		err = m.moveChunk(ctx, key, chunks.Start, extents[0])
	default:
		packer := shards.Packer{Layout: m.layout, Order: m.order, Cache: m.Cache, BatchSize: m.batchSize(), Inspect: m.inspect}
		if slices.ContainsFunc(extents, func(e shards.Extent) bool { return m.fill.mayMatch(e.Length) }) {
			packer.Omit = m.fill.matches
		}
		packing, _ := packer.Gather(chunks, func(chunk []int64) (shards.Extent, bool, error) {
			extent := extents[at.At(chunk)]
			return extent, extent.File != nil, nil
		})
		err = store.Put(ctx, m.dest, key, store.Condition{}, func(w io.Writer) error { return packing.Write(ctx, w) })
	}
	if err != nil && !errors.Is(err, shards.ErrAllOmitted) {
		return fmt.Errorf("making %s: %w", key, err)
	}
	m.advance(size)
	return nil
}

func (m *mover) moveChunk(ctx context.Context, key string, chunk []int64, from shards.Extent) error {
	file := store.Section(from.File, from.Offset, from.Length)
	if from.Length > m.batchSize() {
		return putFile(ctx, m.dest, key, file)
	}
	stored, err := store.ReadRange(ctx, file, store.Range{Length: from.Length})
	if err == nil {
		err = m.inspect(chunk, stored)
	}
	if err != nil || m.fill.matches(stored) {
		return err
	}
	return store.PutBytes(ctx, m.dest, key, store.Condition{}, stored)
}

func putFile(ctx context.Context, dest store.Dir, key string, file store.File) error {
	return store.Put(ctx, dest, key, store.Condition{}, func(w io.Writer) error {
		return store.Copy(ctx, w, file, store.Range{Length: file.Info().Size})
	})
}

// inSource returns the source's index of a chunk of the target, and of its object.
func (m *mover) inSource(chunk []int64) (index, object []int64) {
	index = slices.Clone(chunk)
	for axis, by := range m.offset {
		index[axis] += by
	}
	if m.shards == nil {
		return index, index
	}
	return index, m.shards.Position(index)
}

// find returns where the bytes of a chunk are, with no File if it is to be absent.
func (m *mover) find(ctx context.Context, chunk []int64) (extent shards.Extent, err error) {
	switch index, object := m.inSource(chunk); {
	case m.present != nil && !m.present.has(grid.Ravel(object, m.counts)):
		err = store.ErrNotFound
	case m.shards != nil:
		extent, err = m.shards.Find(ctx, index)
	default:
		key := m.source.Keys.Format(index)
		if extent.File, err = store.Stat(ctx, m.dir, key); err != nil {
			err = fmt.Errorf("chunk %s: %w", store.Join(m.path, key), err)
			break
		}
		extent.Length = extent.File.Info().Size
		if extent.Length == 0 {
			err = fmt.Errorf("chunk %s: it is empty", store.Join(m.path, key))
		}
	}
	if !errors.Is(err, store.ErrNotFound) {
		return extent, err
	} else if m.sameFill {
		return shards.Extent{}, nil
	}
	filled, err := m.filled()
	return shards.Extent{File: filled, Length: filled.Info().Size}, err
}

func (m *mover) inspect(chunk []int64, stored []byte) error {
	err := m.moved.Inspect(stored)
	if err == nil {
		return nil
	}
	index, object := m.inSource(chunk)
	if m.shards != nil {
		return fmt.Errorf("shard %s: chunk %v: %w", store.Join(m.path, m.source.Keys.Format(object)), index, err)
	}
	return fmt.Errorf("chunk %s: %w", store.Join(m.path, m.source.Keys.Format(object)), err)
}
