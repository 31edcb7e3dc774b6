package zipfs

import (
	"bufio"
	"context"
	"errors"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/flate"

	"github.com/zarrfs/zarrfs/store/zipfs/internal/deflate64"
)

// An inflater is a deflated entry's content, checked at its end.
type inflater struct {
	io.ReadCloser
	entry *entry
	sum   uint32
}

func (e *entry) inflate(ctx context.Context) (io.ReadCloser, error) {
	const window = 4 << 20
	source := bufio.NewReaderSize(&raw{ctx: ctx, entry: e}, int(min(e.compressed, window)))
	if e.method == methodDeflate64 {
		return &inflater{ReadCloser: io.NopCloser(deflate64.NewReader(source)), entry: e}, nil
	}
	if used, ok := e.archive.fs.inflaters.Get().(io.ReadCloser); ok {
		return &inflater{ReadCloser: used, entry: e}, used.(flate.Resetter).Reset(source, nil)
	}
	return &inflater{ReadCloser: flate.NewReader(source), entry: e}, nil
}

func (i *inflater) Read(p []byte) (int, error) {
	n, err := i.ReadCloser.Read(p)
	i.sum = crc32.Update(i.sum, crc32.IEEETable, p[:n])
	switch {
	case errors.Is(err, io.EOF) && i.sum != i.entry.crc:
		return n, i.entry.failure(errChecksum)
	case err != nil && !errors.Is(err, io.EOF):
		return n, i.entry.failure(err)
	}
	return n, err
}

func (i *inflater) Close() error {
	if i.entry.method == methodDeflated {
		i.entry.archive.fs.inflaters.Put(i.ReadCloser)
	}
	return nil
}
