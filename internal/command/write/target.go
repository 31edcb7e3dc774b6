package write

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/command/rows"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A target is an array that is written.
type target struct {
	path   string
	meta   *meta.Array
	writer *engine.Writer
	// unfinished says that its metadata is still where readers do not look.
	unfinished bool
	// counts is the shape of the grid of objects, and chunkCounts that of chunks.
	counts, chunkCounts []int64
}

// openTarget opens the array at path. If there is none and describe is not nil, it
// begins a new array with the metadata that describe returns.
func openTarget(ctx context.Context, root store.Dir, path string, c *cache.Cache, describe func() (*meta.Array, error)) (*target, error) {
	t := &target{path: path}
	reserved := func(name string) bool { return meta.IsDocument(name) || strings.HasPrefix(name, ".z") }
	if path != "" && (!store.ValidKey(path) || slices.ContainsFunc(strings.Split(path, "/"), reserved)) {
		return nil, fmt.Errorf("%q cannot be the path of an array", path)
	}
	dir := store.Sub(root, path)
	open := func(array *meta.Array) (err error) {
		t.meta = array
		t.writer, err = engine.NewWriter(dir, array, engine.WriteOptions{Cache: c})
		return err
	}
	array, unfinished, err := findArray(ctx, dir)
	switch {
	case err != nil:
	case array == nil && describe == nil:
		err = errors.New("the destination has no such array; pass --create to make it")
	case describe != nil && (array == nil || unfinished):
		if array, err = describe(); err == nil {
			err = open(array) // so that nothing is begun that cannot be written
		}
		if err == nil {
			array, unfinished, err = begin(ctx, dir, array)
		}
	}
	if err == nil {
		err = open(array)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t.name(), err)
	}
	t.unfinished, t.counts, t.chunkCounts = unfinished, array.Grid().Counts(), t.writer.ChunkGrid().Counts()
	return t, nil
}

func (t *target) name() string { return cmp.Or(t.path, selection.RootName) }

func (t *target) describe() rows.Array {
	listed := func(lengths []int64) []int64 { return append([]int64{}, lengths...) }
	return rows.Array{
		Path: t.path, Type: t.meta.Type.String(), Shape: listed(t.meta.Shape), Chunks: listed(t.writer.ChunkShape()),
		Origin: make([]int64, len(t.meta.Shape)), Objects: listed(t.meta.Chunks),
	}
}

// check returns the values of a row, or an error if its bounds, type or size do not
// fit the array.
func (t *target) check(r row) (engine.Values, error) {
	if len(r.box.Start) != len(t.meta.Shape) || !slices.EqualFunc(r.box.Stop, t.meta.Shape, func(stop, length int64) bool { return stop <= length }) {
		return engine.Values{}, fmt.Errorf("it does not lie in the array, whose shape is %v", t.meta.Shape)
	}
	if name := t.meta.Type.String(); r.dtype != "" && r.dtype != name {
		if parsed, err := meta.ParseType(r.dtype); err != nil || parsed.NeedsSwap() || parsed.String() != name {
			return engine.Values{}, fmt.Errorf("its dtype is %s, and the array's is %s; convert the values first", r.dtype, name)
		}
	}
	return t.parse(r.data, r.box)
}

func (t *target) parse(data []byte, box grid.Box) (values engine.Values, err error) {
	if t.meta.Type.Variable() {
		values.Elements, err = codec.SplitElements(data, int(box.Len()))
		return values, err
	}
	if int64(len(data)) != box.Len()*int64(t.meta.Type.Size) {
		return values, fmt.Errorf("it has %d bytes, which are not %d elements of %s", len(data), box.Len(), t.meta.Type)
	}
	return engine.Values{Bytes: data}, nil
}

func (t *target) valuesOf(f *fragment) (engine.Values, error) {
	data, err := f.bytes()
	if err != nil {
		return engine.Values{}, err
	}
	return t.parse(data, f.box)
}
