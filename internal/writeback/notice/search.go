package notice

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/store"
)

const (
	// maxEntries is how much of a listing a limited search reads.
	maxEntries = 1000
)

// A Visited is a directory that a [Search] has looked at.
type Visited struct {
	// Key is its key below the top of the search.
	Key     string
	Board   Board
	Notices []Notice
}

// Search reads the board of top, which is a local directory or a prefix in a
// bucket, and then those of the groups and arrays below it, level by level. It
// reads at most limit boards, or all if that is 0. It follows links, and passes
// over what it cannot list: whoever needs such a directory fails there. With an
// error it returns what it has found so far.
func Search(ctx context.Context, top store.Dir, limit int) (all []Visited, _ error) {
	seen := map[string]bool{}
	level := []Visited{{}}
	for depth := 0; len(level) > 0 && depth <= catalog.MaxDepth; depth++ {
		if limit > 0 {
			level = level[:min(len(level), limit-len(all))]
		}
		descend := limit == 0 || len(all)+len(level) < limit
		children := make([][]string, len(level))
		err := parallel.Each(ctx, parallel.Requests, indices(level), func(ctx context.Context, i int) (err error) {
			at := &level[i]
			if at.Board, err = BoardOf(ctx, top, at.Key); err != nil {
				return err
			}
			if at.Notices, err = at.Board.List(ctx); err == nil && descend {
				children[i] = childNodes(ctx, subdirectory(at.Board.store, catalog.Parent(at.Board.folder)), limit > 0)
			}
			return err
		})
		all = append(all, level...)
		if err != nil {
			return all, err
		}
		var next []Visited
		for i, at := range level {
			if isFirstVisit(at.Board, seen) {
				for _, name := range children[i] {
					next = append(next, Visited{Key: store.Join(at.Key, name)})
				}
			}
		}
		level = next
	}
	return all, nil
}

func indices(level []Visited) func(yield func(int) bool) {
	return func(yield func(int) bool) {
		for i := range level {
			if !yield(i) {
				return
			}
		}
	}
}

// isFirstVisit keeps a search from going round in a cycle of links.
func isFirstVisit(board Board, seen map[string]bool) bool {
	folder := board.LocalPath()
	if folder == "" {
		return true
	}
	path, err := filepath.EvalSymlinks(filepath.Dir(folder))
	if err != nil || seen[path] {
		return false
	}
	seen[path] = true
	return true
}

// childNodes returns the sorted subdirectories of dir, or none if that is an
// array. It reads metadata only where it meets a name that a chunk could have.
func childNodes(ctx context.Context, dir store.Dir, limited bool) (names []string) {
	listed, mayBeArray := 0, true
	for entry, err := range dir.List(ctx) {
		listed++
		if err != nil || limited && listed > maxEntries {
			break
		}
		if mayBeArray && chunkname.Is(entry.Name) {
			node, err := catalog.Read(ctx, dir)
			if err != nil || node.File != nil && node.Group == nil {
				return nil
			}
			mayBeArray = false
		}
		if entry.IsDir && entry.Name != Folder {
			names = append(names, entry.Name)
		}
	}
	slices.Sort(names)
	return names
}
