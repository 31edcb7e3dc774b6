package composite

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/store"
)

// A listing is one pass over a splitDir. It keeps its first failure for the
// end, so that a damaged split store does not hide the others.
type listing struct {
	*Split
	ctx     context.Context
	keys    Keys
	yield   func(store.Entry, error) bool
	stopped bool
	failure error
}

func (d *splitDir) List(ctx context.Context) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		l := &listing{Split: d.split, ctx: ctx, yield: yield}
		if d.key == "" {
			l.each(d.split.Base, func(entry store.Entry) {
				if !chunkname.Is(entry.Name) {
					l.emit(entry.Name, entry.IsDir)
				}
			})
		}
		if !l.stopped {
			l.chunks(d.key)
		}
		if !l.stopped && l.failure != nil {
			yield(store.Entry{}, l.failure)
		}
	}
}

func (l *listing) emit(name string, isDir bool) {
	l.stopped = l.stopped || !l.yield(store.Entry{Name: name, IsDir: isDir}, nil)
}

// ok reports whether err is nil, and keeps it if it is the first failure. What is
// absent is no failure: it has no entries.
func (l *listing) ok(err error) bool {
	if !errors.Is(err, store.ErrNotFound) {
		l.failure = cmp.Or(l.failure, err)
	}
	return err == nil
}

func (l *listing) each(dir store.Dir, visit func(store.Entry)) {
	for entry, err := range dir.List(l.ctx) {
		if l.ok(err) {
			visit(entry)
		}
		if l.stopped {
			return
		}
	}
}

func (l *listing) eachNext(leading Index, visit func(Index)) {
	for next, err := range l.Shards.List(l.ctx, leading) {
		if l.ok(err) {
			visit(append(slices.Clip(leading), next))
		}
		if l.stopped || !l.ok(l.ctx.Err()) {
			return
		}
	}
}

func (l *listing) chunks(key string) {
	keys, err := l.Split.keys(l.ctx)
	if !l.ok(err) {
		return
	}
	l.keys = keys
	switch index, ok := l.keys.parse(key); {
	case key == "" && l.keys.Separator != "/":
		l.flat(nil)
	case key == "" && l.keys.Prefixed:
		if l.ok(l.probe(l.ctx, l.keys, nil)) {
			l.emit("c", true)
		}
	case key == "" || ok && len(index) < l.keys.Rank:
		l.level(index)
	}
}

// flat lists the chunks of every store whose index begins with leading.
func (l *listing) flat(leading Index) {
	if len(leading) < l.Dims {
		l.eachNext(leading, l.flat)
		return
	}
	if l.Dims == l.keys.Rank {
		if l.holdsChunk(leading) {
			l.emit(l.keys.format(leading), false)
		}
		return
	}
	shard, err := l.Shards.Open(l.ctx, leading)
	if !l.ok(err) {
		return
	}
	inner := l.inner(l.keys, shard)
	l.each(shard.Dir, func(entry store.Entry) {
		rest, isChunk := inner.parse(entry.Name)
		switch {
		case isChunk && entry.IsDir:
			l.ok(store.DirectoryAt(entry.Name))
		case isChunk:
			l.emit(l.keys.format(slices.Concat(leading, rest)), false)
		}
	})
}

// level lists the values of the index that follows leading.
func (l *listing) level(leading Index) {
	isDir := len(leading)+1 < l.keys.Rank
	if len(leading) < l.Dims {
		l.eachNext(leading, func(index Index) {
			if isDir || l.holdsChunk(index) {
				l.emit(index[len(leading)], isDir)
			}
		})
		return
	}
	shard, err := l.Shards.Open(l.ctx, leading[:l.Dims])
	if !l.ok(err) {
		return
	}
	dirKey := l.inner(l.keys, shard).format(leading[l.Dims:])
	l.each(store.Sub(shard.Dir, dirKey), func(entry store.Entry) {
		switch {
		case !chunkname.IsIndex(entry.Name):
		case entry.IsDir == isDir:
			l.emit(entry.Name, isDir)
		case entry.IsDir:
			l.ok(store.DirectoryAt(store.Join(dirKey, entry.Name)))
		default:
			l.ok(checkIsDir(l.ctx, shard.Dir, store.Join(dirKey, entry.Name)))
		}
	})
}

// holdsChunk reports whether a split store has its one chunk, in an array that is
// split along all its dimensions. A chunk that cannot be examined counts as present,
// so that reading it reports the error.
func (l *listing) holdsChunk(index Index) bool {
	shard, err := l.Shards.Open(l.ctx, index)
	if err == nil {
		_, err = store.Stat(l.ctx, shard.Dir, l.inner(l.keys, shard).format(nil))
	}
	return !errors.Is(err, store.ErrNotFound)
}
