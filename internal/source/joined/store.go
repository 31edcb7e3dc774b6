package joined

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/view/chunkview"
	"github.com/zarrfs/zarrfs/internal/virtual/concat"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// An inputStore is an input for as long as it is listed, whatever becomes of its contents.
type inputStore struct {
	*Input
	dataset *Dataset
	catalog *catalog.Catalog
	// chunks returns the store with a file for each innermost chunk.
	chunks func() store.Dir

	// Only a refresh uses the fields below.

	// member and failure are the result of the last inspection.
	member  *member
	failure error
	// marks are from the last inspection that came so far.
	marks []mark
	// firstVersion is the result of FileVersion before the first inspection. It is empty
	// once the file has had another.
	firstVersion string
	wasInspected bool
	// isNew says that it appeared after the dataset was opened, and has not been joined yet.
	isNew, warned bool
	// hasMetadataSince is zero until it has had any.
	hasMetadataSince time.Time
}

func (d *Dataset) newStore(input *Input) *inputStore {
	return &inputStore{
		Input: input, dataset: d, catalog: catalog.New(input.Dir, d.Cache, d.TTL), isNew: d.latest.Load() != nil,
		chunks: sync.OnceValue(func() store.Dir {
			return chunkview.New(input.Dir, chunkview.Options{Cache: d.Cache, TTL: d.TTL, Log: d.Log}).Root()
		}),
	}
}

func (s *inputStore) isSettling() bool {
	return s.isNew && (s.hasMetadataSince.IsZero() || time.Since(s.hasMetadataSince) < settleTime)
}

func (s *inputStore) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", s.Location, fmt.Errorf(format, args...))
}

// A variable is an array of a member. It is a [concat.Source].
type variable struct {
	store *inputStore
	path  string
	form  *concat.Form
	// length is along the joined axis, and 1 for an array that lacks it.
	length int64
	role   role
	// arrangement is that of [engine.Arranged].
	arrangement string
	// madeFrom is that of [engine.Computed], and nil for a stored array.
	madeFrom *meta.Array
	// imported is [store.Info.Imported].
	imported bool
	// part is the zero value unless the array states one.
	part Part
	// version is that of its metadata and values, if it is watched: see [inputStore.inspect].
	version string

	// comparedWith is the version of the variable from which it was last found to have
	// that difference, which may be none. Only a refresh uses them.
	comparedWith, difference string
}

// An openArray is the array at a path of a store, as it is now.
type openArray struct {
	node   *catalog.Node
	values func() (*engine.Array, error)
	// form leaves out what the array inherits from a coordinate.
	form *concat.Form
}

// array returns the array at path, which the cache keeps open.
func (s *inputStore) array(ctx context.Context, path string) (*openArray, error) {
	const engineCost = 2 << 10
	d := s.dataset
	return catalog.Derive(ctx, s.catalog, s, path, func(node *catalog.Node) (*openArray, int64, error) {
		if node.Array == nil {
			return nil, 0, fmt.Errorf("it is no longer an array: %w", store.ErrChanged)
		}
		form, err := d.forms.Of(node.Array, d.axisOf(node.Array), meta.Object{})
		if err != nil {
			return nil, 0, err
		}
		values := sync.OnceValues(func() (*engine.Array, error) {
			return engine.OpenNode(store.Sub(s.Dir, path), node, d.pieceOptions)
		})
		return &openArray{node: node, values: values, form: form}, engineCost, nil
	})
}

// axisOf returns the axis along which an array is joined, or [concat.NoAxis].
func (d *Dataset) axisOf(array *meta.Array) int {
	axis := concat.Axis(array, d.Dimension)
	if axis != concat.NoAxis && axis < len(array.DimensionNames) && array.DimensionNames[axis] != "" && array.DimensionNames[axis] != d.Dimension {
		return concat.NoAxis // a number stands only for an axis without a name
	}
	return axis
}

// current returns the variable's array, if that still has the elements that it had.
func (v *variable) current(ctx context.Context) (*openArray, error) {
	array, err := v.store.array(ctx, v.path)
	if err != nil {
		return nil, store.Required(err)
	}
	shrunk := array.form.Axis != concat.NoAxis && array.node.Array.Shape[array.form.Axis] < v.length
	if array.form != v.form.Own() || shrunk || engine.ArrangementOf(array.node.File) != v.arrangement {
		return nil, fmt.Errorf("its metadata: %w", store.ErrChanged)
	}
	return array, nil
}

// Open implements [concat.Source].
func (v *variable) Open(ctx context.Context) (*engine.Array, error) {
	array, err := v.current(ctx)
	if err != nil {
		return nil, err
	}
	return array.values()
}

// Errorf implements [concat.Source].
func (v *variable) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", v.store.Location.Join(v.path), fmt.Errorf(format, args...))
}

// storedChunk returns the file of an innermost chunk, or [store.ErrNotFound] if it is absent.
func (v *variable) storedChunk(ctx context.Context, index []int64) (store.File, error) {
	file, err := store.Stat(ctx, v.store.chunks(), store.Join(v.path, v.form.Keys.Format(index)))
	// Checked afterwards, this also covers a change of the metadata while the chunk was found.
	if _, changed := v.current(ctx); changed != nil {
		return nil, v.Errorf("%w", changed)
	}
	if err != nil {
		return nil, v.Errorf("%w", err)
	}
	return file, nil
}
