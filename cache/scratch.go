package cache

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/internal/sys/spill"
)

// DefaultDirSize bounds what is spilled to disk unless told otherwise.
const DefaultDirSize = 16 << 30

// ErrNoRoom says that spilling more would pass [Options.DirSize].
var ErrNoRoom = errors.New("the cache directory is at its limit")

type scratchSpace struct {
	dir   string
	limit int64
	used  atomic.Int64

	// mu guards resize, and keeps its calls in order.
	mu     sync.Mutex
	resize func(spilled int64)
}

// A Scratch is a temporary file for data too large for the budget. It has no
// name, so that not even a kill leaves it behind.
type Scratch struct {
	cache *Cache
	file  *os.File

	mu   sync.Mutex
	size int64 // counted against the limit
}

// NewScratch returns a file with size bytes set aside for it. It may grow.
func (c *Cache) NewScratch(size int64) (*Scratch, error) {
	s := &Scratch{cache: c}
	if err := s.grow(size); err != nil {
		return nil, err
	}
	var err error
	if s.file, err = c.scratch.create(); err != nil {
		c.scratch.free(size)
		return nil, option.Errorf("cannot spill to disk; choose another --cache-dir: %w", err)
	}
	return s, nil
}

// ShareDir is for something else that keeps files within [Options.DirSize], and
// gives way to scratch files. Its resize hears how many bytes those take, before
// they are written. It may be called from any goroutine, and must not call the cache.
func (c *Cache) ShareDir(resize func(spilled int64)) {
	c.scratch.mu.Lock()
	defer c.scratch.mu.Unlock()
	c.scratch.resize = resize
}

func (s *scratchSpace) announce() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.resize != nil {
		s.resize(s.used.Load())
	}
}

func (s *scratchSpace) free(size int64) {
	s.used.Add(-size)
	s.announce()
}

func (s *scratchSpace) create() (*os.File, error) {
	if s.dir != "" {
		if err := os.MkdirAll(s.dir, 0o700); err != nil {
			return nil, err
		}
	}
	return spill.CreateFile(s.dir)
}

func (s *Scratch) grow(size int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	more, space := size-s.size, &s.cache.scratch
	for more > 0 {
		used := space.used.Load()
		if more > space.limit-used {
			if size <= space.limit && s.cache.dropSpilled() {
				continue
			}
			return option.Errorf("%w of %s; raise --cache-dir-size or --cache-size", ErrNoRoom, humanize.IBytes(uint64(space.limit)))
		}
		if space.used.CompareAndSwap(used, used+more) {
			s.size, more = size, 0
			space.announce()
		}
	}
	return nil
}

// WriteAt implements [io.WriterAt].
func (s *Scratch) WriteAt(p []byte, off int64) (int, error) {
	if err := s.grow(off + int64(len(p))); err != nil {
		return 0, err
	}
	return s.file.WriteAt(p, off)
}

// ReadAt implements [io.ReaderAt]. After Close it returns [os.ErrClosed].
func (s *Scratch) ReadAt(p []byte, off int64) (int, error) { return s.file.ReadAt(p, off) }

// Close deletes the file.
func (s *Scratch) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cache.scratch.free(s.size)
	s.size = 0
	return s.file.Close()
}
