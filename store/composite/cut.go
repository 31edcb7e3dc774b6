package composite

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/store"
)

// An ArrayCut says how to [Cut] an array.
type ArrayCut struct {
	Keys Keys
	// Dims is how many chunk indices choose a split store.
	Dims int
	// Documents are added to each split store, by name. They are meant for its
	// metadata as an array of its own, so its keys are prefixed if the array's are.
	Documents map[string]store.File
}

// Cut is the inverse of [Parts.Dir]: it returns read-only parts that show what
// is in tree at the given keys, none of which may lie inside another.
//
// It lists each array as far as is needed to find the stores. Where "."
// separates the indices, the parts hold the names of its chunks in memory.
func Cut(ctx context.Context, tree store.Dir, mounts []string, arrays map[string]ArrayCut) (Parts, error) {
	base := &remainder{Dir: tree}
	parts := Parts{base, map[string]store.Dir{}, map[string]Split{}}
	for _, key := range mounts {
		dir, err := store.ResolveDir(ctx, tree, key)
		if err != nil {
			return Parts{}, fmt.Errorf("there is no directory %s to cut out: %w", key, store.Required(err))
		}
		parts.Mounts[key], base.at(key).mounted = dir, true
	}
	for key, cut := range arrays {
		if cut.Dims < 1 || cut.Dims > cut.Keys.Rank {
			return Parts{}, fmt.Errorf("an array of %d dimensions cannot be split along %d", cut.Keys.Rank, cut.Dims)
		}
		dir, err := store.ResolveDir(ctx, tree, key)
		c := &cutter{ArrayCut: cut, array: dir}
		if err == nil {
			err = c.find(ctx, dir, "")
		}
		if err != nil {
			return Parts{}, fmt.Errorf("cannot split %q: %w", key, store.Required(err))
		}
		base.at(key).split = true
		parts.Arrays[key] = Split{Dims: cut.Dims, Shards: &c.found, Keys: func(context.Context) (Keys, error) { return cut.Keys, nil }}
	}
	return parts, nil
}

// A remainder is a directory without what was cut out below it. It is read-only and
// only ever walked, so it forwards none of the optional store interfaces.
type remainder struct {
	store.Dir      // set at the top, and in what Lookup returns
	mounted, split bool
	below          map[string]*remainder
}

func (r *remainder) at(key string) *remainder {
	for name := range strings.FieldsFuncSeq(key, func(c rune) bool { return c == '/' }) {
		if r.below == nil {
			r.below = map[string]*remainder{}
		}
		if r.below[name] == nil {
			r.below[name] = &remainder{}
		}
		r = r.below[name]
	}
	return r
}

func (r *remainder) lacks(name string) bool {
	return r.split && chunkname.Is(name) || r.below[name] != nil && r.below[name].mounted
}

func (r *remainder) Lookup(ctx context.Context, name string) (store.Node, error) {
	if r.lacks(name) {
		return nil, store.NotFound(name)
	}
	node, err := r.Dir.Lookup(ctx, name)
	if r.split {
		node = bytesOnly(node)
	}
	if dir, ok := node.(store.Dir); ok && r.below[name] != nil {
		return &remainder{Dir: dir, split: r.below[name].split, below: r.below[name].below}, nil
	}
	return node, err
}

func (r *remainder) List(ctx context.Context) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		for entry, err := range r.Dir.List(ctx) {
			if (err != nil || !r.lacks(entry.Name)) && !yield(entry, err) {
				return
			}
		}
	}
}

// A cutter finds the split stores of one array.
type cutter struct {
	ArrayCut
	array store.Dir
	found shardSet
}

func (c *cutter) find(ctx context.Context, dir store.Dir, dirKey string) error {
	for entry, err := range dir.List(ctx) {
		if err != nil {
			return err
		}
		key := store.Join(dirKey, entry.Name)
		if dirKey == "" && !chunkname.Is(key) {
			continue
		}
		switch index, ok := c.Keys.parse(key); {
		case !ok || entry.IsDir != (len(index) < c.Keys.Rank):
			return fmt.Errorf("%s is no chunk, and a split array has no place for it", key)
		case len(index) < c.Dims:
			below, err := store.ResolveDir(ctx, dir, entry.Name)
			if err == nil {
				err = c.find(ctx, below, key)
			}
			if err != nil {
				return err
			}
		default:
			shard := c.store(index[:c.Dims])
			if shard.names != nil {
				shard.names = append(append(shard.names, c.inner().format(index[c.Dims:])...), '/')
			}
		}
	}
	return ctx.Err()
}

func (c *cutter) inner() Keys {
	return Keys{Rank: c.Keys.Rank - c.Dims, Prefixed: c.Keys.Prefixed, Separator: c.Keys.Separator}
}

func (c *cutter) store(index Index) *cutStore {
	if shard, ok := c.found.byIndex[strings.Join(index, "/")]; ok {
		return shard.Dir.(*cutStore)
	}
	shard := &cutStore{cutter: c, index: slices.Clone(index)}
	if c.Keys.Separator != "/" || c.Dims == c.Keys.Rank {
		shard.names = []byte{}
	}
	c.found.add(shard.index, Shard{Dir: shard, Prefixed: c.Keys.Prefixed})
	return shard
}

// A cutStore is the chunks of an array that start with one index.
type cutStore struct {
	*cutter
	index Index
	// names holds the names of its chunks, each followed by "/". It is nil if the chunks
	// have a directory to themselves in the array, which is listed instead.
	names []byte
}

func (s *cutStore) Info() store.Info { return s.array.Info() }

func (s *cutStore) Lookup(ctx context.Context, name string) (store.Node, error) {
	if document, ok := s.Documents[name]; ok {
		return document, nil
	}
	rest, ok := s.inner().parse(name)
	if s.Dims == s.Keys.Rank {
		rest, ok = nil, name == s.inner().format(nil)
	}
	if !ok || !store.ValidName(name) {
		return nil, store.NotFound(name)
	}
	return store.Resolve(ctx, s.array, s.Keys.format(slices.Concat(s.index, rest)))
}

func (s *cutStore) List(ctx context.Context) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		for _, name := range slices.Sorted(maps.Keys(s.Documents)) {
			if !yield(store.Entry{Name: name}, nil) {
				return
			}
		}
		switch {
		case s.names != nil:
			for name := range strings.SplitSeq(strings.TrimSuffix(string(s.names), "/"), "/") {
				if !yield(store.Entry{Name: name}, nil) {
					return
				}
			}
		case s.Keys.Prefixed:
			yield(store.Entry{Name: "c", IsDir: true}, nil)
		default:
			s.listDirectory(ctx, yield)
		}
	}
}

func (s *cutStore) listDirectory(ctx context.Context, yield func(store.Entry, error) bool) {
	key := s.Keys.format(s.index)
	dir, err := store.ResolveDir(ctx, s.array, key)
	if err != nil {
		yield(store.Entry{}, store.Required(err))
		return
	}
	for entry, err := range dir.List(ctx) {
		if err == nil && !chunkname.IsIndex(entry.Name) {
			err = errors.New(key + "/" + entry.Name + " is no chunk, and a split array has no place for it")
		}
		if !yield(entry, err) || err != nil {
			return
		}
	}
}
