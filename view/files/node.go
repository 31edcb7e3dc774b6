package files

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A node is a path of the source under one version of its metadata.
type node struct {
	path   string
	source store.Dir     // nil if there is no such directory
	read   *catalog.Node // never nil
	// isGroup also holds for a plain directory.
	isGroup bool
	// array is cut to the selection's window.
	array    *engine.Array
	unusable error
}

func (n *node) exists() bool { return n.source != nil }

// version differs whenever what a format can learn from the node does.
func (n *node) version() string { return fmt.Sprint(n.exists(), n.isGroup, n.read.Version) }

func (v *view) root(ctx context.Context) (*node, error) {
	return v.nodes.get(ctx, v.Cache, "", v.metadataTTL(), func(ctx context.Context, previous *node) (*node, int64, error) {
		return v.refresh(ctx, "", v.source, previous)
	})
}

// child returns the node that is called name in parent, which need not exist.
// A root that is no group is its own one child.
func (v *view) child(ctx context.Context, parent *node, name string) (*node, error) {
	path := store.Join(parent.path, name)
	absent := &node{path: path, read: &catalog.Node{}}
	switch {
	case !parent.isGroup && parent.path == "" && name == selection.RootName:
		return parent, nil
	case !parent.isGroup || !store.ValidName(name):
		return absent, nil
	}
	return v.nodes.get(ctx, v.Cache, path, v.metadataTTL(), func(ctx context.Context, previous *node) (*node, int64, error) {
		source, err := store.ResolveDir(ctx, parent.source, name)
		if errors.Is(err, store.ErrNotFound) {
			return absent, int64(len(path)), nil
		} else if err != nil {
			return nil, 0, err
		}
		return v.refresh(ctx, path, source, previous)
	})
}

func (v *view) refresh(ctx context.Context, path string, source store.Dir, previous *node) (*node, int64, error) {
	const arrayCost = 4 << 10
	var known *catalog.Node
	if previous != nil && previous.exists() {
		known = previous.read
	}
	read, err := catalog.Refresh(ctx, source, known)
	if err != nil {
		return nil, 0, store.Required(err)
	}
	if read == known && read.Invalid == nil {
		return previous, read.Cost() + arrayCost, nil
	}
	n := &node{path: path, source: source, read: read, unusable: read.Invalid, isGroup: read.Array == nil}
	switch {
	case read.Invalid != nil:
		// It is shown as a directory only if that keeps something below it in sight.
		names, _ := catalog.Children(ctx, source, read)
		n.isGroup = len(names) > 0
	case read.Array != nil:
		n.array, n.unusable = engine.Open(source, read.Array, engine.Options{Cache: v.Cache, Account: v.account, TTL: v.TTL, Log: v.Log})
		if n.unusable == nil {
			n.array = n.array.Window(v.selection.Window(read.Array))
		}
	}
	return n, read.Cost() + arrayCost, nil
}

type namesKey struct{ parent *node }

// names returns the sorted names of the directories in parent.
func (v *view) names(ctx context.Context, parent *node) ([]string, error) {
	if !parent.isGroup && parent.path == "" {
		return []string{selection.RootName}, nil
	} else if !parent.isGroup {
		return nil, nil
	}
	return cache.Fresh(ctx, v.Cache, namesKey{parent}, v.metadataTTL(), func(ctx context.Context, _ []string) ([]string, int64, error) {
		names, err := catalog.Children(ctx, parent.source, parent.read)
		if named := v.selection.Named(parent.path); errors.Is(err, store.ErrUnlistable) && len(named) > 0 {
			names, err = named, nil
		}
		return names, 64 * int64(len(names)), store.Required(err)
	})
}

// meaningAttributes say what the stored numbers of an array stand for.
var meaningAttributes = []string{"units", "calendar", "scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned"}

// continues reports whether every element of an array is still where it was, and
// of the same kind, and whether the array has grown.
func continues(current, before *catalog.Node) (same, grown bool) {
	now, then := current.Array, before.Array
	if now == nil || now == then {
		return now != nil, false
	}
	if engine.ArrangementOf(current.File) != engine.ArrangementOf(before.File) {
		return false, false
	}
	documents := []meta.Object{now.Document.Clone(), then.Document.Clone()}
	for i := range documents {
		documents[i].Delete("attributes")
		documents[i].Delete("shape")
	}
	if !documents[0].Equal(documents[1]) || len(now.Shape) != len(then.Shape) {
		return false, false
	}
	for axis, length := range now.Shape {
		if length < then.Shape[axis] {
			return false, false
		}
		grown = grown || length > then.Shape[axis]
	}
	// A longer array whose numbers mean something else is another array.
	redefined := grown && slices.ContainsFunc(meaningAttributes, func(name string) bool {
		return fmt.Sprint(now.Attributes.Value(name)) != fmt.Sprint(then.Attributes.Value(name))
	})
	return !redefined, grown
}
