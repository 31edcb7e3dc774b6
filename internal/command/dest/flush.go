package dest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/zarrfs/zarrfs/internal/sys/durable"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
)

const (
	// maxUnflushed bounds the memory of the list of files that await a flush.
	maxUnflushed  = 1 << 15
	flushesAtOnce = 16
)

// unflushed lists the changes that may not have reached the disk.
type unflushed struct {
	mu    sync.Mutex
	paths []string
	// growing are the files that are still being written, and need every flush.
	growing map[string]bool
}

// add records a changed path, and reports whether the list is now full.
func (u *unflushed) add(path string) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.paths = append(u.paths, path)
	return len(u.paths) >= maxUnflushed
}

// grow includes the file at path in every flush until done is called, and in one more
// after that.
func (u *unflushed) grow(path string) (done func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.growing == nil {
		u.growing = map[string]bool{}
	}
	u.growing[path] = true
	return func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		delete(u.growing, path)
		u.paths = append(u.paths, path)
	}
}

func (u *unflushed) take() []string {
	u.mu.Lock()
	defer u.mu.Unlock()
	paths := slices.AppendSeq(u.paths, maps.Keys(u.growing))
	u.paths = nil
	return paths
}

// flush makes the changes to paths, which lie in top, durable.
//
// One syncfs writes many small files far faster than an fsync for each. But it
// reports no failure before Linux 5.8, and does nothing on FUSE, so each file is
// asked afterwards. That costs little once the file is clean.
func flush(top string, paths []string) error {
	complete, err := syncFilesystem(top)
	if err != nil {
		return err
	}
	confirm := checkWriteback
	if !complete {
		confirm, paths = durable.Sync, withDirectories(top, paths)
	}
	err = parallel.Slice(context.Background(), flushesAtOnce, paths, func(_ context.Context, path string) error {
		err := confirm(path)
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return fmt.Errorf("%s did not reach the disk: %w", path, err)
	})
	if err != nil {
		return err
	}
	return durable.Sync(top)
}

// withDirectories adds the directories between top and each of paths.
func withDirectories(top string, paths []string) []string {
	seen := map[string]bool{}
	for _, path := range paths {
		for dir := filepath.Dir(path); len(dir) > len(top) && !seen[dir]; dir = filepath.Dir(dir) {
			seen[dir] = true
		}
	}
	return slices.AppendSeq(paths, maps.Keys(seen))
}

// isUnsupported recognises a call that the filesystem or a sandbox does not offer.
func isUnsupported(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EPERM)
}
