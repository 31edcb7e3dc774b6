package shards

import (
	"io"

	"github.com/zarrfs/zarrfs/cache"
)

// spoolMemory is the most that a spool holds outside its scratch file.
const spoolMemory = 1 << 20

type spool struct {
	cache   *cache.Cache
	scratch *cache.Scratch
	spilled int64
	tail    []byte
}

func (s *spool) Write(p []byte) (n int, err error) {
	if len(s.tail)+len(p) <= spoolMemory {
		s.tail = append(s.tail, p...)
		return len(p), nil
	}
	if s.scratch == nil {
		if s.scratch, err = s.cache.NewScratch(0); err != nil {
			return 0, err
		}
	}
	for _, data := range [][]byte{s.tail, p} {
		if _, err := s.scratch.WriteAt(data, s.spilled); err != nil {
			return 0, err
		}
		s.spilled += int64(len(data))
	}
	s.tail = s.tail[:0]
	return len(p), nil
}

func (s *spool) WriteTo(w io.Writer) (int64, error) {
	if s.scratch != nil {
		if n, err := io.CopyBuffer(w, io.NewSectionReader(s.scratch, 0, s.spilled), make([]byte, spoolMemory)); err != nil {
			return n, err
		}
	}
	n, err := w.Write(s.tail)
	return s.spilled + int64(n), err
}

func (s *spool) Close() error {
	if s.scratch == nil {
		return nil
	}
	return s.scratch.Close()
}
