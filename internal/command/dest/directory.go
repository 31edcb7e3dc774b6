package dest

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/sys/durable"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/local"
)

// stagingName is the directory in [Folder] where files are until they are whole.
const stagingName = "partial"

// A directory is a local place, which is empty while it does not exist.
//
// An fsync for each of a million chunks would take hours, so unless it is
// durable it flushes them together: see [checkpoints].
type directory struct {
	store.Dir
	target  Target
	path    string
	durable bool
	access  accessRule

	// joined, in a process that has joined a run, is where that run's files are
	// staged. It goes when DEST is replaced, after which a straggler stores nothing.
	joined string

	runID       string
	staged      atomic.Int64
	conditional sync.Mutex
	lock        *os.File
	lease       *lease // nil in a process that has joined a run
	checkpoints checkpoints
}

func openDirectory(target Target, options Options) (place, error) {
	path := string(target.folder())
	dir, err := openLocal(path)
	return &directory{Dir: dir, target: target, path: path, durable: options.Shared, access: accessRuleFor(target, options), runID: rand.Text()}, err
}

// openLocal returns the directory at path, which need not exist.
func openLocal(path string) (store.Dir, error) {
	above, key := path, ""
	info, err := os.Stat(above)
	for errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Lstat(above); err == nil {
			return nil, fmt.Errorf("%s is a symbolic link that leads nowhere", above)
		}
		above, key = filepath.Dir(above), store.Join(filepath.Base(above), key)
		info, err = os.Stat(above)
	}
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return nil, advise("even --overwrite does not replace that with a directory", "%s already exists and is a file", above)
	}
	top, err := new(local.FS).OpenDir(above)
	return store.Sub(top, key), err
}

func (d *directory) staging() string { return filepath.Join(d.path, d.target.own(stagingName)) }

func (d *directory) stagingFor(m marker) string {
	return filepath.Join(d.path, d.target.own(workName), fmt.Sprintf("%s-%x", stagingName, m.Run))
}

func (d *directory) claim(ctx context.Context) (err error) {
	if err := d.makeDirectory(d.target.own(stagingName)); err != nil {
		return err
	}
	if d.lock, err = os.Open(d.staging()); err != nil {
		return err
	}
	if err := tryLock(d.lock, string(d.target.Location)); err != nil {
		return err
	}
	if d.lease, err = takeLease(ctx, d.staging()); errors.Is(err, errLeaseHeld) {
		return errBusy(string(d.target.Location))
	}
	return err
}

// tryLock takes a lock that ends with the process. Where it works, it settles at
// once which of two runs goes on. Elsewhere that is left to the [lease].
func tryLock(file *os.File, location string) error {
	if errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		return errBusy(location)
	}
	return nil
}

func (d *directory) release(unfinished bool) {
	// The run may be resumed on another machine, which trusts only what was flushed.
	if d.checkpoints.stop() && unfinished && d.sync() == nil {
		_ = d.checkpoint() // without it more is written again
	}
	if d.lease != nil {
		d.lease.release()
	}
	if d.lock != nil {
		_ = d.lock.Close() // read-only
	}
}

func (d *directory) removeAll(_ context.Context, entry store.Entry, parent string) error {
	path := filepath.Join(d.path, parent, entry.Name)
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	return d.changed(path)
}

// Lookup also finds [Folder], which a store hides.
func (d *directory) Lookup(ctx context.Context, name string) (store.Node, error) {
	if name != Folder {
		return d.Dir.Lookup(ctx, name)
	}
	folder, err := new(local.FS).OpenDir(filepath.Join(d.path, Folder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, store.NotFound(name)
	}
	return folder, err
}

func (d *directory) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	return store.Fetch(ctx, d.Dir, key, r)
}

// Put gives write an [*os.File], in which it may leave holes.
func (d *directory) Put(ctx context.Context, key string, c store.Condition, write func(io.Writer) error) error {
	folder, err := d.privateStaging()
	if err != nil {
		return d.explain(err)
	}
	staged := filepath.Join(folder, d.runID+strconv.FormatInt(d.staged.Add(1), 36))
	durable := d.durable || key == d.target.own(markerName)
	err = writeFile(staged, syscall.O_EXCL, durable, d.restricting(staged, key, write))
	if err == nil {
		err = d.change(ctx, key, c, durable, func(string) error { return d.moveTo(staged, key) })
	}
	if err != nil {
		_ = os.Remove(staged) // or else Finish does
		return d.explain(err)
	}
	return nil
}

// restricting returns a write that ends by giving the file at path the mode of key.
func (d *directory) restricting(path, key string, write func(io.Writer) error) func(io.Writer) error {
	return func(w io.Writer) error {
		if err := write(w); err != nil {
			return err
		}
		return restrict(path, d.access(key, false))
	}
}

