package journal

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sort"
	"sync/atomic"

	"github.com/zarrfs/zarrfs/store"
)

// An extent says that Length bytes of a content, from At on, lie at Offset in a
// data file. What no extent covers is zero.
type extent struct {
	At     int64 `json:"at"`
	File   int   `json:"file"`
	Offset int64 `json:"offset"`
	Length int64 `json:"length"`

	segment *segment
}

func (e extent) end() int64 { return e.At + e.Length }

// isContinuedBy reports whether next follows e both in the content and in a segment.
func (e extent) isContinuedBy(next extent) bool {
	return e.segment == next.segment && e.end() == next.At && e.Offset+e.Length == next.Offset
}

// clip returns the part of e between two positions of the content.
func (e extent) clip(from, to int64) extent {
	from, to = max(from, e.At), min(to, e.end())
	e.Offset, e.At, e.Length = e.Offset+from-e.At, from, to-from
	return e
}

// A Content is the bytes of one file, kept in the journal while it has holders.
// It is a [store.File]. Only a sole holder may change it, and not while reading.
type Content struct {
	journal *Journal
	holders atomic.Int32
	size    int64
	extents []extent // in order
	// crc covers the first summed bytes, which for most files is all of them.
	crc    uint32
	summed int64
}

// NewContent returns an empty content, which the caller holds.
func (j *Journal) NewContent() *Content {
	c := &Content{journal: j}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.contents[c] = struct{}{}
	return c.Hold()
}

// Import copies the first size bytes of file into a new, sealed content.
func (j *Journal) Import(ctx context.Context, file store.File, size int64) (*Content, error) {
	c := j.NewContent()
	if err := store.Copy(ctx, io.NewOffsetWriter(c, 0), file, store.Range{Length: size}); err != nil {
		c.Release()
		return nil, err
	}
	return c, nil
}

// Hold adds a holder. Like Release, it does nothing to nil.
func (c *Content) Hold() *Content {
	if c != nil {
		c.holders.Add(1)
	}
	return c
}

// Release removes a holder.
func (c *Content) Release() {
	if c != nil {
		c.holders.Add(-1)
	}
}

// Unshared trades the caller's hold on c for an equal content that it may change.
func (c *Content) Unshared() *Content {
	if c.holders.Load() == 1 {
		return c
	}
	clone := c.journal.NewContent()
	c.journal.extentsMu.RLock()
	defer c.journal.extentsMu.RUnlock()
	clone.size, clone.extents, clone.crc, clone.summed = c.size, slices.Clone(c.extents), c.crc, c.summed
	c.Release()
	return clone
}

// Info implements [store.Node]. The version is that of a sealed content.
func (c *Content) Info() store.Info { return store.Info{Size: c.size, Version: Sum(c.size, c.crc)} }

// Size returns the number of bytes.
func (c *Content) Size() int64 { return c.size }

// Sum describes bytes by their number and checksum.
func Sum(size int64, crc uint32) string { return fmt.Sprintf("%d:%08x", size, crc) }

// after returns the index of the first extent that ends after a position.
func (c *Content) after(position int64) int {
	return sort.Search(len(c.extents), func(i int) bool { return c.extents[i].end() > position })
}

// ReadAt implements [store.File].
//
// When the kernel fails to write a page, it may later read the old one back. So
// a read of the whole content is checked, and after a failed fsync every read is.
func (c *Content) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	p, end := store.Clamp(p, off, c.size)
	if err := c.read(p, off); err != nil {
		return 0, err
	}
	intact := true
	if int64(len(p)) == c.size {
		intact = Checksum(0, p[:c.summed]) == c.crc
	} else if c.journal.syncFailure() != nil {
		var err error
		if intact, err = c.verify(ctx); err != nil {
			return 0, err
		}
	}
	if !intact {
		return 0, fmt.Errorf("the disk of the journal %s has lost bytes of this file; write it again", c.journal.dir)
	}
	return len(p), end
}

