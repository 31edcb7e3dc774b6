package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/shardcodec"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// attempts is how often a chunk is tried while its object keeps changing.
const attempts = 4

// Open returns the array that is stored in dir with that metadata. It does no
// I/O: an error names a codec, type or size that cannot be read.
func Open(dir store.Dir, metadata *meta.Array, options Options) (*Array, error) {
	if err := checkUsable(metadata); err != nil {
		return nil, err
	}
	layout, err := shardcodec.Parse(metadata.Chunks, metadata.Codecs)
	if err != nil && !errors.Is(err, shardcodec.ErrInseparable) { // the chain then decodes whole shards
		return nil, err
	}
	spec := codec.Spec{Format: metadata.Format, Codecs: metadata.Codecs, Type: metadata.Type, Shape: metadata.Chunks, Fill: metadata.Fill}
	if layout != nil {
		for _, level := range layout.Levels {
			if err := codec.CanUnwrap(level.Wrappers); err != nil {
				return nil, err
			}
		}
		spec.Codecs, spec.Shape = layout.Codecs, layout.ChunkShape
		options.TTL /= 2 // a chunk is checked against an index that may be as old again
	}
	chain, err := codec.NewChain(spec)
	if err != nil {
		return nil, err
	}
	table, err := newChunkTable(metadata, spec.Shape, options)
	if err != nil {
		return nil, err
	}
	base := &stored{table: table, dir: catalog.ChunkDir(dir, metadata), chain: chain, limit: limitOf(chain, metadata.Type, table.elements), pace: newPace()}
	table.loader = base
	if layout != nil {
		table.loader = &sharded{stored: base, shards: shards.NewReader(dir, metadata, layout, options.Cache, options.TTL)}
	}
	return newArray(table), nil
}

// stored loads chunks that are an object each.
type stored struct {
	table *chunkTable
	dir   store.Dir
	chain *codec.Chain
	limit storedLimit
	pace  *pace
}

func (s *stored) key(position int64) string { return s.table.meta.Keys.Format(s.table.index(position)) }

func (s *stored) object(position int64) int64 { return position }

func (s *stored) version(ctx context.Context, position int64) (string, error) {
	s.pace.requests.enter()
	defer s.pace.requests.leave()
	file, err := store.Stat(ctx, s.dir, s.key(position))
	if errors.Is(err, store.ErrNotFound) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return file.Info().Version, nil
}

func (s *stored) load(ctx context.Context, chunks []*chunk) error {
	return parallel.Slice(ctx, maxRequests, chunks, func(ctx context.Context, c *chunk) error {
		key := s.key(c.position)
		if err := s.loadOne(ctx, c, key); err != nil {
			c.err = fmt.Errorf("chunk %s: %w", key, err)
		}
		return nil
	})
}

func (s *stored) loadOne(ctx context.Context, c *chunk, key string) error {
	var file store.File
	var encoded []byte
	done, err := s.pace.fetch(s.table.chunkBytes/2, func() (err error) {
		file, encoded, err = store.Fetch(ctx, s.dir, key, store.Range{Length: int64(s.limit)})
		return err
	})
	defer done()
	if errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	c.version = file.Info().Version
	if err := s.limit.check(file.Info().Size); err != nil {
		return err
	}
	return s.decode(c, encoded)
}

// A storedLimit is the most bytes that a stored chunk may have.
type storedLimit int64

// limitOf leaves a margin for filters that widen elements and for data that
// compression inflates.
func limitOf(chain *codec.Chain, t meta.DataType, elements int64) storedLimit {
	if size, fixed := chain.EncodedSize(); fixed {
		return storedLimit(size)
	} else if t.Variable() {
		return codec.MaxVariableSize
	}
	return storedLimit(2*elements*int64(max(t.Size, 8)) + 1<<20)
}

func (limit storedLimit) check(length int64) error {
	if length > int64(limit) {
		return fmt.Errorf("it has %d bytes, but a chunk of this array takes at most %d", length, limit)
	}
	return nil
}

func (s *stored) decode(c *chunk, encoded []byte) error {
	s.pace.decoders.enter()
	defer s.pace.decoders.leave()
	s.table.decoded.Add(1)
	return parallel.Safely(func() (err error) {
		if s.table.meta.Type.Variable() {
			c.Elements, err = s.chain.DecodeElements(encoded)
			return err
		}
		c.allocate()
		return s.chain.DecodePadded(c.Bytes, encoded)
	})
}
