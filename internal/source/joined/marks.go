package joined

import (
	"context"
	"errors"
	"iter"
	"sync"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A mark is what a part of a store was like when it was inspected. The metadata of thousands of
// stores does not fit in the cache, but their marks do, and checking those parses nothing.
type mark struct {
	version string
	// current asks the store for the version that the part has now.
	current func(context.Context) (string, error)
}

// allHold reports whether no marked part has changed. A failure counts as a change.
func allHold(ctx context.Context, marks []mark) bool {
	return parallel.Slice(ctx, parallel.Requests, marks, func(ctx context.Context, m mark) error {
		version, err := m.current(ctx)
		if version != m.version {
			return store.ErrChanged
		}
		return err
	}) == nil
}

// checkFile reports whether the store is one file that has not changed since it was first
// seen. That takes one request, where its marks would have it parsed again. A later version
// cannot serve so, because what is inspected may be older by a TTL.
func (s *inputStore) checkFile(ctx context.Context) bool {
	isFirst := !s.wasInspected
	s.wasInspected = true
	if s.FileVersion == nil || !isFirst && s.firstVersion == "" {
		return false
	}
	version, err := s.FileVersion(ctx)
	if err != nil || !isFirst && version != s.firstVersion {
		version = ""
	}
	s.firstVersion = version
	return version != ""
}

// markMetadata marks the documents of an entry, or their absence.
func (s *inputStore) markMetadata(entry catalog.Entry) mark {
	path, keys := entry.Path, entry.SoughtKeys()
	return mark{entry.Version, func(ctx context.Context) (string, error) {
		return catalog.VersionOf(ctx, store.Sub(s.Dir, path), keys)
	}}
}

// markChildren marks the directories in a group.
func (s *inputStore) markChildren(path string, names []string) mark {
	return mark{digestOfNames(names), func(ctx context.Context) (string, error) {
		names, err := catalog.Children(ctx, store.Sub(s.Dir, path), &catalog.Node{})
		return digestOfNames(names), err
	}}
}

func digestOfNames(names []string) string { return virtual.Digest(append([]string{}, names...)) }

// markChunks marks the stored chunks of an array as they are now.
func (s *inputStore) markChunks(ctx context.Context, path string, array *meta.Array) (_ mark, err error) {
	keys, chunks := array.Keys, array.Grid().Indices()
	m := mark{current: func(ctx context.Context) (string, error) {
		var mu sync.Mutex
		versions := map[string]string{}
		err := parallel.Each(ctx, parallel.Requests, keysOf(chunks, keys), func(ctx context.Context, key string) error {
			file, err := store.Stat(ctx, s.Dir, store.Join(path, key))
			if errors.Is(err, store.ErrNotFound) {
				return nil
			}
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			versions[key] = file.Info().Version
			return nil
		})
		return virtual.Digest(versions), err
	}}
	m.version, err = m.current(ctx)
	return m, err
}

func keysOf(chunks grid.Box, encoding grid.Keys) iter.Seq[string] {
	return func(yield func(string) bool) {
		for index := range chunks.Points() {
			if !yield(encoding.Format(index)) {
				return
			}
		}
	}
}
