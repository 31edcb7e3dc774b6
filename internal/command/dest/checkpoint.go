package dest

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/zarrfs/zarrfs/internal/sys/durable"
)

const (
	// checkpointName is a file that holds the identity of the boot that wrote it.
	// Every file that is older has reached the disk.
	checkpointName     = workName + "/checkpoint"
	checkpointInterval = 30 * time.Second
)

// checkpoints bound what a power cut can cost. A process that is killed loses
// nothing, since the kernel has its files. But after the machine itself went
// down, a file that was not flushed may have its name and not its bytes, so
// those that are newer than the last checkpoint are written again.
type checkpoints struct {
	unflushed unflushed
	cancel    context.CancelFunc
	running   sync.WaitGroup

	mu sync.Mutex
	// failure is the first error from a flush. It is kept because the kernel reports a
	// failed write only once.
	failure error
}

// stop ends the periodic checkpoints, and reports whether they were running.
func (c *checkpoints) stop() bool {
	if c.cancel == nil {
		return false
	}
	c.cancel()
	c.running.Wait()
	c.cancel = nil
	return true
}

func (d *directory) sync() error {
	c := &d.checkpoints
	c.mu.Lock()
	defer c.mu.Unlock()
	if paths := c.unflushed.take(); c.failure == nil && len(paths) > 0 {
		c.failure = flush(d.path, paths)
		if c.failure != nil {
			_ = os.Remove(filepath.Join(d.path, d.target.runFile(checkpointName))) // so that a resumed run trusts nothing
		}
	}
	return c.failure
}

// changed notes a change that the next sync must make durable.
func (d *directory) changed(path string) error {
	if full := d.checkpoints.unflushed.add(path); full {
		return d.sync()
	}
	return nil
}

// bootID is empty where the system does not tell.
func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(id)
}

func (d *directory) checkpoint() error {
	// The file is written before the flush, so that its time is earlier than that.
	file, err := createFile(filepath.Join(d.lease.path, d.runID), syscall.O_TRUNC)
	if err != nil {
		return err
	}
	writeBootID := func(file *os.File) error {
		_, err := file.WriteString(bootID())
		return err
	}
	return durable.WriteAtomically(file, writeBootID, func() error {
		if err := d.sync(); err != nil {
			return err
		}
		return d.moveTo(file.Name(), d.target.runFile(checkpointName), durable.Rename)
	})
}

func (d *directory) start(ctx context.Context, m marker, resumed bool) error {
	if d.flushEach {
		return os.MkdirAll(d.stagingFor(m), 0o777)
	}
	if resumed {
		if err := d.recover(ctx); err != nil {
			return err
		}
	}
	if err := d.checkpoint(); err != nil {
		return err
	}
	ctx, d.checkpoints.cancel = context.WithCancel(context.WithoutCancel(ctx))
	d.checkpoints.running.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(checkpointInterval):
				_ = d.checkpoint() // a failure to flush comes back in Finish
			}
		}
	})
	return nil
}

// recover handles the files that are newer than the last checkpoint. If the machine
// has not restarted since, they are queued for the next flush. Otherwise they may be
// incomplete, and are deleted.
func (d *directory) recover(ctx context.Context) error {
	path := filepath.Join(d.path, d.target.runFile(checkpointName))
	var flushed time.Time
	if info, err := os.Stat(path); err == nil {
		flushed = info.ModTime()
	}
	handle := func(file string) error {
		if file == path {
			return nil
		}
		return errors.Join(os.Remove(file), d.changed(file))
	}
	if boot, _ := os.ReadFile(path); len(boot) > 0 && string(boot) == bootID() {
		handle = d.changed // the kernel still has them, or knows that it failed to write them
	}
	for entry, err := range d.target.entries(ctx, d) {
		if err == nil {
			err = filesSince(ctx, filepath.Join(d.path, entry.Name), flushed, handle)
		}
		if err != nil {
			return err
		}
	}
	return filesSince(ctx, filepath.Dir(path), flushed, handle)
}

func filesSince(ctx context.Context, top string, since time.Time, visit func(path string) error) error {
	return filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil || entry.IsDir() {
			return errors.Join(err, ctx.Err())
		}
		info, err := entry.Info()
		if err != nil || info.ModTime().Before(since) {
			return err
		}
		return visit(path)
	})
}
