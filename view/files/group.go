package files

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A group implements [filemap.Group], and records what is looked at.
type group struct {
	view   *view
	node   *node
	parent *group
	seen   *inputs
}

// inputs are what a format looked at to build a file.
type inputs struct {
	mu       sync.Mutex
	nodes    map[place]*node
	listings map[string][]string
	// files has the version of each other file by path, or "" if it was absent.
	files map[string]string
	// failure is a store error that the format ran into. If it is set, a refusal by the
	// format does not prove that the file is absent.
	failure error
}

func newInputs() *inputs {
	return &inputs{nodes: map[place]*node{}, listings: map[string][]string{}, files: map[string]string{}}
}

func (in *inputs) fail(err error) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !errors.Is(err, store.ErrUnlistable) {
		in.failure = err
	}
	return err
}

// A place is a name in the group at a path. With no name it is the group itself.
type place struct{ group, name string }

func (in *inputs) add(at place, n *node) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.nodes[at] == nil {
		in.nodes[at] = n
	}
}

// group returns the group at path, with no inputs recorded yet. A path that is not a
// group gives a group without members.
func (v *view) group(ctx context.Context, path string) (*group, error) {
	root, err := v.root(ctx)
	g := &group{view: v, node: root, seen: newInputs()}
	if path == "" || err != nil {
		return g, err
	}
	for name := range strings.SplitSeq(path, "/") {
		child, err := v.child(ctx, g.node, name)
		if err != nil {
			return nil, err
		}
		if !child.IsGroup {
			child = absentNode(store.Join(g.node.Path, name))
		}
		g = g.below(child)
	}
	return g, nil
}

func (g *group) below(child *node) *group { return &group{g.view, child, g, g.seen} }

// fresh returns a copy of the group with no inputs recorded yet.
func (g *group) fresh() *group {
	if g.parent == nil {
		return &group{g.view, g.node, nil, newInputs()}
	}
	return g.parent.fresh().below(g.node)
}

func (v *view) nodeAt(ctx context.Context, at place) (*node, error) {
	g, err := v.group(ctx, at.group)
	if err != nil {
		return nil, err
	}
	if at.name == "" {
		return g.node, nil
	}
	return v.child(ctx, g.node, at.name)
}

func (g *group) Path() string { return g.node.Path }

func (g *group) Attributes() meta.Object {
	g.seen.add(place{group: g.node.Path}, g.node)
	if g.node.Group == nil {
		return meta.Object{}
	}
	return g.node.Group.Attributes
}

func (g *group) Parent() filemap.Group {
	if g.parent == nil {
		return nil
	}
	return g.parent
}

func (g *group) Member(ctx context.Context, key string) (filemap.Member, error) {
	name, rest, deeper := strings.Cut(key, "/")
	if name == "" {
		return filemap.Member{}, store.NotFound(key)
	}
	child, err := g.view.child(ctx, g.node, name)
	if err != nil {
		return filemap.Member{}, g.seen.fail(err)
	}
	g.seen.add(place{g.node.Path, name}, child)
	switch {
	case !child.Exists() || deeper && !child.IsGroup:
		return filemap.Member{}, store.NotFound(path.Join(g.node.Path, key))
	case deeper:
		return g.below(child).Member(ctx, rest)
	}
	return g.member(name, child), nil
}

func (g *group) member(name string, child *node) filemap.Member {
	switch {
	case child.IsGroup:
		return filemap.Member{Name: name, Group: g.below(child)}
	case child.array == nil:
		return filemap.Member{Name: name, Unusable: child.unusable}
	}
	chosen := g.view.selection
	array := &filemap.Array{Array: child.array, Name: name, Path: child.Path, Parent: g, Selected: chosen.Includes(child.Path)}
	array.Rank = chosen.Rank(child.Path)
	array.Chunks, array.ChunksGiven = chosen.Chunks(child.Path, child.array.DimensionNames(), child.array.Shape(), child.array.ChunkShape())
	return filemap.Member{Name: name, Array: array}
}

func (g *group) Members(ctx context.Context) ([]filemap.Member, error) {
	names, err := tree{g.view, g.seen}.list(ctx, g.node)
	if err != nil {
		return nil, err
	}
	children, err := g.children(ctx, names)
	if err != nil {
		return nil, g.seen.fail(err)
	}
	var members []filemap.Member
	for _, child := range children {
		if child.Err != nil {
			return nil, g.seen.fail(child.Err)
		}
		g.seen.add(place{g.node.Path, child.Name}, child.Node)
		if child.Node.Exists() && (child.Node.array != nil || g.view.shows(child.Node)) {
			members = append(members, g.member(child.Name, child.Node))
		}
	}
	return members, nil
}

// shows reports whether the selection leaves a node in the view.
func (v *view) shows(n *node) bool {
	if n.IsGroup {
		return v.selection.Enters(n.Path) && strings.Count(n.Path, "/") < catalog.MaxDepth
	}
	return n.Exists() && v.selection.Includes(n.Path)
}

// children reads the nodes of those names in the group.
func (g *group) children(ctx context.Context, names []string) ([]*catalog.Member[*node], error) {
	return catalog.ReadMembers(ctx, names, func(ctx context.Context, name string) (*node, error) {
		return g.view.child(ctx, g.node, name)
	})
}

// unchanged reports whether every recorded file, listing and node is still the same in the
// source.
func (in *inputs) unchanged(ctx context.Context, v *view) (bool, error) {
	for path, known := range in.files {
		if file, err := v.sourceFile(ctx, path); err != nil || versionOf(file) != known {
			return false, err
		}
	}
	for path, known := range in.listings {
		g, err := v.group(ctx, path)
		if err != nil {
			return false, err
		}
		if names, err := v.names(ctx, g.node); err != nil || !slices.Equal(names, known) {
			return false, err
		}
	}
	return v.compare(ctx, in.places(func(*node) bool { return true }), func(at place, now *node) bool {
		return now.version() == in.nodes[at].version()
	})
}
