package source

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
)

// kindsOfDir returns the rows that a directory is offered to. With Zarr metadata at its top it
// is Zarr, and no mark is looked for.
func (c candidate) kindsOfDir(ctx context.Context, dir store.Dir) ([]kind, error) {
	unmarked := slices.DeleteFunc(kinds(), func(k kind) bool { return len(k.marks) > 0 })
	if c.knownPlain {
		return unmarked, nil
	}
	// The directory has just been opened, so whatever it remembers is recent.
	isZarr, err := catalog.HasMetadata(catalog.AcceptRecent(ctx, time.Time{}), dir)
	if isZarr || err != nil {
		return unmarked, err
	}
	marked, err := markedKinds(ctx, dir)
	if err == nil && len(marked) == 0 {
		marked = slices.DeleteFunc(kinds(), func(k kind) bool { return k.claims == nil || !k.claims(ctx, c) })
	}
	return append(marked, unmarked...), err
}

// openInArchive opens the top of an archive as its kind. It looks for marks first, since unlike
// metadata they are found in the archive's index.
func (c candidate) openInArchive(ctx context.Context, top store.Dir) (opened, error) {
	if c.knownPlain {
		return opened{dir: top}, nil
	}
	if result, err := c.openZippedReferences(ctx, top); !errors.Is(err, errOtherKind) {
		return result, err
	}
	if marked, err := IsMarked(ctx, top); err != nil || !marked {
		return opened{dir: top}, nil //nolint:nilerr // a damaged entry fails when it is read
	}
	return c.openAsItsKind(ctx, top)
}

// IsMarked reports whether dir has a file that marks it as a kind of source other than Zarr.
func IsMarked(ctx context.Context, dir store.Dir) (bool, error) {
	marked, err := markedKinds(ctx, dir)
	return len(marked) > 0, err
}

// markedKinds returns the rows that have one of their marks in dir. It asks for all at once.
func markedKinds(ctx context.Context, dir store.Dir) ([]kind, error) {
	var marks []string
	for _, k := range kinds() {
		marks = append(marks, k.marks...)
	}
	failures := parallel.All(marks, func(_ int, mark string) error {
		_, err := store.Stat(ctx, dir, mark)
		return err
	})
	found := map[string]bool{}
	for i, err := range failures {
		// Many servers refuse whatever they do not have.
		if err != nil && !errors.Is(err, store.ErrNotFound) && !errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
		found[marks[i]] = err == nil
	}
	return slices.DeleteFunc(kinds(), func(k kind) bool {
		return !slices.ContainsFunc(k.marks, func(mark string) bool { return found[mark] })
	}), nil
}
