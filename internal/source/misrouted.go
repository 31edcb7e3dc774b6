package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// misrouted is a directory of an array that shardedstore 0.3 split.
//
// That package takes the first 2*dims-1 characters of a chunk's key for the
// name of a store, drops one character, and keeps the rest as the key in that
// store. If there is no such store, the chunk goes to the base. This is right
// for indices up to 9. Beyond them in the last split dimension, the character
// dropped is a digit: 10.y.x and 11.y.x both become ".y.x" of store 1, and
// 10/y/x becomes the absolute path "/y/x", which is in no store.
//
// A chunk is looked for where it belongs, then where it was sent, then in the base.
type misrouted struct {
	array  *baseArray
	split  store.Dir            // the array with each chunk where it belongs
	stores map[string]store.Dir // by shardedstore's names
	key    string               // from the array's directory
}

const (
	whyCollided = "shardedstore 0.3 saved several chunks under one key, so it is unknown which of them is there"
	whyLost     = "shardedstore 0.3 saved it outside its split store, or over another chunk"
	digits      = "0123456789"
)

func (m *misrouted) Info() store.Info { return m.split.Info() }

func (m *misrouted) nameLength() int { return 2*m.array.dims - 1 }

// sentTo returns the wrong store that a key was sent to, or nil.
func (m *misrouted) sentTo(key string) (dir store.Dir, inner string) {
	if cut := m.nameLength(); len(key) > cut && strings.IndexByte(digits, key[cut]) >= 0 {
		return m.stores[key[:cut]], key[cut+1:]
	}
	return nil, ""
}

// senders returns the chunks that were sent to a key of the store of that name.
func (g chunkGrid) senders(name, inner string) (keys []string) {
	for _, digit := range digits {
		if key := name + string(digit) + inner; g.has(key, len(g.counts)) {
			keys = append(keys, key)
		}
	}
	return keys
}

// has reports whether key is that many leading indices of a chunk of the array.
func (g chunkGrid) has(key string, indices int) bool {
	index, ok := g.Parse(key, indices)
	return ok && indices <= len(g.counts) && grid.Within(index, g.counts)
}

// lost reports whether the chunks at or below key cannot be found: shardedstore
// misrouted them with the separator "/", and they have not been written to their own
// store since.
func (m *misrouted) lost(ctx context.Context, g chunkGrid, key string) bool {
	names := strings.Split(key, "/")
	if dir, _ := m.sentTo(key); dir == nil || g.Separator != "/" || len(names) < m.array.dims || !g.has(key, len(names)) {
		return false
	}
	for _, err := range store.Sub(m.split, strings.Join(names[:m.array.dims], "/")).List(ctx) {
		return err != nil
	}
	return true
}

func (m *misrouted) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	key = store.Join(m.key, key)
	file, data, err := store.Fetch(ctx, m.split, key, r)
	if first, _, _ := strings.Cut(key, "/"); !errors.Is(err, store.ErrNotFound) || !chunkname.Is(first) {
		return file, data, err
	}
	g, err := m.array.grid(ctx)
	if err != nil {
		return nil, nil, err
	}
	isChunk := g.has(key, len(g.counts))
	if dir, inner := m.sentTo(key); dir != nil && isChunk {
		file, data, err = store.Fetch(ctx, dir, inner, r)
		if err == nil && len(g.senders(key[:m.nameLength()], inner)) > 1 {
			return nil, nil, fmt.Errorf("chunk %s cannot be read: %s", key, whyCollided)
		} else if !errors.Is(err, store.ErrNotFound) {
			return file, data, err
		}
	}
	file, data, err = store.Fetch(ctx, m.array.dir, key, r)
	if errors.Is(err, store.ErrNotFound) && isChunk && m.lost(ctx, g, key) {
		err = fmt.Errorf("chunk %s cannot be read: %s", key, whyLost)
	}
	return file, data, err
}

