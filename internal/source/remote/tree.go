package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/location/redact"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/source/backend"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A tree finds in Zarr's metadata the directories that a server will not list.
// While the server does list, the tree adds no request for a name that exists.
type tree struct {
	top store.Dir
	// documents keeps the metadata files that the outlines have read, so that the catalogs
	// above need not request them again.
	documents *catalog.RecentDocuments
	cache     *cache.Cache
	ttl       time.Duration
	log       *slog.Logger
	name      string // the URL, without secrets
	// usesPages is set where listings are index pages. Most leave out .zarray,
	// and a site may have them for only some of its directories.
	usesPages bool
	// isDestination is set for a tree that a run writes and clears, which must see
	// [store.WorkFolder]. A source hides it, as a local directory does.
	isDestination bool
	// unlistable is set once the server has failed to list.
	unlistable atomic.Bool
	// warned holds the notes on incomplete listings that have been logged.
	warned sync.Map
}

func (o *Opener) newTree(top store.Dir, url string) *tree {
	// One operation consults an outline several times, whatever the TTL.
	ttl := max(o.options.TTL, time.Second)
	return &tree{
		top: top, cache: o.options.Cache, ttl: ttl, usesPages: backend.HasIndexPages(location.Location(url)),
		documents: &catalog.RecentDocuments{Root: top, Cache: o.options.Cache},
		log:       o.options.Log, name: location.Location(url).Name(),
	}
}

func (t *tree) hides(name string) bool { return name == store.WorkFolder && !t.isDestination }

func (t *tree) acceptRecent(ctx context.Context) context.Context {
	return catalog.AcceptRecent(ctx, t.cache.PeriodStart(t.ttl))
}

func (t *tree) root() *dir { return &dir{Forward: vfs.Forward{Dir: t.top}, tree: t} }

func (o *Opener) isSource(url string) bool {
	return location.Location(url).Name() == location.Location(o.options.Source).Name()
}

// openUnlistable opens a url that is no file, on a server that cannot say whether it
// is a directory. cause is the error that opening it gave.
func (o *Opener) openUnlistable(ctx context.Context, client backend.Client, url string, cause error) (store.Node, error) {
	top, err := client.Dir(url)
	if err != nil {
		return nil, err
	}
	t := o.newTree(top, url)
	t.unlistable.Store(true)
	name := redact.URL(url)
	isFile := source.NamesFile(location.Location(url))
	if isFile && t.isStoreNamedLikeData(ctx, location.Location(url)) {
		return t.root(), nil
	}
	if !isFile {
		// A part of a composite may hold chunks and nothing else, so to call it
		// absent for lack of metadata would turn them into fill values.
		if !o.isSource(url) {
			return t.root(), nil
		}
		found, err := t.root().outline(ctx)
		if err != nil {
			return nil, err
		}
		exists := len(found.documents) > 0
		if !exists {
			if exists, err = source.IsMarked(ctx, t.root()); err != nil {
				return nil, err
			}
		}
		switch {
		case exists:
			return t.root(), nil
		case errors.Is(cause, store.ErrNotFound):
			return nil, cause
		case strings.HasSuffix(redact.URL(o.options.Source), "/") && found.refusal == nil:
			return t.root(), nil
		}
		cause = found.refusal
	}
	if errors.Is(cause, fs.ErrPermission) {
		return nil, cause
	}
	if isFile {
		return nil, store.NotFound(name)
	}
	return nil, fmt.Errorf(`%w (no Zarr metadata is there; if the store has none at its top, end the URL with "/")`, store.NotFound(name))
}

// isStoreNamedLikeData reports whether the tree has Zarr metadata, although it has a name
// such as era5.nc, which stores sometimes keep from their original.
func (t *tree) isStoreNamedLikeData(ctx context.Context, at location.Location) bool {
	if at.IsArchive() || at.IsLayout() {
		return false
	}
	found, err := t.root().outline(ctx)
	return err == nil && len(found.documents) > 0
}

type dir struct {
	vfs.Forward
	tree   *tree
	parent *dir // nil at the top
	key    string
}

func (d *dir) child(name string) *dir {
	return &dir{Forward: vfs.Forward{Dir: vfs.Sub(d.Dir, name)}, tree: d.tree, parent: d, key: store.Join(d.key, name)}
}

// Fetch implements [store.Fetcher].
func (d *dir) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	if meta.IsDocument(path.Base(key)) {
		return d.tree.documents.Fetch(ctx, store.Join(d.key, key), r)
	}
	return d.Forward.Fetch(ctx, key, r)
}

// Put implements [store.Writer].
func (d *dir) Put(ctx context.Context, key string, c store.Condition, write func(io.Writer) error) error {
	defer d.tree.documents.Forget(store.Join(d.key, key))
	return d.Forward.Put(ctx, key, c, write)
}

// Delete implements [store.Writer].
func (d *dir) Delete(ctx context.Context, key string, c store.Condition) error {
	defer d.tree.documents.Forget(store.Join(d.key, key))
	return d.Forward.Delete(ctx, key, c)
}

