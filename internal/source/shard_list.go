package source

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/source/layout"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/composite"
)

// A shardList is an array's split stores, each named in a configuration.
type shardList struct {
	byName  map[string]store.Dir // as written
	byIndex map[string]store.Dir // by indices joined with "/"
	next    map[string][]string  // by leading indices, the sorted values of the next index
}

func (a *assembly) listShards(ctx context.Context, parts map[string]layout.Part) (*shardList, error) {
	l := &shardList{map[string]store.Dir{}, map[string]store.Dir{}, map[string][]string{}}
	for name, part := range parts {
		dir, err := a.part(ctx, part, false)
		if err != nil {
			return nil, err
		}
		leading := ""
		for index := range strings.SplitSeq(strings.ReplaceAll(name, ".", "/"), "/") {
			l.next[leading] = append(l.next[leading], index)
			leading = store.Join(leading, index)
		}
		l.byName[name], l.byIndex[leading] = dir, dir
	}
	for leading, next := range l.next {
		slices.SortFunc(next, func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
		l.next[leading] = slices.Compact(next)
	}
	return l, nil
}

func (l *shardList) Open(_ context.Context, index composite.Index) (composite.Shard, error) {
	key := strings.Join(index, "/")
	if dir := l.byIndex[key]; dir != nil {
		return composite.Shard{Dir: dir}, nil
	}
	return composite.Shard{}, store.NotFound(key)
}

func (l *shardList) Create(context.Context, composite.Index) (composite.Shard, error) {
	return composite.Shard{}, store.ErrReadOnly
}

func (l *shardList) List(_ context.Context, leading composite.Index) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		key := strings.Join(leading, "/")
		if l.next[key] == nil {
			yield("", store.NotFound(key))
		}
		for _, next := range l.next[key] {
			if !yield(next, nil) {
				return
			}
		}
	}
}