func (m *misrouted) Lookup(ctx context.Context, name string) (store.Node, error) {
	if !store.ValidName(name) || m.key == "" && !chunkname.Is(name) {
		return m.array.dir.Lookup(ctx, name)
	}
	g, err := m.array.grid(ctx)
	if err != nil {
		return nil, err
	}
	key := store.Join(m.key, name)
	if _, isChunk := g.Parse(key, len(g.counts)); isChunk {
		return store.Stat(ctx, m, name)
	}
	below := &misrouted{m.array, m.split, m.stores, key}
	node, err := m.placed(ctx, key)
	if _, isDir := node.(store.Dir); isDir || errors.Is(err, store.ErrNotFound) && m.lost(ctx, g, key) {
		return below, nil
	}
	return node, err
}

// placed returns what is at key in its own store or in the base.
func (m *misrouted) placed(ctx context.Context, key string) (store.Node, error) {
	node, err := store.Resolve(ctx, m.split, key)
	if errors.Is(err, store.ErrNotFound) {
		return store.Resolve(ctx, m.array.dir, key)
	}
	return node, err
}

// List merges the entries of the right stores, the base and the wrong stores. It
// reports the first failure after all entries.
func (m *misrouted) List(ctx context.Context) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		g, failure := m.array.grid(ctx)
		for _, listing := range []iter.Seq2[store.Entry, error]{store.Sub(m.split, m.key).List(ctx), m.onlyInBase(ctx), m.onlyAstray(ctx, g)} {
			for entry, err := range listing {
				failure = cmp.Or(failure, err)
				if err == nil && !yield(entry, nil) {
					return
				}
			}
		}
		if failure == nil && m.lost(ctx, g, m.key) {
			failure = fmt.Errorf("no chunk below %s can be read: %s", m.key, whyLost)
		}
		if failure != nil {
			yield(store.Entry{}, failure)
		}
	}
}

func (m *misrouted) onlyInBase(ctx context.Context) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		for entry, err := range store.Sub(m.array.dir, m.key).List(ctx) {
			if err == nil {
				if _, err := store.Resolve(ctx, m.split, store.Join(m.key, entry.Name)); !errors.Is(err, store.ErrNotFound) {
					continue
				}
			}
			if !yield(entry, err) {
				return
			}
		}
	}
}

func (m *misrouted) onlyAstray(ctx context.Context, g chunkGrid) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		if g.Separator != "." || g.counts[m.array.dims-1] <= 10 {
			return
		}
		for _, name := range slices.Sorted(maps.Keys(m.stores)) {
			if len(name) == m.nameLength() && !m.astrayIn(ctx, g, name, yield) {
				return
			}
		}
	}
}

func (m *misrouted) astrayIn(ctx context.Context, g chunkGrid, name string, yield func(store.Entry, error) bool) bool {
	for entry, err := range m.stores[name].List(ctx) {
		if err != nil {
			return yield(entry, err)
		}
		for _, key := range g.senders(name, entry.Name) {
			if _, err := m.placed(ctx, key); errors.Is(err, store.ErrNotFound) && !yield(store.Entry{Name: key}, nil) {
				return false
			}
		}
	}
	return true
}

func (m *misrouted) Describe(ctx context.Context) (store.Description, error) {
	g, err := m.array.grid(ctx)
	if err != nil || m.key != "" {
		return store.Description{}, err
	}
	index := make([]int64, len(g.counts))
	index[m.array.dims-1] = 10
	key := g.Format(index)
	dir, inner := m.sentTo(key)
	var why string
	switch {
	case m.lost(ctx, g, key):
		why = whyLost
	case dir != nil && g.Separator == "." && len(g.senders(key[:m.nameLength()], inner)) > 1:
		why = whyCollided
	default:
		return store.Description{}, nil
	}
	return store.Description{Notes: []string{fmt.Sprintf(
		"A chunk whose index along axis %d is 10 or more may be unreadable: %s. Write it again, into the store for its own index.",
		m.array.dims-1, why)}}, nil
}
