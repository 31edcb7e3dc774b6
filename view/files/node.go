package files

import (
	"context"
	"errors"
	"fmt"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A node is an entry of the source, with its array opened.
type node struct {
	catalog.Entry
	// array is cut to window.
	array  *engine.Array
	window selection.Window
	// unusable says what is wrong with the metadata.
	unusable error
}

func absentNode(path string) *node { return &node{Entry: catalog.Absent(path)} }

// version differs whenever what a format can learn from the node does.
func (n *node) version() string {
	return fmt.Sprint(n.Exists(), n.IsGroup, n.Version, n.window.Version())
}

// isLoneArray reports whether the node is a root that is no group. The view shows
// it as the one member of its top directory.
func (n *node) isLoneArray() bool { return n.Path == "" && !n.IsGroup }

func (v *view) root(ctx context.Context) (*node, error) { return v.node(ctx, "", v.catalog.Root) }

// child returns the node that is called name in parent, which need not exist.
func (v *view) child(ctx context.Context, parent *node, name string) (*node, error) {
	if parent.isLoneArray() && name == selection.RootName {
		return parent, nil
	}
	path := store.Join(parent.Path, name)
	if !parent.IsGroup || !store.ValidName(name) {
		return absentNode(path), nil
	}
	return v.node(ctx, path, func(ctx context.Context) (catalog.Entry, error) {
		return v.catalog.Child(ctx, parent.Entry, name)
	})
}

// node returns the node of the entry that find gives. It stays the same node while
// the entry and its window do, because its array knows what has been read.
func (v *view) node(ctx context.Context, path string, find func(context.Context) (catalog.Entry, error)) (*node, error) {
	return v.nodes.get(ctx, v.Cache, path, v.TTL, func(ctx context.Context, n *node) (*node, int64, error) {
		entry, err := find(ctx)
		if err != nil {
			return nil, 0, err
		}
		var window selection.Window
		if entry.Array != nil {
			window, err = v.selection.Window(ctx, entry.Path, entry.Array)
		}
		switch {
		case errors.As(err, new(selection.MismatchError)) && !v.selection.Includes(entry.Path):
			n = &node{Entry: entry, unusable: err} // so that it does not fail the files of the chosen arrays
		case err != nil:
			return nil, 0, err
		case n == nil || !n.Same(entry) || n.window.Version() != window.Version():
			n = v.open(entry, window)
		}
		return n, n.cost(), nil
	})
}

func (v *view) open(entry catalog.Entry, window selection.Window) *node {
	n := &node{Entry: entry, window: window, unusable: entry.Invalid}
	if entry.Array == nil {
		return n
	}
	n.array, n.unusable = engine.OpenNode(entry.Dir, entry.Node, engine.Options{Cache: v.Cache, Account: v.account, TTL: v.TTL, Log: v.Log, Widen: true})
	if n.unusable == nil {
		n.array = n.array.Window(window.Box)
	}
	return n
}

func (n *node) cost() int64 {
	const arrayCost = 4 << 10
	if !n.Exists() {
		return int64(len(n.Path))
	}
	return n.Cost() + arrayCost
}

// names returns the sorted names of the directories in parent.
func (v *view) names(ctx context.Context, parent *node) ([]string, error) {
	if parent.isLoneArray() {
		return []string{selection.RootName}, nil
	}
	names, err := v.catalog.Children(ctx, parent.Entry)
	return v.selection.OrNamed(parent.Path, names, err)
}

// compareMetadata compares two versions of an array's metadata. same says that every old
// element still has its index and type, so that an open file can go on reading. grown
// says that some axis is longer.
func compareMetadata(current, before *catalog.Node) (same, grown bool) {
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
		if now.Rectilinear != nil && now.Grid().Agrees(then.Grid()) { // it grows with the array
			documents[i].Delete("chunk_grid")
		}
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
	redefined := grown && !cf.SameMeaning(now, then)
	return !redefined, grown
}
