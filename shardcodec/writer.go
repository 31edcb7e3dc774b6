package shardcodec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// WriterOptions give a [Writer] what only some layouts need.
type WriterOptions struct {
	// Wrap returns a writer that encodes with a level's Wrappers into w, and
	// whose Close leaves w open. Layouts with Wrappers need it.
	Wrap func(codecs []meta.Codec, w io.Writer) (io.WriteCloser, error)
	// Sizes, if not nil, yields beforehand each chunk that will be added, in the
	// same order, with its size. An index at the start then needs no Spool,
	// unless it lists wrapped shards.
	Sizes iter.Seq2[[]int64, int64]
	// NewSpool returns a place where chunks wait for an index that precedes
	// them. If it is nil they wait in memory.
	NewSpool func() Spool
}

// A Spool keeps what is written to it until WriteTo is called, once.
type Spool interface {
	io.WriteCloser
	io.WriterTo
}

type memorySpool struct{ bytes.Buffer }

func (*memorySpool) Close() error { return nil }

// A Writer assembles one stored object from the stored bytes of its innermost
// chunks. It holds only indexes in memory, and an absent chunk or an empty
// nested shard takes no space.
type Writer struct {
	layout  *Layout
	options WriterOptions
	out     io.Writer
	open    []*openShard // from the stored object inwards
	// precomputed has the indexes that a dry run worked out from Sizes, in the order
	// in which their shards begin. The Writer of that dry run has no out.
	precomputed []*openShard
	ended       bool
}

var errEnded = errors.New("the shard is already finished or closed")

// An openShard is a shard that has been begun but not completed.
type openShard struct {
	level *Level
	slot  Slot // in the shard around it
	words []byte
	end   int64 // of the chunks so far

	out          io.Writer // takes the shard, before any wrapping
	body         io.Writer // takes its chunks: out, or spool
	spool        Spool
	wrapper      io.WriteCloser
	wrapped      countingWriter
	writtenIndex []byte // nil unless the index was written before the chunks
}

// NewWriter returns a writer of one stored object to w.
func (l *Layout) NewWriter(w io.Writer, options WriterOptions) (*Writer, error) {
	if options.NewSpool == nil {
		options.NewSpool = func() Spool { return new(memorySpool) }
	}
	writer := &Writer{layout: l, options: options, out: w}
	if options.Sizes != nil && slices.ContainsFunc(l.Levels, func(level *Level) bool { return level.IndexAtStart }) {
		dryRun := &Writer{layout: l}
		for chunk, size := range options.Sizes {
			if err := dryRun.AddFrom(chunk, size, func(io.Writer) error { return nil }); err != nil {
				return nil, err
			}
		}
		if err := dryRun.Finish(); err != nil {
			return nil, err
		}
		writer.precomputed = dryRun.precomputed
	}
	return writer, nil
}

// Add appends an innermost chunk, given its index in the array or in the stored
// object. Chunks may come in any order, except that those of one nested shard
// come together, as they do from [Layout.Chunks].
func (w *Writer) Add(chunk []int64, stored []byte) error {
	return w.AddFrom(chunk, int64(len(stored)), func(body io.Writer) error {
		_, err := body.Write(stored)
		return err
	})
}

// AddFrom is [Writer.Add] for a chunk that write produces, which must be size
// bytes.
func (w *Writer) AddFrom(chunk []int64, size int64, write func(io.Writer) error) error {
	if size <= 0 {
		return fmt.Errorf("chunk %v has no bytes", chunk)
	}
	levels := w.layout.Levels
	shared := min(len(w.open), 1)
	for shared < len(w.open) && w.open[shared].slot == levels[shared-1].Slot(chunk) {
		shared++
	}
	if err := w.endTo(shared); err != nil {
		return err
	}
	for len(w.open) < len(levels) {
		if err := w.begin(chunk); err != nil {
			return err
		}
	}
	inner := w.open[len(levels)-1]
	if err := inner.record(inner.level.Slot(chunk), size); err != nil {
		return fmt.Errorf("chunk %v: %w", chunk, err)
	}
	return write(inner.body)
}

