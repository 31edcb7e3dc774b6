package codec

import (
	"encoding/binary"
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

// Wrap is the inverse of [Unwrap], and streams the same codecs. Closing the
// result completes the data, and does not close dst.
func Wrap(codecs []meta.Codec, dst io.Writer) (io.WriteCloser, error) {
	if err := CanWrap(codecs); err != nil {
		return nil, err
	}
	stack := &writerStack{Writer: dst}
	for _, codec := range slices.Backward(codecs) {
		layer, err := createStream(codec, stack.Writer)
		if err != nil {
			return nil, err
		}
		stack.Writer, stack.layers = layer, append(stack.layers, layer)
	}
	return stack, nil
}

// CanWrap returns nil, or the reason why [Wrap] refuses the codecs.
func CanWrap(codecs []meta.Codec) error {
	chain, err := bytesChain(codecs)
	if err != nil {
		return err
	}
	return chain.CanEncode()
}

func createStream(codec meta.Codec, dst io.Writer) (io.WriteCloser, error) {
	level := 1
	switch name := strings.TrimPrefix(codec.Name, "numcodecs."); {
	case name == "gzip" && codec.Config.Decode("level", &level) == nil:
		return gzip.NewWriterLevel(dst, level)
	case name == "zlib" && codec.Config.Decode("level", &level) == nil:
		return zlib.NewWriterLevel(dst, level)
	case name == "zstd" && codec.Config.Decode("level", &level) == nil:
		return compress.NewZstdWriter(dst, level, codec.Config.Value("checksum") == true)
	case name == "crc32c" && codec.Config.Value("location") != "start":
		return &checkedWriter{dst, crc32.New(castagnoli())}, nil
	}
	chain, err := bytesChain([]meta.Codec{codec})
	return &wholeWriter{chain: chain, dst: dst}, err
}

type writerStack struct {
	io.Writer
	layers []io.Closer // from the bottom up
}

func (s *writerStack) Close() error {
	for _, layer := range slices.Backward(s.layers) {
		if err := layer.Close(); err != nil {
			return err
		}
	}
	return nil
}

type checkedWriter struct {
	dst io.Writer
	sum hash.Hash32
}

func (w *checkedWriter) Write(p []byte) (int, error) {
	w.sum.Write(p)
	return w.dst.Write(p)
}

func (w *checkedWriter) Close() error { return binary.Write(w.dst, binary.LittleEndian, w.sum.Sum32()) }

// A wholeWriter gathers the input of a codec that cannot stream.
type wholeWriter struct {
	chain *Chain
	dst   io.Writer
	data  []byte
}

func (w *wholeWriter) Write(p []byte) (int, error) {
	if len(w.data)+len(p) > MaxVariableSize {
		return 0, compress.TooLong(MaxVariableSize)
	}
	w.data = append(w.data, p...)
	return len(p), nil
}

func (w *wholeWriter) Close() error {
	encoded, err := w.chain.encode(nil, w.data)
	if err == nil {
		_, err = w.dst.Write(encoded)
	}
	return err
}
