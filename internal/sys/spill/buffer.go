package spill

import "io"

const (
	// Once a buffer has spilled, it gathers writes below smallWrite into
	// writes of up to gatheredWrite.
	smallWrite    = 16 << 10
	gatheredWrite = 256 << 10
	copySize      = 1 << 20
)

// A Buffer is written from start to end, and then read. It moves to a file when
// it outgrows its memory. Set the exported fields before the first write. Reads
// are safe for concurrent use once writing has ended.
type Buffer struct {
	// NewFile is called once at most, with the size that the file will have at least.
	NewFile func(size int64) (File, error)
	// Limit is the most that is kept in memory.
	Limit int64
	// Expected, if positive, is the final size. It saves growing step by step.
	Expected int64
	// MayGrow, unless nil, is asked before memory of that capacity replaces the
	// present one. If it refuses, the buffer spills.
	MayGrow func(capacity int64) bool

	// The content is the first b.spilled bytes of file, followed by memory.
	file    File
	spilled int64
	memory  []byte
}

// Size returns how many bytes have been written.
func (b *Buffer) Size() int64 { return b.spilled + int64(len(b.memory)) }

// Spilled reports whether the buffer has moved to a file.
func (b *Buffer) Spilled() bool { return b.file != nil }

// Memory returns how many bytes of memory the buffer holds.
func (b *Buffer) Memory() int64 { return int64(cap(b.memory)) }

// Write appends p.
func (b *Buffer) Write(p []byte) (int, error) {
	size := b.Size() + int64(len(p))
	if b.file == nil && !b.makeRoom(size) {
		file, err := b.NewFile(max(size, b.Expected))
		if err != nil {
			return 0, err
		}
		b.file = file
		if err := b.Flush(); err != nil {
			return 0, err
		}
	}
	if b.file == nil {
		b.memory = append(b.memory, p...)
		return len(p), nil
	}
	if len(p) >= smallWrite || len(b.memory)+len(p) > gatheredWrite {
		if err := b.writeMemory(); err != nil {
			return 0, err
		}
	}
	if len(p) < smallWrite {
		b.memory = append(b.memory, p...)
		return len(p), nil
	}
	n, err := b.file.WriteAt(p, b.spilled)
	b.spilled += int64(n)
	return n, err
}

// makeRoom reports whether memory has, or could be given, room for size bytes.
func (b *Buffer) makeRoom(size int64) bool {
	if size <= b.Memory() {
		return true
	}
	if max(size, b.Expected) > b.Limit {
		return false
	}
	capacity := b.Expected
	if capacity < size {
		capacity = min(max(size, b.Memory()+b.Memory()/2), b.Limit)
	}
	if b.MayGrow != nil && !b.MayGrow(capacity) {
		return false
	}
	b.memory = append(make([]byte, 0, capacity), b.memory...)
	return true
}

func (b *Buffer) writeMemory() error {
	if _, err := b.file.WriteAt(b.memory, b.spilled); err != nil {
		return err
	}
	b.spilled += int64(len(b.memory))
	b.memory = b.memory[:0]
	return nil
}

// Flush frees the memory of a buffer that has spilled.
func (b *Buffer) Flush() error {
	if b.file == nil {
		return nil
	}
	if err := b.writeMemory(); err != nil {
		return err
	}
	b.memory = nil
	return nil
}

// ReadAt implements [io.ReaderAt].
func (b *Buffer) ReadAt(p []byte, off int64) (int, error) {
	fromFile := 0
	if off < b.spilled {
		var err error
		fromFile, err = b.file.ReadAt(p[:min(int64(len(p)), b.spilled-off)], off)
		if err != nil {
			return fromFile, err
		}
	}
	n, err := readSlice(b.memory, p[fromFile:], max(off-b.spilled, 0))
	return fromFile + n, err
}

// Reader returns a new reader of all that has been written.
func (b *Buffer) Reader() *io.SectionReader { return io.NewSectionReader(b, 0, b.Size()) }

// WriteTo implements [io.WriterTo].
func (b *Buffer) WriteTo(w io.Writer) (int64, error) {
	if b.file != nil {
		if n, err := io.CopyBuffer(w, io.NewSectionReader(b.file, 0, b.spilled), make([]byte, copySize)); err != nil {
			return n, err
		}
	}
	n, err := w.Write(b.memory)
	return b.spilled + int64(n), err
}

// Close deletes the file, if there is one.
func (b *Buffer) Close() error {
	if b.file == nil {
		return nil
	}
	return b.file.Close()
}
