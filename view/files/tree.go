package files

import (
	"context"
	"errors"
	"path"
	"strings"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A tree implements [filemap.Tree], and records what is looked at.
type tree struct {
	view *view
	seen *inputs
}

func (g *group) Tree() filemap.Tree { return tree{g.view, g.seen} }

func (t tree) node(ctx context.Context, key string) (*node, error) {
	parent, name := path.Split(key)
	at := place{strings.TrimSuffix(parent, "/"), name}
	n, err := t.view.nodeAt(ctx, at)
	if err != nil {
		return nil, t.seen.fail(err)
	}
	t.seen.add(at, n)
	return n, nil
}

func (t tree) Node(ctx context.Context, path string) (meta.Node, error) {
	n, err := t.node(ctx, path)
	if err != nil {
		return meta.Node{}, err
	}
	return n.Node.Node, nil
}

func (t tree) Open(ctx context.Context, path string) (*engine.Array, error) {
	n, err := t.node(ctx, path)
	if err != nil {
		return nil, err
	}
	return n.array, nil
}

func (t tree) Children(ctx context.Context, path string) ([]string, error) {
	n, err := t.node(ctx, path)
	if err != nil || !n.IsGroup {
		return nil, err
	}
	return t.list(ctx, n)
}

func (t tree) list(ctx context.Context, parent *node) ([]string, error) {
	names, err := t.view.names(ctx, parent)
	if err != nil {
		return nil, t.seen.fail(err)
	}
	t.seen.mu.Lock()
	defer t.seen.mu.Unlock()
	if _, listed := t.seen.listings[parent.Path]; !listed {
		t.seen.listings[parent.Path] = names
	}
	return names, nil
}

func (t tree) Sliced(ctx context.Context, path string, node meta.Node) (meta.Object, error) {
	return t.view.selection.Attributes(ctx, t, path, node)
}

func (t tree) File(ctx context.Context, path string) (store.File, error) {
	file, err := t.view.sourceFile(ctx, path)
	if err != nil {
		return nil, t.seen.fail(err)
	}
	t.seen.mu.Lock()
	defer t.seen.mu.Unlock()
	if _, seen := t.seen.files[path]; !seen {
		t.seen.files[path] = versionOf(file)
	}
	return file, nil
}

type sourceFileKey struct {
	view *view
	path string
}

// sourceFile returns the file at a path of the source, or nil if there is none.
func (v *view) sourceFile(ctx context.Context, path string) (store.File, error) {
	const fileCost = 512
	return cache.Fresh(ctx, v.Cache, sourceFileKey{v, path}, v.TTL, func(ctx context.Context, _ store.File) (store.File, int64, error) {
		file, err := store.Stat(ctx, v.source, path)
		if errors.Is(err, store.ErrNotFound) {
			return nil, fileCost, nil
		}
		return file, fileCost, err
	})
}

func versionOf(file store.File) string {
	if file == nil {
		return ""
	}
	return file.Info().Version
}
