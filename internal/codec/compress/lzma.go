package compress

import (
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/mikelolasagasti/xz"
	"github.com/ulikunitz/xz/lzma"
)

// maxDictionary is the largest LZMA dictionary that is allocated: four times
// that of the highest preset.
const maxDictionary = 256 << 20

// Bzip2 is the [Decoder] of bzip2 streams.
func Bzip2(dst, src []byte, limit int) ([]byte, error) {
	return ReadAll(dst, bzip2.NewReader(bytes.NewReader(src)), limit)
}

type xzState struct {
	src    bytes.Reader
	reader *xz.Reader // kept for its dictionary
}

var xzStates pool[xzState]

// LZMA is the [Decoder] of both xz and the older "alone" format.
func LZMA(dst, src []byte, limit int) ([]byte, error) {
	if !bytes.HasPrefix(src, []byte("\xfd7zXZ\x00")) {
		return lzmaAlone(dst, src, limit)
	}
	state := xzStates.get()
	state.src.Reset(src)
	var err error
	if state.reader == nil {
		state.reader, err = xz.NewReader(&state.src, maxDictionary)
	} else {
		err = state.reader.Reset(&state.src)
	}
	if err == nil {
		dst, err = ReadAll(dst, state.reader, limit)
	}
	if err != nil {
		return nil, NoEOF(err)
	}
	state.src.Reset(nil)
	xzStates.Put(state)
	return dst, nil
}

// dictionarySize shrinks a dictionary to what limit bytes of output can use.
func dictionarySize(declared int64, limit int) int {
	return max(int(min(declared, int64(limit), maxDictionary)), lzma.MinDictCap)
}

func lzmaAlone(dst, src []byte, limit int) ([]byte, error) {
	if len(src) < lzma.HeaderLen {
		return nil, io.ErrUnexpectedEOF
	}
	src = bytes.Clone(src)
	declared := int64(binary.LittleEndian.Uint32(src[1:]))
	binary.LittleEndian.PutUint32(src[1:], uint32(dictionarySize(declared, limit)))
	input := bytes.NewReader(src)
	reader, err := lzma.NewReader(input)
	if err != nil {
		return nil, NoEOF(err)
	}
	if dst, err = ReadAll(dst, reader, limit); err == nil && input.Len() > 0 {
		return nil, ErrTrailing
	}
	return dst, err
}

// An LZMAFilter is an entry of the filter list of Python's lzma module.
type LZMAFilter struct {
	ID         int64
	Dist       int
	DictSize   int64 `json:"dict_size"`
	LC, LP, PB *int
}

// The filter IDs of liblzma.
const (
	filterDelta = 3
	filterLZMA2 = 0x21
	filterLZMA1 = 0x4000000000000001
)

// RawLZMA returns the [Decoder] of headerless data: any delta filters, then
// LZMA1 or LZMA2.
func RawLZMA(filters []LZMAFilter) (Decoder, error) {
	if len(filters) == 0 || len(filters) > 4 {
		return nil, errors.New("the raw format needs one to four filters")
	}
	deltas, last := filters[:len(filters)-1], filters[len(filters)-1]
	for _, filter := range deltas {
		if filter.ID != filterDelta || filter.Dist < 0 || filter.Dist > 256 {
			return nil, fmt.Errorf("unsupported raw filter %d with distance %d", filter.ID, filter.Dist)
		}
	}
	if last.DictSize <= 0 {
		last.DictSize = 64 << 20 // enough for every preset
	}
	decode := last.lzma2
	if last.ID == filterLZMA1 {
		decode = last.lzma1
	} else if last.ID != filterLZMA2 {
		return nil, fmt.Errorf("unsupported raw filter %d", last.ID)
	}
	return func(dst, src []byte, limit int) ([]byte, error) {
		out, err := decode(dst, src, limit)
		for _, delta := range slices.Backward(deltas) {
			distance := max(delta.Dist, 1)
			for i := distance; i < len(out); i++ {
				out[i] += out[i-distance]
			}
		}
		return out, err
	}, nil
}

// lzma1 supplies the header that makes the data an "alone" stream.
func (f LZMAFilter) lzma1(dst, src []byte, limit int) ([]byte, error) {
	or := func(setting *int, preset int) int {
		if setting == nil {
			return preset
		}
		return *setting
	}
	const unknownSize = 1<<64 - 1
	header := []byte{byte((or(f.PB, 2)*5+or(f.LP, 0))*9 + or(f.LC, 3))}
	header = binary.LittleEndian.AppendUint32(header, uint32(dictionarySize(f.DictSize, limit)))
	header = binary.LittleEndian.AppendUint64(header, unknownSize)
	return lzmaAlone(dst, append(header, src...), limit)
}

func (f LZMAFilter) lzma2(dst, src []byte, limit int) ([]byte, error) {
	input := bytes.NewReader(src)
	// liblzma may round a dictionary up, so leave room.
	reader, err := lzma.Reader2Config{DictCap: dictionarySize(f.DictSize+f.DictSize/2, limit)}.NewReader2(input)
	if err != nil {
		return nil, NoEOF(err)
	}
	switch dst, err = ReadAll(dst, reader, limit); {
	case err != nil:
		return nil, err
	case !reader.EOS():
		return nil, io.ErrUnexpectedEOF
	case input.Len() > 0:
		return nil, ErrTrailing
	}
	return dst, nil
}
