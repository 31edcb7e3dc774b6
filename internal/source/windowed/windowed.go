// Package windowed shows a hierarchy cut to a window of coordinate values, for the "select"
// of a layout file.
//
// An array that the window concerns is computed from the source's values. Any other is
// passed on as it is stored. Groups have no consolidated metadata, and hold nothing but
// arrays and groups, because other files may describe what was cut away.
package windowed

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/convention/translate"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Options say how a source is cut.
type Options struct {
	Request selection.Request
	// Arrays says how the source's arrays are read. Its TTL holds for everything else too.
	Arrays engine.Options
	// ModTime is when the request was written.
	ModTime time.Time
	// Errorf makes an error that says where that was.
	Errorf func(format string, args ...any) error
	// Log gets the warnings about the request.
	Log *slog.Logger
}

// A Tree is a source under a window. It is read-only.
type Tree struct {
	Options
	source  store.Dir
	catalog *catalog.Catalog
}

// New reads nothing.
func New(source store.Dir, options Options) *Tree {
	return &Tree{options, source, catalog.New(source, options.Arrays.Cache, options.Arrays.TTL)}
}

// Root returns the top of the hierarchy.
func (t *Tree) Root() store.Dir { return &dir{tree: t} }

// Check says why the request does not fit the source, if it does not.
func (t *Tree) Check(ctx context.Context) error {
	_, err := t.selection(ctx)
	return err
}

func (t *Tree) selection(ctx context.Context) (*selection.Selection, error) {
	return cache.Load(ctx, t.Arrays.Cache, cache.Index, t, func(ctx context.Context) (*selection.Selection, int64, error) {
		const selectionCost = 1 << 10
		chosen, err := t.Request.Resolve(t.catalog.AcceptRecent(ctx), selection.Source{Root: t.source, Cache: t.Arrays.Cache, TTL: t.Arrays.TTL, Growing: true})
		if err != nil {
			return nil, 0, t.Errorf("%w", store.Required(err))
		}
		for _, note := range chosen.Notes() {
			t.Log.Warn(note)
		}
		return chosen, selectionCost, nil
	})
}

// A node is a path of the source under one version of its metadata and window.
type node struct {
	catalog.Entry
	window     selection.Window
	attributes meta.Object
	// array is nil unless the array is computed.
	array     *virtual.Array
	documents virtual.Documents // of a group
	// documentTime is the same in every process, until something changes.
	documentTime time.Time
}

type nodeKey struct {
	tree *Tree
	path string
}

func (t *Tree) node(ctx context.Context, path string) (*node, error) {
	return cache.Fresh(ctx, t.Arrays.Cache, nodeKey{t, path}, t.Arrays.TTL, func(ctx context.Context, previous *node) (*node, int64, error) {
		n, err := t.load(ctx, path, previous)
		if err != nil {
			return nil, 0, store.Required(err)
		}
		cost := n.Cost() + n.documents.Size()
		if n.array != nil {
			cost += n.array.Cost()
		}
		return n, cost, nil
	})
}

func (t *Tree) load(ctx context.Context, path string, previous *node) (*node, error) {
	chosen, err := t.selection(ctx)
	if err != nil {
		return nil, err
	}
	n := &node{documentTime: t.ModTime}
	if n.Entry, err = t.catalog.Entry(ctx, path); err != nil {
		return nil, err
	}
	if n.Invalid != nil {
		return nil, t.Errorf("/%s cannot be cut: %w", path, n.Invalid)
	}
	if n.File == nil {
		return n, nil // a plain directory, or nothing
	}
	if n.Array != nil {
		if n.window, err = chosen.Window(ctx, path, n.Array); err != nil {
			return nil, t.Errorf("%w", err)
		}
	}
	if n.attributes, err = chosen.Attributes(ctx, t.catalog.Tree(), path, n.Node.Node); err != nil {
		return nil, t.Errorf("%w", err)
	}
	if previous != nil && n.Same(previous.Entry) && n.window.Version() == previous.window.Version() && n.attributes.Equal(previous.attributes) {
		return previous, nil
	}

	if previous != nil {
		n.documentTime = engine.NextTime(previous.documentTime)
	} else if stored := n.File.Info().ModTime; stored.After(n.documentTime) {
		n.documentTime = stored
	}
	switch {
	case n.Group != nil:
		n.documents, err = virtual.NewDocuments(meta.Node{Group: &meta.Group{Format: n.Format(), Attributes: n.attributes}}, n.documentTime)
	case len(n.window.Anchors) > 0 || !n.attributes.Equal(n.Array.Attributes):
		n.array, err = t.cut(n)
	}
	if err != nil {
		return nil, fmt.Errorf("/%s: %w", path, err)
	}
	return n, nil
}

// cut returns the window of a node's array.
func (t *Tree) cut(n *node) (*virtual.Array, error) {
	values, err := engine.OpenNode(n.Dir, n.Node, t.Arrays)
	if err != nil {
		return nil, err
	}
	source := *n.Array
	source.Attributes, source.Shape, source.Chunks = n.attributes, n.window.Shape(), slices.Clone(values.ChunkShape())
	shown, err := translate.Array(&source, source.Format)
	if err != nil {
		return nil, err
	}
	shown.Keys = n.Array.Keys
	return virtual.NewArray(virtual.Spec{
		Metadata: shown, Values: values.Window(n.window.Box), MadeFrom: innermost(n.Node), Imported: n.File.Info().Imported,
		ModTime: engine.NextTime(n.documentTime), DocumentTime: n.documentTime, Cache: t.Arrays.Cache, TTL: t.Arrays.TTL,
	})
}

// innermost returns metadata with the codecs of the stored chunks that an array comes from.
func innermost(n *catalog.Node) *meta.Array {
	if document, computed := n.File.(engine.Computed); computed && document.MadeFrom() != nil {
		return document.MadeFrom()
	}
	stored := *n.Array
	layout, err := shards.LayoutOf(n.Array)
	if err != nil {
		return nil
	}
	if layout != nil {
		stored.Chunks, stored.Codecs = layout.ChunkShape, layout.Codecs
	}
	return &stored
}
