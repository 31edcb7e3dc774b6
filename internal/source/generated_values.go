package source

import (
	"bytes"
	"context"

	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/engine/strided"
	"github.com/zarrfs/zarrfs/internal/format/npy"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func (a *assembly) valuesOf(ctx context.Context, g *generated) (valueSource, error) {
	switch {
	case g.NPY != nil:
		a.used[g.NPY.Location] = true
		return g.npyValues, nil
	case g.Concat == nil:
		return g.literalValues, nil
	}
	inputs, err := a.newInputList(ctx, g.Concat, false)
	return (&joiner{generated: g, inputs: inputs}).values, err
}

// arrayOptions returns the options of one layer of arrays, with a new account.
func (o *opener) arrayOptions() engine.Options {
	return engine.Options{Cache: o.Cache, Account: o.Cache.NewAccount(), TTL: o.TTL, Log: o.Log}
}

func (g *generated) literalValues(_ context.Context, known string) (next generation, err error) {
	next.version = "literal"
	if known == next.version {
		return next, nil
	}
	metadata := &meta.Array{
		Format: 2, Shape: g.Shape, Chunks: virtual.Slabs(g.Shape, g.Type, 256<<10),
		Type: g.Type, Fill: make([]byte, g.Type.Size), NullFill: true,
	}
	switch options := g.options; {
	case g.Values == nil:
		next.values, err = virtual.Unchanging(metadata, options, g.fillChunk)
	case g.Type.Variable():
		next.values, err = virtual.Static(metadata, options, engine.Values{Elements: g.Values})
	default:
		next.values, err = virtual.Static(metadata, options, engine.Values{Bytes: bytes.Join(g.Values, nil)})
	}
	if err != nil {
		return next, g.Origin.Errorf("%w", err)
	}
	return next, nil
}

func (g *generated) fillChunk(_ context.Context, _ []int64, chunk virtual.Block) error {
	if g.Range != nil {
		filled := chunk.Bytes[:0]
		for index := chunk.Box.Start[0]; index < chunk.Box.Stop[0]; index++ {
			filled = g.Range.Append(filled, index)
		}
		return nil
	}
	strided.Repeat(chunk.Bytes, g.Constant)
	for i := range chunk.Elements {
		chunk.Elements[i] = g.Constant
	}
	return nil
}

func (g *generated) npyValues(ctx context.Context, known string) (next generation, _ error) {
	node, err := g.opener.find(ctx, g.NPY.Location)
	file, isFile := node.(store.File)
	if err != nil {
		return next, g.NPY.Origin.Errorf("%w", err)
	} else if !isFile {
		return next, g.NPY.Origin.Errorf("%s is a directory, not a .npy file", g.NPY.Location)
	}
	next.version, next.modTime = file.Info().Version, file.Info().ModTime
	if next.version == known {
		return next, nil
	}
	if next.values, err = npy.Open(ctx, file, g.options); err != nil {
		return next, g.NPY.Origin.Errorf("%s: %w", g.NPY.Location, err)
	}
	return next, nil
}
