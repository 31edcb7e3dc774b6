package writeback

import (
	"context"
	"errors"
	"iter"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/vfs/standin"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A Dir is a [vfs.MutableDir]: what the view has, with what is staged on top.
type Dir struct {
	tree *Tree

	// Tree.mu guards the fields below.
	key     string
	lookups uint64 // that the client has not forgotten
	modTime time.Time
	access  store.Access
}

// Info implements [store.Node].
func (d *Dir) Info() store.Info {
	d.tree.mu.Lock()
	defer d.tree.mu.Unlock()
	return store.Info{ModTime: d.modTime, Access: d.access}
}

// Forget implements [vfs.MutableNode].
func (d *Dir) Forget(count uint64) {
	t := d.tree
	t.mu.Lock()
	defer t.mu.Unlock()
	d.lookups -= count
	if d.lookups == 0 && t.nodes[d.key] == d {
		delete(t.nodes, d.key)
	}
}

func (d *Dir) child(name string) string {
	d.tree.mu.Lock()
	defer d.tree.mu.Unlock()
	return store.Join(d.key, name)
}

// Describe implements [store.Describer].
func (d *Dir) Describe(ctx context.Context) (store.Description, error) {
	node, err := d.tree.shown(ctx, d.child(""))
	if errors.Is(err, store.ErrNotFound) {
		return store.Description{}, nil
	}
	if err != nil {
		return store.Description{}, err
	}
	return store.Describe(ctx, node)
}

// visible returns the entry that hides what the view has at key. Tree.mu is held.
func (t *Tree) visible(key string) *entry {
	if e := t.pending[key]; e != nil && e.kind != document {
		return e
	}
	return nil
}

func (e *entry) info() store.Info { return store.Info{Size: e.size(), ModTime: e.modTime} }

// Lookup implements [store.Dir].
func (d *Dir) Lookup(ctx context.Context, name string) (store.Node, error) {
	t, key := d.tree, d.child(name)
	if !store.ValidName(name) || t.hides(name) || name == meta.V3Key && t.Decoded != nil {
		return nil, store.NotFound(key)
	}
	err := t.finishPacking(ctx, key)
	if err == nil {
		key, err = d.keyOf(ctx, name)
	}
	if err != nil {
		return t.failedLookup(ctx, key, err)
	}
	if node, known, err := t.lookupStaged(key); known {
		return node, err
	}
	node, err := t.lookupShown(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		node, err = t.filler(ctx, key)
	}
	if staged, known, err := t.lookupStaged(key); known { // it was written meanwhile
		return staged, err
	}
	if _, isDir := node.(store.Dir); isDir && t.isPhantom(ctx, key) {
		return nil, store.NotFound(key)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch node := node.(type) {
	case store.File:
		return t.fileNode(key, node.Info()), nil
	case store.Dir:
		return t.dirNode(key, node.Info()), nil
	}
	if !errors.Is(err, store.ErrNotFound) && ctx.Err() == nil {
		return t.standInNode(key, err)
	}
	if errors.Is(err, store.ErrNotFound) && (t.madeDirs[key] || t.children[key] != nil) {
		return t.dirNode(key, store.Info{}), nil
	}
	return nil, err
}

// failedLookup is for a name whose key cannot be looked for.
func (t *Tree) failedLookup(ctx context.Context, key string, cause error) (store.Node, error) {
	if errors.Is(cause, store.ErrNotFound) || ctx.Err() != nil {
		return nil, cause
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.standInNode(key, cause)
}

// standInNode moves the failure of a v2 key from its lookup to its opening, which
// asks the view again: see package standin. Tree.mu is held.
func (t *Tree) standInNode(key string, cause error) (store.Node, error) {
	switch t.expectedAt(key) {
	case standin.File:
		return t.fileNode(key, store.Info{Size: 1}), nil
	case standin.Dir:
		return t.dirNode(key, store.Info{}), nil
	}
	return nil, cause
}

// lookupStaged answers for a key that is being written or has a staged change.
func (t *Tree) lookupStaged(key string) (_ store.Node, known bool, _ error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if f, _ := t.nodes[key].(*File); f != nil && f.writers > 0 {
		f.lookups++
		return f, true, nil
	}
	switch e := t.visible(key); {
	case e == nil:
		return nil, false, nil
	case e.Content == nil:
		return nil, true, store.NotFound(key)
	default:
		return t.fileNode(key, e.info()), true, nil
	}
}

// fileNode counts a lookup of a file that is as info says, and returns its node. Another
// version of a file that is open gets another node, so that its readers keep theirs.
// Tree.mu is held.
func (t *Tree) fileNode(key string, info store.Info) *File {
	f, _ := t.nodes[key].(*File)
	if f != nil && f.opens > 0 && (f.info.Size != info.Size || f.info.Version != "" && f.info.Version != info.Version) {
		if len(f.keys) > 1 {
			f.removeKey(key)
		}
		f = nil
	}
	if f == nil {
		f = &File{tree: t, keys: []string{key}, lastKey: key}
		t.nodes[key] = f
	}
	f.observe(info)
	f.lookups++
	return f
}

// dirNode counts a lookup of a directory, and returns its node. Tree.mu is held.
func (t *Tree) dirNode(key string, info store.Info) *Dir {
	d, _ := t.nodes[key].(*Dir)
	if d == nil {
		d = &Dir{tree: t, key: key}
		t.nodes[key] = d
	}
	d.modTime, d.access = info.ModTime, info.Access
	d.lookups++
	return d
}

// List implements [store.Dir].
func (d *Dir) List(ctx context.Context) iter.Seq2[store.Entry, error] {
	t, key := d.tree, d.child("")
	return func(yield func(store.Entry, error) bool) {
		if err := t.recheckListing(ctx, key); err != nil {
			yield(store.Entry{}, err)
			return
		}
		t.listInV2(ctx, key)(yield)
	}
}

// listShown is [Tree.list] without phantom directories.
func (t *Tree) listShown(ctx context.Context, key string) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		for entry, err := range t.list(ctx, key) {
			if err == nil && entry.IsDir && t.isPhantom(ctx, store.Join(key, entry.Name)) {
				continue
			}
			if !yield(entry, err) {
				return
			}
		}
	}
}

// list returns what is staged in a directory, and then what the view has beside that.
func (t *Tree) list(ctx context.Context, key string) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		staged := t.stagedIn(key)
		for _, name := range slices.Sorted(maps.Keys(staged)) {
			if entry := staged[name]; entry != nil && !yield(*entry, nil) {
				return
			}
		}
		node, err := t.shown(ctx, key)
		dir, isDir := node.(store.Dir)
		if !isDir {
			if err != nil && !errors.Is(err, store.ErrNotFound) {
				yield(store.Entry{}, err)
			}
			return
		}
		for entry, err := range dir.List(ctx) {
			if _, isStaged := staged[entry.Name]; err == nil && (isStaged || t.hides(entry.Name)) {
				continue
			}
			if !yield(entry, err) {
				return
			}
		}
	}
}

// stagedIn returns the children of a directory that the view is not asked
// about. Those that are deleted are nil.
func (t *Tree) stagedIn(dir string) map[string]*store.Entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	staged := map[string]*store.Entry{}
	for name := range t.children[dir] {
		key := store.Join(dir, name)
		switch e := t.pending[key]; {
		case e == nil:
			staged[name] = &store.Entry{Name: name, IsDir: true}
		case e.Content == nil:
			staged[name] = nil
		default:
			staged[name] = &store.Entry{Name: name}
		}
	}
	for f := range t.writing {
		for _, key := range f.keys {
			if f.state != saved && catalog.Parent(key) == dir && t.nodes[key] == f {
				staged[path.Base(key)] = &store.Entry{Name: path.Base(key)}
			}
		}
	}
	return staged
}
