package source

import (
	"cmp"
	"log/slog"

	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/source/windowed"
	"github.com/zarrfs/zarrfs/store"
)

// withWindow cuts a composite as the layout's select says. It reads nothing.
func (a *assembly) withWindow(whole store.Dir) (store.Dir, error) {
	s := a.layout.Select
	request, err := selection.Parse(selection.Flags{Select: s.Windows})
	if err != nil {
		return nil, s.Origin.Errorf("%w", err)
	}
	tree := windowed.New(whole, windowed.Options{
		Request: request, Arrays: a.arrayOptions(), ModTime: a.modTime, Errorf: s.Origin.Errorf, Log: cmp.Or(a.Log, slog.Default()),
	})
	if a.strict {
		a.joins.windows = append(a.joins.windows, tree)
	}
	return tree.Root(), nil
}
