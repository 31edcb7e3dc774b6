package filemap

import (
	"context"
	"errors"
	"fmt"
	"hash"
	"iter"
	"math"
	"sort"

	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// maxSize leaves room for arithmetic on offsets.
const maxSize = math.MaxInt64 / 2

// A Map is a file as a row of parts. The zero Map is an empty file. Once built
// it is only read, and is then safe for concurrent use.
type Map struct {
	// Notes explain, a sentence each, what was left out or renamed and why.
	Notes []string
	// Streams asks for direct I/O, for a large file that is read in long runs.
	Streams bool

	parts []Part
	ends  []int64
}

// A Part is a range of a file.
type Part struct {
	size int64
	read func(ctx context.Context, p []byte, off int64) error // of bytes that all lie in the part
	data []byte                                               // what a part of fixed bytes holds
	err  error
	// array is where its values come from, if from any.
	array *engine.Array
	// periods is what [Map.Periods] returns.
	periods []int64
	// columns are the parts that [Records] interleaves.
	columns []Part
}

// Size returns the part's length in bytes.
func (p Part) Size() int64 { return p.size }

// New returns a map of parts.
func New(parts ...Part) *Map {
	m := &Map{}
	m.Append(parts...)
	return m
}

// Append adds parts at the end of the file.
func (m *Map) Append(parts ...Part) {
	for _, part := range parts {
		if part.size < 0 || part.size > maxSize-m.Size() {
			part = Part{err: errors.New("the file would be larger than the limit of 4 EiB")}
		}
		m.parts, m.ends = append(m.parts, part), append(m.ends, m.Size()+part.size)
	}
}

// Size returns the length of the file so far, which is where the next part starts.
func (m *Map) Size() int64 {
	if len(m.ends) == 0 {
		return 0
	}
	return m.ends[len(m.ends)-1]
}

// Err says why the map cannot be served, if one of its parts was impossible.
func (m *Map) Err() error {
	for _, part := range m.parts {
		if part.err != nil {
			return part.err
		}
	}
	return nil
}

// Cost estimates the memory that the map holds.
func (m *Map) Cost() int64 {
	var cost int64
	for part := range withColumns(m.parts) {
		cost += 512 + int64(cap(part.data))
	}
	return cost
}

// Identify writes the sizes of the parts and their fixed bytes to digest. These
// distinguish two maps that were built from the same arrays.
func (m *Map) Identify(digest hash.Hash) {
	for part := range withColumns(m.parts) {
		fmt.Fprint(digest, part.size, ";")
		digest.Write(part.data)
	}
}

// ReadAt reads as a [store.File] does. If a part fails, it returns no bytes at all.
func (m *Map) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	p, end := store.Clamp(p, off, m.Size())
	for i, rest := m.partAt(off), p; len(rest) > 0; i++ {
		part, n := m.parts[i], min(int64(len(rest)), m.ends[i]-off)
		if n > 0 {
			if err := part.read(ctx, rest[:n], off-(m.ends[i]-part.size)); err != nil {
				return 0, store.Required(err)
			}
		}
		rest, off = rest[n:], off+n
	}
	return len(p), end
}

func (m *Map) partAt(off int64) int {
	return sort.Search(len(m.ends), func(i int) bool { return m.ends[i] > off })
}

// Arrays yields the arrays that a read of length bytes at off takes values from.
func (m *Map) Arrays(off, length int64) iter.Seq[*engine.Array] {
	return func(yield func(*engine.Array) bool) {
		for i := m.partAt(off); i < len(m.parts) && m.ends[i]-m.parts[i].size < off+length; i++ {
			for part := range withColumns(m.parts[i : i+1]) {
				if part.array != nil && !yield(part.array) {
					return
				}
			}
		}
	}
}

// Periods is as in [vfs.Periodic].
func (m *Map) Periods(off int64) []int64 {
	if i := m.partAt(off); i < len(m.parts) {
		return m.parts[i].periods
	}
	return nil
}

// Bytes is a part that holds data. A format may still fill data in, such as
// with offsets that depend on later parts, until Build returns.
func Bytes(data []byte) Part {
	return Part{size: int64(len(data)), data: data, read: func(_ context.Context, p []byte, off int64) error {
		copy(p, data[off:])
		return nil
	}}
}

// Zeros is a part of size zero bytes.
func Zeros(size int64) Part { return Computed(size, func(p []byte, _ int64) { clear(p) }) }

// Computed is a part whose bytes are made on each read. Fill sets all of p to
// the part's bytes from off, and is called concurrently.
func Computed(size int64, fill func(p []byte, off int64)) Part {
	return Part{size: size, read: func(_ context.Context, p []byte, off int64) error {
		fill(p, off)
		return nil
	}}
}

// Table is a [Computed] part of count entries of entrySize bytes each, such as
// the offsets of a billion tiles. Entry gets dst zeroed.
func Table(count int64, entrySize int, entry func(dst []byte, i int64)) Part {
	size := int64(entrySize)
	return Computed(grid.Product(count, size), func(p []byte, off int64) {
		one := make([]byte, size)
		for len(p) > 0 {
			clear(one)
			entry(one, off/size)
			n := copy(p, one[off%size:])
			p, off = p[n:], off+int64(n)
		}
	})
}

// Values is a part that holds an array in C order. For a box of an array, a
// plane or another order of axes, pass its Window, Transpose or Flip.
func Values(array *engine.Array) Part { return Tiles(array, nil) }

// Tiles is a part that holds an array as tiles of that shape, one after the other
// in C order. Each is in C order itself, and padded with the fill value to its
// full size, so tile i starts at i times that size.
func Tiles(array *engine.Array, tile []int64) Part {
	reader, err := array.NewReader(tile)
	if err != nil {
		return Part{err: err}
	}
	return Part{size: reader.Size(), read: reader.ReadFull, array: array, periods: reader.Periods()}
}

// Convert returns the part with each element of from bytes turned into one of to
// bytes. Convert gets many whole elements at a time, and is called concurrently.
func (p Part) Convert(from, to int, convert func(dst, src []byte)) Part {
	return p.TryConvert(from, to, func(dst, src []byte) error {
		convert(dst, src)
		return nil
	})
}

// TryConvert is [Part.Convert] for a conversion that can refuse an element, which
// fails the read.
func (p Part) TryConvert(from, to int, convert func(dst, src []byte) error) Part {
	if p.err == nil && (from < 1 || to < 1 || p.size%int64(from) != 0) {
		p.err = fmt.Errorf("cannot convert %d bytes as elements of %d bytes to %d", p.size, from, to)
	}
	if p.err != nil {
		return p
	}
	in, out := int64(from), int64(to)
	read := func(ctx context.Context, dst []byte, off int64) error {
		first := off / out
		count := grid.CeilDiv(off+int64(len(dst)), out) - first
		src := make([]byte, count*in)
		if err := p.read(ctx, src, first*in); err != nil {
			return err
		}
		if off%out == 0 && int64(len(dst)) == count*out {
			return convert(dst, src)
		}
		whole := make([]byte, count*out)
		err := convert(whole, src)
		copy(dst, whole[off%out:])
		return err
	}
	converted := Part{size: grid.Product(p.size/in, out), data: p.data, read: read, array: p.array}
	for _, period := range p.periods {
		if period%in == 0 {
			converted.periods = append(converted.periods, grid.Product(period/in, out))
		}
	}
	return converted
}
