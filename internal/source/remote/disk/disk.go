// Package disk keeps the bytes of slow files on a local disk, across processes.
//
// The cache is one file of fixed size: a counter, a hash table and a ring of
// records in which the newest overwrite the oldest. The table is only a hint.
// Each record names its content and carries a checksum, so whatever a kill, a
// second process or the disk does to the file can cause a miss but no wrong
// byte. That is why there is no lock, no journal and no scan at the start.
package disk

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/zarrfs/zarrfs/internal/sys/option"
)

const (
	// formatVersion is part of the file's name, as is the size that fixes its layout.
	formatVersion = 1
	// MinSize is the size in bytes of the smallest cache.
	MinSize = 1 << 20
	// lendingSteps is the number of steps in which [Cache.Lend] gives up the ring, so that
	// a growing file does not truncate the cache at each write.
	lendingSteps = 64
)

// A Cache is an open cache file. It is safe for concurrent use.
type Cache struct {
	file *os.File
	log  *slog.Logger
	layout
	warn sync.Once
	// lent is how many bytes at the end of the ring are left to other files.
	lent atomic.Uint64

	writing      sync.Mutex
	hits, misses atomic.Int64
}

// Stats count the bytes that were read from the cache, and those that had to be
// fetched.
type Stats struct {
	HitBytes  int64 `json:"hit_bytes"`
	MissBytes int64 `json:"miss_bytes"`
}

// Open returns the user's cache in dir, which takes at most size bytes. One of
// another size or format is deleted. Failures to write go to log.
func Open(dir string, size int64, log *slog.Logger) (*Cache, error) {
	if size < MinSize {
		return nil, option.Errorf("a disk cache of %d bytes is too small; raise --cache-dir-size to 1M or more", size)
	}
	file, err := openFile(dir, size)
	if err != nil {
		return nil, option.Errorf("cannot keep a cache in %s; choose another --cache-dir: %w", dir, err)
	}
	return &Cache{file: file, log: log, layout: newLayout(size)}, nil
}

func openFile(dir string, size int64) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	family := fmt.Sprintf("zarrfs-blocks-u%d-", os.Geteuid())
	name := fmt.Sprintf("%sv%d-%d", family, formatVersion, size)
	entries, _ := os.ReadDir(dir) // a shared directory need not be readable
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), family) && entry.Name() != name {
			_ = os.Remove(filepath.Join(dir, entry.Name())) // another mount may have been quicker
		}
	}
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && (!info.Mode().IsRegular() || info.Mode().Perm()&0o077 != 0 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid()) {
		err = fmt.Errorf("%s is not a file that only you can use", name)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Lend keeps the file short enough to leave that many bytes of its size to other
// files. The records in them are lost. Calls must not overlap.
func (c *Cache) Lend(bytes int64) {
	step := c.ringSize / lendingSteps
	lent := min((uint64(bytes)+step-1)/step*step, c.ringSize)
	if c.lent.Swap(lent) >= lent {
		return
	}
	length := int64(c.ringStart + c.ringSize - lent)
	if info, err := c.file.Stat(); err == nil && info.Size() > length {
		_ = c.file.Truncate(length) // at worst the directory is above its limit for a while
	}
}

// Close closes the file. Reads that are still going on pass the cache by.
func (c *Cache) Close() error { return c.file.Close() }

// Stats returns the counters.
func (c *Cache) Stats() Stats { return Stats{c.hits.Load(), c.misses.Load()} }
