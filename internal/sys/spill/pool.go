package spill

import (
	"io"
	"sync/atomic"
)

// A Pool keeps pieces, each in memory or else in the pool's one file, whose space
// is used again once all pieces in it are released. One goroutine at a time may
// call its methods, while others read and release pieces.
type Pool struct {
	// NewFile is called once at most, with a size of zero.
	NewFile func(size int64) (File, error)
	// Reserve reports whether a piece of that size may stay in memory.
	Reserve func(size int64) (release func(), ok bool)

	file    File
	end     int64
	spilled atomic.Int64 // pieces in file that are not released
}

// A Piece is some bytes in a [Pool].
type Piece struct {
	pool *Pool
	// A piece in memory has data and unreserve, and one in the file an offset.
	data           []byte
	unreserve      func()
	offset, length int64
}

// Put adds a piece. If that is [Piece.InMemory], it holds on to data.
func (p *Pool) Put(data []byte) (Piece, error) {
	length := int64(len(data))
	if release, ok := p.Reserve(int64(cap(data))); ok {
		return Piece{data: data, unreserve: release, length: length}, nil
	}
	if p.file == nil {
		file, err := p.NewFile(0)
		if err != nil {
			return Piece{}, err
		}
		p.file = file
	}
	offset := p.FileSize()
	if _, err := p.file.WriteAt(data, offset); err != nil {
		return Piece{}, err
	}
	p.spilled.Add(1)
	p.end = offset + length
	return Piece{pool: p, offset: offset, length: length}, nil
}

// FileSize returns how much of the file is in use, released pieces included.
func (p *Pool) FileSize() int64 {
	if p.spilled.Load() == 0 {
		return 0
	}
	return p.end
}

// Close deletes the file. Pieces in memory must still be released.
func (p *Pool) Close() {
	if p.file != nil {
		_ = p.file.Close() // its content is no longer wanted
	}
}

// Size returns the length of the piece.
func (p Piece) Size() int64 { return p.length }

// InMemory reports whether the piece is the very slice that was put.
func (p Piece) InMemory() bool { return p.pool == nil }

// Bytes returns the piece, after reading it into a buffer from allocate if it is
// not in memory.
func (p Piece) Bytes(allocate func(size int64) []byte) ([]byte, error) {
	if p.InMemory() {
		return p.data, nil
	}
	data := allocate(p.length)
	_, err := p.pool.file.ReadAt(data, p.offset)
	return data, err
}

// ReadAt implements [io.ReaderAt].
func (p Piece) ReadAt(buffer []byte, off int64) (int, error) {
	if p.InMemory() {
		return readSlice(p.data, buffer, off)
	}
	return io.NewSectionReader(p.pool.file, p.offset, p.length).ReadAt(buffer, off)
}

// Release ends the use of the piece. Call it once.
func (p Piece) Release() {
	if p.InMemory() {
		p.unreserve()
	} else {
		p.pool.spilled.Add(-1)
	}
}
