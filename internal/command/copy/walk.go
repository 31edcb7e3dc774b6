package copy

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/zarrfs/zarrfs/internal/command/dest"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
)

// A listedFile is a file that a directory has listed, and that has not been looked up
// yet.
type listedFile struct {
	dir       store.Dir
	name, key string
}

// open returns nil for a file that turns out to be absent. That is normal for a server
// without listings, for which every key of the chunk grid is listed. A file that was
// really deleted is noticed by [fileCount.checkSame].
func (l listedFile) open(ctx context.Context) (store.File, error) {
	node, err := l.dir.Lookup(ctx, l.name)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	file, ok := node.(store.File)
	if err == nil && !ok {
		err = store.ErrChanged
	}
	if err != nil {
		return nil, errRead(l.key, err)
	}
	return file, nil
}

func errRead(key string, err error) error {
	return fmt.Errorf("cannot read %s: %w", key, store.Required(err))
}

// scan lists the directory at key, and calls file or directory for each entry. It
// skips zarrfs's work folder, and fails if that marks the directory as unfinished.
func scan(ctx context.Context, dir store.Dir, key string, file func(listedFile) error, directory func(store.Dir, string) error) error {
	for entry, err := range dir.List(ctx) {
		if err != nil {
			return fmt.Errorf("cannot list %s: %w", cmp.Or(key, "the source"), store.Required(err))
		}
		switch below := store.Join(key, entry.Name); {
		case !store.ValidName(entry.Name):
			err = fmt.Errorf("%q is not a valid key", below)
		case entry.Name == store.WorkFolder:
			err = dest.CheckFinished(ctx, dir, cmp.Or(key, "the source"))
		case !entry.IsDir:
			err = file(listedFile{dir, entry.Name, below})
		default:
			child, lookupErr := store.ResolveDir(ctx, dir, entry.Name)
			if lookupErr != nil {
				return errRead(below, lookupErr)
			}
			err = directory(child, below)
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// walkInOrder visits the files one at a time, in the same order each time.
func walkInOrder(ctx context.Context, dir store.Dir, key string, visit func(listedFile) error) error {
	return scan(ctx, dir, key, visit, func(dir store.Dir, key string) error { return walkInOrder(ctx, dir, key, visit) })
}

// noteDirectory is [Copy.learnAccess] for a directory. A directory's permissions count
// even if it holds no files of its own.
func (c *Copy) noteDirectory(dir store.Dir) {
	if len(c.source.Source.Locations) == 0 {
		c.options.Dest.Privacy.Restrict(dir.Info().Access)
	}
}

// walk visits many files at once, and lists many directories.
func (c *Copy) walk(ctx context.Context, tree store.Dir, visit func(context.Context, listedFile, store.File) error) error {
	group, ctx := errgroup.WithContext(ctx)
	start := func(release func(int64), do func() error) {
		group.Go(func() error {
			defer release(1)
			return parallel.Safely(do)
		})
	}
	file := func(l listedFile) error {
		if err := c.files.Acquire(ctx, 1); err != nil {
			return err
		}
		start(c.files.Release, func() error {
			file, err := l.open(ctx)
			if file == nil {
				return err
			}
			return visit(ctx, l, file)
		})
		return nil
	}
	var directory func(store.Dir, string) error
	directory = func(dir store.Dir, key string) error {
		c.noteDirectory(dir)
		// Without a free slot, scan in this goroutine. Waiting for one could deadlock, since
		// the parent directories hold them.
		if !c.directories.TryAcquire(1) {
			return scan(ctx, dir, key, file, directory)
		}
		start(c.directories.Release, func() error { return scan(ctx, dir, key, file, directory) })
		return nil
	}
	c.noteDirectory(tree)
	start(func(int64) {}, func() error { return scan(ctx, tree, "", file, directory) })
	return group.Wait()
}
