package catalog

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// MaxDepth is how deeply [Walk] follows directories.
const MaxDepth = 64

// A Found is one directory of a hierarchy. Node is nil if it failed to open.
type Found struct {
	Path string // "" for the root
	Dir  store.Dir
	*Node
}

// Walk yields root and every directory below it that is not inside an array,
// parents first and siblings by name. An error comes with the path that it
// concerns, which may have been yielded already, and the walk can go on.
func Walk(ctx context.Context, root store.Dir) iter.Seq2[Found, error] {
	return func(yield func(Found, error) bool) { walk(ctx, Found{Dir: root}, 0, yield) }
}

func walk(ctx context.Context, at Found, depth int, yield func(Found, error) bool) bool {
	if depth > MaxDepth {
		return yield(at, fmt.Errorf("directories nest deeper than the limit of %d", MaxDepth))
	}
	node, err := Read(ctx, at.Dir)
	if err != nil {
		return yield(at, err)
	}
	if !yield(Found{at.Path, at.Dir, node}, nil) {
		return false
	}
	names, err := Children(ctx, at.Dir, node)
	if err != nil && !yield(at, err) {
		return false
	}
	for _, name := range names {
		child, more := Found{Path: store.Join(at.Path, name)}, false
		if child.Dir, err = store.ResolveDir(ctx, at.Dir, name); err != nil {
			more = yield(child, store.Required(err))
		} else {
			more = walk(ctx, child, depth+1, yield)
		}
		if !more {
			return false
		}
	}
	return true
}

// Children returns the sorted names of the directories in dir that may be
// arrays or groups. With an error it returns those found until then.
func Children(ctx context.Context, dir store.Dir, node *Node) (names []string, err error) {
	if node.Array != nil || node.Key == meta.V2ArrayKey {
		return nil, nil
	}
	for entry, listErr := range dir.List(ctx) {
		// What has an invalid zarr.json may be an array, with its chunks in "c".
		if err = listErr; err == nil && entry.IsDir && (node.Invalid == nil || entry.Name != "c") {
			names = append(names, entry.Name)
		}
	}
	slices.Sort(names)
	return names, err
}
