package copy

import (
	"bytes"
	"context"
	"io"
	"slices"

	"github.com/zarrfs/zarrfs/internal/command/dest"
	"github.com/zarrfs/zarrfs/internal/sys/durable"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
)

// holeSize is the shortest run of zeros that is left unwritten.
const holeSize = 64 << 10

// isComputed reports whether a file is computed from arrays, and so can be read in any
// order. A stored file is read from start to end, because only then can an archive
// that holds it verify its checksum.
func isComputed(file store.File) bool { return file.Info().Computed }

func (c *Copy) bufferFor(file store.File) int64 {
	if isComputed(file) || c.source.Source.Remote {
		return file.Info().Size
	}
	return min(file.Info().Size, storedBuffer)
}

func uploadMemory(d *dest.Dest, size int64) int64 {
	if d.Location.IsURL() {
		return min(2*size, vfs.UploadMemory)
	}
	return 0
}

// stream reads file from an offset on, and hands each full buffer to use.
func (c *Copy) stream(ctx context.Context, key string, file store.File, from int64, buffer []byte, use func(p []byte, off int64) error) error {
	for size := file.Info().Size; from < size; from += int64(len(buffer)) {
		buffer = buffer[:min(int64(len(buffer)), size-from)]
		if err := read(ctx, file, buffer, from); err != nil {
			return errRead(key, err)
		}
		if err := use(buffer, from); err != nil {
			return err
		}
		c.bar.Add(int64(len(buffer)))
	}
	return nil
}

func read(ctx context.Context, file store.File, p []byte, off int64) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if !isComputed(file) || len(p) <= storedBuffer {
		return store.ReadFull(ctx, file, p, off)
	}
	share := max(len(p)/parallel.Cores(), storedBuffer)
	var starts []int
	for start := 0; start < len(p); start += share {
		starts = append(starts, start)
	}
	return parallel.Slice(ctx, parallel.Cores(), starts, func(ctx context.Context, start int) error {
		return store.ReadFull(ctx, file, p[start:min(start+share, len(p))], off+int64(start))
	})
}

func writeTo(w io.Writer) func([]byte, int64) error {
	return func(p []byte, _ int64) error {
		_, err := w.Write(p)
		return err
	}
}

// writeFile stores file at key in d.
func (c *Copy) writeFile(ctx context.Context, d *dest.Dest, key string, file store.File) error {
	size := file.Info().Size
	buffer, release, err := c.buffers.take(ctx, c.bufferFor(file), uploadMemory(d, size))
	if err != nil {
		return err
	}
	defer release()
	write := func(w io.Writer) error {
		if local, ok := w.(durable.File); ok && size > holeSize {
			return c.writeSparse(ctx, key, file, local, buffer)
		}
		store.ExpectSize(w, size)
		return c.stream(ctx, key, file, 0, buffer, writeTo(w))
	}
	if isComputed(file) && size > holeSize {
		return d.PutResumable(ctx, key, c.keep, write)
	}
	return store.Put(ctx, d.Dir, key, store.Condition{}, write)
}

// writeSparse writes what out still lacks of file, and leaves holes for zeros.
func (c *Copy) writeSparse(ctx context.Context, key string, file store.File, out durable.File, buffer []byte) error {
	done, err := out.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	done -= done % holeSize
	c.bar.Skip(done)
	if err := c.stream(ctx, key, file, done, buffer, func(p []byte, off int64) error {
		for len(p) > 0 {
			hole := span(p, true)
			data := span(p[hole:], false)
			if _, err := out.WriteAt(p[hole:hole+data], off+int64(hole)); err != nil {
				return err
			}
			p, off = p[hole+data:], off+int64(hole+data)
		}
		return nil
	}); err != nil {
		return err
	}
	return out.Truncate(file.Info().Size)
}

// span returns the length of the leading blocks of p that are all zero, or are not.
func span(p []byte, zero bool) (length int) {
	for block := range slices.Chunk(p, holeSize) {
		// Each byte equals the one 64 before it, which compares fast at any alignment.
		head := block[:min(64, len(block))]
		if isZero := bytes.Count(head, []byte{0}) == len(head) && bytes.Equal(block[len(head):], block[:len(block)-len(head)]); isZero != zero {
			break
		}
		length += len(block)
	}
	return length
}
