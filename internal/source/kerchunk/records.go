package kerchunk

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"iter"
	"runtime"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/source/references"
	"github.com/zarrfs/zarrfs/internal/sys/spill"
)

// MaxReferences is the most keys that one JSON file may have. Each takes 16 bytes of memory
// while the file is being indexed.
const MaxReferences = 50_000_000

// The kinds of record.
const (
	// A locationRecord has a location as its text, which the records after it can name.
	locationRecord = iota
	// The others have a key as their text. The bytes of an inlineRecord follow it.
	inlineRecord
	rangeRecord
	wholeRecord
)

// A record is stored as its kind and its four numbers, each as a varint, and then its text.
type record struct {
	kind uint64
	// location is the position of the record that has the location.
	location, offset, length int64
	text                     string
}

// records hold the references of a JSON file, in the order in which they were read, and then
// the index of each array. They are written by one goroutine, and then read by any.
type records struct {
	buffer *spill.Buffer
	// end is the position at which the indexes start.
	end       int64
	count     int
	templates templates
	// recent has the positions of locations, so that each is stored about once.
	recent  map[string]int64
	scratch []byte
}

func newRecords(c *cache.Cache) *records {
	r := &records{recent: map[string]int64{}}
	r.buffer = &spill.Buffer{Limit: c.Size() / 16, NewFile: func(size int64) (spill.File, error) {
		file, err := c.NewScratch(size)
		if err != nil {
			return nil, err
		}
		// Nodes are never closed, so the file goes once no node can read it any more.
		runtime.AddCleanup(r.buffer, func(file *cache.Scratch) { _ = file.Close() }, file)
		return file, nil
	}}
	return r
}

func (r *records) close() { _ = r.buffer.Close() } // it is a temporary file

// write appends a record, and returns its position.
func (r *records) write(item record, inline []byte) (position int64, err error) {
	if len(item.text) > references.MaxLocation {
		return 0, fmt.Errorf("a key or location is longer than the limit of %d bytes", references.MaxLocation)
	}
	r.scratch = r.scratch[:0]
	for _, n := range [...]uint64{item.kind, uint64(item.location), uint64(item.offset), uint64(item.length), uint64(len(item.text))} {
		r.scratch = binary.AppendUvarint(r.scratch, n)
	}
	r.scratch = append(r.scratch, item.text...)
	position = r.end
	if _, err = r.buffer.Write(r.scratch); err == nil {
		_, err = r.buffer.Write(inline)
	}
	r.end = r.buffer.Size()
	return position, err
}

// place returns the position of a record that has a location.
func (r *records) place(location string) (position int64, err error) {
	const maxRecent = 1 << 14
	if position, found := r.recent[location]; found {
		return position, nil
	}
	if len(r.recent) == maxRecent {
		clear(r.recent)
	}
	position, err = r.write(record{kind: locationRecord, text: location}, nil)
	r.recent[location] = position
	return position, err
}

func (r *records) add(key string, v value) (err error) {
	r.count++
	if r.count > MaxReferences {
		return fmt.Errorf("there are more references than the limit of %d for JSON; write them as Parquet", MaxReferences)
	}
	item := record{kind: rangeRecord, offset: v.Offset, length: v.Length, text: key}
	if v.Whole {
		item.kind = wholeRecord
	}
	if v.isInline {
		item.kind, item.length = inlineRecord, int64(len(v.inline))
	} else if item.location, err = r.place(v.Location); err != nil {
		return err
	}
	_, err = r.write(item, v.inline)
	return err
}

// A recordReader reads records in order.
type recordReader struct {
	*bufio.Reader
	section *io.SectionReader
	start   int64
}

func (r *records) readerAt(position int64, bufferSize int) recordReader {
	section := io.NewSectionReader(r.buffer, position, r.end-position)
	return recordReader{bufio.NewReaderSize(section, bufferSize), section, position}
}

func (in recordReader) position() int64 {
	read, _ := in.section.Seek(0, io.SeekCurrent) // which cannot fail
	return in.start + read - int64(in.Buffered())
}

// next reads a record, but not the inline bytes after it.
func (in recordReader) next() (_ record, err error) {
	var numbers [5]uint64
	for i := range numbers {
		if numbers[i], err = binary.ReadUvarint(in.Reader); err != nil {
			return record{}, err
		}
	}
	text := make([]byte, numbers[4])
	_, err = io.ReadFull(in.Reader, text)
	return record{numbers[0], int64(numbers[1]), int64(numbers[2]), int64(numbers[3]), string(text)}, err
}

// scan calls visit with each record and its position, until that returns false.
func (r *records) scan(ctx context.Context, visit func(item record, position int64) bool) error {
	in := r.readerAt(0, int(min(r.end, 256<<10)))
	for position := int64(0); position < r.end && ctx.Err() == nil; position = in.position() {
		item, err := in.next()
		if err == nil && item.kind == inlineRecord {
			_, err = in.Discard(int(item.length))
		}
		if err != nil {
			return err
		}
		if !visit(item, position) {
			break
		}
	}
	return ctx.Err()
}

// valueAt returns the value of the record at a position.
func (r *records) valueAt(position int64) (value, error) {
	const usualSize = 256
	in := r.readerAt(position, usualSize)
	item, err := in.next()
	if err != nil {
		return value{}, err
	}
	if item.kind == inlineRecord {
		v := value{isInline: true, inline: make([]byte, item.length)}
		_, err = io.ReadFull(in, v.inline)
		return v, err
	}
	at, err := r.readerAt(item.location, usualSize).next()
	if err != nil {
		return value{}, err
	}
	v := value{Reference: references.Reference{Offset: item.offset, Length: item.length, Whole: item.kind == wholeRecord}}
	v.Location, err = r.templates.expand(at.text)
	return v, err
}

// locations is a [references.Listing] of all targets.
func (r *records) locations(ctx context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		err := r.scan(ctx, func(item record, _ int64) bool {
			if item.kind != locationRecord {
				return true
			}
			at, err := r.templates.expand(item.text)
			return yield(at, err) && err == nil
		})
		if err != nil {
			yield("", err)
		}
	}
}

// sample returns a location in each folder of targets. It fails if a template is wrong.
func (r *records) sample(ctx context.Context) ([]string, error) {
	var s sampler
	for at, err := range r.locations(ctx) {
		if err != nil {
			return nil, err
		}
		s.add(at)
	}
	return s.locations(), nil
}