// verify reports whether the bytes that the checksum covers still match it.
func (c *Content) verify(ctx context.Context) (bool, error) {
	buffer := make([]byte, min(c.summed, 1<<20))
	var crc uint32
	for at := int64(0); at < c.summed; at += int64(len(buffer)) {
		piece := buffer[:min(int64(len(buffer)), c.summed-at)]
		if err := cmp.Or(ctx.Err(), c.read(piece, at)); err != nil {
			return false, err
		}
		crc = Checksum(crc, piece)
	}
	return crc == c.crc, nil
}

// read fills p, which must not reach beyond the content's end.
func (c *Content) read(p []byte, off int64) error {
	c.journal.extentsMu.RLock()
	defer c.journal.extentsMu.RUnlock()
	done, stop := int64(0), off+int64(len(p))
	for _, e := range c.extents[c.after(off):] {
		e = e.clip(off, stop)
		if e.Length <= 0 {
			break
		}
		clear(p[done : e.At-off])
		done = e.end() - off
		if _, err := e.segment.file.ReadAt(p[e.At-off:done], e.Offset); err != nil {
			return fmt.Errorf("reading the journal: %s", err) //nolint:errorlint // io.EOF must not pass for the content's end
		}
	}
	clear(p[done:])
	return nil
}

// WriteAt implements [io.WriterAt].
func (c *Content) WriteAt(p []byte, off int64) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	c.journal.extentsMu.RLock()
	defer c.journal.extentsMu.RUnlock()
	added, err := c.journal.appendData(p, off)
	if err != nil {
		return 0, err
	}
	c.insert(added)
	if off < c.summed {
		c.crc, c.summed = 0, 0
	}
	if off == c.summed {
		c.crc, c.summed = Checksum(c.crc, p), added.end()
	}
	c.size = max(c.size, added.end())
	return len(p), nil
}

// insert puts an extent in place of whatever it overlaps. It joins one that continues
// the extent before it, so a file that is written from start to end has few.
func (c *Content) insert(added extent) {
	first, last := c.after(added.At), c.after(added.end())
	pieces := make([]extent, 0, 3)
	if first < len(c.extents) && c.extents[first].At < added.At {
		pieces = append(pieces, c.extents[first].clip(0, added.At))
	} else if first > 0 {
		before := c.extents[first-1]
		if before.isContinuedBy(added) {
			before.Length += added.Length
			added, first = before, first-1
		}
	}
	pieces = append(pieces, added)
	if last < len(c.extents) {
		pieces = append(pieces, c.extents[last].clip(added.end(), c.size))
		last++
	}
	c.extents = slices.Replace(c.extents, first, last, pieces...)
}

// Truncate cuts the content to size, or extends it with zeros.
func (c *Content) Truncate(size int64) {
	c.journal.extentsMu.RLock()
	defer c.journal.extentsMu.RUnlock()
	keep := c.after(size)
	if keep < len(c.extents) && c.extents[keep].At < size {
		c.extents[keep] = c.extents[keep].clip(0, size)
		keep++
	}
	c.extents, c.size = c.extents[:keep], size
	if size < c.summed {
		c.crc, c.summed = 0, 0
	}
}

// Seal completes the checksum, as it must be before the content is shared.
func (c *Content) Seal(ctx context.Context) error {
	if c.summed == c.size {
		return nil
	}
	sum := crcWriter(c.crc)
	if err := store.Copy(ctx, &sum, c, store.Range{Offset: c.summed, Length: c.size}); err != nil {
		return err
	}
	c.crc, c.summed = uint32(sum), c.size
	return nil
}

// SumOf reads a file and returns its [Sum].
func SumOf(ctx context.Context, file store.File) (string, error) {
	var sum crcWriter
	size := file.Info().Size
	err := store.Copy(ctx, &sum, file, store.Range{Length: size})
	return Sum(size, uint32(sum)), err
}

// A crcWriter keeps the checksum of what is written to it.
type crcWriter uint32

func (s *crcWriter) Write(p []byte) (int, error) {
	*s = crcWriter(Checksum(uint32(*s), p))
	return len(p), nil
}
