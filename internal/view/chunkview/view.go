// Package chunkview implements the "chunks" view, which package view/chunks exports. It
// also has what a writer beneath the view needs, which other modules do not see.
package chunkview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"sync"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/internal/view/describe"
	"github.com/zarrfs/zarrfs/shardcodec"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Options are those of package view/chunks.
type Options struct {
	Cache *cache.Cache
	TTL   time.Duration
	Log   *slog.Logger
}

// New returns the view of source.
func New(source store.Dir, options Options) *View {
	options.Log = cmp.Or(options.Log, slog.Default())
	v := &View{Options: options, catalog: catalog.New(source, options.Cache, options.TTL)}
	v.root = &dir{view: v, source: source}
	return v
}

// Root returns the view's top directory.
func (v *View) Root() store.Dir { return v.root }

// A View is what all its directories share.
type View struct {
	Options
	root    *dir
	catalog *catalog.Catalog
	// wasSharded holds the paths whose last usable metadata was a sharded array's.
	// It is not in the cache, because a reader may keep an array open for any time.
	wasSharded sync.Map
}

// A dir is a directory of the source that is not inside an array.
type dir struct {
	view   *View
	path   string
	source store.Dir
}

// shown is how a directory appears under one version of its metadata.
type shown struct {
	node     meta.Node
	document store.File    // its zarr.json, if it has one
	sharded  *shardedArray // nil for anything else
	// maybeNested is [Nearest.MaybeNested].
	maybeNested store.Dir
	note        string
	// damage is set if the array was shown as chunks before its metadata became unusable.
	damage error
}

func (d *dir) shown(ctx context.Context) (*shown, error) {
	return catalog.Derive(ctx, d.view.catalog, d.view, d.path, d.show)
}

// show works out how the directory appears, and how much memory that takes.
func (d *dir) show(node *catalog.Node) (*shown, int64, error) {
	s := &shown{node: node.Node}
	if node.Key == meta.V3Key {
		s.document = node.CachedFile()
	}
	layout, err := shards.LayoutOf(node.Array)
	if problem := cmp.Or(err, node.Invalid); problem != nil {
		d.showAsStored(s, problem)
		return s, 0, nil
	}
	var document meta.Object
	var rewritten bool
	switch {
	case layout != nil:
		d.showAsChunks(s, node.Array, layout)
		document, rewritten = node.Array.DocumentWith(layout.ChunkShape, layout.Codecs), true
	case node.Array != nil && node.Array.MayBeNested():
		s.maybeNested = catalog.ChunkDir(d.source, node.Array)
	case node.Group != nil && node.Group.Format == 3:
		document, rewritten = unshardedGroup(node.Group.Document)
	}
	if s.sharded == nil {
		d.view.wasSharded.Delete(d.path)
	}
	if _, removed := node.File.(RemovedDocument); removed {
		s.document = nil
		return s, 0, nil
	}
	if !rewritten {
		return s, 0, nil
	}
	s.document = store.Bytes(document.JSON(), node.File.Info().ModTime)
	return s, s.document.Info().Size, nil
}

// showAsStored is for a directory whose metadata cannot be used.
func (d *dir) showAsStored(s *shown, problem error) {
	s.note = fmt.Sprintf("shown as stored: %v", problem)
	d.view.Log.Warn(s.note, "path", d.path)
	if _, was := d.view.wasSharded.Load(d.path); was {
		s.damage = fmt.Errorf("the array's chunks cannot be found: %w", problem)
	}
}

func (d *dir) showAsChunks(s *shown, stored *meta.Array, layout *shardcodec.Layout) {
	d.view.wasSharded.Store(d.path, true)
	array := *stored
	array.Chunks, array.Codecs = layout.ChunkShape, layout.Codecs
	s.node.Array = &array
	s.sharded = &shardedArray{
		source: catalog.NewChunkGuard(&array).Wrap(d.source), keys: array.Keys, rank: len(array.Shape),
		shards: shards.NewReader(d.source, stored, layout, d.view.Cache, d.view.TTL),
	}
}

func (d *dir) Info() store.Info { return d.source.Info() }

func (d *dir) Lookup(ctx context.Context, name string) (store.Node, error) {
	s, err := d.shown(ctx)
	switch {
	case err != nil:
		return nil, err
	// zarr.json comes from the cached metadata and never straight from the source, where it
	// may be newer than the chunks that are shown.
	case name == meta.V3Key && s.document != nil:
		return s.document, nil
	case name == meta.V3Key:
		return nil, store.NotFound(name)
	case s.damage != nil && chunkname.IsExact(name):
		return nil, s.damage
	case s.sharded != nil && s.sharded.owns(name):
		return d.lookupKey(ctx, s.sharded, name)
	case s.node.Array != nil && chunkname.IsExact(name):
		return d.lookupUnsharded(ctx, s.node.Array, name)
	}
	node, err := d.source.Lookup(ctx, name)
	if child, ok := node.(store.Dir); ok && s.node.Array == nil {
		return &dir{view: d.view, path: store.Join(d.path, name), source: child}, err
	}
	return node, err
}

// lookupUnsharded finds a chunk, or a directory of chunks, of an array without shards.
func (d *dir) lookupUnsharded(ctx context.Context, array *meta.Array, name string) (store.Node, error) {
	node, err := catalog.NewChunkGuard(array).Wrap(d.source).Lookup(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		// Readers ask for "0.1", as the metadata tells them to, where "0/1" is stored.
		if nested, ok := catalog.NestedKey(array, name); ok {
			file, err := store.Stat(ctx, d.source, nested)
			if err != nil && !errors.Is(err, store.ErrNotFound) {
				return store.Stat(ctx, catalog.ChunkDir(d.source, array), name) // which tells damage from a stray file
			}
			return file, err
		}
	}
	return node, err
}

func (d *dir) List(ctx context.Context) iter.Seq2[store.Entry, error] {
	s, err := d.shown(ctx)
	if err != nil {
		return store.FailedList(err)
	}
	if s.sharded == nil {
		return d.source.List(ctx)
	}
	return s.sharded.list(ctx, "")
}

func (d *dir) Describe(ctx context.Context) (store.Description, error) {
	s, err := d.shown(ctx)
	if err != nil {
		return store.Description{}, err
	}
	description, err := store.Describe(ctx, d.source)
	description.Attributes = describe.Attributes(s.node)
	if s.note != "" {
		description.Notes = append([]string{s.note}, description.Notes...)
	}
	return description, err
}
