package source

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source/joined"
	"github.com/zarrfs/zarrfs/internal/source/layout"
	"github.com/zarrfs/zarrfs/internal/source/windowed"
	"github.com/zarrfs/zarrfs/store"
)

// joins are the concats and windows that a visit has met.
type joins struct {
	datasets []*joined.Dataset
	windows  []*windowed.Tree
	patterns []location.Pattern
	inputs   int
}

// joinStores returns the stores of a concat as one. It lists them, but reads none.
func (a *assembly) joinStores(ctx context.Context, c *layout.Concat) (store.Dir, error) {
	arrays, err := selection.Parse(selection.Flags{Arrays: c.Arrays})
	if err != nil {
		return nil, c.Origin.Errorf("%w", err)
	}
	ofInputs := *a.opener
	ofInputs.joinedAlong = c.Dimension
	list, err := (&assembly{&ofInputs, a.visit, a.layout, a.modTime}).newInputList(ctx, c, true)
	if err != nil {
		return nil, err
	}
	dataset := joined.New(joined.Options{
		Dimension: c.Dimension, Inputs: list.stores, Arrays: arrays, Errorf: c.Origin.Errorf,
		Cache: a.Cache, TTL: a.TTL, Log: cmp.Or(a.Log, slog.Default()),
	})
	a.joins.datasets = append(a.joins.datasets, dataset)
	return dataset.Root(), nil
}

// stores is [inputList.current] for [joined.Options.Inputs].
func (l *inputList) stores(ctx context.Context) ([]*joined.Input, error) {
	inputs, err := l.current(ctx)
	if err != nil {
		return nil, err
	}
	stores := make([]*joined.Input, len(inputs))
	for i, in := range inputs {
		stores[i] = &in.whole
	}
	return stores, refuseRepeats(inputs, func(i int) string { return inputs[i].Array })
}
