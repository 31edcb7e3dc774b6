package engine

import (
	"context"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/store"
)

// A queue keeps the encoded chunks of an [Object] that came before their turn:
// in memory while there is room, and otherwise in a scratch file.
type queue struct {
	writer  *Writer
	entries map[int64]queued
	scratch *cache.Scratch
	spilled int64
}

type queued struct {
	data           []byte
	unreserve      func()
	offset, length int64 // in the scratch file, if data is nil
}

// put takes over a buffer from the writer's encodedBuffers.
func (q *queue) put(position int64, encoded []byte) (err error) {
	if q.entries == nil {
		q.entries = map[int64]queued{}
	}
	w, size := q.writer, int64(cap(encoded))
	if w.waiting.Add(size) <= w.options.Cache.Size()/8 {
		if release, ok := w.options.Cache.TryReserve(size); ok {
			q.entries[position] = queued{data: encoded, unreserve: func() { release(); w.waiting.Add(-size) }}
			return nil
		}
	}
	w.waiting.Add(-size)
	defer w.encodedBuffers.Put(encoded)
	if q.scratch == nil {
		if q.scratch, err = w.options.Cache.NewScratch(0); err != nil {
			return err
		}
	}
	entry := queued{offset: q.spilled, length: int64(len(encoded))}
	q.entries[position], q.spilled = entry, q.spilled+entry.length
	_, err = q.scratch.WriteAt(encoded, entry.offset)
	return err
}

// take removes the chunk at position and lends it to use, if there is one.
func (q *queue) take(position int64, use func([]byte) error) error {
	entry, found := q.entries[position]
	if !found {
		return nil
	}
	delete(q.entries, position)
	if len(q.entries) == 0 {
		q.spilled = 0
	}
	if entry.data != nil {
		defer entry.unreserve()
	} else {
		entry.data = q.writer.encodedBuffers.Get(entry.length)
		if _, err := q.scratch.ReadAt(entry.data, entry.offset); err != nil {
			return err
		}
	}
	defer q.writer.encodedBuffers.Put(entry.data)
	return use(entry.data)
}

// extent returns where the chunk at position lies until the queue changes. It has
// no bytes if there is no such chunk.
func (q *queue) extent(position int64) shards.Extent {
	entry, found := q.entries[position]
	if !found {
		return shards.Extent{}
	}
	if entry.data != nil {
		entry.length = int64(len(entry.data))
	}
	return shards.Extent{File: &queuedFile{entry, q.scratch}, Length: entry.length}
}

// A queuedFile is a queued chunk as a [store.File].
type queuedFile struct {
	queued
	scratch *cache.Scratch
}

func (f *queuedFile) Info() store.Info { return store.Info{Size: f.length} }

func (f *queuedFile) ReadAt(_ context.Context, p []byte, off int64) (int, error) {
	p, end := store.Clamp(p, off, f.length)
	if len(p) == 0 {
		return 0, end
	}
	if f.data != nil {
		return copy(p, f.data[off:]), end
	}
	if n, err := f.scratch.ReadAt(p, f.offset+off); err != nil {
		return n, err
	}
	return len(p), end
}

func (q *queue) close() {
	for _, entry := range q.entries {
		if entry.data != nil {
			entry.unreserve()
		}
	}
	if q.scratch != nil {
		_ = q.scratch.Close()
	}
	q.entries, q.scratch = nil, nil
}
