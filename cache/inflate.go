package cache

import (
	"container/list"
	"context"
	"fmt"
	"io"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/sys/spill"
	"github.com/zarrfs/zarrfs/store"
)

const (
	// maxSpills bounds the streams that are kept on disk, and so their descriptors.
	maxSpills = 256
	// smallStream is a size that is not worth a file, even when the budget is full.
	smallStream = 64 << 10
)

// Inflated returns a file whose bytes can be had only as a stream, such as a
// deflated zip entry. The stream is read once, to its end so that its checksum
// counts, and kept under info.Version: in memory, or on disk if it is large or
// the budget is taken.
//
// A negative info.Size means that the size is unknown. The stream is then read
// at once to learn it; otherwise not before the first read.
func (c *Cache) Inflated(ctx context.Context, info store.Info, open func(context.Context) (io.ReadCloser, error)) (store.File, error) {
	file := &inflatedFile{cache: c, info: info, open: open, class: Data}
	return file.withSize(ctx)
}

// InflatedIndex is [Cache.Inflated] for a stream that says where data is, and so is needed
// for as long as that is read. In memory it is an [Index] value. It goes to disk from a
// sixteenth of the budget, and sooner once indexes fill a quarter, so that many can be kept.
func (c *Cache) InflatedIndex(ctx context.Context, info store.Info, open func(context.Context) (io.ReadCloser, error)) (store.File, error) {
	file := &inflatedFile{cache: c, info: info, open: open, class: Index}
	return file.withSize(ctx)
}

// withSize returns the file, or a copy of it that has learnt its size.
func (f *inflatedFile) withSize(ctx context.Context) (store.File, error) {
	if f.info.Size >= 0 {
		return f, nil
	}
	sized := *f
	content, err := f.acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer content.release()
	sized.info.Size = content.data.Size()
	return &sized, nil
}

type inflatedKey string

type inflatedFile struct {
	cache *Cache
	info  store.Info
	open  func(context.Context) (io.ReadCloser, error)
	class Class
}

// An inflation is a whole stream. While it is being read, and then while it is
// kept on disk, it is in the cache's inflations. One in memory is an ordinary
// value of the cache.
type inflation struct {
	cache *Cache
	key   inflatedKey

	// These belong to the loader until done is closed.
	done chan struct{}
	err  error
	data spill.Buffer

	// The cache's lock guards the fields below. users counts the loader, the
	// readers and the list of spills. The file on disk is closed by the last one,
	// so a reader gets what it has waited for, whatever is evicted meanwhile.
	users  int
	listed *list.Element // in the cache's spills
}

func (f *inflatedFile) Info() store.Info { return f.info }

func (f *inflatedFile) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	p, end := store.Clamp(p, off, f.info.Size)
	if len(p) == 0 {
		return 0, end
	}
	content, err := f.acquire(ctx)
	if err != nil {
		return 0, err
	}
	defer content.release()
	if _, err := content.data.ReadAt(p, off); err != nil {
		return 0, fmt.Errorf("reading back an inflated stream: %w", err)
	}
	return len(p), end
}

// acquire returns the whole stream, which the caller must release.
func (f *inflatedFile) acquire(ctx context.Context) (*inflation, error) {
	content := f.join()
	select {
	case <-content.done:
	case <-ctx.Done():
		content.release()
		return nil, ctx.Err()
	}
	if content.err != nil {
		content.release()
		return nil, content.err
	}
	return content, nil
}

// join becomes a user of the stream, and starts to read it if nobody has.
func (f *inflatedFile) join() *inflation {
	c, key := f.cache, inflatedKey(f.info.Version)
	c.mu.Lock()
	defer c.mu.Unlock()
	content := c.inflations[key]
	if content != nil {
		c.stats.Hits++
		if content.listed != nil {
			c.spills.MoveToFront(content.listed)
		}
	} else if e := c.use(key); e != nil {
		content = e.value.(*inflation)
	} else {
		c.stats.Misses++
		content = &inflation{cache: c, key: key, done: make(chan struct{}), users: 1}
		c.inflations[key] = content
		go f.load(content)
	}
	content.users++
	return content
}

// memoryLimit returns the size up to which the stream is kept in memory.
func (f *inflatedFile) memoryLimit() int64 {
	c := f.cache
	switch {
	case f.class == Data:
		return c.size / 2
	case c.Stats().Indexes < c.size/4:
		return max(c.size/16, smallStream)
	}
	// Of smaller streams, memory holds more than the list of spills does.
	return max(c.size/maxSpills, smallStream)
}

func (f *inflatedFile) load(content *inflation) {
	c, unreserve := f.cache, func() {}
	content.data = spill.Buffer{
		Limit: f.memoryLimit(), Expected: f.info.Size,
		NewFile: func(size int64) (spill.File, error) {
			unreserve()
			return c.NewScratch(size)
		},
		// This never waits for the budget, because readers wait for the stream.
		MayGrow: func(capacity int64) bool {
			if capacity > f.memoryLimit() { // which may have fallen meanwhile
				return false
			}
			unreserve()
			release, ok := c.TryReserve(capacity)
			if ok {
				unreserve = release
			}
			return ok || capacity <= smallStream
		},
	}
	content.err = parallel.Safely(func() error { return f.readStream(&content.data) })
	unreserve() // first, to make room for the value
	content.keep(f.class)
	content.release()
	close(content.done)
}

func (f *inflatedFile) readStream(into *spill.Buffer) error {
	stream, err := f.open(f.cache.lifetime)
	if err != nil {
		return err
	}
	defer stream.Close()
	var sink io.Writer = into
	if f.info.Size >= 0 {
		sink = boundedWriter{into, f.info.Size}
	}
	if _, err := io.Copy(sink, stream); err != nil {
		return err
	}
	if into.Size() < f.info.Size {
		return fmt.Errorf("inflated to %d bytes instead of %d", into.Size(), f.info.Size)
	}
	return into.Flush()
}

// keep puts a stream that has been read where later readers find it.
func (i *inflation) keep(class Class) {
	c := i.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case i.err != nil || c.lifetime.Err() != nil:
		delete(c.inflations, i.key)
	case !i.data.Spilled():
		delete(c.inflations, i.key)
		c.put(class, i.key, i, i.data.Memory())
	default:
		i.users++
		i.listed = c.spills.PushFront(i)
		if c.spills.Len() > maxSpills {
			c.spills.Back().Value.(*inflation).drop()
		}
	}
}

func (i *inflation) release() {
	i.cache.mu.Lock()
	defer i.cache.mu.Unlock()
	i.leave()
}

// leave is release for a caller who has the cache's lock.
func (i *inflation) leave() {
	i.users--
	if i.users == 0 {
		_ = i.data.Close() // its content is no longer wanted
	}
}

// drop takes a stream off the list of spills. It needs the cache's lock.
func (i *inflation) drop() {
	i.cache.spills.Remove(i.listed)
	i.listed = nil
	delete(i.cache.inflations, i.key)
	i.leave()
}

// dropSpilled evicts the least recently used stream on disk, if there is one.
func (c *Cache) dropSpilled() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.spills.Len() == 0 {
		return false
	}
	c.spills.Back().Value.(*inflation).drop()
	return true
}

// A boundedWriter refuses a stream that is longer than it was said to be.
type boundedWriter struct {
	buffer *spill.Buffer
	limit  int64
}

func (w boundedWriter) Write(p []byte) (int, error) {
	if w.buffer.Size()+int64(len(p)) > w.limit {
		return 0, fmt.Errorf("inflates to more than its stated %d bytes", w.limit)
	}
	return w.buffer.Write(p)
}
