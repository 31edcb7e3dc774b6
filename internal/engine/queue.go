package engine

import (
	"context"

	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/sys/spill"
	"github.com/zarrfs/zarrfs/store"
)

// A queue keeps the encoded chunks of an [Object] that came before their turn, by
// their position.
type queue struct {
	writer  *Writer
	pool    spill.Pool
	entries map[int64]spill.Piece
}

// put takes over a buffer from the writer's encodedBuffers.
func (q *queue) put(position int64, encoded []byte) error {
	if q.entries == nil {
		q.entries = map[int64]spill.Piece{}
		q.pool.Reserve = q.reserve
		q.pool.NewFile = func(size int64) (spill.File, error) { return q.writer.options.Cache.NewScratch(size) }
	}
	piece, err := q.pool.Put(encoded)
	if err != nil || !piece.InMemory() {
		q.writer.encodedBuffers.Put(encoded)
	}
	if err == nil {
		q.entries[position] = piece
	}
	return err
}

// reserve keeps all queues of a writer within an eighth of the budget.
func (q *queue) reserve(size int64) (func(), bool) {
	w := q.writer
	if w.waiting.Add(size) <= w.options.Cache.Size()/8 {
		if release, ok := w.options.Cache.TryReserve(size); ok {
			return func() { release(); w.waiting.Add(-size) }, true
		}
	}
	w.waiting.Add(-size)
	return nil, false
}

// take removes the chunk at position and lends it to use, if there is one.
func (q *queue) take(position int64, use func([]byte) error) error {
	piece, found := q.entries[position]
	if !found {
		return nil
	}
	delete(q.entries, position)
	defer piece.Release()
	encoded, err := piece.Bytes(q.writer.encodedBuffers.Get)
	defer q.writer.encodedBuffers.Put(encoded)
	if err != nil {
		return err
	}
	return use(encoded)
}

// extent returns where the chunk at position lies until the queue changes. It has
// no bytes if there is no such chunk.
func (q *queue) extent(position int64) shards.Extent {
	piece, found := q.entries[position]
	if !found {
		return shards.Extent{}
	}
	return shards.Extent{File: &queuedFile{piece}, Length: piece.Size()}
}

// A queuedFile is a queued chunk as a [store.File].
type queuedFile struct{ piece spill.Piece }

func (f *queuedFile) Info() store.Info { return store.Info{Size: f.piece.Size()} }

func (f *queuedFile) ReadAt(_ context.Context, p []byte, off int64) (int, error) {
	return f.piece.ReadAt(p, off)
}

func (q *queue) close() {
	for _, piece := range q.entries {
		piece.Release()
	}
	clear(q.entries)
	q.pool.Close()
}
