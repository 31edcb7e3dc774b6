package writeback

// An array that is made through the v2 view is stored with the chunk keys of v2. Those of
// most other v3 arrays start with "c", which the view leaves out: the name "3" in such an
// array's directory stands for the key "c/3".

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/convention/translate"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/internal/vfs/standin"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// hidesPrefix reports whether the node is an array whose keys the view shortens.
func (n *v2Node) hidesPrefix() bool {
	return n != nil && n.Array != nil && n.Array.Keys.Prefixed && !n.isDecoded()
}

// isUnprefixed reports whether a key below the node is a name of the view that is no key.
func (n *v2Node) isUnprefixed(key string) bool {
	first, _, _ := strings.Cut(key, "/")
	return n.hidesPrefix() && chunkname.Is(first) && first[0] != 'c'
}

// keyOf returns the key that a name in the directory stands for. If that fails, it still
// returns the name's own.
func (d *Dir) keyOf(ctx context.Context, name string) (string, error) {
	key := d.child(name)
	if d.tree.Decoded == nil || !chunkname.Is(name) {
		return key, nil
	}
	n, err := d.tree.v2NodeOf(ctx, key)
	switch {
	case !n.hidesPrefix() || relative(key, n.path) != name:
		return key, err
	case chunkname.IsExact(name) && name[0] == 'c':
		return key, store.NotFound(key)
	case name[0] == 'c':
		return key, nil
	case len(n.Array.Shape) == 0 && name[0] == '0':
		return store.Join(n.path, "c"+name[1:]), nil
	}
	return store.Join(n.path, "c"+n.Array.Keys.Separator+name), nil
}

// expectedAt is [standin.Memory.Expect] for a key, which that knows by its name in the view.
// The metadata may be out of reach, so the last "c" in the key is taken for the prefix.
func (t *Tree) expectedAt(key string) standin.Kind {
	if t.Decoded == nil {
		return t.standIns.Expect(key)
	}
	names := strings.Split(key, "/")
	for i, name := range slices.Backward(names) {
		if !chunkname.IsExact(name) || name[0] != 'c' {
			continue
		}
		names[i] = strings.TrimPrefix(name[1:], ".")
		if i == len(names)-1 && name == "c" {
			names[i] = "0"
		}
		if expected := t.standIns.Expect(path.Join(names...)); expected == standin.File || expected == standin.Dir {
			return expected
		}
		break
	}
	return t.standIns.Expect(key)
}

// listInV2 is [Tree.listShown] under the names of the v2 view, if the tree shows that.
func (t *Tree) listInV2(ctx context.Context, dir string) iter.Seq2[store.Entry, error] {
	n, err := t.v2NodeOf(ctx, store.Join(dir, meta.V3Key))
	switch {
	case err != nil:
		return store.FailedList(err)
	case n != nil && n.isDecoded():
		return store.Sub(t.Decoded, dir).List(ctx)
	case n == nil || n.path != dir || n.Node == (meta.Node{}):
		return t.listShown(ctx, dir)
	}
	return func(yield func(store.Entry, error) bool) {
		for _, name := range slices.Sorted(maps.Keys(n.documents)) {
			if n.owns(name) && !yield(store.Entry{Name: name}, nil) {
				return
			}
		}
		for entry, err := range t.listShown(ctx, dir) {
			switch name := entry.Name; {
			case err != nil:
			case name == meta.V3Key || n.owns(name) || n.isUnprefixed(name):
				continue
			case !n.hidesPrefix() || !chunkname.Is(name):
			case name == "c" && entry.IsDir:
				for entry, err := range t.listShown(ctx, store.Join(dir, name)) {
					if !yield(entry, err) {
						return
					}
				}
				continue
			case name == "c":
				entry.Name = "0"
			case chunkname.Is(name[len("c."):]):
				entry.Name = name[len("c."):]
			}
			if !yield(entry, err) {
				return
			}
		}
	}
}

// checkInV2 refuses what the v2 view cannot write.
func (t *Tree) checkInV2(ctx context.Context, to target) error {
	if t.Decoded != nil && to.kind == document {
		return refuse(syscall.EINVAL, "the v2 view takes only Zarr v2; write %s through --view chunks", to.key)
	}
	n, err := t.v2NodeOf(ctx, to.key)
	if n == nil {
		return err
	}
	key := relative(to.key, n.path)
	switch {
	case n.isDecoded() || n.readOnly != nil && n.owns(key):
		return refuse(syscall.EROFS, "/%s is read-only in the v2 view, since %v; write it through --view chunks", n.path, n.readOnly)
	case n.isUnprefixed(key):
		return vfs.Refusal{Errno: syscall.ESTALE}
	case n.Array == nil || !chunkname.IsExact(path.Base(key)):
		return nil
	}
	if _, fits := n.Array.Keys.ParseLeading(key, len(n.Array.Shape)); !fits {
		return refuseSeparator(n.path, n.Array)
	}
	return nil
}

