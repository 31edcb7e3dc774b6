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

// A viewKind is a row in the table of views.
type viewKind struct {
	name string
	// decodes is what [Decodes] reports.
	decodes bool
	// largeFiles says that the files hold whole arrays, and not a chunk or shard each.
	largeFiles bool
	open       func(*Tree, context.Context) (store.Dir, error)
}

// viewKinds is the table of views. A new one is a package below view/, and a row here.
func viewKinds() []viewKind {
	return []viewKind{
		{name: ChunksView, open: (*Tree).openChunksView},
		{name: StoreView, open: (*Tree).openStoreView},
		{name: V2View, open: (*Tree).openV2View, decodes: true},
		{name: FilesView, open: (*Tree).openFilesView, decodes: true, largeFiles: true},
	}
}

// viewNamed returns the zero viewKind if there is no such view.
func viewNamed(name string) viewKind {
	for _, kind := range viewKinds() {
		if kind.name == name {
			return kind
		}
	}
	return viewKind{}
}

// Views returns the names of all views.
func Views() []string {
	var names []string
	for _, kind := range viewKinds() {
		names = append(names, kind.name)
	}
	return names
}

// Decodes reports whether a view computes its files from values. The others show
// stored bytes, as the v2 view does where it is written.
func Decodes(view string) bool { return viewNamed(view).decodes }

// View returns the tree's source in the named view.
func (t *Tree) View(ctx context.Context, name string) (store.Dir, error) {
	kind := viewNamed(name)
	if kind.open == nil {
		return nil, fmt.Errorf("there is no view %q", name)
	}
	return kind.open(t, ctx)
}

func (t *Tree) openChunksView(context.Context) (store.Dir, error) { return t.chunksView().Root(), nil }

func (t *Tree) openStoreView(context.Context) (store.Dir, error) {
	return stored.New(t.Source.Root), nil
}

func (t *Tree) openV2View(ctx context.Context) (store.Dir, error) {
	chosen := t.Options.Selection
	return v2.New(ctx, t.Source.Root, v2.Options{
		Cache: t.Cache, TTL: t.LayerTTL(), Log: t.Options.Log.Logger,
		Arrays: chosen.Arrays, Slices: chosen.Slices, Select: chosen.Select, Chunks: chosen.Chunks,
	})
}

func (t *Tree) openFilesView(ctx context.Context) (store.Dir, error) {
	chosen := t.Options.Selection
	return files.New(ctx, t.Source.Root, files.Options{
		Cache: t.Cache, TTL: t.LayerTTL(), Log: t.Options.Log.Logger, Formats: t.Options.Formats,
		Arrays: chosen.Arrays, Slices: chosen.Slices, Select: chosen.Select, Chunks: chosen.Chunks,
	})
}

func (t *Tree) chunksView() *chunkview.View {
	return chunkview.New(t.Source.Root, chunkview.Options{Cache: t.Cache, TTL: t.LayerTTL(), Log: t.Options.Log.Logger})
}
