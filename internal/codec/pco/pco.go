// Package pco decodes the standalone format of Pcodec, versions 0 to 4.1.
//
// A file is a series of chunks of numbers. Each number is made from one or two latents,
// unsigned integers, by the chunk's mode (mode.go). A series of latents may be stored as
// differences (delta.go), and each stored latent is a bin, which is entropy coded, plus
// an offset within the bin (bins.go).
package pco

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

const (
	magic = "pco!"
	// The newest versions that are read: of the file, and of the chunks in it.
	newestStandalone, newestFormat = 3, 4
	// batchSize is how many latents of one series are stored before those of the next.
	batchSize = 256
)

// numberTypes are the types of numbers, by the byte that names each.
var numberTypes = map[uint64]number{
	1: {meta.Uint, 32}, 2: {meta.Uint, 64}, 3: {meta.Int, 32}, 4: {meta.Int, 64}, 5: {meta.Float, 32}, 6: {meta.Float, 64},
	7: {meta.Uint, 16}, 8: {meta.Int, 16}, 9: {meta.Float, 16}, 10: {meta.Uint, 8}, 11: {meta.Int, 8},
}

// Decode decodes src into dst's memory, as little-endian numbers of at most limit bytes.
func Decode(dst, src []byte, limit int) ([]byte, error) {
	body, isPco := bytes.CutPrefix(src, []byte(magic))
	if !isPco {
		return nil, fmt.Errorf("it does not start with %q", magic)
	}
	r := &bitReader{data: body}
	format, err := readHeader(r)
	if err != nil {
		return nil, err
	}
	dst = dst[:0]
	for {
		typeByte := r.read(8)
		if typeByte == 0 {
			return dst, r.end()
		}
		numbers, known := numberTypes[typeByte]
		count := int(r.read(24)) + 1
		size := count * int(numbers.bits/8)
		switch {
		case !known:
			return nil, fmt.Errorf("unknown number type %d", typeByte)
		case size > limit-len(dst):
			return nil, fmt.Errorf("it holds more than %d bytes", limit)
		}
		start := len(dst)
		dst = slices.Grow(dst, size)[:start+size]
		if err := decodeChunk(dst[start:], r, format, numbers); err != nil {
			return nil, r.explain(err)
		}
	}
}

// readHeader returns the major version of the chunks' format.
func readHeader(r *bitReader) (uint64, error) {
	standalone := r.read(8)
	if standalone < 2 { // one version served for both
		return standalone, nil
	}
	if standalone > newestStandalone {
		return 0, fmt.Errorf("its standalone version is %d, and the newest that is supported is %d", standalone, newestStandalone)
	}
	if standalone >= 3 {
		r.read(8) // the type of all chunks, each of which names it again
	}
	r.read(uint(r.read(6)) + 1) // a hint of the count of numbers
	if err := r.align(); err != nil {
		return 0, err
	}
	format := r.read(8)
	if format > newestFormat {
		return 0, fmt.Errorf("its format version is %d, and the newest that is supported is %d", format, newestFormat)
	}
	if format >= 4 {
		r.read(8) // the minor version, whose additions fail by name
	}
	return format, nil
}

// decodeChunk fills dst from a chunk's metadata and its one page.
func decodeChunk(dst []byte, r *bitReader, format uint64, numbers number) error {
	count := len(dst) / int(numbers.bits/8)
	m, err := readMode(r, format, numbers)
	if err != nil {
		return err
	}
	d, err := readDelta(r, format, m.primaryBits())
	if err != nil {
		return err
	}
	primary := &series{bits: m.primaryBits(), kept: d.stateSize}
	secondary := &series{bits: numbers.bits}
	lookbacks := &series{bits: 32, skipped: d.stateSize}
	all := []*series{primary}
	if d.kind == lookback {
		all = []*series{lookbacks, primary}
	}
	if m.hasSecondary() {
		all = append(all, secondary)
		if d.ofSecondary {
			secondary.kept = d.stateSize
		}
	}
	if err := readLatents(r, all, count); err != nil {
		return err
	}
	for _, s := range all {
		if s.kept > 0 {
			if err := d.undo(s, lookbacks.latents); err != nil {
				return err
			}
		}
	}
	if err := m.join(primary.latents[:count], secondary.latents); err != nil {
		return err
	}
	numbers.put(dst, primary.latents[:count])
	return nil
}

// readLatents reads the bins of each series, and then the page with count latents of each.
func readLatents(r *bitReader, all []*series, count int) error {
	for _, s := range all {
		if err := s.readBins(r, count); err != nil {
			return err
		}
	}
	if err := r.align(); err != nil {
		return err
	}
	for _, s := range all {
		s.readState(r, count)
	}
	if err := r.align(); err != nil {
		return err
	}
	for start := 0; start < count && !r.overran(); start += batchSize {
		for _, s := range all {
			s.readBatch(r, start, count)
		}
	}
	return r.align()
}
