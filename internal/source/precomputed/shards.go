package precomputed

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
)

const (
	// slotSize is what a minishard takes in the shard index: where its own index starts and ends.
	slotSize = 16
	// maxPageBits makes a page 64 KiB at most. Few shard indexes have more than one.
	maxPageBits = 12
)

// A shardLocator is the [engine.Locator] of a sharded scale. It reads a page of the shard
// index, which is checked once in a TTL, and then the index of a minishard, which is kept
// under the shard's version.
type shardLocator struct {
	*sharding
	dir   store.Dir
	path  string // of dir, for errors
	cache *cache.Cache
	ttl   time.Duration
}

// A page is consecutive slots of the index of one version of a shard.
type page struct {
	// data is nil if the shard is absent. What follows the shard index starts at dataStart.
	data      store.File
	dataStart int64
	version   string
	slots     []byte
	// damage says why the slots cannot be used, or is nil.
	damage error
}

type pageKey struct {
	locator *shardLocator
	number  uint64
}

type minishardKey struct {
	locator   *shardLocator
	version   string
	minishard uint64
}

func (l *shardLocator) pageBits() uint { return min(l.minishardBits, maxPageBits) }

func (l *shardLocator) pageKey(minishard uint64) pageKey {
	return pageKey{l, minishard >> l.pageBits()}
}

func (l *shardLocator) minishardAt(index []int64) uint64 { return l.minishardOf(l.id(index)) }

func (l *shardLocator) Locate(ctx context.Context, indices [][]int64) []engine.Location {
	places := map[uint64][]int{} // in indices, by minishard
	for i, index := range indices {
		minishard := l.minishardAt(index)
		places[minishard] = append(places[minishard], i)
	}
	locations := make([]engine.Location, len(indices))
	err := parallel.Slice(ctx, parallel.Requests, slices.Collect(maps.Keys(places)), func(ctx context.Context, minishard uint64) error {
		p, entries, indexErr := l.minishard(ctx, minishard)
		for _, i := range places[minishard] {
			err := indexErr
			if err == nil {
				locations[i], err = p.locate(entries, l.id(indices[i]))
			}
			if err != nil {
				locations[i] = engine.FailedLocation(l, indices[i], err)
			}
		}
		return nil
	})
	if err != nil { // a chunk that was not looked for must not pass for absent
		for i := range indices {
			locations[i] = engine.FailedLocation(l, indices[i], err)
		}
	}
	return locations
}

func (p *page) locate(entries minishardIndex, id uint64) (at engine.Location, err error) {
	at.Version = p.version
	if e, found := entries.find(id); found {
		at.Extent, err = p.extent(e.offset, e.length)
	}
	return at, err
}

// extent checks a range that an index gives.
func (p *page) extent(offset, length uint64) (shards.Extent, error) {
	room := uint64(p.data.Info().Size - p.dataStart)
	if length == 0 || offset > room || length > room-offset {
		return shards.Extent{}, fmt.Errorf("the shard is cut short or damaged: it has %d bytes of data, and an index names %d from offset %d", room, length, offset)
	}
	return shards.Extent{File: p.data, Offset: p.dataStart + int64(offset), Length: int64(length)}, nil
}

func (l *shardLocator) Version(ctx context.Context, index []int64) (string, error) {
	p, err := l.page(ctx, l.minishardAt(index))
	if err != nil {
		return "", err
	}
	return p.version, nil
}

func (l *shardLocator) Object(index []int64) int64 {
	return int64(l.pageKey(l.minishardAt(index)).number)
}

func (l *shardLocator) Forget(index []int64) { l.cache.Forget(l.pageKey(l.minishardAt(index))) }

func (l *shardLocator) Contents(_ context.Context, cell []int64) ([][]int64, error) {
	return [][]int64{cell}, nil
}

func (l *shardLocator) Name(index []int64) string {
	return fmt.Sprintf("shard %s.shard: chunk %v", store.Join(l.path, l.shardName(l.minishardAt(index))), index)
}