func (d *dir) Lookup(ctx context.Context, name string) (store.Node, error) {
	if !store.ValidName(name) || d.tree.hides(name) {
		return nil, store.NotFound(name)
	}
	wasUnlistable := d.tree.unlistable.Load()
	// Readers try the documents of both formats, and none of them is a directory.
	if meta.IsDocument(name) && (wasUnlistable || d.tree.usesPages) {
		return store.Stat(ctx, d, name)
	}
	if wasUnlistable {
		if node, err := d.lookupKnown(ctx, name); node != nil || err != nil {
			return node, err
		}
	}
	node, err := d.Dir.Lookup(ctx, name)
	if _, isDir := node.(store.Dir); isDir {
		return d.child(name), nil
	}
	if errors.Is(err, store.ErrNotFound) && d.tree.usesPages {
		return d.lookupPageless(ctx, name)
	}
	if !errors.Is(err, store.ErrUnlistable) {
		return node, err
	}
	if !wasUnlistable {
		d.tree.unlistable.Store(true)
		if meta.IsDocument(name) {
			return store.Stat(ctx, d, name)
		}
		if node, err := d.lookupKnown(ctx, name); node != nil || err != nil {
			return node, err
		}
	}
	return d.lookupUnknown(ctx, name, err)
}

// lookupKnown answers if the metadata says what kind of thing name is, and
// otherwise returns nothing.
func (d *dir) lookupKnown(ctx context.Context, name string) (store.Node, error) {
	here, err := d.outline(ctx)
	if err != nil {
		return nil, err
	}
	found, err := d.hasNamedDir(ctx, here, name)
	// Most names in a group are members, and whoever looks one up reads its metadata next.
	if err == nil && !found && here.isGroup && looksLikeAFolder(name) {
		found, err = d.child(name).hasMetadata(ctx)
	}
	switch {
	case err != nil:
		return nil, err
	case found:
		return d.child(name), nil
	case here.chunks != nil:
		return store.Stat(ctx, d.Dir, name)
	}
	return nil, nil
}

func (d *dir) hasMetadata(ctx context.Context) (bool, error) {
	o, err := d.outline(ctx)
	return err == nil && len(o.documents) > 0, err
}

// hasNamedDir reports whether the metadata names a directory that is there. A grid
// and consolidated metadata are taken at their word, but a plate often names wells
// that were never written.
func (d *dir) hasNamedDir(ctx context.Context, here *outline, name string) (bool, error) {
	if !here.hasDir(name) {
		return false, nil
	}
	if here.chunks != nil || here.consolidated && !here.convention.Names(name) {
		return true, nil
	}
	return d.child(name).exists(ctx)
}

// lookupPageless decides whether name, which has no index page, is a directory.
func (d *dir) lookupPageless(ctx context.Context, name string) (store.Node, error) {
	child := d.child(name)
	here, err := d.outline(ctx)
	if err != nil {
		return nil, err
	}
	found, err := d.hasNamedDir(ctx, here, name)
	if err == nil && !found && here.chunks == nil && looksLikeAFolder(name) {
		found, err = child.hasMetadata(ctx)
	}
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, store.NotFound(child.key)
	}
	return child, nil
}

// lookupUnknown decides whether name, which gave no file, is a directory.
func (d *dir) lookupUnknown(ctx context.Context, name string, cause error) (store.Node, error) {
	here, err := d.outline(ctx)
	if err != nil {
		return nil, err
	}
	child := d.child(name)
	var found bool
	if here.isGroup && slices.Contains(here.documents, meta.V3Key) && !looksLikeAFolder(name) {
		// This is most likely a file of a view, such as a.npy. A member would have a zarr.json.
		found, err = child.hasDocument(ctx, meta.V3Key)
	} else {
		found, err = child.hasMetadata(ctx)
	}
	switch {
	case err != nil:
		return nil, err
	case found:
		return child, nil
	case errors.Is(cause, fs.ErrPermission):
		return nil, cause // a refused chunk shown as a directory would read as fill values
	case !here.isGroup && !here.described && looksLikeAFolder(name):
		return child, nil // outside any group, a known path must open although nothing proves it
	}
	return nil, store.NotFound(child.key)
}

// hasDocument takes a refusal for absence, as the outline does: many servers refuse
// whatever they do not have, or all names that start with a dot.
func (d *dir) hasDocument(ctx context.Context, name string) (bool, error) {
	file, _, err := catalog.ReadDocument(d.tree.acceptRecent(ctx), d, name)
	if errors.Is(err, fs.ErrPermission) {
		return false, nil
	}
	return isPresent(file, err)
}

// looksLikeAFolder guesses from its extension whether a name is that of a directory.
// It accepts "v0.4", but neither "a.json" nor the chunk "c.0.4".
func looksLikeAFolder(name string) bool {
	extension := path.Ext(name)
	isNumbers := func(text string) bool { return strings.Trim(text, ".0123456789") == "" }
	return extension == "" || extension == ".zarr" || isNumbers(extension) && !isNumbers(strings.TrimPrefix(name, "c."))
}
