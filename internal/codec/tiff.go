package codec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/codec/compress"
	"github.com/zarrfs/zarrfs/internal/codec/predictor"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// This file has TIFF's own codecs, with the settings that Python's imagecodecs gives them.

func (b *builder) addLZW(meta.Object) error {
	// At worst every byte takes a code of 12 bits.
	b.push(stage{decode: compress.LZW}, extent{size: 2*b.extent.size + 16, open: b.extent.open})
	return nil
}

func (b *builder) addRunLengths(meta.Object) error {
	// At worst every byte has a header.
	b.push(stage{decode: compress.PackBits}, extent{size: 2*b.extent.size + 16, open: b.extent.open})
	return nil
}

func (b *builder) addHorizontalPredictor(config meta.Object) error {
	rows, sample, err := b.predictedRows(config)
	if err != nil {
		return err
	}
	b.swap(sample)
	b.pushInPlace(rows.UndoHorizontal)
	b.swap(sample)
	return nil
}

func (b *builder) addFloatPredictor(config meta.Object) error {
	rows, sample, err := b.predictedRows(config)
	if err != nil {
		return err
	}
	b.swap(sample)
	b.pushInPlace(rows.UndoFloat)
	return nil
}

func (b *builder) pushInPlace(undo func(data []byte)) {
	size := b.extent.size
	decode := func(dst, src []byte, _ int) ([]byte, error) {
		if len(src) != size {
			return nil, fmt.Errorf("found %d bytes, want %d", len(src), size)
		}
		dst = append(dst[:0], src...)
		undo(dst)
		return dst, nil
	}
	b.push(stage{decode: decode, inPlace: true}, b.extent)
}

// predictedRows reads the settings of a predictor. A row is the axis that they name,
// together with those after it.
func (b *builder) predictedRows(config meta.Object) (_ predictor.Rows, sample meta.DataType, _ error) {
	var shape []int64
	axis, distance := -1, 1
	sample, _, err := b.filterTypes(config, "dtype", "dtype")
	if err := cmp.Or(err, config.Decode("shape", &shape), config.Decode("axis", &axis), config.Decode("dist", &distance)); err != nil {
		return predictor.Rows{}, sample, err
	}
	if shape == nil && b.format == 2 {
		// Without a shape imagecodecs takes what the compressor returns for one row of bytes.
		return predictor.Rows{}, sample, errors.New(`"shape" is missing`)
	}
	if shape == nil {
		shape = b.shape
	}
	if axis < 0 {
		axis += len(shape)
	}
	switch {
	case !slices.Contains([]meta.Kind{meta.Int, meta.Uint, meta.Float}, sample.Kind):
		err = fmt.Errorf("it cannot work on the type %s", sample)
	case axis < 0 || axis >= len(shape):
		err = fmt.Errorf("the shape %v has no such axis", shape)
	case slices.Min(shape) < 1 || !b.extent.exact || grid.Product(grid.Product(shape...), int64(sample.Size)) != int64(b.extent.size):
		err = fmt.Errorf("the shape %v and the type %s are not those of a chunk", shape, sample)
	case !slices.Contains([]int{1, 2, 4}, distance):
		err = fmt.Errorf(`"dist" is %d, want 1, 2 or 4`, distance)
	}
	if err != nil {
		return predictor.Rows{}, sample, err
	}
	return predictor.Rows{
		Length:     int(grid.Product(shape[axis:]...)),
		Distance:   distance * int(grid.Product(shape[axis+1:]...)),
		SampleSize: sample.Size,
	}, sample, nil
}