// refuseSeparator is for chunks that readers of v3 would not find. Before v2 had
// "dimension_separator", a writer could keep them in folders without saying so.
func refuseSeparator(at string, array *meta.Array) error {
	return refuse(syscall.EINVAL, `the chunk keys of /%s must be %d numbers with %q between them; for others, set "dimension_separator" in its .zarray`,
		at, len(array.Shape), array.Keys.Separator)
}

// findCutOff gives a target beyond its array's shape the reader of the former shape, if it
// lies within that.
func (t *Tree) findCutOff(ctx context.Context, to *target) error {
	n, err := t.v2NodeOf(ctx, to.key)
	if n != nil && n.beforeShrinking != nil && grid.Within(to.index, n.beforeShrinking.ChunkCounts()) {
		to.reader, to.cutOff = n.beforeShrinking, true
	}
	return err
}

// shownCutOff is [Tree.shownInV2] for a chunk, or a directory of them, of an array that has shrunk.
func (t *Tree) shownCutOff(ctx context.Context, key string) (_ store.Node, answered bool, _ error) {
	to, err := t.classify(ctx, key)
	if err != nil || !to.cutOff {
		return nil, err != nil, err
	}
	if to.kind != chunk {
		return memory.New(nil), true, nil
	}
	extent, err := to.reader.Find(ctx, to.index)
	if err != nil {
		return nil, true, err
	}
	return vfs.WholeSection(extent.File, extent.Offset, extent.Length), true, nil
}

// needsFiller reports whether the array's absent chunks are shown. Without a fill value,
// zarr-python 2 leaves their elements uninitialised. An array of numbers that has v2's
// keys and is filled with zeros has had none from the start, and stays as it was written.
func (n *v2Node) needsFiller() bool {
	if n == nil || n.Array == nil || n.file == nil || !n.nullFill || n.created {
		return false
	}
	isNumeric := slices.Contains([]meta.Kind{meta.Int, meta.Uint, meta.Float, meta.Complex}, n.Array.Type.Kind)
	return n.Array.Keys.Prefixed || !isNumeric || len(n.Array.Shape) == 0 || !isZero(n.Array.Fill)
}

func isZero(element []byte) bool { return len(bytes.Trim(element, "\x00")) == 0 }

// filler is for a key that is absent. It returns a chunk of fill values, or a directory on
// the way to one, if the view shows that in its place.
func (t *Tree) filler(ctx context.Context, key string) (store.Node, error) {
	n, err := t.v2NodeOf(ctx, key)
	if err != nil {
		return nil, err
	}
	if !n.needsFiller() {
		return nil, store.NotFound(key)
	}
	index, ok := n.Array.Keys.ParseLeading(relative(key, n.path), len(n.Array.Shape))
	switch {
	case !ok || !grid.Within(index, n.Array.Grid().Counts()):
		return nil, store.NotFound(key)
	case len(index) < len(n.Array.Shape):
		return store.Sub(t.Source, key), nil
	}
	type fillerKey struct {
		tree  *Tree
		array *meta.Array
	}
	file, err := cache.Load(ctx, t.Cache, cache.Data, fillerKey{t, n.Array}, func(ctx context.Context) (store.File, int64, error) {
		data, err := t.encodeFiller(ctx, n.Array)
		return store.Bytes(data, n.file.Info().ModTime), int64(len(data)), err
	})
	switch {
	case err == nil:
		return file, nil
	case isZero(n.Array.Fill) && ctx.Err() == nil: // which is what other readers assume
		return nil, store.NotFound(key)
	}
	return nil, fmt.Errorf("showing the absent chunk %s: %w", key, err)
}

// fillerFile is [Tree.filler] for a file that is about to be read.
func (t *Tree) fillerFile(ctx context.Context, key string) (store.File, error) {
	node, err := t.filler(ctx, key)
	file, isFile := node.(store.File)
	if err == nil && !isFile {
		err = store.NotFound(key)
	}
	return file, err
}

func (t *Tree) encodeFiller(ctx context.Context, array *meta.Array) ([]byte, error) {
	chain, err := chainOf(array)
	if err != nil {
		return nil, err
	}
	release, err := t.Cache.Reserve(ctx, grid.Product(grid.Product(array.Chunks...), codec.SizeInMemory(array.Type)))
	if err != nil {
		return nil, err
	}
	defer release()
	return translate.FilledChunk(chain, array.Type, array.Chunks, array.Fill)
}
