package catalog

import (
	"context"
	"fmt"
	"iter"

	"github.com/zarrfs/zarrfs/store"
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
		child := Found{Path: store.Join(at.Path, name)}
		child.Dir, err = store.ResolveDir(ctx, at.Dir, name)
		var more bool
		if err != nil {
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
