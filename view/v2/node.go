package v2

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/convention/translate"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A node is a path of the source under one version of its metadata.
type node struct {
	path    string
	source  store.Dir // nil if the view has nothing to do with the path
	read    *catalog.Node
	modTime time.Time
	// attributes are the source's, moved with the slices.
	attributes meta.Object
	// inImage is set at and below an OME image.
	inImage bool

	// shown is the zero value for what is left out.
	shown     meta.Node
	array     *virtual.Array
	documents virtual.Documents // of a group
	// problem says why it is left out, or is a group without its attributes.
	problem error
}

func (n *node) visible() bool { return n.shown != meta.Node{} }

func (n *node) cost() int64 {
	cost := int64(256 + len(n.path))
	if n.read != nil {
		cost += n.read.Cost() + 2*n.documents.Size()
	}
	if n.array != nil {
		cost += n.array.Cost()
	}
	return cost
}

// note explains the node's problem.
func (n *node) note() string {
	name := path.Base("/" + n.path)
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
	n, err := cache.Fresh(ctx, v.Cache, key, v.metadataTTL(), func(ctx context.Context, previous *node) (*node, int64, error) {
		n, err := v.load(ctx, at, previous)
		if err != nil {
			return nil, 0, store.Required(err)
		}
		if n.problem != nil {
			v.logOnce(at, n.note())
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
	if err != nil || n.source == nil {
		return n, err
	}
	previous = cmp.Or(previous, &node{})
	if n.read, err = catalog.Refresh(ctx, n.source, previous.read); err != nil {
		return nil, err
	} else if n.read.Array != nil && !v.selection.Includes(at) {
		return &node{path: at}, nil
	}
	if n.attributes, err = v.selection.Attributes(ctx, catalog.TreeOf(v.source), at, n.read.Node); err != nil {
		return nil, err
	}
	n.inImage = n.inImage || n.read.Group != nil && isImage(n.attributes)
	if n.read == previous.read && n.read.Invalid == nil && n.inImage == previous.inImage &&
		(!v.selection.Sliced() || n.attributes.Equal(previous.attributes)) {
		return previous, nil
	}
	// Nothing tells what became of the chunks while the node was not watched.
	n.modTime = engine.NextTime(previous.modTime)
	if n.read.Array != nil {
		n.problem = v.showArray(n)
		return n, nil
	}
	return n, n.showGroup(ctx)
}

// locate starts the node at a path, with its directory in the source if it has one.
func (v *view) locate(ctx context.Context, at string) (*node, error) {
	n := &node{path: at}
	if at == "" {
		n.source = v.source
		return n, nil
	}
	above, name := path.Split(at)
	parent, err := v.node(ctx, strings.TrimSuffix(above, "/"))
	if err != nil || parent.shown.Group == nil || !v.selection.Enters(at) || strings.Count(at, "/") >= catalog.MaxDepth {
		return n, err
	}
	// What has invalid metadata may be an array, with its chunks in "c".
	if meta.IsDocument(name) || parent.read.Invalid != nil && name == "c" {
		return n, nil
	}
	source, err := store.ResolveDir(ctx, parent.source, name)
	if errors.Is(err, store.ErrNotFound) {
		return n, nil
	}
	n.source, n.inImage = source, parent.inImage
	return n, err
}

// showGroup makes a group even of a plain directory, since readers of v2 do not
// look into one.
func (n *node) showGroup(ctx context.Context) (err error) {
	source := &meta.Group{Format: 2}
	n.problem = n.read.Invalid
	if n.problem != nil {
		// It is shown only if that keeps something below it in sight.
		if names, _ := catalog.Children(ctx, n.source, n.read); len(names) == 0 {
			return nil
		}
	} else if n.read.Group != nil {
		source = &meta.Group{Format: n.read.Format(), Attributes: n.attributes}
	}
	n.shown.Group = translate.Group(source, n.path, 2)
	n.documents, err = virtual.NewDocuments(n.shown, n.modTime)
	return err
}
