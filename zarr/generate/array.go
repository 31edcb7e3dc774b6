package generate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/convention/translate"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// An Array declares an array. It has exactly one of Data and Compute.
//
// Both give values as a slice in C order, whatever the Order: a []float32 for
// "float32" and so on, a []int64 for times, a []string for strings, a [][]byte
// for "bytes", or a []byte of little-endian elements for any type of fixed size.
type Array struct {
	// Path is names joined by "/". The groups above it are made as needed.
	Path string
	// Dimensions has a name for each axis.
	Dimensions []string
	// Type is NumPy's name, such as "float32", "datetime64[s]", "U8" or "str".
	// It can be left to Data.
	Type string
	// Shape can be left to the Data of one dimension. For a scalar it is empty, not nil.
	Shape []int64
	// Chunks is the chunk shape. Nil means the whole array.
	Chunks []int64
	// Fill pads the chunks at the edges, and is what readers take for missing data.
	// Nil means that no value is missing.
	Fill any
	// Order is "C", the default, or "F": how the elements lie in a chunk's file.
	Order      string
	Attributes map[string]any
	// Filters and then Compressor encode each chunk. Empty ones that are not nil
	// turn the defaults off.
	Filters    []Codec
	Compressor Codec

	// Data holds all values. They are copied.
	Data any
	// Compute returns the values of a chunk, as many as its Shape has. It is called
	// concurrently, and only to read the chunk or, if that is compressed or holds
	// strings of any length, to learn its size. The result is cached, and must be
	// the same if it is asked for again. An error or a panic fails that chunk alone.
	Compute func(ctx context.Context, chunk Chunk) (any, error)
	// Close, unless nil, is called once when the array is removed or the store is
	// closed, after the last call of Compute.
	Close func() error
}

// A Chunk is what [Array.Compute] is asked for.
type Chunk struct {
	// Index is its place in the grid of chunks.
	Index []int64
	// Shape is clipped to the array.
	Shape []int64
	// Box has its slices of the array: from Start to Stop along each axis.
	grid.Box
	// Array has the defaults filled in, and must not be changed.
	Array *Array
}

// inherit returns a copy of the array with the defaults filled in. The copy shares
// no shape or attribute map with the caller, who may change them later.
func (a Array) inherit(defaults Array) *Array {
	if a.Dimensions == nil && (a.Shape == nil || len(a.Shape) == len(defaults.Dimensions)) {
		a.Dimensions = defaults.Dimensions
	}
	if a.Shape == nil {
		a.Shape = defaults.along(a.Dimensions, defaults.Shape, nil)
	}
	if a.Chunks == nil {
		a.Chunks = defaults.along(a.Dimensions, defaults.Chunks, a.Shape)
	}
	a.Type, a.Order = cmp.Or(a.Type, typeOf(a.Data, defaults.Type)), cmp.Or(a.Order, defaults.Order, "C")
	if t, err := meta.ParseType(a.Type); err == nil && a.Fill == nil && defaults.Fill != nil {
		if _, err := element(t, defaults.Fill); err == nil {
			a.Fill = defaults.Fill
		}
	}
	if a.Filters == nil {
		a.Filters = defaults.Filters
	}
	if a.Compressor == nil {
		a.Compressor = defaults.Compressor
	}
	attributes := map[string]any{}
	maps.Copy(attributes, defaults.Attributes)
	maps.Copy(attributes, a.Attributes)
	a.Attributes = attributes
	a.Dimensions, a.Shape, a.Chunks = slices.Clone(a.Dimensions), slices.Clone(a.Shape), slices.Clone(a.Chunks)
	return &a
}

// along returns a length for each of the named dimensions. It takes it from
// lengths, which follow a's dimensions, or else from the same axis of otherwise.
// The result is nil if a dimension is in neither.
func (a Array) along(names []string, lengths, otherwise []int64) []int64 {
	if a.Dimensions == nil && len(lengths) == len(names) {
		return lengths
	}
	var result []int64
	for axis, name := range names {
		if i := slices.Index(a.Dimensions, name); i >= 0 && i < len(lengths) {
			result = append(result, lengths[i])
		} else if axis < len(otherwise) {
			result = append(result, max(otherwise[axis], 1))
		} else {
			return nil
		}
	}
	return result
}

