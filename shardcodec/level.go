package shardcodec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A Level is one use of the sharding codec: shards of Shape that hold chunks
// of ChunkShape, which at an outer level are shards themselves.
type Level struct {
	Shape, ChunkShape []int64
	IndexAtStart      bool
	// Wrappers are the codecs after the sharding codec. They cover the whole
	// shard, index included.
	Wrappers []meta.Codec

	axes      []int   // stored axis i is the array's axis axes[i]
	counts    []int64 // chunks per shard
	innermost []int64 // innermost chunks per chunk
	byteOrder binary.ByteOrder
	checksums int
	// The index is an array of 64-bit words. strides says how many words lie
	// between neighbours on each axis and, last, between an offset and its length.
	strides []int64
}

func parseLevel(shape []int64, axes []int, config meta.Object) (_ *Level, inner []meta.Codec, err error) {
	level := &Level{Shape: shape, ChunkShape: make([]int64, len(shape)), axes: axes}
	var stored []int64
	location := "end"
	if err := errors.Join(config.Require("chunk_shape", &stored), config.Decode("index_location", &location)); err != nil {
		return nil, nil, err
	}
	level.IndexAtStart = location == "start"
	if !level.IndexAtStart && location != "end" {
		return nil, nil, fmt.Errorf(`index_location is %q instead of "start" or "end"`, location)
	}
	if len(stored) != len(shape) {
		return nil, nil, fmt.Errorf("inner chunk shape %v and shard shape %v differ in rank", stored, shape)
	}
	for i, size := range stored {
		if size <= 0 || shape[axes[i]] <= 0 || shape[axes[i]]%size != 0 {
			return nil, nil, fmt.Errorf("inner chunk shape %v does not divide the shard shape %v", stored, shape)
		}
		level.ChunkShape[axes[i]] = size
	}
	level.counts = grid.Count(shape, level.ChunkShape)
	if grid.Product(level.counts...) > MaxChunks {
		return nil, nil, fmt.Errorf("%v chunks per shard are above the limit of %d", level.counts, MaxChunks)
	}
	if inner, err = codecList(config, "codecs"); err != nil {
		return nil, nil, err
	}
	indexCodecs, err := codecList(config, "index_codecs")
	if err != nil {
		return nil, nil, err
	}
	return level, inner, level.parseIndexCodecs(axes, indexCodecs)
}

func codecList(config meta.Object, key string) ([]meta.Codec, error) {
	text, found := config.Get(key)
	if !found {
		return nil, fmt.Errorf("%q is missing", key)
	}
	codecs, err := meta.ParseCodecs(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	if len(codecs) == 0 {
		return nil, fmt.Errorf("%q is empty", key)
	}
	return codecs, nil
}

func (l *Level) parseIndexCodecs(axes []int, codecs []meta.Codec) (err error) {
	rank := len(axes)
	axes = append(axes[:rank:rank], rank)
	for _, codec := range codecs {
		switch serialised := l.byteOrder != nil; {
		case codec.Name == "transpose" && !serialised:
			axes, err = transposed(axes, codec.Config)
		case codec.Name == "bytes" && !serialised:
			l.byteOrder, err = byteOrderOf(codec.Config)
		case codec.Name == "crc32c" && serialised:
			l.checksums++
		default:
			err = fmt.Errorf("%q is unexpected here; they may be transpose, bytes and crc32c, in that order", codec.Name)
		}
		if err != nil {
			return fmt.Errorf("index_codecs: %w", err)
		}
	}
	if l.byteOrder == nil {
		return errors.New(`index_codecs lack "bytes"`)
	}
	sizes := slices.Concat(l.counts, []int64{2})
	l.strides = make([]int64, rank+1)
	for i, stride := rank, int64(1); i >= 0; i-- {
		l.strides[axes[i]] = stride
		stride *= sizes[axes[i]]
	}
	return nil
}

func byteOrderOf(config meta.Object) (binary.ByteOrder, error) {
	switch endian := config.Value("endian"); endian {
	case "little", nil:
		return binary.LittleEndian, nil
	case "big":
		return binary.BigEndian, nil
	default:
		return nil, fmt.Errorf(`endian is %v instead of "little" or "big"`, endian)
	}
}

// A Slot names one entry of a level's index.
type Slot int64

// Slot returns the entry that leads to an innermost chunk, given its index in
// the whole array or in the stored object.
func (l *Level) Slot(chunk []int64) Slot {
	var word int64
	for axis, i := range chunk {
		word += i / l.innermost[axis] % l.counts[axis] * l.strides[axis]
	}
	return Slot(word)
}

// IndexSize returns the size of the encoded index in bytes.
func (l *Level) IndexSize() int64 {
	return grid.Product(l.counts...)*2*wordSize + int64(l.checksums)*checksumSize
}