// Finish completes the object. With no chunk added, that is an empty index.
func (w *Writer) Finish() error {
	if len(w.open) == 0 {
		if err := w.begin(nil); err != nil {
			return err
		}
	}
	w.ended = true
	return w.endTo(0)
}

// Close frees the spools of an object that was not finished.
func (w *Writer) Close() (err error) {
	for _, f := range w.open {
		if f.spool != nil {
			err = errors.Join(err, f.spool.Close())
		}
	}
	w.open, w.ended = nil, true
	return err
}

func (w *Writer) begin(chunk []int64) (err error) {
	if w.ended {
		return errEnded
	}
	depth := len(w.open)
	level := w.layout.Levels[depth]
	f := &openShard{level: level, out: w.out, words: bytes.Repeat([]byte{0xff}, int(level.IndexSize()))}
	f.words = f.words[:len(f.words)-level.checksums*checksumSize]
	if depth > 0 {
		f.slot, f.out = w.open[depth-1].level.Slot(chunk), w.open[depth-1].body
	}
	if level.IndexAtStart {
		f.end = level.IndexSize()
	}
	w.open = append(w.open, f)
	predictable := level.IndexAtStart &&
		!slices.ContainsFunc(w.layout.Levels[depth+1:], func(inner *Level) bool { return len(inner.Wrappers) > 0 })
	if w.out == nil {
		if predictable {
			w.precomputed = append(w.precomputed, f)
		}
		return nil
	}
	if len(level.Wrappers) > 0 {
		if w.options.Wrap == nil {
			return fmt.Errorf("nothing was given to apply %q to a shard", level.Wrappers[0].Name)
		}
		f.wrapped.Writer = f.out
		if f.wrapper, err = w.options.Wrap(level.Wrappers, &f.wrapped); err != nil {
			return err
		}
		f.out = f.wrapper
	}
	f.body = f.out
	switch {
	case predictable && len(w.precomputed) > 0:
		f.writtenIndex, w.precomputed = w.precomputed[0].index(), w.precomputed[1:]
		_, err = f.out.Write(f.writtenIndex)
	case level.IndexAtStart:
		f.spool = w.options.NewSpool()
		f.body = f.spool
	}
	return err
}

// endTo completes the inner shards until only depth are open.
func (w *Writer) endTo(depth int) error {
	for last := len(w.open) - 1; last >= depth; last-- {
		f := w.open[last]
		size, err := f.complete()
		if err == nil && last > 0 {
			err = w.open[last-1].record(f.slot, size)
		}
		if err != nil {
			return err
		}
		w.open = w.open[:last]
	}
	return nil
}

// complete writes what is missing, and returns the shard's stored size.
func (f *openShard) complete() (size int64, err error) {
	size = f.end
	if !f.level.IndexAtStart {
		size += f.level.IndexSize()
	}
	switch {
	case f.out == nil:
	case f.writtenIndex == nil:
		_, err = f.out.Write(f.index())
	case !bytes.Equal(f.writtenIndex, f.index()):
		err = errors.New("the chunks differ from those that were announced")
	}
	if spool := f.spool; err == nil && spool != nil {
		_, err = spool.WriteTo(f.out)
		f.spool, err = nil, errors.Join(err, spool.Close())
	}
	if err == nil && f.wrapper != nil {
		err = f.wrapper.Close()
		size = f.wrapped.count
	}
	return size, err
}

func (f *openShard) record(slot Slot, size int64) error {
	if _, _, stored := (Index{f.level, f.words}).Find(slot); stored {
		return errors.New("it comes twice, or apart from the others of its shard")
	}
	f.level.byteOrder.PutUint64(f.words[slot*wordSize:], uint64(f.end))
	f.level.byteOrder.PutUint64(f.words[(slot+f.level.toLength())*wordSize:], uint64(size))
	f.end += size
	return nil
}

func (f *openShard) index() []byte {
	encoded := f.words
	for range f.level.checksums {
		encoded = binary.LittleEndian.AppendUint32(encoded, checksum(encoded))
	}
	return encoded
}

type countingWriter struct {
	io.Writer
	count int64
}

func (c *countingWriter) Write(p []byte) (int, error) {
	n, err := c.Writer.Write(p)
	c.count += int64(n)
	return n, err
}
