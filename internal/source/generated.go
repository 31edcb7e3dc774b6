package source

import (
	"cmp"
	"context"
	"path"
	"slices"
	"sync/atomic"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/convention/translate"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/source/layout"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/internal/virtual/overlay"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// generatedChunkSize is how large the chunks of a layout's array are at most,
// unless it or its sources say otherwise.
const generatedChunkSize = 4 << 20

// withArrays adds the layout's arrays to the composite that was made of base.
func (a *assembly) withArrays(ctx context.Context, base, composite store.Dir) (store.Dir, error) {
	all := overlay.New(composite, overlay.Options{Original: base, Cache: a.Cache, TTL: a.TTL, ModTime: a.modTime})
	options, pieceOptions := a.arrayOptions(), a.arrayOptions()
	for _, declared := range a.layout.Arrays {
		g := &generated{Array: declared, opener: a.opener, modTime: a.modTime, options: options, pieceOptions: pieceOptions}
		var err error
		if g.format, err = all.FormatAt(ctx, g.Path); err != nil {
			return nil, g.Origin.Errorf("%w", err)
		} else if g.values, err = a.valuesOf(ctx, g); err != nil {
			return nil, err
		}
		shown, err := g.open(ctx)
		if err != nil {
			return nil, err
		} else if err := all.Add(ctx, g.Path, shown.Metadata, g.open); err != nil {
			return nil, g.Origin.Errorf("%w", err)
		}
	}
	return all.Root(), nil
}

// A generated is one of the arrays that a layout declares under "arrays".
type generated struct {
	layout.Array
	opener  *opener
	format  int
	modTime time.Time
	values  valueSource
	latest  atomic.Pointer[generation]
	// All arrays of a layout share the memory account in options. They hold memory while
	// they read the pieces of a concat, so those share another account, in pieceOptions,
	// and never wait for their own reader.
	options, pieceOptions engine.Options
}

// A generation is an array under one version of its sources' metadata.
type generation struct {
	values  *engine.Array
	version string
	// These are as in [virtual.Spec].
	modTime, documentTime time.Time
	madeFrom              *meta.Array
	imported              bool
	shown                 *virtual.Array
}

// A valueSource returns the current generation of an array. If that has the version
// known, which the caller already has, its values are nil.
type valueSource func(ctx context.Context, known string) (generation, error)

// open is a [virtual.Opener].
func (g *generated) open(ctx context.Context) (*virtual.Array, error) {
	_, err := cache.Fresh(ctx, g.opener.Cache, g, g.opener.TTL, func(ctx context.Context, _ bool) (bool, int64, error) {
		return true, 0, g.refresh(ctx)
	})
	if latest := g.latest.Load(); latest != nil {
		return latest.shown, err
	}
	return nil, err
}

func (g *generated) refresh(ctx context.Context) error {
	latest := cmp.Or(g.latest.Load(), &generation{})
	next, err := g.values(ctx, latest.version)
	if err != nil || next.values == nil {
		return store.Required(err)
	}
	if next.modTime.Before(g.modTime) {
		next.modTime = g.modTime
	}
	switch {
	case latest.shown != nil:
		next.documentTime = time.Time{} // so that it moves on with modTime
	case !next.documentTime.IsZero() && next.documentTime.Before(g.modTime):
		next.documentTime = g.modTime
	}
	if earliest := engine.NextTime(latest.modTime); latest.shown != nil && next.modTime.Before(earliest) {
		next.modTime = earliest
	}
	metadata, err := g.describe(next.values)
	if err != nil {
		return err
	}
	next.shown, err = virtual.NewArray(virtual.Spec{
		Metadata: metadata, Values: next.values, MadeFrom: next.madeFrom, Imported: next.imported && g.Chunks == nil,
		ModTime: next.modTime, DocumentTime: next.documentTime, Cache: g.opener.Cache, TTL: g.opener.TTL,
	})
	if err != nil {
		return g.Origin.Errorf("%w", err)
	}
	g.latest.Store(&next)
	return nil
}

// describe returns the metadata of values with what the layout says on top.
func (g *generated) describe(values *engine.Array) (*meta.Array, error) {
	source, rank := *values.Metadata(), len(values.Shape())
	source.Shape, source.Chunks = values.Shape(), virtual.Slabs(values.Shape(), values.Type(), generatedChunkSize)
	switch {
	case g.Shape != nil && !slices.Equal(g.Shape, source.Shape):
		return nil, g.Keys["shape"].Errorf("the values have the shape %v", source.Shape)
	case g.Type.Kind != meta.Unknown && !g.Type.Equal(values.Type()):
		return nil, g.Keys["dtype"].Errorf("the values are of type %s, and are never converted", values.Type())
	case g.Dimensions != nil && len(g.Dimensions) != rank:
		return nil, g.Keys["dims"].Errorf("there are %d names, but the values have the shape %v", len(g.Dimensions), source.Shape)
	case len(g.Chunks) > rank:
		return nil, g.Keys["chunks"].Errorf("there are %d lengths, but the values have the shape %v", len(g.Chunks), source.Shape)
	case g.Concat != nil:
		source.Chunks = slices.Clone(values.ChunkShape())
	}
	for axis, length := range g.Chunks {
		source.Chunks[axis] = length
		if length < 0 {
			source.Chunks[axis] = max(source.Shape[axis], 1)
		}
	}
	names := cf.Dimensions(values.Metadata())
	if g.Dimensions != nil {
		names = g.Dimensions
	} else if rank == 1 && g.Concat == nil {
		names = []string{path.Base(g.Path)} // a coordinate
	}
	source.DimensionNames = virtual.NameAxes(names, source.Shape)
	source.Attributes = source.Attributes.Clone()
	if g.Fill != nil {
		fill, err := g.Fill(values.Type())
		if err != nil {
			return nil, err
		}
		source.Attributes.Delete(cf.FillValueKey)
		source.Format, source.Fill, source.NullFill = 2, fill, false // in v2 the fill value also marks missing data
	}
	for name, value := range g.Attributes.All() {
		source.Attributes.Set(name, value)
	}
	shown, err := translate.Array(&source, g.format)
	if err != nil {
		return nil, g.Origin.Errorf("%w", err)
	}
	return shown, nil
}
