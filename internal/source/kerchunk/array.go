package kerchunk

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/codec/compressor"
	"github.com/zarrfs/zarrfs/internal/convention/translate"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// array shows the chunks of a folder as they are stored, or decoded if zarr-python could not
// decode them by itself.
func (o *outline) array(ctx context.Context, f *folder, documents virtual.Documents) (*virtual.Array, error) {
	options := o.reader.options
	stored, err := virtual.NewArray(virtual.Spec{
		Metadata: f.array, Documents: documents, ListStored: f.listStored, ModTime: o.info.ModTime, Cache: options.Cache, TTL: options.TTL,
		Stored: func(ctx context.Context, index []int64) (store.File, error) {
			v, found, err := f.chunks.find(ctx, grid.Ravel(index, f.counts))
			switch {
			case err != nil:
				return nil, store.Required(err)
			case !found:
				return nil, store.NotFound(store.Join(f.path, f.array.Keys.Format(index)))
			}
			return o.reader.file(ctx, v)
		},
	})
	if err != nil || !slices.ContainsFunc(f.array.Codecs, needsPlugIn) {
		return stored, err
	}
	return o.decoded(ctx, f, stored)
}

func needsPlugIn(codec meta.Codec) bool {
	name := compressor.BareName(codec)
	return strings.HasPrefix(name, "imagecodecs_") || name == "json2" || name == "fill_hdf_strings"
}

// decoded returns an array with the values of stored, and no codecs.
func (o *outline) decoded(ctx context.Context, f *folder, stored *virtual.Array) (*virtual.Array, error) {
	options := o.reader.options
	dir := virtual.Opener(func(context.Context) (*virtual.Array, error) { return stored, nil }).Dir(o.info.ModTime)
	node, err := catalog.Read(ctx, dir)
	if err != nil || node.Array == nil {
		return stored, err
	}
	values, err := engine.OpenNode(dir, node, engine.Options{Cache: options.Cache, TTL: options.TTL, Path: f.path, Log: options.Log})
	if err != nil {
		return stored, nil //nolint:nilerr // a reader may have the codec that is missing here, and the views name it
	}
	plain := *f.array
	plain.Type = plain.Type.Little()
	translate.SetCodecs(&plain, translate.Serializer(plain.Type, plain.Format))
	return virtual.NewArray(virtual.Spec{
		Metadata: &plain, Values: values, ID: virtual.Digest(o.info.Version, f.path),
		ModTime: o.info.ModTime, Cache: options.Cache, TTL: options.TTL,
	})
}

// listStored is [virtual.Spec.ListStored].
func (f *folder) listStored(ctx context.Context, leading []int64) iter.Seq2[[]int64, error] {
	return func(yield func([]int64, error) bool) {
		span := grid.Product(f.counts[len(leading):]...)
		start := grid.Ravel(leading, f.counts[:len(leading)]) * span
		for number, err := range f.chunks.numbers(ctx, start, start+span) {
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(grid.Unravel(number, f.counts), nil) {
				return
			}
		}
	}
}
