// Package predictor undoes TIFF's predictors, which store each sample of a row as its
// difference from an earlier one.
//
// They are specified in section 14 of TIFF 6.0 and in Adobe's TIFF Technical Note 3.
package predictor

import (
	"encoding/binary"
	"slices"
)

// Rows describes data that is whole rows of samples. All fields are positive.
type Rows struct {
	// Length is the number of samples in a row.
	Length int
	// Distance is how many samples lie between one and the one that predicts it: usually
	// those of a pixel.
	Distance int
	// SampleSize is in bytes.
	SampleSize int
}

// UndoHorizontal undoes predictor 2 in place. Samples are little-endian, have 1, 2, 4 or
// 8 bytes, and are added as integers even if they are floats.
func (r Rows) UndoHorizontal(data []byte) {
	le, back := binary.LittleEndian, r.Distance*r.SampleSize
	for row := range slices.Chunk(data, r.Length*r.SampleSize) {
		switch r.SampleSize {
		case 1:
			accumulate(row, back)
		case 2:
			for i := back; i < len(row); i += 2 {
				le.PutUint16(row[i:], le.Uint16(row[i:])+le.Uint16(row[i-back:]))
			}
		case 4:
			for i := back; i < len(row); i += 4 {
				le.PutUint32(row[i:], le.Uint32(row[i:])+le.Uint32(row[i-back:]))
			}
		case 8:
			for i := back; i < len(row); i += 8 {
				le.PutUint64(row[i:], le.Uint64(row[i:])+le.Uint64(row[i-back:]))
			}
		}
	}
}

// UndoFloat undoes predictor 3 in place, and leaves little-endian samples. A stored row
// has the most significant byte of every sample, then the next of each, and so on,
// whatever the byte order of the file. The differences are between those bytes.
func (r Rows) UndoFloat(data []byte) {
	planes := make([]byte, r.Length*r.SampleSize)
	for row := range slices.Chunk(data, len(planes)) {
		copy(planes, row)
		accumulate(planes, r.Distance)
		for plane := range r.SampleSize {
			place := r.SampleSize - 1 - plane
			for i, value := range planes[plane*r.Length:][:r.Length] {
				row[i*r.SampleSize+place] = value
			}
		}
	}
}

func accumulate(row []byte, distance int) {
	if distance == 1 { // a sum in a register is several times faster than one read back
		var sum byte
		for i, difference := range row {
			sum += difference
			row[i] = sum
		}
		return
	}
	for i := distance; i < len(row); i++ {
		row[i] += row[i-distance]
	}
}