func (a *Array) build(format int, c *cache.Cache, life *lifetime) (*virtual.Array, error) {
	if (a.Data == nil) == (a.Compute == nil) {
		return nil, errors.New("it needs exactly one of Data and Compute")
	} else if a.Type == "" {
		return nil, errors.New(`it needs a Type, such as "float32"`)
	}
	t, err := meta.ParseType(a.Type)
	if err != nil {
		return nil, err
	}
	t = t.Little()
	var data engine.Values
	if a.Data != nil {
		if data, err = a.takeData(t); err != nil {
			return nil, err
		}
	}
	spec := virtual.Spec{ModTime: time.Now(), Cache: c}
	if spec.Metadata, err = a.metadata(t, format); err != nil {
		return nil, err
	} else if err := a.addCodecs(&spec); err != nil {
		return nil, err
	}
	if a.Compute == nil {
		spec.Values, err = virtual.Static(spec.Metadata, engine.Options{Cache: c}, data)
	} else {
		spec.Values, err = virtual.Unchanging(spec.Metadata, engine.Options{Cache: c, OnDemand: true},
			func(ctx context.Context, index []int64, block virtual.Block) error {
				return life.call(ctx, func(ctx context.Context) error { return a.compute(ctx, t, index, block) })
			})
	}
	if err != nil {
		return nil, err
	}
	return virtual.NewArray(spec)
}

func (a *Array) takeData(t meta.DataType) (engine.Values, error) {
	data, count, err := valuesOf(t, a.Data)
	if err != nil {
		return data, fmt.Errorf("its Data: %w", err)
	}
	if a.Shape == nil && len(a.Dimensions) == 1 {
		a.Shape = []int64{count}
	}
	if want := grid.Product(a.Shape...); a.Shape != nil && count != want {
		return data, fmt.Errorf("its Data has %d elements, but the shape %v has %d", count, a.Shape, want)
	}
	return data, nil
}

func (a *Array) metadata(t meta.DataType, format int) (_ *meta.Array, err error) {
	if a.Shape == nil {
		return nil, errors.New("it needs a Shape")
	} else if len(a.Dimensions) != len(a.Shape) || slices.Contains(a.Dimensions, "") {
		return nil, fmt.Errorf("it needs a name for each of its %d dimensions, but has %q", len(a.Shape), a.Dimensions)
	}
	if a.Chunks == nil {
		for _, length := range a.Shape {
			a.Chunks = append(a.Chunks, max(length, 1))
		}
	}
	// Declared as in v2, where the fill value is the missing value too.
	declared := &meta.Array{
		Format: 2, Shape: a.Shape, Chunks: a.Chunks, Type: t, DimensionNames: append([]string{}, a.Dimensions...),
		Fill: make([]byte, t.Size), NullFill: a.Fill == nil,
	}
	if a.Fill != nil {
		if declared.Fill, err = element(t, a.Fill); err != nil {
			return nil, fmt.Errorf("its Fill: %w", err)
		}
	}
	if declared.Attributes, err = objectOf(a.Attributes); err != nil {
		return nil, fmt.Errorf("its Attributes: %w", err)
	} else if err := declared.CheckShape(); err != nil {
		return nil, err
	}
	return translate.Array(declared, format)
}

func (a *Array) compute(ctx context.Context, t meta.DataType, index []int64, block virtual.Block) error {
	clip := func() grid.Box { return block.Box.Intersect(grid.Whole(a.Shape)) }
	box := clip()
	result, err := a.Compute(ctx, Chunk{Index: index, Shape: box.Shape(), Box: clip(), Array: a})
	if err != nil {
		// The cause is not wrapped, or a missing input file could pass for an absent chunk.
		return errors.New(err.Error())
	}
	values, count, err := valuesOf(t, result)
	if err != nil {
		return fmt.Errorf("the result of Compute: %w", err)
	} else if count != box.Len() {
		return fmt.Errorf("the result of Compute has %d elements, but the shape %v has %d", count, box.Shape(), box.Len())
	}
	block.CopyFrom(virtual.Block{Values: values, Box: box}, t)
	return nil
}

func objectOf(members map[string]any) (object meta.Object, err error) {
	err = parallel.Safely(func() error { return meta.Unmarshal(meta.Marshal(members), &object) })
	return object, err
}
