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
	"sync/atomic"
	"syscall"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/sys/durable"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/local"
)

// stagingName is the directory in [store.WorkFolder] where files are until they are whole.
const stagingName = "partial"

// A directory is a local DEST. It reads as empty while it does not exist.
//
// An fsync for each of a million chunks would take hours, so unless
// flushEach is set it flushes them together: see [checkpoints].
type directory struct {
	store.Dir
	target Target
	path   string
	// flushEach makes every write durable before it returns.
	flushEach bool
	access    accessRule

	// joined is set in a process that has joined a shared run, to that run's staging
	// directory. Replacing DEST deletes it, so a part that is still running can store
	// nothing more.
	joined string

	runID       string
	staged      atomic.Int64
	lock        *os.File
	lease       *lease // nil in a process that has joined a run
	checkpoints checkpoints
}

func openDirectory(target Target, options Options) (storage, error) {
	path := string(target.folder())
	dir, err := openLocal(path)
	return &directory{Dir: dir, target: target, path: path, flushEach: options.Shared, access: accessRuleFor(target, options), runID: rand.Text()}, err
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

func (d *directory) staging() string { return filepath.Join(d.path, d.target.runFile(stagingName)) }

func (d *directory) stagingFor(m marker) string {
	return filepath.Join(d.path, d.target.runFile(workName), fmt.Sprintf("%s-%x", stagingName, m.Run))
}

func (d *directory) claim(ctx context.Context) (err error) {
	if err := d.makeDirectory(d.target.runFile(stagingName)); err != nil {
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

func (d *directory) join(_ context.Context, m marker) error {
	d.joined = d.stagingFor(m)
	return nil
}

// checkNoParts has nothing to do, since clearing DEST takes from each part the
// directory in which it stages its files.
func (*directory) checkNoParts(context.Context) error { return nil }

// tryLock takes a flock, which ends with the process. Where the filesystem supports
// that, it decides at once which of two runs goes on. Elsewhere the [lease] decides.
func tryLock(file *os.File, location string) error {
	if errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		return errBusy(location)
	}
	return nil
}

func (d *directory) release(unfinished bool) {
	// The run may be resumed on another machine, which trusts only what was flushed.
	if d.checkpoints.stop() && unfinished && d.sync() == nil {
		_ = d.checkpoint() // if this fails, a resumed run only writes more again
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

// Lookup also finds [store.WorkFolder], which a store hides.
func (d *directory) Lookup(ctx context.Context, name string) (store.Node, error) {
	if name != store.WorkFolder {
		return d.Dir.Lookup(ctx, name)
	}
	folder, err := new(local.FS).OpenDir(filepath.Join(d.path, store.WorkFolder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, store.NotFound(name)
	}
	return folder, err
}

func (d *directory) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	return store.Fetch(ctx, d.Dir, key, r)
}

// Put gives write a [durable.File], in which it may leave holes. The only condition
// that it supports is that the key is absent.
func (d *directory) Put(_ context.Context, key string, c store.Condition, write func(io.Writer) error) error {
	if c.Version != "" {
		return errNoCondition(key)
	}
	rename := durable.Rename
	if c.Absent {
		rename = durable.RenameNew
	}
	flush := d.flushEach || key == d.target.runFile(markerName)
	folder, err := d.privateStaging()
	if err != nil {
		return d.explain(err)
	}
	file, err := createFile(filepath.Join(folder, d.runID+strconv.FormatInt(d.staged.Add(1), 36)), syscall.O_EXCL)
	if err != nil {
		return d.explain(err)
	}
	err = durable.WriteAtomically(file, d.filler(key, flush, write), func() error { return d.moveTo(file.Name(), key, rename) })
	if c.Absent && errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s: %w", key, store.ErrConflict)
	}
	if err != nil {
		return d.explain(err)
	}
	return d.settle(key, flush)
}

func errNoCondition(key string) error {
	return fmt.Errorf("%s: this condition on a destination is an %w", key, errors.ErrUnsupported)
}

// filler returns a function that writes a file, gives it the mode of key, and
// either flushes it or lets the disk start on it.
func (d *directory) filler(key string, flush bool, write func(io.Writer) error) func(*os.File) error {
	return func(file *os.File) error {
		if err := write(file); err != nil {
			return err
		}
		if err := restrict(file.Name(), d.access(key, false)); err != nil {
			return err
		}
		if flush {
			return file.Sync()
		}
		startFlush(int(file.Fd()))
		return nil
	}
}

// privateStaging returns the directory, closed to other users, in which files are
// written before they are renamed into DEST.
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
func (d *directory) checkOwned(context.Context) error {
	if d.joined != "" {
		if _, err := os.Stat(d.joined); errors.Is(err, fs.ErrNotExist) {
			return errSuperseded(d.target.Location)
		}
	} else if d.lease != nil {
		if _, err := os.Stat(d.lease.path); errors.Is(err, fs.ErrNotExist) {
			return errTakenOver(d.target.Location)
		}
	}
	return nil
}

// explain returns err, unless another run has taken DEST over. That is then the real
// cause, and is returned instead.
func (d *directory) explain(err error) error { return cmp.Or(d.checkOwned(context.Background()), err) }

func (d *directory) putResumable(key string, keep bool, write func(io.Writer) error) error {
	work := filepath.Join(d.path, d.target.runFile(workName))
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
	file, err := createFile(partial, flags)
	if err != nil {
		return d.explain(err)
	}
	// Unlike in Put, what was written stays after a failure, for the next attempt.
	done := d.checkpoints.unflushed.grow(partial)
	err = durable.Fill(file, d.filler(key, d.flushEach, write))
	done()
	if err := d.explain(err); err != nil {
		return err
	}
	if err := d.moveTo(partial, key, durable.Rename); err != nil {
		return err
	}
	return d.settle(key, d.flushEach)
}

// Delete supports no condition.
func (d *directory) Delete(_ context.Context, key string, c store.Condition) error {
	if c != (store.Condition{}) {
		return errNoCondition(key)
	}
	err := os.Remove(filepath.Join(d.path, key))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return d.settle(key, d.flushEach)
}

// settle makes a change to the name of key durable, now or at the next checkpoint.
func (d *directory) settle(key string, now bool) error {
	path := filepath.Join(d.path, key)
	if !now {
		return d.changed(path)
	}
	for path != d.path {
		path = filepath.Dir(path)
		if err := durable.Sync(path); err != nil {
			return err
		}
	}
	return nil
}

// createFile avoids [os.OpenFile], which spends system calls on trying to poll the file.
func createFile(path string, flags int) (*os.File, error) {
	fd, err := syscall.Open(path, syscall.O_RDWR|syscall.O_CREAT|syscall.O_CLOEXEC|flags, 0o666)
	if err != nil {
		return nil, &fs.PathError{Op: "create", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// moveTo gives a file the name of key, and makes the directories on the way.
func (d *directory) moveTo(from, key string, rename func(from, to string) error) error {
	to := filepath.Join(d.path, key)
	if err := rename(from, to); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := d.makeDirectory(catalog.Parent(key)); err != nil {
		return err
	}
	return rename(from, to)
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
	return restrict(path, access) // the new directory's group may differ from the source's
}