// minishard returns the index of a minishard, and the page that led to it.
func (l *shardLocator) minishard(ctx context.Context, minishard uint64) (*page, minishardIndex, error) {
	p, err := l.page(ctx, minishard)
	if err != nil || p.data == nil {
		return p, nil, err
	}
	if p.damage != nil {
		return nil, nil, p.damage
	}
	slot := p.slots[minishard%(1<<l.pageBits())*slotSize:]
	start, end := binary.LittleEndian.Uint64(slot), binary.LittleEndian.Uint64(slot[8:])
	if start == end {
		return p, nil, nil
	}
	load := func(ctx context.Context) (minishardIndex, int64, error) {
		entries, err := l.readMinishardIndex(ctx, p, minishard, start, end)
		return entries, int64(entrySize*len(entries) + len(p.version)), err
	}
	entries, err := cache.Load(ctx, l.cache, cache.Index, minishardKey{l, p.version, minishard}, load)
	if err != nil {
		return nil, nil, fmt.Errorf("the index of minishard %d: %w", minishard%(1<<l.minishardBits), err)
	}
	return p, entries, nil
}

func (l *shardLocator) readMinishardIndex(ctx context.Context, p *page, minishard, start, end uint64) (minishardIndex, error) {
	at, err := p.extent(start, end-start)
	if err != nil {
		return nil, err
	}
	if at.Length > maxMinishardIndex {
		return nil, fmt.Errorf("its %d bytes are more than the limit of %d MiB", at.Length, maxMinishardIndex>>20)
	}
	stored, err := store.ReadRange(ctx, vfs.WithHint(at.File, at.Offset, at.Length, true), store.Range{Offset: at.Offset, Length: at.Length})
	if err != nil {
		return nil, err
	}
	return l.parseMinishardIndex(stored, minishard)
}

// page returns the current version of the page that has the slot of a minishard.
func (l *shardLocator) page(ctx context.Context, minishard uint64) (*page, error) {
	return cache.Fresh(ctx, l.cache, l.pageKey(minishard), l.ttl, func(ctx context.Context, _ *page) (*page, int64, error) {
		p, err := l.readPage(ctx, minishard)
		if err != nil {
			return nil, 0, err
		}
		const overhead = 512
		return p, int64(overhead + len(p.slots)), nil
	})
}

func (l *shardLocator) readPage(ctx context.Context, minishard uint64) (*page, error) {
	name, indexSize, pageSize := l.shardName(minishard), int64(slotSize)<<l.minishardBits, int64(slotSize)<<l.pageBits()
	wanted := store.Range{Offset: int64(minishard%(1<<l.minishardBits)>>l.pageBits()) * pageSize, Length: pageSize}
	index, slots, err := store.Fetch(ctx, l.dir, name+".shard", wanted)
	p := &page{data: index, dataStart: indexSize}
	if errors.Is(err, store.ErrNotFound) {
		// The first version of the format, which has the same "@type", cut each shard in two.
		p.dataStart = 0
		p.data, err = store.Current(ctx, l.dir, name+".data")
		if err != nil || p.data == nil {
			return p, err
		}
		index, slots, err = store.Fetch(ctx, l.dir, name+".index", wanted)
	}
	if err != nil {
		return nil, store.Required(err)
	}
	p.slots, p.version = slots, index.Info().Version+"+"+p.data.Info().Version
	switch size := index.Info().Size; {
	case size < indexSize:
		p.damage = fmt.Errorf("the shard is cut short: it has %d bytes, and its index alone takes %d", size, indexSize)
	case pageSize == indexSize && p.data.Info().Size > p.dataStart && len(bytes.TrimLeft(slots, "\x00")) == 0:
		p.damage = errors.New("the shard has data, but its index is all zeros, as if its writer had not finished")
	}
	return p, nil
}
