// Package codec turns the stored bytes of a chunk into its values, and back.
//
// A codec list of either format becomes a [Chain] of stages, each from bytes
// to bytes, each knowing beforehand how large its output is or may be.
package codec

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/zarrfs/zarrfs/internal/codec/compress"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const (
	// MaxChunkSize is the size in bytes of the largest decoded chunk.
	MaxChunkSize = 4 << 30
	// MaxVariableSize caps decoded data whose size the metadata does not give:
	// a chunk of strings, or a whole shard.
	MaxVariableSize = 1 << 30
	// MaxCodecs is the length of the longest codec list.
	MaxCodecs = 64
	// Padding is the spare capacity that [Chain.DecodePadded] makes use of.
	Padding = compress.Padding
)

// A Spec says what a chunk holds and how it is encoded. Its fields are those
// of [meta.Array], so a v2 codec list starts with its order.
type Spec struct {
	Format int
	Codecs []meta.Codec
	Type   meta.DataType
	Shape  []int64 // of one chunk
	Fill   []byte
}

// A Chain decodes and encodes the chunks of one array. It is safe for
// concurrent use, and never changes or keeps its input.
type Chain struct {
	stages  []stage // in the order of decoding
	direct  int     // the stages from this one on write into the caller's buffer
	dtype   meta.DataType
	count   int
	encoded extent
	// narrow, unless nil, decodes chunks that have a byte for each character.
	narrow *Chain
}

// A stage is one codec, ready to run.
type stage struct {
	name    string
	decoded extent
	// Either decode is set, or strip, which returns a part of its input.
	decode compress.Decoder
	strip  func(src []byte) ([]byte, error)
	// framed, if set, reports without decoding whether src looks whole.
	framed func(src []byte, decoded extent) bool
	// inPlace is set if decode's dst may be its src.
	inPlace bool
	// encode appends to dst. It is nil if cannotEncode says why.
	encode       func(dst, src []byte) ([]byte, error)
	cannotEncode error
}

// An extent is what is known about the size of data between two stages.
type extent struct {
	size  int
	exact bool // otherwise size is an upper bound
	open  bool // the bound is only our limit, far too large to allocate
}

func (e extent) check(data []byte) error {
	switch {
	case e.exact && len(data) != e.size:
		return fmt.Errorf("found %d bytes, want %d", len(data), e.size)
	case len(data) > e.size:
		return compress.TooLong(e.size)
	}
	return nil
}

// Size returns the size in bytes of a decoded chunk, or 0 if its elements vary
// in length.
func (c *Chain) Size() int { return c.count * c.dtype.Size }

// EncodedSize returns the size of every stored chunk, if they are all equal.
func (c *Chain) EncodedSize() (size int, fixed bool) { return c.encoded.size, c.encoded.exact }

// Decode fills dst, which has [Chain.Size] bytes, with the chunk's elements in
// C order, little-endian. After an error, dst holds nothing of use.
func (c *Chain) Decode(dst, src []byte) error { return c.DecodePadded(slices.Clip(dst), src) }

// DecodePadded is like [Chain.Decode], but may overwrite up to [Padding] bytes
// of spare capacity after dst, which makes zstd faster.
func (c *Chain) DecodePadded(dst, src []byte) error {
	if err := c.checkFixed(dst); err != nil {
		return err
	}
	work := getScratch()
	defer work.release()
	data, err := c.run(dst[:0:min(cap(dst), len(dst)+Padding)], src, work)
	if err == nil && &data[0] != &dst[0] {
		copy(dst, data)
	}
	if err != nil && c.narrow != nil && c.decodeNarrow(dst, src) == nil {
		return nil
	}
	return err
}

func (c *Chain) checkFixed(chunk []byte) error {
	switch {
	case c.dtype.Variable():
		return fmt.Errorf("elements of type %s have no fixed size", c.dtype)
	case len(chunk) != c.Size():
		return fmt.Errorf("the buffer has %d bytes, but a chunk has %d", len(chunk), c.Size())
	}
	return nil
}

// run decodes src. The result lies in dst, in src or in work.
func (c *Chain) run(dst, src []byte, work *scratch) ([]byte, error) {
	if len(src) == 0 {
		return nil, errors.New("the chunk is empty")
	}
	if c.encoded.exact && len(src) != c.encoded.size {
		return nil, fmt.Errorf("the chunk has %d bytes, want %d", len(src), c.encoded.size)
	}
	for i := range c.stages {
		s := &c.stages[i]
		var err error
		switch {
		case s.strip != nil:
			src, err = s.strip(src)
		case i >= c.direct:
			src, err = s.decode(dst, src, s.decoded.size)
		default:
			src, err = work.keep(s.decode(work.next(s.decoded), src, s.decoded.size))
		}
		if err == nil {
			err = s.decoded.check(src)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return src, nil
}

// CanEncode returns nil, or the reason why the chain only decodes.
func (c *Chain) CanEncode() error {
	for _, s := range c.stages {
		switch {
		case s.cannotEncode != nil:
			return fmt.Errorf("cannot write with the codec %q: %w", s.name, s.cannotEncode)
		case s.encode == nil:
			return fmt.Errorf("the codec %q can be read but not written", s.name)
		}
	}
	return nil
}

// Encode is the inverse of [Chain.Decode]. It appends the stored bytes to dst.
func (c *Chain) Encode(dst, chunk []byte) ([]byte, error) {
	if err := c.checkFixed(chunk); err != nil {
		return nil, err
	}
	return c.encode(dst, chunk)
}

func (c *Chain) encode(dst, data []byte) ([]byte, error) {
	if err := c.CanEncode(); err != nil {
		return nil, err
	}
	if len(c.stages) == 0 {
		return append(dst, data...), nil
	}
	work := getScratch()
	defer work.release()
	for i, s := range slices.Backward(c.stages) {
		var err error
		if i == 0 {
			data, err = s.encode(dst, data)
		} else {
			data, err = work.keep(s.encode(work.next(c.stages[i-1].decoded), data))
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return data, nil
}

// A scratch is two buffers. Each stage reads the one that the stage before it wrote,
// and writes the other.
type scratch struct {
	buffers [2][]byte
	turn    int
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func getScratch() *scratch { return scratches.Get().(*scratch) }

func (s *scratch) release() {
	s.turn = 0 // so that a chain with one intermediate grows only one buffer
	scratches.Put(s)
}

// next returns the buffer that was not used last, with room for e.
func (s *scratch) next(e extent) []byte {
	s.turn ^= 1
	if !e.open {
		s.buffers[s.turn] = compress.Sized(s.buffers[s.turn], e.size+Padding)
	}
	return s.buffers[s.turn][:0]
}

// keep takes over what a stage has grown the current buffer into.
func (s *scratch) keep(data []byte, err error) ([]byte, error) {
	if cap(data) > cap(s.buffers[s.turn]) {
		s.buffers[s.turn] = data
	}
	return data, err
}