// privateStaging returns where files are, closed to other users, until they are whole.
func (d *directory) privateStaging() (string, error) {
	switch {
	case d.joined != "":
		return makePrivate(d.joined)
	case d.lease == nil:
		return "", fmt.Errorf("%s: %w", d.target.Location, store.ErrReadOnly)
	}
	return d.lease.path, nil
}

// makePrivate returns this user's own directory in parent.
func makePrivate(parent string) (string, error) {
	path := filepath.Join(parent, "user-"+strconv.Itoa(os.Geteuid()))
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return path, nil
}

// checkOwned returns an error if another run has taken DEST from this one.
func (d *directory) checkOwned() error {
	if d.joined != "" {
		if _, err := os.Stat(d.joined); errors.Is(err, fs.ErrNotExist) {
			return errSuperseded(d.target.Location)
		}
	} else if d.lease != nil {
		if _, err := os.Stat(d.lease.path); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("another zarrfs has taken over %s, or it was deleted, while this one was writing it", d.target.Location)
		}
	}
	return nil
}

// explain replaces the error of a write with its cause, if that is another run.
func (d *directory) explain(err error) error { return cmp.Or(d.checkOwned(), err) }

func (d *directory) putResumable(ctx context.Context, key string, keep bool, write func(io.Writer) error) error {
	work := filepath.Join(d.path, d.target.own(workName))
	folder, err := makePrivate(work)
	if err != nil {
		return d.explain(err)
	}
	name := fmt.Sprintf("%x", sha256.Sum256([]byte(key)))
	partial := filepath.Join(folder, name)
	flags := syscall.O_TRUNC
	if keep {
		flags = 0
		_ = os.Rename(filepath.Join(work, name), partial) // where an earlier release left it, if at all
	}
	done := d.checkpoints.unflushed.grow(partial)
	err = writeFile(partial, flags, d.durable, d.restricting(partial, key, write))
	done()
	if err = d.explain(err); err != nil {
		return err
	}
	return d.change(ctx, key, store.Condition{}, d.durable, func(string) error { return d.moveTo(partial, key) })
}

func (d *directory) Delete(ctx context.Context, key string, c store.Condition) error {
	err := d.change(ctx, key, c, d.durable, os.Remove)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// change applies a change to the path of key. A condition binds this process only.
func (d *directory) change(ctx context.Context, key string, c store.Condition, atOnce bool, apply func(path string) error) error {
	if c != (store.Condition{}) {
		d.conditional.Lock()
		defer d.conditional.Unlock()
		var version string
		if file, err := store.Stat(ctx, d.Dir, key); err == nil {
			version = file.Info().Version
		} else if !errors.Is(err, store.ErrNotFound) {
			return err
		}
		if !c.Holds(version) {
			return fmt.Errorf("%s: %w", key, store.ErrConflict)
		}
	}
	path := filepath.Join(d.path, key)
	err := apply(path)
	if err == nil && !atOnce {
		return d.changed(path)
	}
	for err == nil && atOnce && path != d.path {
		path = filepath.Dir(path)
		err = durable.Sync(path)
	}
	return err
}

func writeFile(path string, flags int, atOnce bool, write func(io.Writer) error) error {
	// os.OpenFile would spend system calls on trying to poll the file.
	fd, err := syscall.Open(path, syscall.O_RDWR|syscall.O_CREAT|syscall.O_CLOEXEC|flags, 0o666)
	if err != nil {
		return &fs.PathError{Op: "create", Path: path, Err: err}
	}
	file := os.NewFile(uintptr(fd), path)
	if err = write(file); err == nil && atOnce {
		err = file.Sync()
	} else if err == nil {
		startFlush(fd)
	}
	return errors.Join(err, file.Close())
}

func (d *directory) moveTo(from, key string) error {
	to := filepath.Join(d.path, key)
	err := syscall.Rename(from, to) // os.Rename adds a stat
	if errors.Is(err, fs.ErrNotExist) {
		if err = d.makeDirectory(catalog.Parent(key)); err == nil {
			err = syscall.Rename(from, to)
		}
	}
	if err != nil {
		return &fs.PathError{Op: "write", Path: to, Err: err}
	}
	return nil
}

// makeDirectory makes the directory at key and those above it, each no more open
// than its source.
func (d *directory) makeDirectory(key string) error {
	path, access := filepath.Join(d.path, key), d.access(key, true)
	mode := access.Limit(0o777, access.Group)
	err := os.Mkdir(path, mode)
	if errors.Is(err, fs.ErrNotExist) {
		if key == "" {
			err = os.MkdirAll(filepath.Dir(path), 0o777)
		} else {
			err = d.makeDirectory(catalog.Parent(key))
		}
		if err == nil {
			err = os.Mkdir(path, mode)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return restrict(path, access) // its group may not be the source's
}
