// Package catalog says what is in a tree: which paths are arrays and groups, what
// their metadata is, and which members a group has or must have.
//
// [Read] and [Walk] ask the store on every call, for commands that look at each
// node once and for writers. Whoever keeps a tree open uses a [Catalog], which
// caches the same answers. The rest of the package has the rules that both follow.
package catalog

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/store"
)

// A Catalog gives the nodes of a tree by path. No answer is older than its TTL.
//
// It keeps everything in the cache, and holds nothing else. So the catalogs of one
// tree, cache and TTL share their work, and each layer can simply make its own.
// What a layer makes of an answer and keeps with [cache.Fresh] for the same TTL
// expires together with it.
type Catalog struct {
	root  store.Dir
	cache *cache.Cache
	ttl   time.Duration
	// id is the same for catalogs that share their work.
	id any
	// metadataAt, unless nil, replaces the directory from which a path's metadata is read.
	metadataAt func(path string) store.Dir
}

type sharedID struct {
	root store.Dir
	ttl  time.Duration
}

// A pathKey is a path in one catalog. Each kind of cached answer has its own type.
type pathKey struct {
	catalog any
	path    string
}

type (
	nodeKey     pathKey
	dirKey      pathKey
	childrenKey pathKey
)

// New returns the catalog of root. It reads nothing.
func New(root store.Dir, c *cache.Cache, ttl time.Duration) *Catalog {
	catalog := &Catalog{root: root, cache: c, ttl: ttl}
	catalog.id = catalog
	if reflect.ValueOf(root).Comparable() {
		catalog.id = sharedID{root, ttl}
	}
	return catalog
}

// ForWriter returns a catalog of the same tree that shares nothing, and reads the
// metadata of each path from the directory that metadataAt gives. It is for a writer,
// who may know newer metadata than the store has.
func (c *Catalog) ForWriter(metadataAt func(path string) store.Dir) *Catalog {
	own := &Catalog{root: c.root, cache: c.cache, ttl: c.ttl, metadataAt: metadataAt}
	own.id = own
	return own
}

// Current returns the same catalog with a TTL of zero. Each call of it asks the
// store, and brings what c knows up to date.
func (c *Catalog) Current() *Catalog {
	current := *c
	current.ttl = 0
	return &current
}

// AcceptRecent is the function [AcceptRecent] for the catalog's TTL.
func (c *Catalog) AcceptRecent(ctx context.Context) context.Context {
	return AcceptRecent(ctx, c.cache.PeriodStart(c.ttl))
}

// Node returns what the metadata at path says. It does not look for the directory,
// so an absent one is a node without metadata.
func (c *Catalog) Node(ctx context.Context, path string) (*Node, error) {
	return cache.Fresh(ctx, c.cache, nodeKey{c.id, path}, c.ttl, func(ctx context.Context, previous *Node) (node *Node, _ int64, err error) {
		if c.metadataAt != nil {
			node, err = Refresh(ctx, c.metadataAt(path), previous)
		} else {
			node, err = Refresh(c.AcceptRecent(ctx), store.Sub(c.root, path), previous)
		}
		if err != nil {
			return nil, 0, store.Required(err)
		}
		return node, node.Cost(), nil
	})
}

// An Entry is a place in the hierarchy: a directory, if there is one, and its node.
type Entry struct {
	Path string
	// Dir is nil if the hierarchy has no such directory.
	Dir store.Dir
	// Node is never nil.
	*Node
	// IsGroup says that the entry can have members. That holds for a group, for a
	// plain directory, and for invalid metadata that would otherwise hide a directory.
	IsGroup bool
}

// Absent returns the entry of a path at which there is nothing.
func Absent(path string) Entry { return Entry{Path: path, Node: &Node{}} }

// Exists reports whether there is a directory at the entry's path.
func (e Entry) Exists() bool { return e.Dir != nil }

// Access returns who may read both the entry's directory and its metadata.
func (e Entry) Access() (access store.Access) {
	if e.Exists() {
		access = e.Dir.Info().Access
	}
	if e.File != nil {
		access = access.Intersect(e.File.Info().Access)
	}
	return access
}

// Same reports whether two entries of one path say the same.
func (e Entry) Same(other Entry) bool {
	return e.Exists() == other.Exists() && e.IsGroup == other.IsGroup && e.Node.Same(other.Node)
}

// Root returns the entry at the top of the tree.
func (c *Catalog) Root(ctx context.Context) (Entry, error) { return c.entryIn(ctx, "", c.root) }

