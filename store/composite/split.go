package composite

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"strings"

	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/store"
)

// A Split is an array whose first chunk indices choose a split store, which
// holds the chunk under the rest of its key.
type Split struct {
	// Base is the array's directory. It supplies everything but the chunks.
	Base store.Dir
	// Dims is how many indices choose the store.
	Dims int
	// Keys is called for every chunk, so it should remember its answer for a while.
	Keys   func(context.Context) (Keys, error)
	Shards Shards
}

// Shards are the stores of a [Split].
type Shards interface {
	// Open returns [store.ErrNotFound] only for a store that was never made.
	Open(ctx context.Context, index Index) (Shard, error)
	// Create returns a store that comes into being with its first key.
	Create(ctx context.Context, index Index) (Shard, error)
	// List streams the values that follow leading in the indices of the stores.
	// It may end with [store.ErrNotFound] if there are none.
	List(ctx context.Context, leading Index) iter.Seq2[string, error]
}

// A Shard is one store of a [Split].
type Shard struct {
	Dir store.Dir
	// Prefixed is true if its keys start with "c", as in an array of its own.
	Prefixed bool
	// Bare is true if the store is an empty directory, which Create must set up before a
	// chunk is written to it.
	Bare bool
}

// Dir returns the array's directory, chunks and all.
func (s *Split) Dir() store.Dir { return &splitDir{split: s} }

func (s *Split) keys(ctx context.Context) (Keys, error) {
	keys, err := s.Keys(ctx)
	if err == nil && (s.Dims < 1 || s.Dims > keys.Rank) {
		err = fmt.Errorf("an array of %d dimensions cannot be split along %d", keys.Rank, s.Dims)
	}
	return keys, store.Required(err)
}

// inner returns how a shard names its chunks.
func (s *Split) inner(keys Keys, shard Shard) Keys {
	return Keys{Rank: keys.Rank - s.Dims, Prefixed: shard.Prefixed, Separator: keys.Separator}
}

// owner returns the store that holds key, and the key within that store. With create,
// it makes a split store that does not exist yet.
func (s *Split) owner(ctx context.Context, key string, create bool) (store.Dir, string, error) {
	if first, _, _ := strings.Cut(key, "/"); !chunkname.Is(first) {
		return s.Base, key, nil
	}
	keys, err := s.keys(ctx)
	if err != nil {
		return nil, "", err
	}
	index, ok := keys.parse(key)
	if !ok || len(index) < keys.Rank {
		return nil, "", store.NotFound(key)
	}
	shard, err := s.Shards.Open(ctx, index[:s.Dims])
	if create && (shard.Bare || errors.Is(err, store.ErrNotFound)) {
		shard, err = s.Shards.Create(ctx, index[:s.Dims])
	}
	return shard.Dir, s.inner(keys, shard).format(index[s.Dims:]), err
}

// A splitDir is the array's directory or, where "/" separates indices, one of
// those below it.
type splitDir struct {
	split *Split
	key   string
}

func (d *splitDir) Info() store.Info { return d.split.Base.Info() }

func (d *splitDir) Lookup(ctx context.Context, name string) (store.Node, error) {
	if d.key == "" && !chunkname.Is(name) {
		node, err := d.split.Base.Lookup(ctx, name)
		return bytesOnly(node), err
	}
	keys, err := d.split.keys(ctx)
	if err != nil {
		return nil, err
	}
	key := store.Join(d.key, name)
	switch index, ok := keys.parse(key); {
	case !ok || !store.ValidName(name):
		return nil, store.NotFound(key)
	case len(index) == keys.Rank:
		return store.Stat(ctx, d, name)
	default:
		if err := d.split.probe(ctx, keys, index); err != nil {
			return nil, err
		}
	}
	return &splitDir{d.split, key}, nil
}

// probe returns [store.ErrNotFound] if there is no directory for these leading
// indices.
func (s *Split) probe(ctx context.Context, keys Keys, index Index) error {
	if len(index) < s.Dims {
		for _, err := range s.Shards.List(ctx, index) {
			if errors.Is(err, store.ErrUnlistable) {
				return nil
			}
			return err
		}
		return nil
	}
	shard, err := s.Shards.Open(ctx, index[:s.Dims])
	if err == nil && len(index) > s.Dims {
		err = checkIsDir(ctx, shard.Dir, s.inner(keys, shard).format(index[s.Dims:]))
	}
	return err
}

