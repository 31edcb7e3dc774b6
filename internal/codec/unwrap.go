package codec

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"

	"github.com/zarrfs/zarrfs/internal/codec/compress"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Unwrap undoes a v3 list of bytes-to-bytes codecs, such as those that follow
// the sharding codec. It streams gzip, zlib, zstd and crc32c, and holds the data
// of any other codec in memory, up to [MaxVariableSize].
//
// Checksums are verified at the end: trust nothing before Read has returned
// [io.EOF]. Closing the result does not close src.
func Unwrap(codecs []meta.Codec, src io.Reader) (io.ReadCloser, error) {
	if err := CanUnwrap(codecs); err != nil {
		return nil, err
	}
	top := io.NopCloser(src)
	for _, codec := range slices.Backward(codecs) {
		input := bufio.NewReaderSize(top, 64<<10)
		output, err := openStream(codec, input)
		if err != nil {
			top.Close()
			return nil, fmt.Errorf("%s: %w", codec.Name, compress.NoEOF(err))
		}
		top = &layer{name: codec.Name, output: output, input: input, below: top}
	}
	return top, nil
}

// CanUnwrap returns nil, or the reason why [Unwrap] refuses the codecs.
func CanUnwrap(codecs []meta.Codec) error {
	_, err := bytesChain(codecs)
	return err
}

// bytesChain prepares bytes-to-bytes codecs for data of unknown size.
func bytesChain(codecs []meta.Codec) (*Chain, error) {
	if len(codecs) > MaxCodecs {
		return nil, errTooManyCodecs
	}
	b := &builder{format: 3, dtype: meta.DataType{Kind: meta.Uint, Size: 1}, extent: unknownExtent(), serialized: true}
	for _, codec := range codecs {
		if err := b.add(codec); err != nil {
			return nil, err
		}
	}
	slices.Reverse(b.stages)
	return &Chain{stages: b.stages}, nil
}

func openStream(codec meta.Codec, input *bufio.Reader) (io.ReadCloser, error) {
	if _, err := input.Peek(1); err != nil {
		return nil, err
	}
	switch name := strings.TrimPrefix(codec.Name, "numcodecs."); {
	case name == "gzip":
		return gzip.NewReader(input)
	case name == "zlib":
		return zlib.NewReader(input)
	case name == "zstd":
		return compress.NewZstdReader(input)
	case name == "crc32c" && codec.Config.Value("location") != "start":
		return io.NopCloser(&checkedReader{input, crc32.New(castagnoli())}), nil
	}
	chain, err := bytesChain([]meta.Codec{codec})
	if err != nil {
		return nil, err
	}
	data, err := compress.ReadAll(nil, input, MaxVariableSize)
	if err != nil {
		return nil, err
	}
	data, err = chain.run(nil, data, nil)
	return io.NopCloser(bytes.NewReader(data)), err
}

// A layer is one codec of a stream.
type layer struct {
	name   string
	output io.ReadCloser
	input  *bufio.Reader
	below  io.Closer
}

func (l *layer) Read(p []byte) (int, error) {
	n, err := l.output.Read(p)
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure
		// The layers below verify their checksums only when they reach their end.
		if _, err = l.input.Peek(1); err == io.EOF { //nolint:errorlint // likewise
			return n, io.EOF
		}
		if err == nil {
			err = compress.ErrTrailing
		}
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", l.name, err)
	}
	return n, err
}

func (l *layer) Close() error { return errors.Join(l.output.Close(), l.below.Close()) }

// A checkedReader passes on all but the checksum at the end of its input.
type checkedReader struct {
	input *bufio.Reader
	sum   hash.Hash32
}

func (r *checkedReader) Read(p []byte) (int, error) {
	ahead, err := r.input.Peek(min(max(len(p), 1)+checksumSize, r.input.Size()))
	switch {
	case err != nil && err != io.EOF: //nolint:errorlint // a wrapped EOF is a failure
		return 0, err
	case len(ahead) > checksumSize:
		n := copy(p, ahead[:len(ahead)-checksumSize])
		r.sum.Write(p[:n])
		return r.input.Discard(n)
	case r.sum == nil:
		return 0, io.EOF
	case len(ahead) < checksumSize:
		return 0, errNoChecksum
	}
	if err := compareChecksums(ahead, r.sum.Sum32()); err != nil {
		return 0, err
	}
	r.sum = nil
	r.input.Reset(bytes.NewReader(nil)) // the checksum is consumed, and nothing follows
	return 0, io.EOF
}
