package netcdf

import (
	"context"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const (
	// chunkSize is the most bytes in a chunk that is cut from a variable without chunks.
	chunkSize = 1 << 20
	// ownChunkSize is the size from which a record is not joined with others. Its chunks are
	// then plain ranges of the file, and line up with those of any file of a series.
	ownChunkSize = 64 << 10
	// A chunk of small records spans at most maxSpan bytes of the file, or else has at most
	// maxScattered records. That bounds what reading one value costs.
	maxSpan      = 16 << 20
	maxScattered = 1024
	// Records with a gap of at most these sizes are read together, in reads of at most readSize.
	maxLocalGap   = 8 << 10
	maxDistantGap = 256 << 10
	readSize      = 1 << 20
)

// An Extent is where a file holds a variable without chunks, in C order.
type Extent struct {
	File   store.File
	Offset int64
	// Stride, unless 0, is the distance from one index of the first dimension to the
	// next. Other variables lie in between, as in the records of netCDF-3.
	Stride int64
}

// Unchunked returns the spec of a variable that lies in an extent, cut into chunks of
// a sensible size. Its type must have a fixed size. A chunk that the file is too short
// for is an error, and the others can be read. The notes are those of [Variable.Metadata].
func (v Variable) Unchunked(extent Extent) (spec virtual.Spec, notes []string, err error) {
	c := &cutter{Extent: extent, shape: v.Shape, elementSize: int64(v.Type.Size)}
	if len(v.Shape) > 0 {
		c.recordSize = grid.Product(grid.Product(v.Shape[1:]...), c.elementSize)
	}
	if c.Stride == c.recordSize {
		c.Stride = 0
	}
	if c.Offset < 0 || c.Stride != 0 && c.Stride < c.recordSize || c.end() < 0 {
		return spec, nil, fmt.Errorf("the file is damaged: %s of shape %v cannot lie at offset %d", v.Name, v.Shape, c.Offset)
	}
	metadata, notes := v.Metadata(c.chunkShape(v.Type))
	if err := metadata.CheckShape(); err != nil {
		return spec, nil, err
	}
	c.chunks, c.chunkBytes = metadata.Grid(), grid.Product(metadata.Chunks...)*c.elementSize
	if err := c.checkHas(c.end()); err != nil && !slices.Contains(v.Shape, 0) {
		notes = append(notes, err.Error())
	}
	info := extent.File.Info()
	return virtual.Spec{Metadata: metadata, Stored: c.chunk, StoredVersion: info.Version, ModTime: info.ModTime}, notes, nil
}

// ChunkShape returns chunks of a sensible size whose elements follow one another in C
// order. The last chunk along an axis is as little short as it can be.
func ChunkShape(shape []int64, t meta.DataType) []int64 {
	chunks := virtual.Slabs(shape, t, chunkSize)
	for axis, length := range shape {
		chunks[axis] = evenLength(length, chunks[axis])
	}
	return chunks
}

// evenLength returns the shortest chunk length that needs no more chunks than limit does.
func evenLength(length, limit int64) int64 {
	if length == 0 {
		return 1
	}
	return grid.CeilDiv(length, grid.CeilDiv(length, limit))
}

// A cutter cuts an extent into chunks.
type cutter struct {
	Extent
	shape  []int64
	chunks grid.Grid
	// recordSize is the size of one index of the first dimension.
	elementSize, recordSize, chunkBytes int64
}

// end returns the offset after the last element. It is negative if that overflows.
func (c *cutter) end() int64 {
	size := grid.Product(grid.Product(c.shape...), c.elementSize)
	if c.Stride != 0 && size > 0 {
		size = grid.Product(c.shape[0]-1, c.Stride) + c.recordSize
	}
	if size < 0 {
		return -1
	}
	return c.Offset + size
}

func (c *cutter) chunkShape(t meta.DataType) []int64 {
	chunks := ChunkShape(c.shape, t)
	switch {
	case c.Stride == 0:
	case c.recordSize >= ownChunkSize:
		chunks[0] = 1
	default:
		chunks[0] = evenLength(c.shape[0], min(chunks[0], max(maxSpan/c.Stride, maxScattered)))
	}
	return chunks
}

func (c *cutter) checkHas(end int64) error {
	if size := c.File.Info().Size; end > size {
		return fmt.Errorf("the file is cut short: it has %d bytes, and this variable goes on to byte %d", size, c.end())
	}
	return nil
}

// chunk returns the bytes of a chunk. Zarr wants even the last one to have its full size.
func (c *cutter) chunk(_ context.Context, index []int64) (store.File, error) {
	box := c.chunks.Clipped(index)
	pieces := gathered{
		file: c.File, size: c.chunkBytes, count: 1, length: box.Len() * c.elementSize,
		offset: c.Offset + grid.Ravel(box.Start, c.shape)*c.elementSize,
	}
	if c.Stride != 0 {
		pieces.offset += box.Start[0] * (c.Stride - c.recordSize)
		pieces.count, pieces.stride = box.Stop[0]-box.Start[0], c.Stride
		pieces.length /= pieces.count
	}
	if err := c.checkHas(pieces.start(pieces.count-1) + pieces.length); err != nil {
		return nil, err
	}
	if pieces.length == c.chunkBytes {
		return vfs.WholeSection(c.File, pieces.offset, pieces.length), nil
	}
	return pieces, nil
}

// gathered is count pieces of a file, each of length bytes and stride after the one before,
// followed by zeros up to size.
type gathered struct {
	file                                store.File
	offset, length, stride, count, size int64
}

func (g gathered) start(piece int64) int64 { return g.offset + piece*g.stride }

func (g gathered) Info() store.Info {
	info := g.file.Info()
	info.Size = g.size
	info.Version += fmt.Sprintf("@%d+%dx%d/%d=%d", g.offset, g.length, g.count, g.stride, g.size)
	return info
}

func (g gathered) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	p, end := store.Clamp(p, off, g.size)
	stored := min(max(g.count*g.length-off, 0), int64(len(p)))
	clear(p[stored:])

	workers, maxGap := parallel.Requests, int64(maxDistantGap)
	if g.file.Info().Local {
		workers, maxGap = 1, maxLocalGap
	}
	piecesPerRead := int64(1)
	isScattered := g.count > 1 && g.stride-g.length > maxGap
	if g.count > 1 && !isScattered {
		workers, piecesPerRead = min(workers, 4), max(readSize/g.stride, 1)
	}
	step := piecesPerRead * g.length
	var starts []int64
	for start := off; start < off+stored; start += step - start%step {
		starts = append(starts, start)
	}
	err := parallel.Slice(ctx, workers, starts, func(ctx context.Context, start int64) error {
		stop := min(start+step-start%step, off+stored)
		return g.read(ctx, p[start-off:stop-off], start, isScattered)
	})
	if err != nil {
		return 0, err
	}
	return len(p), end
}

// read fills p, which lies within the pieces, with one read of the file.
func (g gathered) read(ctx context.Context, p []byte, off int64, isScattered bool) error {
	inFile := func(at int64) int64 { return g.start(at/g.length) + at%g.length }
	first := inFile(off)
	size := inFile(off+int64(len(p))-1) + 1 - first
	file := vfs.WithHint(g.file, first, size, true)
	if isScattered {
		file = vfs.Scattered(g.file)
	}
	if size == int64(len(p)) {
		return store.ReadFull(ctx, file, p, first)
	}
	span := make([]byte, size)
	if err := store.ReadFull(ctx, file, span, first); err != nil {
		return err
	}
	for n := g.length - off%g.length; int64(len(p)) > n; n = g.length {
		copy(p, span[:n])
		p, span = p[n:], span[n+g.stride-g.length:]
	}
	copy(p, span)
	return nil
}
