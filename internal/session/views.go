package session

import (
	"context"
	"fmt"

	"github.com/zarrfs/zarrfs/internal/view/chunkview"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/view/files"
	"github.com/zarrfs/zarrfs/view/stored"
	v2 "github.com/zarrfs/zarrfs/view/v2"
)

// The names of the views.
const (
	ChunksView = "chunks"
	StoreView  = "store"
	V2View     = "v2"
	FilesView  = "files"
)

// Views returns the names of all views.
func Views() []string { return []string{ChunksView, StoreView, V2View, FilesView} }

// Decodes reports whether a view computes its files from values. The others show
// stored bytes, and so can be written.
func Decodes(view string) bool { return view == V2View || view == FilesView }

// View returns the tree's source in the named view.
func (t *Tree) View(ctx context.Context, name string) (store.Dir, error) {
	switch chosen := t.Options.Selection; name {
	case StoreView:
		return stored.New(t.Source.Root), nil
	case ChunksView:
		return t.chunksView().Root(), nil
	case V2View:
		return v2.New(ctx, t.Source.Root, v2.Options{
			Cache: t.Cache, TTL: t.LayerTTL(), Log: t.Options.Log.Logger,
			Arrays: chosen.Arrays, Slices: chosen.Slices, Chunks: chosen.Chunks,
		})
	case FilesView:
		return files.New(ctx, t.Source.Root, files.Options{
			Cache: t.Cache, TTL: t.LayerTTL(), Log: t.Options.Log.Logger, Formats: t.Options.Formats,
			Arrays: chosen.Arrays, Slices: chosen.Slices, Chunks: chosen.Chunks,
		})
	}
	return nil, fmt.Errorf("there is no view %q", name)
}

func (t *Tree) chunksView() *chunkview.View {
	return chunkview.New(t.Source.Root, chunkview.Options{Cache: t.Cache, TTL: t.LayerTTL(), Log: t.Options.Log.Logger})
}
