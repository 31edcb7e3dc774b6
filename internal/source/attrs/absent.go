package attrs

// In Zarr v2 the fill value is both the missing value and the content of absent chunks, and
// writers leave out the chunks that hold nothing else. Once it is changed from 0 to -999, a
// dry day would read as missing. So such an array is shown with all its chunks, and those
// that are absent hold the stored fill value.

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// maxFillChunk bounds the chunk of fill values that is encoded in memory.
const maxFillChunk = 1 << 30

// completeArrayAbove returns the [completeArray] that key lies in, or nil, and the key within it.
func (t *Tree) completeArrayAbove(ctx context.Context, key string) (_ *completeArray, within string, _ error) {
	for at, within := range catalog.Above(key) {
		if array, err := t.completeArrayAt(ctx, at); array != nil || err != nil {
			return array, within, err
		}
	}
	return nil, "", nil
}

type arrayKey struct {
	tree *Tree
	at   string
}

// completeArrayAt returns nil unless the node at a path needs its absent chunks added.
func (t *Tree) completeArrayAt(ctx context.Context, at string) (*completeArray, error) {
	if !t.changesFillValue(at) {
		return nil, nil
	}
	return cache.Fresh(ctx, t.Cache, arrayKey{t, at}, t.TTL, func(ctx context.Context, _ *completeArray) (*completeArray, int64, error) {
		stored := store.Sub(t.stored, at)
		node, err := catalog.Read(ctx, stored)
		if err != nil || node.Array == nil {
			return nil, 0, err
		}
		shown, _, err := t.apply(at, node.Node)
		if err != nil || !hidesFill(node.Node, shown) {
			return nil, 0, err
		}
		array := &completeArray{Array: node.Array, path: at, version: node.Version, tree: t, chunks: catalog.ChunkDir(stored, node.Array)}
		return array, node.Cost(), nil
	})
}

// A completeArray is a stored array in which no chunk is absent.
type completeArray struct {
	*meta.Array
	path, version string
	tree          *Tree
	chunks        store.Dir
}

func fillEncoder(array *meta.Array) (*codec.Chain, error) {
	chain, err := codec.NewChain(codec.Spec{Format: array.Format, Codecs: array.Codecs, Type: array.Type, Shape: array.Chunks, Fill: array.Fill})
	if err == nil {
		err = chain.CanEncode()
	}
	if err == nil && chain.Size() > maxFillChunk {
		err = fmt.Errorf("a chunk has more than %d bytes", maxFillChunk)
	}
	if err != nil {
		return nil, fmt.Errorf("absent chunks cannot keep their values under another _FillValue, so give a missing_value instead: %w", err)
	}
	return chain, nil
}

type fillKey struct{ version string }

// fillChunk returns the file of a chunk that holds the stored fill value.
func (a *completeArray) fillChunk(ctx context.Context) (store.File, error) {
	return cache.Load(ctx, a.tree.Cache, cache.Index, fillKey{a.version}, func(context.Context) (store.File, int64, error) {
		chain, err := fillEncoder(a.Array)
		if err != nil {
			return nil, 0, err
		}
		encoded, err := chain.Encode(nil, bytes.Repeat(a.Fill, chain.Size()/len(a.Fill)))
		return store.Bytes(bytes.Clone(encoded), a.tree.ModTime), int64(len(encoded)), err
	})
}

// index returns that of the chunk at key, or the leading indices of a directory of chunks.
func (a *completeArray) index(key string) (_ []int64, inGrid bool) {
	index, ok := a.Keys.ParseLeading(key, len(a.Shape))
	counts := a.Grid().Counts()
	return index, ok && grid.Product(counts...) > 0 && grid.Within(index, counts)
}

func (a *completeArray) dirAt(key string) store.Dir {
	d := &completeDir{array: a, key: key}
	d.Dir, d.Router = store.Sub(a.tree.stored, store.Join(a.path, key)), a
	return d
}

// Route refuses every write. A writer would leave out the chunks that hold the fill value
// which it sees, and they would read as the stored one.
func (a *completeArray) Route(context.Context, string) (store.Dir, string, error) {
	return nil, "", fmt.Errorf("the layout's attrs change the fill value of %q, so write to it without them: %w", "/"+a.path, store.ErrReadOnly)
}

// A completeDir is the array's directory or, unless key is empty, a directory of its chunks.
type completeDir struct {
	vfs.Routed
	array *completeArray
	key   string
}

func (d *completeDir) Lookup(ctx context.Context, name string) (store.Node, error) {
	key := store.Join(d.key, name)
	switch index, inGrid := d.array.index(key); {
	case !inGrid || !store.ValidName(name):
		return d.Dir.Lookup(ctx, name)
	case len(index) < len(d.array.Shape):
		return d.array.dirAt(key), nil
	}
	return store.Stat(ctx, d, name)
}

func (d *completeDir) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	whole := store.Join(d.key, key)
	if index, inGrid := d.array.index(whole); !inGrid || len(index) < len(d.array.Shape) {
		return store.Fetch(ctx, d.Dir, key, r)
	}
	file, data, err := store.Fetch(ctx, d.array.chunks, whole, r)
	if !errors.Is(err, store.ErrNotFound) {
		return file, data, err
	}
	if file, err = d.array.fillChunk(ctx); err != nil {
		return nil, nil, err
	}
	data, err = store.ReadRange(ctx, file, r)
	return file, data, err
}

func (d *completeDir) List(ctx context.Context) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		for entry, err := range d.Dir.List(ctx) {
			if _, inGrid := d.array.index(store.Join(d.key, entry.Name)); err == nil && inGrid {
				continue
			}
			if !yield(entry, err) || err != nil {
				return
			}
		}
		names, found := chunkname.Top(d.array.Keys, d.array.Grid().Counts()).At(d.key)
		if !found {
			return
		}
		for name := range names.Names() {
			if !yield(store.Entry{Name: name, IsDir: names.HoldsDirs()}, ctx.Err()) || ctx.Err() != nil {
				return
			}
		}
	}
}