// checkIsDir fails unless a split store has a directory of chunks at key.
func checkIsDir(ctx context.Context, shard store.Dir, key string) error {
	node, err := store.Resolve(ctx, shard, key)
	if file, isFile := node.(store.File); isFile {
		if vfs.MayBeMarker(file) {
			return store.NotFound(key)
		}
		return store.FileAt(key, key)
	}
	return err
}

func (d *splitDir) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	owner, key, err := d.split.owner(ctx, store.Join(d.key, key), false)
	if err != nil {
		return nil, nil, err
	}
	file, data, err := store.Fetch(ctx, owner, key, r)
	if first, _, _ := strings.Cut(key, "/"); err == nil && !chunkname.Is(first) {
		file = plainFile{file}
	}
	return file, data, err
}

// A plainFile has nothing but its bytes. The metadata file of a computed array also
// carries the array's values, which are wrong where the chunks come from elsewhere.
type plainFile struct{ store.File }

// bytesOnly makes a file a [plainFile], and leaves anything else as it is.
func bytesOnly(node store.Node) store.Node {
	if file, isFile := node.(store.File); isFile {
		return plainFile{file}
	}
	return node
}

func (d *splitDir) Describe(ctx context.Context) (store.Description, error) {
	if d.key != "" {
		return store.Description{}, nil
	}
	description, err := store.Describe(ctx, d.split.Base)
	for entry := range d.split.Base.List(ctx) {
		if chunkname.Is(entry.Name) {
			description.Notes = append(description.Notes, fmt.Sprintf(
				"Chunks in the base store, such as %q, are hidden: this array's chunks are read from its split stores.", entry.Name))
			break
		}
	}
	return description, err
}

func (d *splitDir) Put(ctx context.Context, key string, c store.Condition, write func(io.Writer) error) error {
	owner, inner, err := d.split.owner(ctx, store.Join(d.key, key), true)
	if errors.Is(err, store.ErrNotFound) {
		return fmt.Errorf("cannot write %s: it is not the key of a chunk, so no split store can hold it: %w", key, fs.ErrInvalid)
	} else if err != nil {
		return err
	}
	return store.Put(ctx, owner, inner, c, write)
}

func (d *splitDir) Delete(ctx context.Context, key string, c store.Condition) error {
	owner, inner, err := d.split.owner(ctx, store.Join(d.key, key), false)
	switch {
	case err == nil:
		return store.Delete(ctx, owner, inner, c)
	case !errors.Is(err, store.ErrNotFound):
		return err
	case !c.Holds(""):
		return fmt.Errorf("%s: %w", key, store.ErrConflict)
	}
	return nil
}

// Route returns the store that holds key, which may also name a directory of chunks.
// The store is nil for a directory above the split stores, and for a split store that
// does not exist.
func (d *splitDir) Route(ctx context.Context, key string) (store.Dir, string, error) {
	s := d.split
	key = store.Join(d.key, key)
	if first, _, _ := strings.Cut(key, "/"); !chunkname.Is(first) {
		return s.Base, key, nil
	}
	keys, err := s.keys(ctx)
	if err != nil {
		return nil, "", err
	}
	index, ok := keys.parse(key)
	if !ok || len(index) < s.Dims {
		return nil, "", nil
	}
	shard, err := s.Shards.Open(ctx, index[:s.Dims])
	if errors.Is(err, store.ErrNotFound) {
		return nil, "", nil
	}
	return shard.Dir, s.inner(keys, shard).format(index[s.Dims:]), err
}

// StoreOf tells a writable mount which store a chunk goes to.
func (d *splitDir) StoreOf(ctx context.Context, key string) (_ store.Dir, firstKey string, _ error) {
	s := d.split
	keys, err := s.keys(ctx)
	if err != nil {
		return nil, "", err
	}
	index, ok := keys.parse(store.Join(d.key, key))
	if !ok || len(index) < keys.Rank || d.key != "" {
		return nil, "", nil
	}
	for axis := s.Dims; axis < keys.Rank; axis++ {
		index[axis] = "0"
	}
	shard, err := s.Shards.Open(ctx, index[:s.Dims])
	if errors.Is(err, store.ErrNotFound) {
		return nil, keys.format(index), nil
	}
	return shard.Dir, keys.format(index), err
}
