package composite

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/store"
)

// Parts are the stores that make up a composite.
type Parts struct {
	Base   store.Dir
	Mounts map[string]store.Dir
	// Arrays are by their key in Base, which is empty for one at the top. Their
	// own Base is not used.
	Arrays map[string]Split
}

// A Place says which part a store is. The zero Place is the base.
type Place struct {
	// Path is the key of a mount or of an array.
	Path string
	// Index is set only for a split store of an array.
	Index Index
}

// Dir returns the composite. It does no I/O.
func (p Parts) Dir() (store.Dir, error) {
	tree := Tree{Base: p.Base, Mounts: map[string]store.Dir{}}
	maps.Copy(tree.Mounts, p.Mounts)
	for key, split := range p.Arrays {
		split.Base = store.Sub(p.Base, key)
		if key == "" {
			tree.Base = split.Dir()
		} else {
			tree.Mounts[key] = split.Dir()
		}
	}
	return New(tree)
}

// Map returns the composite that has f's result in the place of each part. It
// calls f for the base, for each mount and for each split store that exists,
// one at a time and in the order of their paths, and stops at the first error.
func (p Parts) Map(ctx context.Context, f func(context.Context, Place, store.Dir) (store.Dir, error)) (Parts, error) {
	base, err := f(ctx, Place{}, p.Base)
	if err != nil {
		return Parts{}, err
	}
	mapped := Parts{base, map[string]store.Dir{}, map[string]Split{}}
	for _, key := range slices.Sorted(maps.Keys(p.Mounts)) {
		if mapped.Mounts[key], err = f(ctx, Place{Path: key}, p.Mounts[key]); err != nil {
			return Parts{}, err
		}
	}
	for _, key := range slices.Sorted(maps.Keys(p.Arrays)) {
		split, results := p.Arrays[key], &shardSet{}
		if err := split.each(ctx, nil, func(index Index, shard Shard) (err error) {
			shard.Dir, err = f(ctx, Place{key, index}, shard.Dir)
			results.add(index, shard)
			return err
		}); err != nil {
			return Parts{}, err
		}
		split.Shards = results
		mapped.Arrays[key] = split
	}
	return mapped, nil
}

// each visits the stores whose index begins with leading.
func (s *Split) each(ctx context.Context, leading Index, visit func(Index, Shard) error) error {
	if len(leading) == s.Dims {
		shard, err := s.Shards.Open(ctx, leading)
		if errors.Is(err, store.ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		return visit(leading, shard)
	}
	for next, err := range s.Shards.List(ctx, leading) {
		if errors.Is(err, store.ErrNotFound) {
			break
		} else if err == nil {
			err = s.each(ctx, append(slices.Clip(leading), next), visit)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// A shardSet is a fixed set of split stores that are already open.
type shardSet struct {
	byIndex map[string]Shard
	next    map[string][]string // by leading indices, the values of the next index
}

func (s *shardSet) add(index Index, shard Shard) {
	if s.byIndex == nil {
		s.byIndex, s.next = map[string]Shard{}, map[string][]string{}
	}
	s.byIndex[strings.Join(index, "/")] = shard
	for n := len(index) - 1; n >= 0; n-- {
		leading := strings.Join(index[:n], "/")
		s.next[leading] = append(s.next[leading], index[n])
		if len(s.next[leading]) > 1 {
			break
		}
	}
}

func (s *shardSet) Open(_ context.Context, index Index) (Shard, error) {
	key := strings.Join(index, "/")
	if shard, ok := s.byIndex[key]; ok {
		return shard, nil
	}
	return Shard{}, store.NotFound(key)
}

func (s *shardSet) Create(_ context.Context, index Index) (Shard, error) {
	return Shard{}, fmt.Errorf("there is no split store %s: %w", strings.Join(index, "/"), store.ErrReadOnly)
}

func (s *shardSet) List(_ context.Context, leading Index) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		key := strings.Join(leading, "/")
		if s.next[key] == nil {
			yield("", store.NotFound(key))
		}
		for _, next := range s.next[key] {
			if !yield(next, nil) {
				return
			}
		}
	}
}
