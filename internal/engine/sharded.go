package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/vfs/readunit"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// maxGap is how many unwanted bytes between two chunks are worth reading to
// save a request.
const maxGap = 4 << 10

// sharded loads the inner chunks of shards.
type sharded struct {
	*stored
	shards  *shards.Reader
	encoded buffers
}

func (s *sharded) shardOf(position int64) []int64 { return s.shards.Position(s.table.index(position)) }

func (s *sharded) object(position int64) int64 {
	return grid.Ravel(s.shardOf(position), s.shards.ShardCounts())
}

func (s *sharded) version(ctx context.Context, position int64) (string, error) {
	shard, err := s.shard(ctx, position)
	if err != nil || shard.Object == nil {
		return "", err
	}
	return shard.Object.Info().Version, nil
}

func (s *sharded) shard(ctx context.Context, position int64) (*shards.Shard, error) {
	s.pace.indexes.enter()
	defer s.pace.indexes.leave()
	return s.shards.Shard(ctx, s.shardOf(position))
}

func (s *sharded) load(ctx context.Context, chunks []*chunk) error {
	var groups [][]*chunk
	groupOf := map[int64]int{}
	for _, c := range chunks {
		object := s.object(c.position)
		if _, found := groupOf[object]; !found {
			groupOf[object], groups = len(groups), append(groups, nil)
		}
		groups[groupOf[object]] = append(groups[groupOf[object]], c)
	}
	return parallel.Slice(ctx, maxRequests, groups, s.loadRetrying)
}

// loadRetrying loads chunks of one shard, from its next version if it changes.
func (s *sharded) loadRetrying(ctx context.Context, chunks []*chunk) error {
	for attempt := 1; ; attempt++ {
		if err := s.loadFromShard(ctx, chunks); err != nil {
			return err
		}
		chunks = slices.DeleteFunc(chunks, func(c *chunk) bool { return !errors.Is(c.err, store.ErrChanged) })
		if len(chunks) == 0 || attempt == attempts {
			return nil
		}
		s.shards.Forget(s.shardOf(chunks[0].position))
		for _, c := range chunks {
			c.err = nil
		}
	}
}

// A located chunk knows where its stored bytes are.
type located struct {
	*chunk
	shards.Extent
}

func (l located) end() int64 { return l.Offset + l.Length }

func (s *sharded) loadFromShard(ctx context.Context, chunks []*chunk) error {
	shard, err := s.shard(ctx, chunks[0].position)
	var found []located
	for _, c := range chunks {
		if err != nil {
			c.err = s.blame(c, err)
			continue
		}
		c.version = ""
		if shard.Object != nil {
			c.version = shard.Object.Info().Version
		}
		var extent shards.Extent
		var stored bool
		extent, stored, c.err = shard.Find(ctx, s.table.index(c.position))
		if stored {
			c.err = s.blame(c, s.limit.check(extent.Length))
			if c.err == nil {
				found = append(found, located{c, extent})
			}
		}
	}
	return parallel.Slice(ctx, maxRequests, neighbours(found), s.loadRun)
}

func (s *sharded) blame(c *chunk, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("shard %s: chunk %v: %w", s.table.meta.Keys.Format(s.shardOf(c.position)), s.table.index(c.position), err)
}

// neighbours splits chunks into runs that one request each can fetch.
func neighbours(chunks []located) [][]located {
	slices.SortFunc(chunks, func(a, b located) int { return cmp.Compare(a.Offset, b.Offset) })
	var runs [][]located
	start, end := 0, int64(0)
	for i, c := range chunks {
		if i > 0 && (c.Offset > end+maxGap || c.File.Info().Version != chunks[start].File.Info().Version) {
			runs, start, end = append(runs, chunks[start:i]), i, 0
		}
		end = max(end, c.end())
	}
	if len(chunks) > 0 {
		runs = append(runs, chunks[start:])
	}
	return runs
}

func (s *sharded) loadRun(ctx context.Context, run []located) error {
	start := run[0].Offset
	length := slices.MaxFunc(run, func(a, b located) int { return cmp.Compare(a.end(), b.end()) }).end() - start
	var encoded []byte
	done, err := s.pace.fetch(length, func() error {
		encoded = s.encoded.get(length + length/8)[:length] // the spare room lets it serve the next run too
		return store.ReadFull(ctx, readunit.Of(run[0].File, start, length), encoded, 0)
	})
	defer done()
	defer s.encoded.put(encoded)
	return parallel.Slice(ctx, parallel.Cores(), run, func(_ context.Context, c located) error {
		failure := err
		if failure == nil {
			failure = s.decode(c.chunk, encoded[c.Offset-start:c.end()-start])
		}
		c.err = s.blame(c.chunk, failure)
		return nil
	})
}
