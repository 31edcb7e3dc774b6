package transcode

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/engine/strided"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// maxTiledBlocks bounds the memory that a tileStore's list of blocks takes.
const maxTiledBlocks = 1 << 16

// A tileStore is a temporary store that turns slabs of the source into blocks of the
// target. It holds a tile for each box that a slab and a block have in common.
//
// Each tile holds the location of its block's previous tile, then its box, then its
// values. The tiles of a block are thus a linked list in the file, and memory is
// needed for each block but not for each tile.
type tileStore struct {
	*pass
	file *cache.Scratch
	// byCell has the blocks by their position in the grid of blocks.
	byCell map[int64][]*block
	counts []int64
	bounds grid.Box

	mu  sync.Mutex
	end int64
}

// A tile is a place in a tileStore's file. The zero tile is none.
type tile struct{ offset, length int64 }

const (
	wordSize = 8
	linkSize = 2 * wordSize
)

// tileRoom is how many bytes of values are tiled at a time. The rest of the
// scratch space is for the tiles' headers and for chunks that wait for their turn.
func (j *job) tileRoom() int64 { return max(j.ScratchSize/4*3, 1) }

// slabMemory returns what the work on one slab takes.
func (p *pass) slabMemory() int64 { return 2*p.clipped(p.slab) + p.values.ReadOnceRoom() }

// runTiled stores the tiles of as many blocks at a time as the scratch space holds.
func (p *pass) runTiled(ctx context.Context, use consumer) error {
	var round []*block
	var size int64
	for b := range p.blocks {
		size += p.bytes(b.box.Len())
		if len(round) == maxTiledBlocks || len(round) > 0 && size > p.tileRoom() {
			if err := p.runRound(ctx, round, use); err != nil {
				return err
			}
			round, size = nil, p.bytes(b.box.Len())
		}
		round = append(round, b)
	}
	if len(round) == 0 {
		return nil
	}
	return p.runRound(ctx, round, use)
}

func (p *pass) runRound(ctx context.Context, blocks []*block, use consumer) (err error) {
	s := &tileStore{pass: p, byCell: map[int64][]*block{}, counts: grid.Count(p.target.Shape, p.block)}
	s.bounds = grid.Box{Start: slices.Clone(blocks[0].box.Start), Stop: slices.Clone(blocks[0].box.Stop)}
	for _, b := range blocks {
		position := grid.Ravel(b.box.Chunks(p.block).Start, s.counts)
		s.byCell[position] = append(s.byCell[position], b)
		for axis := range p.block {
			s.bounds.Start[axis] = min(s.bounds.Start[axis], b.box.Start[axis])
			s.bounds.Stop[axis] = max(s.bounds.Stop[axis], b.box.Stop[axis])
		}
	}
	if s.file, err = p.Cache.NewScratch(0); err != nil {
		return err
	}
	defer s.file.Close()
	slabs := s.bounds.Shift(p.window.Start).Chunks(p.slab).Cloned()
	if err := parallel.Each(ctx, p.workers(p.slabMemory()), slabs, s.scatter); err != nil {
		return err
	}
	return p.deliver(ctx, slices.Values(blocks), use, s.gather)
}

// scatter reads the slab at a cell of the source, and stores its tiles.
func (s *tileStore) scatter(ctx context.Context, cell []int64) error {
	slab := grid.Cell(cell, s.slab).RelativeTo(s.window.Start).Intersect(s.bounds)
	var takers []*block
	for cell := range slab.Chunks(s.block).Points() {
		for _, b := range s.byCell[grid.Ravel(cell, s.counts)] {
			if !b.box.Intersect(slab).Empty() {
				takers = append(takers, b)
			}
		}
	}
	if len(takers) == 0 {
		return nil
	}
	unreserve, err := s.reserve(ctx, s.slabMemory())
	if err != nil {
		return err
	}
	defer unreserve()
	values, release := s.borrow(slab)
	defer release()
	if err := s.read(ctx, values, slab); err != nil {
		return err
	}
	buffer := s.buffers.Get(int64(len(values.Bytes) + len(takers)*(linkSize+2*wordSize*len(cell))))
	defer s.buffers.Put(buffer)
	tiles, starts := buffer[:0], make([]int, len(takers)+1)
	for i, b := range takers {
		box := b.box.Intersect(slab)
		tiles = s.appendTile(tiles, box, values, slab)
		starts[i+1] = len(tiles)
		s.advance(s.bytes(box.Len()) / 2)
	}
	_, err = s.file.WriteAt(tiles, s.link(takers, tiles, starts))
	return err
}

func (s *tileStore) appendTile(tiles []byte, box grid.Box, values engine.Values, slab grid.Box) []byte {
	tiles = append(tiles, make([]byte, linkSize)...)
	tiles, _ = binary.Append(tiles, binary.LittleEndian, slices.Concat(box.Start, box.Stop))
	if size := s.target.Type.Size; size > 0 {
		start := len(tiles)
		tiles = tiles[:start+int(box.Len())*size]
		strided.Copy(strided.Dense(tiles[start:], box, size), strided.Dense(values.Bytes, slab, size), box, size)
		return tiles
	}
	at := strided.Dense(nil, slab, 1)
	for index := range box.Points() {
		element := values.Elements[at.At(index)]
		tiles = append(binary.AppendUvarint(tiles, uint64(len(element))), element...)
	}
	return tiles
}

// link makes each tile the last of its block, and returns where they belong in the file.
func (s *tileStore) link(takers []*block, tiles []byte, starts []int) (offset int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, b := range takers {
		binary.LittleEndian.PutUint64(tiles[starts[i]:], uint64(b.last.offset))
		binary.LittleEndian.PutUint64(tiles[starts[i]+wordSize:], uint64(b.last.length))
		b.last = tile{s.end + int64(starts[i]), int64(starts[i+1] - starts[i])}
	}
	offset, s.end = s.end, s.end+int64(len(tiles))
	return offset
}

// gather fills a block from its tiles.
func (s *tileStore) gather(ctx context.Context, b *block, values engine.Values) error {
	var data []byte
	var filled int64
	rank := len(s.block)
	for next := b.last; next.length > 0 && ctx.Err() == nil; {
		if values.Elements != nil {
			data = nil // its elements stay in use
		}
		data = slices.Grow(data[:0], int(next.length))[:next.length]
		if _, err := s.file.ReadAt(data, next.offset); err != nil {
			return err
		}
		header := make([]int64, 2+2*rank)
		size, err := binary.Decode(data, binary.LittleEndian, header)
		if err != nil {
			return err
		}
		box := grid.Box{Start: header[2 : 2+rank], Stop: header[2+rank:]}
		s.place(values, b.box, data[size:], box)
		next, filled = tile{header[0], header[1]}, filled+box.Len()
	}
	if err := ctx.Err(); err != nil {
		return err
	} else if filled != b.box.Len() {
		return errors.New("the temporary store has lost a part of a block")
	}
	s.advance(s.bytes(filled) / 2)
	return nil
}

// place copies the values of a tile to where they belong in a block.
func (s *tileStore) place(values engine.Values, block grid.Box, data []byte, box grid.Box) {
	if size := s.target.Type.Size; size > 0 {
		strided.Copy(strided.Dense(values.Bytes, block, size), strided.Dense(data, box, size), box, size)
		return
	}
	at := strided.Dense(nil, block, 1)
	for index := range box.Points() {
		length, n := binary.Uvarint(data)
		values.Elements[at.At(index)], data = data[n:][:length], data[n+int(length):]
	}
}
