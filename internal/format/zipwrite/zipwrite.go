// Package zipwrite writes ZIP64 archives of stored entries. Unlike archive/zip
// it holds nothing in memory for each entry, and can continue an archive that
// was interrupted.
package zipwrite

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/zarrfs/zarrfs/internal/sys/durable"
)

const bufferSize = 64 << 10

// Spool is temporary space, for the central directory.
type Spool interface {
	io.WriterAt
	io.ReaderAt
}

// A Writer adds entries one after another. After an error it is of no more use.
type Writer struct {
	// Private makes the entries that are added from now on unpack for their owner alone.
	Private bool

	out    *bufio.Writer
	offset int64
	// file is the output if that is a file, and otherwise nil. earlier is the size that an
	// interrupted attempt left it with, or 0 once no more of that can be kept.
	file    durable.File
	earlier int64

	spool         Spool
	directory     *bufio.Writer
	directorySize int64
	entries       int64
	scratch       record
}

// New returns a writer to out. If that is a file with something in it, see [Writer.Keep].
func New(out io.Writer, spool Spool) (*Writer, error) {
	w := &Writer{out: bufio.NewWriterSize(out, bufferSize), spool: spool}
	w.directory = bufio.NewWriterSize(io.NewOffsetWriter(spool, 0), bufferSize)
	var err error
	w.file, _ = out.(durable.File)
	if w.file != nil {
		w.earlier, err = w.file.Seek(0, io.SeekEnd)
	}
	return w, err
}

// CheckName refuses a name that readers of archives would take for another.
func CheckName(name string) error {
	switch {
	case strings.Contains(name, `\`) || !utf8.ValidString(name):
		return fmt.Errorf("a zip cannot hold the name %q, which is not UTF-8 or has a backslash; copy to a directory", name)
	case len(name) > math.MaxUint16:
		return fmt.Errorf("a zip cannot hold a name of %d bytes; copy to a directory", len(name))
	}
	return nil
}

// Keeping reports whether [Writer.Keep] may still succeed.
func (w *Writer) Keeping() bool { return w.earlier > 0 }

// Keep reports whether the next entry of the earlier attempt is whole and has
// this name and size. If so it is part of the archive. If not, it and all that
// follows it are dropped.
func (w *Writer) Keep(name string, size int64) (bool, error) {
	e := entry{name: name, flags: nameIsUTF8, size: size, offset: w.offset}
	want := e.local(nil)
	// An entry's checksum is written before any byte that follows the entry. So an entry is
	// known to be complete only if the file goes on beyond it.
	if end := w.offset + int64(len(want)) + size; end < w.earlier {
		found := make([]byte, len(want))
		if _, err := w.file.ReadAt(found, w.offset); err != nil {
			return false, err
		}
		e.modified, e.sum = binary.LittleEndian.Uint32(found[timeOffset:]), binary.LittleEndian.Uint32(found[sumOffset:])
		if bytes.Equal(found, e.local(want[:0])) {
			w.offset = end
			return true, w.list(&e)
		}
	}
	return false, w.stopKeeping()
}

func (w *Writer) stopKeeping() error {
	if !w.Keeping() {
		return nil
	}
	w.earlier = 0
	if err := w.file.Truncate(w.offset); err != nil {
		return err
	}
	_, err := w.file.Seek(w.offset, io.SeekStart)
	return err
}

// Add adds an entry that is in memory.
func (w *Writer) Add(name string, modTime time.Time, data []byte) error {
	e := entry{name: name, flags: nameIsUTF8, modified: dosTime(modTime), sum: crc32.ChecksumIEEE(data), size: int64(len(data))}
	if err := w.begin(&e); err != nil {
		return err
	}
	if err := w.write(data); err != nil {
		return err
	}
	return w.list(&e)
}

// Stream adds an entry of that size, which write produces.
func (w *Writer) Stream(name string, modTime time.Time, size int64, write func(io.Writer) error) error {
	e := entry{name: name, flags: nameIsUTF8, modified: dosTime(modTime), size: size}
	if w.file == nil {
		e.flags |= sumFollowsData
	}
	if err := w.begin(&e); err != nil {
		return err
	}
	content, start := &checksumWriter{w: w}, w.offset
	if err := write(content); err != nil {
		return err
	}
	if w.offset-start != size {
		return fmt.Errorf("%s has %d bytes, not %d", name, w.offset-start, size)
	}
	e.sum = content.sum
	if err := w.complete(&e); err != nil {
		return err
	}
	return w.list(&e)
}

func (w *Writer) begin(e *entry) error {
	if err := CheckName(e.name); err != nil {
		return err
	}
	if err := w.stopKeeping(); err != nil {
		return err
	}
	e.offset, w.scratch = w.offset, e.local(w.scratch[:0])
	return w.write(w.scratch)
}

// complete records a sum that was not known when the header was written.
func (w *Writer) complete(e *entry) error {
	if w.file == nil {
		return w.write(e.descriptor(nil))
	}
	if err := w.out.Flush(); err != nil {
		return err
	}
	_, err := w.file.WriteAt(record{}.u32(e.sum), e.offset+sumOffset)
	return err
}

func (w *Writer) write(p []byte) error {
	w.offset += int64(len(p))
	_, err := w.out.Write(p)
	return err
}

func (w *Writer) list(e *entry) error {
	mode := os.FileMode(0o644)
	if w.Private {
		mode = 0o600
	}
	w.scratch = e.central(w.scratch[:0], mode)
	w.entries, w.directorySize = w.entries+1, w.directorySize+int64(len(w.scratch))
	_, err := w.directory.Write(w.scratch)
	return err
}

// Close ends the archive.
func (w *Writer) Close(comment string) error {
	if err := w.stopKeeping(); err != nil {
		return err
	}
	if err := w.directory.Flush(); err != nil {
		return err
	}
	if _, err := io.CopyN(w.out, io.NewSectionReader(w.spool, 0, w.directorySize), w.directorySize); err != nil {
		return err
	}
	if err := w.write(ending(w.entries, w.offset, w.directorySize, comment)); err != nil {
		return err
	}
	return w.out.Flush()
}

type checksumWriter struct {
	w   *Writer
	sum uint32
}

func (s *checksumWriter) Write(p []byte) (int, error) {
	s.sum = crc32.Update(s.sum, crc32.IEEETable, p)
	return len(p), s.w.write(p)
}