// Child returns the entry that is called name in parent, which need not exist.
func (c *Catalog) Child(ctx context.Context, parent Entry, name string) (Entry, error) {
	path := store.Join(parent.Path, name)
	if !parent.IsGroup || !store.ValidName(name) || parent.mayHoldChunks(name) || strings.Count(path, "/") > MaxDepth {
		return Absent(path), nil
	}
	dir, err := cache.Fresh(ctx, c.cache, dirKey{c.id, path}, c.ttl, func(ctx context.Context, _ store.Dir) (store.Dir, int64, error) {
		const dirCost = 256
		dir, err := store.ResolveDir(ctx, parent.Dir, name)
		if errors.Is(err, store.ErrNotFound) {
			return nil, int64(len(path)), nil
		}
		return dir, dirCost + int64(len(path)), err
	})
	if dir == nil || err != nil {
		return Absent(path), err
	}
	return c.entryIn(ctx, path, dir)
}

// Entry returns the entry at path, which need not exist or be a valid key.
func (c *Catalog) Entry(ctx context.Context, path string) (Entry, error) {
	entry, err := c.Root(ctx)
	if path == "" {
		return entry, err
	}
	for name := range strings.SplitSeq(path, "/") {
		if err != nil || !entry.IsGroup {
			return Absent(path), err
		}
		entry, err = c.Child(ctx, entry, name)
	}
	return entry, err
}

func (c *Catalog) entryIn(ctx context.Context, path string, dir store.Dir) (Entry, error) {
	node, err := c.Node(ctx, path)
	if err != nil {
		return Absent(path), err
	}
	entry := Entry{Path: path, Dir: dir, Node: node, IsGroup: node.Array == nil}
	if node.Invalid == nil {
		return entry, nil
	}
	names, err := c.Children(ctx, entry)
	if err != nil && !errors.Is(err, store.ErrUnlistable) {
		return Absent(path), err
	}
	entry.IsGroup = len(names) > 0
	return entry, nil
}

// A listing is the directories in a directory.
type listing struct {
	names []string
	// incomplete is nil, or the [store.ErrUnlistable] that says why there may be more.
	incomplete error
}

// Children returns the sorted names of the directories in an entry that may be
// arrays or groups. They must not be changed. If the store cannot say that they are
// all, they come with an error that matches [store.ErrUnlistable].
func (c *Catalog) Children(ctx context.Context, parent Entry) ([]string, error) {
	if !parent.IsGroup || parent.isArray() {
		return nil, nil
	}
	listed, err := cache.Fresh(ctx, c.cache, childrenKey{c.id, parent.Path}, c.ttl, func(ctx context.Context, _ listing) (listing, int64, error) {
		const nameCost = 64
		names, err := Children(ctx, parent.Dir, &Node{})
		cost := nameCost * int64(len(names))
		if errors.Is(err, store.ErrUnlistable) {
			return listing{names, err}, cost, nil
		}
		return listing{names: names}, cost, store.Required(err)
	})
	if err != nil {
		return nil, err
	}
	if parent.Invalid != nil {
		listed.names = slices.DeleteFunc(slices.Clone(listed.names), parent.mayHoldChunks)
	}
	return listed.names, listed.incomplete
}

// A derivedKey is a path in one catalog, as one owner sees it.
type derivedKey struct {
	owner any
	path  string
}

type derived[T any] struct {
	node  *Node
	value T
	size  int64
}

// Derive caches a value that its owner makes from the node at path, and calls
// derive again only when the node has changed. An owner is a comparable value that
// uses one catalog. The second result of derive is the value's size beyond the node's.
func Derive[T any](ctx context.Context, c *Catalog, owner any, path string, derive func(*Node) (T, int64, error)) (T, error) {
	current, err := cache.Fresh(ctx, c.cache, derivedKey{owner, path}, c.ttl, func(ctx context.Context, d derived[T]) (derived[T], int64, error) {
		node, err := c.Node(ctx, path)
		if err == nil && !node.Same(d.node) {
			d.node = node
			d.value, d.size, err = derive(node)
		}
		if err != nil {
			return d, 0, err
		}
		// The value keeps its node alive after the cache has dropped that.
		return d, d.size + node.Cost(), nil
	})
	return current.value, err
}

// Forget drops the node at path, and what owner has derived from it. A writer calls
// it after changing the metadata there.
func (c *Catalog) Forget(owner any, path string) {
	// In this order, a value that is derived meanwhile is dropped or sees the change.
	c.cache.Forget(nodeKey{c.id, path})
	c.cache.Forget(derivedKey{owner, path})
}
