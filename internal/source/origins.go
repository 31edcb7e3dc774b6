package source

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"net/url"
	"slices"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
)

// HidesOrigins reports whether the keys of Root do not tell which files they are read from, and
// so who may read them. That holds for a composite, a volume and a source with references.
func (s *Source) HidesOrigins() bool {
	return s.Layout != nil || s.IsVolume || s.referrers != nil && len(s.referrers.targets) > 0
}

// RootWithOrigins returns Root for callers who learn who may read it from the tree alone. If
// the source hides its origins, the directories name them all in [store.Info.MadeFrom].
func (s *Source) RootWithOrigins() store.Dir {
	if !s.HidesOrigins() {
		return s.Root
	}
	var parts store.Dir = &originsDir{s}
	return &tracedDir{vfs.Forward{Dir: s.Root}, &parts}
}

// A tracedDir is a directory of a composite.
type tracedDir struct {
	vfs.Forward
	origins *store.Dir
}

func (d *tracedDir) Info() store.Info {
	info := d.Dir.Info()
	info.MadeFrom = d.origins
	return info
}

func (d *tracedDir) Lookup(ctx context.Context, name string) (store.Node, error) {
	node, err := d.Dir.Lookup(ctx, name)
	if child, isDir := node.(store.Dir); isDir {
		return &tracedDir{vfs.Forward{Dir: child}, d.origins}, nil
	}
	return node, err
}

// An originsDir has the local parts and targets of a source, each under its escaped path.
type originsDir struct{ source *Source }

func (d *originsDir) Info() store.Info { return store.Info{} }

func (d *originsDir) Lookup(ctx context.Context, name string) (store.Node, error) {
	path, err := url.PathUnescape(name)
	if err != nil {
		return nil, store.NotFound(name)
	}
	node, err := d.source.opener.find(ctx, location.Location(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, store.NotFound(name)
	}
	return node, err
}

func (d *originsDir) List(ctx context.Context) iter.Seq2[store.Entry, error] {
	paths := slices.Clone(d.source.LocalRoots)
	for _, pattern := range d.source.Patterns {
		if pattern.Folder.IsURL() {
			continue
		}
		matches, err := d.source.opener.match(ctx, pattern)
		if err != nil {
			return store.FailedList(err)
		}
		for _, match := range matches {
			paths = append(paths, string(match))
		}
	}
	for at, err := range d.source.Targets(ctx) {
		if err != nil {
			return store.FailedList(err)
		}
		if !at.IsURL() {
			paths = append(paths, string(at))
		}
	}
	slices.Sort(paths)
	return func(yield func(store.Entry, error) bool) {
		for _, path := range slices.Compact(slices.Clone(paths)) {
			if !yield(store.Entry{Name: url.PathEscape(path)}, nil) {
				return
			}
		}
	}
}
