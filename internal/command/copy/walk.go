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

// A listed is a file as its directory lists it.
type listed struct {
	dir       store.Dir
	name, key string
}

// open returns nil for a file that turns out to be absent. A server without
// listings has a whole grid listed, and a file that was really deleted shows in
// the tally.
func (l listed) open(ctx context.Context) (store.File, error) {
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

// scan lists the directory at key. It leaves out zarrfs's own folder, and fails
// if that says that the directory is not whole.
func scan(ctx context.Context, dir store.Dir, key string, file func(listed) error, directory func(store.Dir, string) error) error {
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
			err = file(listed{dir, entry.Name, below})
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
func walkInOrder(ctx context.Context, dir store.Dir, key string, visit func(listed) error) error {
	return scan(ctx, dir, key, visit, func(dir store.Dir, key string) error { return walkInOrder(ctx, dir, key, visit) })
}

// noteDirectory is [Copy.learnAccess] for a directory, which may hold only others.
func (c *Copy) noteDirectory(dir store.Dir) {
	if len(c.source.Source.Locations) == 0 {
		c.options.Dest.Privacy.Restrict(dir.Info().Access)
	}
}

// walk visits many files at once, and lists many directories.
func (c *Copy) walk(ctx context.Context, tree store.Dir, visit func(context.Context, listed, store.File) error) error {
	group, ctx := errgroup.WithContext(ctx)
	start := func(release func(int64), do func() error) {
		group.Go(func() error {
			defer release(1)
			return parallel.Safely(do)
		})
	}
	file := func(l listed) error {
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
		// Waiting here could wait for the directory above.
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
