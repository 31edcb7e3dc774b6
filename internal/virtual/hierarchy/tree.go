package hierarchy

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A Snapshot is a hierarchy at one time.
type Snapshot struct {
	Root *Node
	// Version differs whenever any node may. The tree keeps the nodes of a version in the
	// cache. If it is empty, the tree asks [Node.Member] each time, and the format caches.
	Version string
	// ModTime and Access are those of all directories.
	ModTime time.Time
	Access  store.Access

	// loadRoot is set instead of Root if that is kept in the cache.
	loadRoot func(context.Context) (*Node, error)
}

func (s *Snapshot) root(ctx context.Context) (*Node, error) {
	if s.loadRoot != nil {
		return s.loadRoot(ctx)
	}
	return s.Root, nil
}

// New returns the tree of a hierarchy that is first as given, and later as current says.
// If current is nil, it stays as it is.
func New(c *cache.Cache, first *Snapshot, current func(context.Context) (*Snapshot, error)) store.Dir {
	t := &tree{cache: c, current: current}
	t.last.Store(first)
	return &dir{tree: t}
}

type tree struct {
	cache   *cache.Cache
	current func(context.Context) (*Snapshot, error)
	last    atomic.Pointer[Snapshot]
}

type nodeKey struct {
	tree          *tree
	version, path string
}

// node returns the node that is at a path now, or [store.ErrNotFound].
func (t *tree) node(ctx context.Context, at string) (node *Node, err error) {
	err = store.RetryRead(ctx, func() error {
		snapshot := t.last.Load()
		if t.current != nil {
			snapshot, err = t.current(ctx)
			if err != nil {
				return store.Required(err)
			}
			t.last.Store(snapshot)
		}
		node, err = t.nodeIn(ctx, snapshot, at)
		return err
	})
	return node, err
}

func (t *tree) nodeIn(ctx context.Context, snapshot *Snapshot, at string) (*Node, error) {
	if at == "" {
		return snapshot.root(ctx)
	}
	load := func(ctx context.Context) (*Node, int64, error) {
		above, name := path.Split(at)
		parent, err := t.nodeIn(ctx, snapshot, strings.TrimSuffix(above, "/"))
		if err != nil {
			return nil, 0, err
		}
		if parent.Member == nil {
			return nil, 0, store.NotFound(at)
		}
		member, err := parent.Member(ctx, name)
		if err != nil {
			return nil, 0, err
		}
		return member, member.Size(), nil
	}
	if snapshot.Version == "" {
		node, _, err := load(ctx)
		return node, err
	}
	return cache.Load(ctx, t.cache, cache.Index, nodeKey{t, snapshot.Version, at}, load)
}

// A dir is the directory of whatever node is at its path.
type dir struct {
	*tree
	path string
}

func (d *dir) Info() store.Info {
	snapshot := d.last.Load()
	return store.Info{ModTime: snapshot.ModTime, Access: snapshot.Access}
}

// Route implements [vfs.Router]. It refuses all writes, and lets the catalog trust the
// values that the metadata of an array carries.
func (d *dir) Route(ctx context.Context, key string) (store.Dir, string, error) {
	return vfs.Generated{Path: d.path}.Route(ctx, key)
}

// asArray returns the directory as that of an array.
func (d *dir) asArray() store.Dir {
	open := func(ctx context.Context) (*virtual.Array, error) {
		node, err := d.node(ctx, d.path)
		if errors.Is(err, store.ErrNotFound) {
			return nil, nil
		}
		if err != nil || node.Array == nil {
			return nil, err
		}
		return node.Array.AsImported(), nil
	}
	return virtual.Opener(open).Dir(d.Info().ModTime)
}

func (d *dir) Lookup(ctx context.Context, name string) (store.Node, error) {
	key := store.Join(d.path, name)
	node, err := d.node(ctx, d.path)
	switch {
	case err != nil:
		return nil, err
	case node.Array != nil:
		return d.asArray().Lookup(ctx, name)
	case node.Documents[name] != nil:
		return node.Documents[name], nil
	case !IsMemberName(name):
		return nil, store.NotFound(key)
	}
	if _, err := d.node(ctx, key); err != nil {
		return nil, err
	}
	return &dir{d.tree, key}, nil
}

// IsMemberName reports whether a member of a group can be shown under that name.
func IsMemberName(name string) bool {
	return store.ValidName(name) && !meta.IsDocument(name) && name != store.WorkFolder
}

func (d *dir) List(ctx context.Context) iter.Seq2[store.Entry, error] {
	node, err := d.node(ctx, d.path)
	switch {
	case errors.Is(err, store.ErrNotFound):
		node = &Node{}
	case err != nil:
		return store.FailedList(err)
	case node.Array != nil:
		return d.asArray().List(ctx)
	}
	return func(yield func(store.Entry, error) bool) {
		for _, name := range node.Documents.Names() {
			if !yield(store.Entry{Name: name}, nil) {
				return
			}
		}
		if node.Names == nil {
			return
		}
		for name, err := range node.Names(ctx) {
			if err == nil && !IsMemberName(name) {
				err = errUnshowable(d.path, name)
			}
			if err != nil {
				yield(store.Entry{}, store.Required(err))
				return
			}
			if !yield(store.Entry{Name: name, IsDir: true}, nil) {
				return
			}
		}
	}
}

// errUnshowable ends a listing that would otherwise pass for complete without a member.
func errUnshowable(group, name string) error {
	return fmt.Errorf("the group %q has a member %q, which no Zarr node can be called", "/"+group, name)
}

func (d *dir) Describe(ctx context.Context) (store.Description, error) {
	node, err := d.node(ctx, d.path)
	if err != nil {
		return store.Description{}, store.Required(err)
	}
	// The caller may add to it.
	return store.Description{Attributes: maps.Clone(node.Description.Attributes), Notes: slices.Clone(node.Description.Notes)}, nil
}
