package shards

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/shardcodec"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// A Shard is one version of a stored object.
type Shard struct {
	Key string
	// Object is the file as stored, or nil if there is none.
	Object store.File

	reader *Reader
	top    container
	// level is the outermost. In a rectilinear grid it is the shard's own, and counts
	// chunks from firstChunk, which is otherwise nil.
	level      *shardcodec.Level
	firstChunk []int64
}

// An Extent is where the stored bytes of a chunk lie. The chunks of a shard
// have the same File, unless compressed shards nest in it.
type Extent struct {
	File           store.File
	Offset, Length int64
}

// A container is a shard at any level of nesting.
type container struct {
	content store.File // with the level's wrappers undone
	index   shardcodec.Index
	size    int64 // of the index
	damage  error // why the index cannot be used, or nil
}

func (c container) cost() int64 { return c.size + 256 }

// Version returns the version of the stored object, or "" if there is none.
func (s *Shard) Version() string {
	if s.Object == nil {
		return ""
	}
	return s.Object.Info().Version
}

// Damage says what is wrong with the shard's outermost index, if anything.
func (s *Shard) Damage() error { return s.explain(s.top.damage) }

// Find returns where a chunk of this shard lies, if it is stored.
func (s *Shard) Find(ctx context.Context, chunk []int64) (_ Extent, stored bool, err error) {
	if s.Object == nil {
		return Extent{}, false, nil
	}
	inShard := chunk
	if s.firstChunk != nil {
		inShard = grid.Single(chunk).RelativeTo(s.firstChunk).Start
	}
	// Each level narrows extent down to a slot of the container that it is within.
	within, extent := s.top, Extent{}
	for depth, level := range s.reader.layout.Levels {
		if depth == 0 {
			level = s.level
		} else if within, err = s.reader.openNested(ctx, level, extent); err != nil {
			return Extent{}, false, s.explain(err)
		}
		if within.damage != nil {
			return Extent{}, false, s.explain(within.damage)
		}
		if len(level.Wrappers) > 0 || depth == 0 {
			extent = Extent{File: within.content} // offsets count from the start of this file
		}
		offset, length, stored := within.index.Find(level.Slot(inShard))
		if !stored {
			return Extent{}, false, nil
		}
		extent.Offset, extent.Length = extent.Offset+offset, length
	}
	if extent.Length == 0 {
		return Extent{}, false, s.explain(fmt.Errorf("its index gives chunk %v no bytes", chunk))
	}
	return extent, true, nil
}

// explain names the shard in err, which may be nil. If the shard has changed, it is
// also forgotten, so that the next lookup finds the new version.
func (s *Shard) explain(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, store.ErrChanged) {
		if position, ok := s.reader.keys.Parse(s.Key, len(s.reader.shardCounts)); ok {
			s.reader.Forget(position)
		}
	}
	return fmt.Errorf("shard %s: %w", store.Join(s.reader.Path, s.Key), err)
}

// indexRange returns the stored bytes that hold a level's index, which are
// none if the shard must be unwrapped first.
func indexRange(level *shardcodec.Level) store.Range {
	if len(level.Wrappers) > 0 {
		return store.Range{}
	}
	return plainIndexRange(level)
}

func plainIndexRange(level *shardcodec.Level) store.Range {
	return store.Range{Length: level.IndexSize(), Suffix: !level.IndexAtStart}
}

// open makes a container of a stored shard, given the bytes in its indexRange.
func (r *Reader) open(ctx context.Context, level *shardcodec.Level, stored store.File, encoded []byte) (c container, err error) {
	c.content = stored
	if len(level.Wrappers) > 0 {
		info := stored.Info()
		info.Size, info.Version = -1, info.Version+"/unwrapped"
		c.content, err = r.cache.Inflated(ctx, info, func(ctx context.Context) (io.ReadCloser, error) {
			return codec.Unwrap(level.Wrappers, store.NewReader(ctx, stored))
		})
		if err != nil {
			return c, err
		}
		if encoded, err = store.ReadRange(ctx, c.content, plainIndexRange(level)); err != nil {
			return c, err
		}
	}
	if c.index, err = level.ParseIndex(encoded, c.content.Info().Size); err != nil {
		c.damage = fmt.Errorf("damaged: %w", err)
	} else {
		c.size = int64(cap(encoded))
	}
	return c, nil
}

type nestedKey struct {
	level          *shardcodec.Level
	version        string
	offset, length int64
}

func (r *Reader) openNested(ctx context.Context, level *shardcodec.Level, at Extent) (container, error) {
	key := nestedKey{level, at.File.Info().Version, at.Offset, at.Length}
	return cache.Load(ctx, r.cache, cache.Index, key, func(ctx context.Context) (container, int64, error) {
		stored := store.Section(at.File, at.Offset, at.Length)
		encoded, err := store.ReadRange(ctx, stored, indexRange(level))
		if err != nil {
			return container{}, 0, err
		}
		nested, err := r.open(ctx, level, stored, encoded)
		return nested, nested.cost(), err
	})
}
