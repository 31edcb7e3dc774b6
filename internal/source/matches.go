package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// patternOf is [location.Location.AsPattern], except that a local path which exists stands for itself.
func (o *opener) patternOf(ctx context.Context, at location.Location) location.Pattern {
	pattern := at.AsPattern()
	if len(pattern.Names) > 0 && !at.IsURL() {
		if _, err := o.find(ctx, at); err == nil {
			return location.Pattern{Folder: at}
		}
	}
	return pattern
}

// match returns the locations that a pattern names now, in the natural order of their names.
func (o *opener) match(ctx context.Context, pattern location.Pattern) ([]location.Location, error) {
	if len(pattern.Names) == 0 {
		return []location.Location{pattern.Folder}, nil
	}
	found, err := o.matchBelow(ctx, pattern.Folder, pattern.Names, 0)
	if err == nil && len(found) == 0 {
		err = errors.New("nothing matches this pattern")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", pattern, err)
	}
	sortNaturally(found)
	return slices.Compact(found), nil
}

func sortNaturally(locations []location.Location) {
	slices.SortFunc(locations, func(a, b location.Location) int { return location.CompareNames(string(a), string(b)) })
}

func (o *opener) matchBelow(ctx context.Context, folder location.Location, parts []string, depth int) (found []location.Location, _ error) {
	if len(parts) == 0 {
		return []location.Location{folder}, nil
	}
	if depth > catalog.MaxDepth {
		return nil, fmt.Errorf("folders nest deeper than the limit of %d", catalog.MaxDepth)
	}
	entries, err := o.list(ctx, folder)
	if err != nil {
		return nil, err
	}
	part, rest := parts[0], parts[1:]
	if part == "**" {
		if depth > 0 && slices.ContainsFunc(entries, func(e store.Entry) bool { return meta.IsNodeKey(e.Name) }) {
			return nil, nil // the search does not go into stores
		}
		if found, err = o.matchBelow(ctx, folder, rest, depth); err != nil {
			return nil, err
		}
		part, rest = "*", parts
	} else if at := slices.IndexFunc(entries, func(e store.Entry) bool { return e.Name == part }); at >= 0 {
		entries = entries[at : at+1] // a name that only looks like a pattern stands for itself
	}
	entries = slices.DeleteFunc(entries, func(e store.Entry) bool {
		return !location.MatchName(part, e.Name) || meta.IsDocument(e.Name) || len(rest) > 0 && !e.IsDir
	})
	var mu sync.Mutex
	err = parallel.Slice(ctx, parallel.Requests, entries, func(ctx context.Context, e store.Entry) error {
		below, err := o.matchBelow(ctx, folder.Join(e.Name), rest, depth+1)
		mu.Lock()
		defer mu.Unlock()
		found = append(found, below...)
		return err
	})
	return found, err
}

// isFolderOfStores reports whether at is a directory that is no store itself.
func (o *opener) isFolderOfStores(ctx context.Context, at location.Location) (bool, error) {
	if at.IsZarr() || NamesFile(at) {
		return false, nil // which saves a long list its requests
	}
	node, err := o.find(ctx, at)
	dir, isDir := node.(store.Dir)
	if !isDir {
		return false, err
	}
	top, err := catalog.Read(ctx, dir)
	if err != nil || top.Key != "" {
		return false, err
	}
	marked, err := IsMarked(ctx, dir)
	return err == nil && !marked, err
}

func (o *opener) list(ctx context.Context, folder location.Location) (entries []store.Entry, _ error) {
	node, err := o.find(ctx, folder.AsFolder())
	if err != nil {
		return nil, err
	}
	dir, isDir := node.(store.Dir)
	if !isDir {
		return nil, fmt.Errorf("%s is no folder: %w", folder, fs.ErrInvalid)
	}
	for entry, err := range dir.List(ctx) {
		if errors.Is(err, store.ErrUnlistable) {
			return nil, fmt.Errorf("%w; name each source under \"concat\" in a layout file", err)
		}
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}
