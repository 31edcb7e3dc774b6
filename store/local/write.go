package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/sys/durable"
	"github.com/zarrfs/zarrfs/internal/sys/owner"
	"github.com/zarrfs/zarrfs/store"
)

// Put implements [store.Writer]. The writer that it hands out is an [*os.File].
// A symbolic link at key is replaced, and one on the way to it is followed only
// within the store.
func (d *dir) Put(ctx context.Context, key string, c store.Condition, write func(io.Writer) error) error {
	path := filepath.Join(d.path, key)
	if c != (store.Condition{}) {
		return d.root.putIf(ctx, path, c, write)
	}
	temporary := filepath.Join(filepath.Dir(path), temporaryPrefix+owner.NewName())
	var file *os.File
	err := d.root.createIn(path, func() (err error) {
		file, err = d.root.permissionsForFile(path).createFile(temporary)
		return err
	})
	if err != nil {
		return err
	}
	err = durable.WriteAtomically(file, filler(ctx, write), func() error {
		return openFiles.whileClosed(path, func() error { return durable.Rename(temporary, path) })
	})
	if err != nil {
		return err
	}
	return durable.Sync(filepath.Dir(path))
}

// Delete implements [store.Writer]. It leaves directories in place.
func (d *dir) Delete(ctx context.Context, key string, c store.Condition) error {
	path := filepath.Join(d.path, key)
	err := d.root.reach(path, false)
	switch {
	case err != nil:
	case c.Version != "":
		return d.root.deleteIf(ctx, path, c)
	case c.Absent:
		return d.root.check(path, c)
	default:
		err = openFiles.whileClosed(path, func() error { return pathError("delete", path, syscall.Unlink(path)) })
	}
	if err == nil {
		return durable.Sync(filepath.Dir(path))
	}
	err = d.root.classify(path, err)
	if errors.Is(err, store.ErrNotFound) {
		return conflictUnless(c.Holds(""), path)
	}
	return err
}

// CheckWritable implements [vfs.WriteChecker]. It fails if the store is gone, or
// if the way to key leads out of it.
func (d *dir) CheckWritable(_ context.Context, key string) error {
	if key == "" {
		return d.root.present()
	}
	path := filepath.Join(d.path, key)
	err := d.root.classify(path, d.root.reach(path, false))
	if errors.Is(err, store.ErrNotFound) {
		return nil // a write makes the missing directories
	}
	return err
}

// MakeDir implements [vfs.DirWriter].
func (d *dir) MakeDir(_ context.Context, key string) error {
	return d.root.reach(filepath.Join(d.path, key, "child"), true)
}

// RemoveDir implements [vfs.DirWriter].
func (d *dir) RemoveDir(ctx context.Context, key string) error {
	path := filepath.Join(d.path, key)
	if path == d.root.path {
		return pathError("remove", path, syscall.EBUSY)
	}
	err := d.root.reach(path, false)
	if err == nil {
		removeLeftovers(path, nil)
		err = removeDir(ctx, path)
	}
	if err == nil {
		return durable.Sync(filepath.Dir(path))
	}
	if errors.Is(err, syscall.ENOENT) {
		return nil
	}
	return err
}

// RenameDir implements [vfs.DirWriter].
func (d *dir) RenameDir(_ context.Context, from, to string) error {
	from, to = filepath.Join(d.path, from), filepath.Join(d.path, to)
	if err := errors.Join(d.root.reach(from, false), d.root.reach(to, true)); err != nil {
		return err
	}
	if err := durable.Rename(from, to); err != nil {
		return err
	}
	return errors.Join(durable.Sync(filepath.Dir(to)), durable.Sync(filepath.Dir(from)))
}

// createIn makes the directories above path and then calls create, again if
// someone has removed an empty one in between.
func (r *root) createIn(path string, create func() error) (err error) {
	for range 5 {
		if err = r.reach(path, true); err == nil {
			err = create()
		}
		if !errors.Is(err, syscall.ENOENT) {
			break
		}
	}
	return err
}

// reach checks that the directories above path exist and lie within the store. With
// makeMissing it makes those that do not exist.
func (r *root) reach(path string, makeMissing bool) error {
	if err := r.present(); err != nil {
		return err
	}
	at := r.path
	for name := range strings.SplitSeq(strings.TrimPrefix(filepath.Dir(path), r.path), "/") {
		if name == "" {
			continue
		}
		parent := at
		at = filepath.Join(at, name)
		info, err := os.Lstat(at)
		switch {
		case errors.Is(err, syscall.ENOENT) && makeMissing:
			if err = makeDir(at); err == nil || errors.Is(err, fs.ErrExist) {
				err = durable.Sync(parent)
			}
		case err == nil && info.Mode()&fs.ModeSymlink != 0:
			err = r.confine(at)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// confine fails if a symbolic link leads out of the store.
func (r *root) confine(link string) error {
	top, topErr := filepath.EvalSymlinks(r.path)
	target, err := filepath.EvalSymlinks(link)
	if err := errors.Join(topErr, err); err != nil {
		return fmt.Errorf("broken symbolic link: %w", err)
	}
	if !location.Location(top).Contains(location.Location(target)) {
		return fmt.Errorf("%s is a link that leads out of the store; to write there, name %s itself: %w", link, target, fs.ErrPermission)
	}
	return nil
}

// makeDir makes a directory that has the right permissions from the moment it has its name.
func makeDir(path string) error {
	parent := filepath.Dir(path)
	p := permissionsForDirIn(parent)
	if p.isPublic() {
		return p.createDir(path)
	}
	temporary := filepath.Join(parent, temporaryPrefix+owner.NewName())
	if err := p.createDir(temporary); err != nil {
		return err
	}
	err := durable.Rename(temporary, path)
	if err != nil {
		_ = syscall.Rmdir(temporary)
	}
	return err
}

// filler returns a function that writes a file and flushes it.
func filler(ctx context.Context, write func(io.Writer) error) func(*os.File) error {
	return func(file *os.File) error {
		if err := cmp.Or(write(file), ctx.Err()); err != nil {
			return err
		}
		// Inode numbers are reused and the kernel's clock is coarse, which could
		// give this file the version of an earlier one.
		_ = os.Chtimes(file.Name(), time.Time{}, time.Now())
		return file.Sync()
	}
}

func pathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}
