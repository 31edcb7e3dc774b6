package compress

import (
	"bytes"
	"cmp"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
)

type inflater struct {
	src  bytes.Reader
	gzip gzip.Reader
	zlib io.ReadCloser
}

var (
	inflaters                pool[inflater]
	gzipWriters, zlibWriters deflaters
)

func (f *inflater) release() {
	f.src.Reset(nil)
	inflaters.Put(f)
}

// Gzip is the [Decoder] of gzip members.
func Gzip(dst, src []byte, limit int) ([]byte, error) {
	f := inflaters.get()
	defer f.release()
	f.src.Reset(src)
	if err := f.gzip.Reset(&f.src); err != nil {
		return nil, NoEOF(err)
	}
	return ReadAll(dst, &f.gzip, limit)
}

// Zlib is the [Decoder] of a zlib stream.
func Zlib(dst, src []byte, limit int) ([]byte, error) {
	f := inflaters.get()
	defer f.release()
	f.src.Reset(src)
	var err error
	if used, ok := f.zlib.(zlib.Resetter); ok {
		err = used.Reset(&f.src, nil)
	} else {
		f.zlib, err = zlib.NewReader(&f.src)
	}
	if err != nil {
		return nil, NoEOF(err)
	}
	if dst, err = ReadAll(dst, f.zlib, limit); err == nil && f.src.Len() > 0 {
		return nil, ErrTrailing
	}
	return dst, err
}

// Deflate is the [Decoder] of a deflate stream without a header.
func Deflate(dst, src []byte, limit int) ([]byte, error) {
	in := bytes.NewReader(src)
	dst, err := ReadAll(dst, flate.NewReader(in), limit)
	if err == nil && in.Len() > 0 {
		return nil, ErrTrailing
	}
	return dst, err
}

type deflater interface {
	io.WriteCloser
	Reset(io.Writer)
}

// deflaters holds idle writers for the levels -1 to 9.
type deflaters [11]sync.Pool

func (d *deflaters) encode(dst, src []byte, level int, create func() (deflater, error)) ([]byte, error) {
	writer, ok := d[level+1].Get().(deflater)
	if !ok {
		var err error
		if writer, err = create(); err != nil {
			return nil, err
		}
	}
	defer d[level+1].Put(writer)
	out := bytes.NewBuffer(dst)
	writer.Reset(out)
	_, err := writer.Write(src)
	err = cmp.Or(err, writer.Close())
	dst, *out = out.Bytes(), bytes.Buffer{} // the idle writer must not hold on to dst
	return dst, err
}

// AppendGzip encodes src as one gzip member, at a level from -1 to 9.
func AppendGzip(dst, src []byte, level int) ([]byte, error) {
	return gzipWriters.encode(dst, src, level, func() (deflater, error) { return gzip.NewWriterLevel(nil, level) })
}

// AppendZlib encodes src as a zlib stream, at a level from -1 to 9.
func AppendZlib(dst, src []byte, level int) ([]byte, error) {
	return zlibWriters.encode(dst, src, level, func() (deflater, error) { return zlib.NewWriterLevel(nil, level) })
}
