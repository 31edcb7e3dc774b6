package tiff

import (
	"context"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/engine/strided"
	"github.com/zarrfs/zarrfs/internal/format/tiff/page"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// chunks is the [engine.Locator] and the [engine.Decoder] of an array.
type chunks struct {
	file  *file
	array array
}

// split returns which plane a chunk is in, and its index among the chunks of that.
func (c *chunks) split(index []int64) (plane int64, inPage []int64) {
	rank, first := len(index), c.array.first
	inPage = []int64{0, index[rank-2], index[rank-1]}
	for i, a := range c.array.axes {
		step := index[i]
		if a.hasSamples {
			perPlane := first.Samples / first.ChunkShape()[0]
			step, inPage[0] = step/perPlane, step%perPlane
		}
		plane += step * a.stride
	}
	return plane, inPage
}

func (c *chunks) Locate(ctx context.Context, indices [][]int64) []engine.Location {
	locations := make([]engine.Location, len(indices))
	for i, index := range indices {
		extent, err := c.find(ctx, index)
		locations[i] = engine.Location{Extent: extent, Version: c.file.info.Version}
		if err != nil {
			locations[i] = engine.FailedLocation(c, index, err)
		}
	}
	return locations
}

// find returns the zero extent for a chunk that is absent.
func (c *chunks) find(ctx context.Context, index []int64) (shards.Extent, error) {
	plane, inPage := c.split(index)
	p, err := c.array.page(ctx, c.file.Cache, plane)
	if err != nil {
		return shards.Extent{}, err
	}
	if own := c.array.first.ChunkShape(); !slices.Equal(p.ChunkShape(), own) {
		info, metadata := c.file.info, c.array.metadata()
		info.Version = fmt.Sprint(info.Version, "/recut/", p.Directory.Offset, own, inPage)
		info.Size = grid.Product(own...) * int64(metadata.Type.Size)
		return shards.Extent{File: &recutChunk{info, p, grid.Cell(inPage, own), metadata.Fill}, Length: info.Size}, nil
	}
	offset, length, err := p.Find(ctx, inPage)
	if err != nil || length == 0 {
		return shards.Extent{}, err
	}
	return shards.Extent{File: pageFile{p.Directory.Reader.File, p}, Offset: offset, Length: length}, nil
}

func (c *chunks) Decode(dst []byte, index []int64, encoded []byte, from store.File) error {
	stored, isStored := from.(pageFile)
	if !isStored {
		copy(dst, encoded)
		return nil
	}
	_, inPage := c.split(index)
	return stored.page.Decode(dst, inPage, encoded)
}

func (c *chunks) MaxEncodedSize() int64 { return c.array.first.MaxStoredSize() }

func (c *chunks) Version(context.Context, []int64) (string, error) { return c.file.info.Version, nil }

func (c *chunks) Object([]int64) int64 { return 0 }

func (c *chunks) Forget([]int64) {}

func (c *chunks) Contents(_ context.Context, cell []int64) ([][]int64, error) {
	return [][]int64{cell}, nil
}

func (c *chunks) Name(index []int64) string {
	plane, inPage := c.split(index)
	return fmt.Sprintf("array %s, plane %d, row %d", c.array.name, plane, inPage[1]*c.array.first.ChunkShape()[1])
}

// A pageFile is the file, with the page that says how to decode a chunk of it. Each page of a
// stack can have its own compression.
type pageFile struct {
	store.File
	page *page.Page
}

// WithHint implements [vfs.Hinter].
func (f pageFile) WithHint(offset, length int64, readsAhead bool) store.File {
	return vfs.WithHint(f.File, offset, length, readsAhead)
}

// A recutChunk is the decoded values in a box of a page whose blocks are not those of the
// stack's first page.
type recutChunk struct {
	info store.Info
	page *page.Page
	box  grid.Box
	fill []byte
}

func (r *recutChunk) Info() store.Info { return r.info }

func (r *recutChunk) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	size, blocks := len(r.fill), r.page.Grid()
	values := make([]byte, r.info.Size)
	strided.Repeat(values, r.fill)
	wanted := r.box.Intersect(blocks.Bounds())
	for index := range blocks.Chunks(wanted).Points() {
		offset, length, err := r.page.Find(ctx, index)
		if err != nil {
			return 0, err
		}
		if length == 0 {
			continue
		}
		stored, err := store.ReadRange(ctx, r.page.Directory.Reader.File, store.Range{Offset: offset, Length: length})
		if err != nil {
			return 0, err
		}
		cell := blocks.Cell(index)
		block := make([]byte, cell.Len()*int64(size))
		if err := r.page.Decode(block, index, stored); err != nil {
			return 0, err
		}
		strided.Copy(strided.Dense(values, r.box, size), strided.Dense(block, cell, size), cell.Intersect(wanted), size)
	}
	return store.Bytes(values, r.info.ModTime).ReadAt(ctx, p, off)
}
