package v2

import (
	"context"
	"errors"
	"iter"
	"path"
	"slices"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/internal/vfs/standin"
	"github.com/zarrfs/zarrfs/internal/view/describe"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A dir is whatever the source has at a path: an array, a group or nothing.
type dir struct {
	view *view
	path string
	// access is that of the entries on the way from the top to path.
	access store.Access
}

func (d *dir) Info() store.Info {
	return store.Info{ModTime: d.view.started, Access: d.view.source.Info().Access.Intersect(d.access), MadeFrom: &d.view.source}
}

func (d *dir) asArray() store.Dir {
	return virtual.Opener(func(ctx context.Context) (*virtual.Array, error) {
		n, err := d.view.node(ctx, d.path)
		if n == nil {
			return nil, err
		}
		return n.array, err
	}).Dir(d.view.started)
}

// Lookup returns a file whose reads fail rather than an error where it can, because some
// readers take a failed lookup for an absent key: see package standin.
func (d *dir) Lookup(ctx context.Context, name string) (store.Node, error) {
	node, err := d.lookup(ctx, name)
	if errors.Is(err, store.ErrNotFound) && chunkname.IsExact(name) {
		if problem := d.problemAtOrAbove(ctx); problem != nil {
			return nil, problem
		}
	}
	return node, err
}

// problemAtOrAbove returns an error if metadata on the way to d cannot be used. A
// reader may have opened an array before that, and its chunks are then not absent.
func (d *dir) problemAtOrAbove(ctx context.Context) error {
	for at := range catalog.Above(store.Join(d.path, "child")) {
		n, err := d.view.node(ctx, at)
		if err != nil {
			return err
		}
		if n.problem != nil {
			return errors.New(n.note())
		}
	}
	return nil
}

func (d *dir) lookup(ctx context.Context, name string) (store.Node, error) {
	key := store.Join(d.path, name)
	n, err := d.view.node(ctx, d.path)
	switch {
	case !store.ValidName(name):
		return nil, store.NotFound(key)
	case n == nil && meta.IsDocument(name):
		return standin.Unreadable(ctx, 0, err)
	case n == nil:
		return nil, err
	case n.array != nil:
		return d.asArray().Lookup(ctx, name)
	case !n.visible() && n.problem != nil && meta.IsDocument(name):
		return standin.Unreadable(ctx, 0, errors.New(n.note()))
	case !n.visible() && n.problem != nil:
		return nil, errors.New(n.note())
	case !n.visible():
		return nil, store.NotFound(key)
	case n.documents[name] != nil && err != nil:
		return standin.Unreadable(ctx, 0, err)
	case n.documents[name] != nil:
		return n.documents[name], nil
	case name == meta.V2ConsolidatedKey:
		return d.view.consolidated(ctx, n)
	case name == catalog.OMEXML && d.view.keepsXML(n):
		return store.Stat(ctx, n.Dir, name)
	}
	// A child that is left out because of a problem is not listed. It can still be looked
	// up, so that readers get the error and do not take it for absent.
	child, err := d.view.node(ctx, key)
	if err == nil && !child.visible() && child.problem == nil {
		return nil, store.NotFound(key)
	}
	found := &dir{d.view, key, d.access}
	if child != nil {
		found.access = found.access.Intersect(child.Access())
	}
	return found, ctx.Err()
}

// keepsXML reports whether the node's OME-XML is shown. It is left out under a slice,
// because the sizes in it would be wrong.
func (v *view) keepsXML(n *node) bool {
	return path.Base(n.Path) == catalog.OMEFolder && !v.selection.Sliced()
}

func (d *dir) List(ctx context.Context) iter.Seq2[store.Entry, error] {
	n, err := d.view.node(ctx, d.path)
	if err != nil {
		return store.FailedList(err)
	}
	if n.shown.Group == nil {
		return d.asArray().List(ctx)
	}
	members, err := d.view.members(ctx, n)
	if err != nil {
		return store.FailedList(err)
	}
	files := append(n.documents.Names(), meta.V2ConsolidatedKey)
	if d.view.keepsXML(n) {
		if _, err := store.Stat(ctx, n.Dir, catalog.OMEXML); !errors.Is(err, store.ErrNotFound) {
			files = append(files, catalog.OMEXML)
		}
	}
	return func(yield func(store.Entry, error) bool) {
		for _, name := range files {
			if !yield(store.Entry{Name: name}, nil) {
				return
			}
		}
		for _, m := range members {
			// One that fails is listed, so that whoever looks at it gets the error.
			if (m.Err != nil || m.Node.visible()) && !yield(store.Entry{Name: m.Name, IsDir: true}, nil) {
				return
			}
		}
	}
}

func (d *dir) Describe(ctx context.Context) (store.Description, error) {
	n, err := d.view.node(ctx, d.path)
	if err != nil || !n.Exists() {
		return store.Description{}, err
	}
	description, err := store.Describe(ctx, n.Dir)
	description.Attributes, description.Notes = describe.Attributes(n.shown), slices.Clone(description.Notes)
	if n.problem != nil && n.Path == "" {
		description.Notes = append(description.Notes, n.note())
	}
	if err != nil || n.shown.Group == nil {
		return description, err
	}
	members, err := d.view.members(ctx, n)
	if errors.Is(err, store.ErrUnlistable) {
		description.Notes = append(description.Notes, "the v2 view has no .zmetadata here, because the source cannot be listed; name the arrays with --array")
		return description, nil
	}
	for _, m := range members {
		switch {
		case m.Err != nil:
		case meta.IsDocument(m.Name):
			description.Notes = append(description.Notes, m.Name+" is not in the v2 view: the name is kept for metadata")
		case m.Node.problem != nil:
			description.Notes = append(description.Notes, m.Node.note())
		}
	}
	return description, err
}
