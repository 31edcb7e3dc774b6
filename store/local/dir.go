// Package local shows directories of this machine as stores.
//
// Symbolic links are followed. A link that leads nowhere is a failure, not an
// absent key: it usually stands for data that is offline. So is a link that
// loops back to a directory above it.
//
// Directories are [store.Writer]s. The names .zarrfs-tmp-* and .zarrfs-lock-*
// belong to writers and are not shown, and nor are the names under which NFS and
// FUSE hide a deleted file that is still open. The folder .zarrfs, which holds
// zarrfs's own records, is neither listed nor looked up, but a key in it can be
// fetched.
//
// A file that is rewritten keeps its permissions and group. New files and
// directories take those of their neighbours, less the umask.
package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/internal/coarse"
)

// An FS opens local paths. All nodes share a bounded set of open descriptors.
// The zero FS is ready for use.
type FS struct {
	// Observe, unless nil, hears of each directory and file that is found, with
	// the path that was opened to reach it. Any goroutine may call it.
	Observe func(root, path string, access store.Access)

	clock       coarse.Clock
	filesystems sync.Map // of *filesystem, by device
}

// Open returns the directory or regular file at path. If there is none, the
// error matches [fs.ErrNotExist] and not [store.ErrNotFound].
func (f *FS) Open(path string) (store.Node, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	top, status, err := openRoot(f, path)
	if err != nil {
		return nil, err
	}
	return top.node(path, status)
}

// OpenDir is [FS.Open] for a path that must be a directory.
func (f *FS) OpenDir(path string) (store.Dir, error) {
	node, err := f.Open(path)
	if err != nil {
		return nil, err
	}
	if found, ok := node.(store.Dir); ok {
		return found, nil
	}
	return nil, fmt.Errorf("%s is not a directory", path)
}

func (r *root) node(path string, status status) (store.Node, error) {
	if r.fs.Observe != nil {
		r.fs.Observe(r.path, path, status.access)
	}
	switch status.kind {
	case unix.S_IFDIR:
		if err := r.checkNoLoop(path); err != nil {
			return nil, err
		}
		return &dir{root: r, path: path, status: status}, nil
	case unix.S_IFREG:
		return r.file(path, r.stable(status))
	}
	return nil, fmt.Errorf("%s is neither a regular file nor a directory", path)
}

func (r *root) lookup(ctx context.Context, path string) (store.Node, error) {
	if err := r.filesystem.beginRequest(ctx); err != nil {
		return nil, err
	}
	status, err := stat(path)
	r.filesystem.endRequest()
	if err != nil {
		return nil, r.classify(path, err)
	}
	return r.node(path, status)
}

// classify turns the error of reaching path into [store.ErrNotFound] if the
// key is truly absent.
func (r *root) classify(path string, err error) error {
	if !isMissing(err) {
		return err
	}
	if err := r.present(); err != nil {
		return err
	}
	for at := path; len(at) > len(r.path); at = filepath.Dir(at) {
		info, linkErr := os.Lstat(at)
		if linkErr != nil {
			continue
		}
		if info.Mode()&fs.ModeSymlink != 0 {
			if _, targetErr := stat(at); targetErr != nil {
				return fmt.Errorf("broken symbolic link: %w", targetErr)
			}
		}
		break
	}
	return store.NotFound(path)
}

func isMissing(err error) bool {
	return errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ENOTDIR)
}

type dir struct {
	root   *root
	path   string
	status status
}

var (
	_ vfs.DirWriter    = (*dir)(nil)
	_ vfs.WriteChecker = (*dir)(nil)
)

func (d *dir) Info() store.Info { return d.status.info() }

func (d *dir) Lookup(ctx context.Context, name string) (store.Node, error) {
	if !store.ValidName(name) || isUnlisted(name) {
		return nil, store.NotFound(name)
	}
	return d.root.lookup(ctx, filepath.Join(d.path, name))
}

func (d *dir) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	if !isFetchable(key) {
		return nil, nil, store.NotFound(key)
	}
	path := filepath.Join(d.path, key)
	status, err := stat(path)
	if err != nil {
		return nil, nil, d.classifyFetch(key, path, err)
	}
	node, err := d.root.node(path, status)
	if err != nil {
		return nil, nil, err
	}
	found, ok := node.(store.File)
	if !ok {
		return nil, nil, store.DirectoryAt(key)
	}
	data, err := store.ReadRange(ctx, found, r)
	return found, data, err
}

// classifyFetch is [root.classify] for a key of several names, one of which may
// be a file where a directory should be.
func (d *dir) classifyFetch(key, path string, statErr error) error {
	err := d.root.classify(path, statErr)
	if !errors.Is(statErr, syscall.ENOTDIR) || !errors.Is(err, store.ErrNotFound) {
		return err
	}
	for above := filepath.Dir(key); above != "."; above = filepath.Dir(above) {
		if found, err := stat(filepath.Join(d.path, above)); err == nil && found.kind != unix.S_IFDIR {
			return store.FileAt(above, key)
		}
	}
	return err
}

// LocalPath implements [vfs.DirWriter].
func (d *dir) LocalPath() string { return d.path }

func (d *dir) List(context.Context) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		if err := d.list(yield); err != nil {
			yield(store.Entry{}, err)
		}
	}
}

func (d *dir) list(yield func(store.Entry, error) bool) error {
	const batch = 512
	handle, err := os.Open(d.path)
	if err != nil {
		return d.root.classify(d.path, err)
	}
	defer handle.Close()
	for {
		entries, err := handle.ReadDir(batch)
		for _, entry := range entries {
			if !isUnlisted(entry.Name()) && !yield(store.Entry{Name: entry.Name(), IsDir: d.leadsToDir(entry)}, nil) {
				return nil
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (d *dir) leadsToDir(entry fs.DirEntry) bool {
	if entry.Type()&fs.ModeSymlink == 0 {
		return entry.IsDir()
	}
	target, err := stat(filepath.Join(d.path, entry.Name()))
	return err == nil && target.kind == unix.S_IFDIR
}
