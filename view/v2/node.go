package v2

import (
	"context"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/convention/translate"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A node is a path of the source under one version of its metadata.
type node struct {
	// Entry is absent if the source has nothing at the path, or if the view excludes it.
	catalog.Entry
	modTime time.Time
	// attributes are the source's, moved with the slices.
	attributes meta.Object
	window     selection.Window // of an array
	// inImage is set at and below an OME image.
	inImage bool

	// shown is the zero value for what is left out.
	shown     meta.Node
	array     *virtual.Array
	documents virtual.Documents // of a group
	// problem says why the node is left out or, for a group, shown without its attributes.
	problem error
}

func (n *node) visible() bool { return n.shown != meta.Node{} }

func (n *node) cost() int64 {
	cost := n.Cost() + 2*n.documents.Size() + int64(len(n.Path))
	if n.array != nil {
		cost += n.array.Cost()
	}
	return cost
}

// note explains the node's problem.
func (n *node) note() string {
	name := path.Base("/" + n.Path)
	if n.visible() {
		return fmt.Sprintf("%s is a group without attributes in the v2 view: %v", name, n.problem)
	}
	return fmt.Sprintf("%s is not in the v2 view: %v", name, n.problem)
}

type nodeKey struct {
	view *view
	path string
}

type lastKnownKey nodeKey

// node returns the node at a path. If the source fails, it returns the node as
// it was last known too, or nil.
func (v *view) node(ctx context.Context, at string) (*node, error) {
	key := nodeKey{v, at}
	n, err := cache.Fresh(ctx, v.Cache, key, v.TTL, func(ctx context.Context, previous *node) (*node, int64, error) {
		n, err := v.load(ctx, at, previous)
		if err != nil {
			return nil, 0, store.Required(err)
		}
		if n.problem != nil {
			v.notes.Note(at, n.note())
		}
		v.Cache.Put(cache.Index, lastKnownKey(key), n, n.cost())
		return n, n.cost(), nil
	})
	if err != nil {
		n, _ = cache.Get[*node](v.Cache, lastKnownKey(key))
	}
	return n, err
}

func (v *view) load(ctx context.Context, at string, previous *node) (*node, error) {
	n, err := v.locate(ctx, at)
	if err != nil || !n.Exists() {
		return n, err
	}
	if n.Array != nil && !v.selection.Includes(at) {
		return &node{Entry: catalog.Absent(at)}, nil
	}
	if n.Array != nil {
		if n.window, err = v.selection.Window(ctx, at, n.Array); err != nil {
			return nil, err
		}
	}
	n.attributes, err = v.selection.Attributes(ctx, v.catalog.Tree(), at, n.Node.Node)
	if err != nil {
		return nil, err
	}
	n.inImage = n.inImage || n.Group != nil && isImage(n.attributes)
	var previousTime time.Time
	if previous != nil {
		sameCut := !v.selection.Sliced() || n.attributes.Equal(previous.attributes) && n.window.Version() == previous.window.Version()
		if n.Same(previous.Entry) && n.inImage == previous.inImage && sameCut {
			return previous, nil
		}
		previousTime = previous.modTime
	}
	// The chunks may have changed at any time before this load, so the node gets a new time.
	n.modTime = engine.NextTime(previousTime)
	if n.Array != nil {
		n.problem = v.showArray(n)
		return n, nil
	}
	return n, n.showGroup()
}

// locate starts the node at a path, with its entry in the source.
func (v *view) locate(ctx context.Context, at string) (*node, error) {
	if at == "" {
		root, err := v.catalog.Root(ctx)
		return &node{Entry: root}, err
	}
	parent, err := v.node(ctx, catalog.Parent(at))
	if err != nil {
		return nil, err
	}
	name := path.Base(at)
	if !v.selection.Enters(at) || meta.IsDocument(name) || strings.Count(at, "/") >= catalog.MaxDepth {
		return &node{Entry: catalog.Absent(at)}, nil
	}
	entry, err := v.catalog.Child(ctx, parent.Entry, name)
	return &node{Entry: entry, inImage: parent.inImage}, err
}

// showGroup sets up the v2 form of a group. A plain directory becomes a group too, since
// readers of v2 would not look into it otherwise.
func (n *node) showGroup() (err error) {
	n.problem = n.Invalid
	if !n.IsGroup {
		return nil
	}
	source := &meta.Group{Format: 2}
	if n.Group != nil {
		source = &meta.Group{Format: n.Format(), Attributes: n.attributes}
	}
	n.shown.Group = translate.Group(source, n.Path, 2)
	n.documents, err = virtual.NewDocuments(n.shown, n.modTime)
	return err
}
