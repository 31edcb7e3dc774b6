package compress

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// Padding is the spare capacity with which [Zstd] decodes its last block by the
// same fast, overshooting copies as the others.
const Padding = 64

const (
	// maxZstdWindow is the largest window that libzstd writes.
	maxZstdWindow = 1 << 31
	// maxZstdStreamWindow is lower, because a stream's window is allocated.
	maxZstdStreamWindow = 1 << 30
	// smallZstdWindow serves the usual chunk. An encoder holds twice its window, which is
	// otherwise 8 MiB however short the input is.
	smallZstdWindow = 1 << 20
)

var (
	zstdDecoders sync.Pool
	zstdEncoders sync.Map // a *sync.Pool for each zstdSetting
)

type zstdSetting struct {
	speed    zstd.EncoderLevel
	checksum bool
	// isSmall says that the input fits smallZstdWindow.
	isSmall bool
}

// Zstd is the [Decoder] of Zstandard frames.
func Zstd(dst, src []byte, limit int) ([]byte, error) {
	declared, err := ZstdContentSize(src)
	switch {
	case err != nil:
		return nil, err
	case declared > int64(limit):
		return nil, TooLong(limit)
	case declared >= 0 && int64(cap(dst)) < declared:
		dst = make([]byte, 0, declared+Padding)
	case declared < 0 && cap(dst) < limit:
		stream, err := NewZstdReader(bytes.NewReader(src))
		if err != nil {
			return nil, err
		}
		defer stream.Close()
		return ReadAll(dst, stream, limit)
	}
	decoder, ok := zstdDecoders.Get().(*zstd.Decoder)
	if !ok {
		decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(false),
			zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxWindow(maxZstdWindow*2))
		if err != nil {
			return nil, err
		}
	}
	defer zstdDecoders.Put(decoder)
	out, err := decoder.DecodeAll(src, dst[:0:min(cap(dst), limit+Padding)])
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) || len(out) > limit {
		return nil, TooLong(limit)
	}
	return out, err
}

// ZstdContentSize returns the size that the frames in src declare, or -1 if one
// does not. It also checks that src is whole frames and nothing else, because
// the library overlooks up to three stray bytes.
func ZstdContentSize(src []byte) (int64, error) {
	var total int64
	for more := true; more; more = len(src) > 0 {
		var header zstd.Header
		if err := header.Decode(src); err != nil {
			return 0, err
		}
		end := header.HeaderSize + int(header.SkippableSize)
		for last := header.Skippable; !last; {
			if end+3 > len(src) {
				return 0, io.ErrUnexpectedEOF
			}
			block := int(src[end]) | int(src[end+1])<<8 | int(src[end+2])<<16
			size := block >> 3
			if isRun := block>>1&3 == 1; isRun {
				size = 1
			}
			end, last = end+3+size, block&1 == 1
		}
		if header.HasCheckSum {
			end += 4
		}
		switch {
		case end > len(src):
			return 0, io.ErrUnexpectedEOF
		case total < 0 || !header.HasFCS && !header.Skippable:
			total = -1
		default:
			total = int64(min(uint64(total)+min(header.FrameContentSize, 1<<62), 1<<62))
		}
		src = src[end:]
	}
	return total, nil
}

// NewZstdReader decodes a stream, without starting goroutines.
func NewZstdReader(src io.Reader) (io.ReadCloser, error) {
	decoder, err := zstd.NewReader(src, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdStreamWindow))
	if err != nil {
		return nil, err
	}
	return decoder.IOReadCloser(), nil
}

// AppendZstd encodes src as one frame at about libzstd's level, 0 being its default.
func AppendZstd(dst, src []byte, level int, checksum bool) ([]byte, error) {
	setting := zstdSetting{zstdSpeed(level), checksum, len(src) <= smallZstdWindow}
	pool, found := zstdEncoders.Load(setting)
	if !found {
		pool, _ = zstdEncoders.LoadOrStore(setting, new(sync.Pool))
	}
	encoders := pool.(*sync.Pool)
	encoder, ok := encoders.Get().(*zstd.Encoder)
	if !ok {
		var err error
		if encoder, err = setting.newEncoder(); err != nil {
			return nil, err
		}
	}
	defer encoders.Put(encoder)
	return encoder.EncodeAll(src, dst), nil
}

func (s zstdSetting) newEncoder() (*zstd.Encoder, error) {
	// A single segment always declares its size, which older numcodecs needs.
	// Measurements have few repeats, so they shrink mostly by entropy coding.
	options := []zstd.EOption{
		zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(s.speed), zstd.WithEncoderCRC(s.checksum),
		zstd.WithSingleSegment(true), zstd.WithZeroFrames(true), zstd.WithAllLitEntropyCompression(true),
	}
	if s.isSmall {
		options = append(options, zstd.WithWindowSize(smallZstdWindow))
	}
	return zstd.NewWriter(nil, options...)
}

// NewZstdWriter encodes a stream, without starting goroutines.
func NewZstdWriter(dst io.Writer, level int, checksum bool) (io.WriteCloser, error) {
	return zstd.NewWriter(dst, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(checksum), zstd.WithEncoderLevel(zstdSpeed(level)))
}

// zstdSpeed leaves out the library's last level, which takes 100 MB a core.
func zstdSpeed(level int) zstd.EncoderLevel {
	return min(zstd.EncoderLevelFromZstd(cmp.Or(level, 3)), zstd.SpeedBestCompression)
}
