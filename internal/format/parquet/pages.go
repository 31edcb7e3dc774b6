package parquet

import (
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/zarrfs/zarrfs/internal/codec/compress"
)

// The fields of a page's header, and of the headers of the three kinds of page.
const (
	pageKind, pageSize, pageStoredSize, pageCRC                    = 1, 2, 3, 4
	pageDataHeader, pageDictionaryHeader, pageDataV2Header         = 5, 7, 8
	headerCount, headerEncoding, headerLevelEncoding               = 1, 2, 3
	v2Encoding, v2DefinitionSize, v2RepetitionSize, v2IsCompressed = 4, 5, 6, 7
)

const (
	dataPage, dictionaryPage, dataPageV2 = 0, 2, 3

	encodingPlain, encodingPlainDictionary, encodingRLE, encodingRLEDictionary = 0, 2, 3, 8

	uncompressed = 0
)

var decompressors = map[int64]compress.Decoder{1: compress.Snappy, 2: compress.Gzip, 6: compress.Zstd, 7: compress.LZ4Block}

// A columnReader gathers a column from the pages of all row groups.
type columnReader[T any] struct {
	Column[T]
	plain        plainDecoder[T]
	physicalType int64
	nullable     bool
	// room is how many more uncompressed bytes the column may have.
	room int64

	// These belong to the row group that is being read. Its dictionary is a range of Values.
	codec                           int64
	dictionaryStart, dictionarySize int
	rowsLeft                        int
}

func (r *columnReader[T]) readChunk(file []byte, metadata thriftStruct, rows int) error {
	start := field[int64](metadata, columnDataOffset)
	if dictionary := field[int64](metadata, columnDictionaryOffset); dictionary > 0 {
		start = min(start, dictionary)
	}
	if rows > 0 && (start < int64(len(magic)) || start > int64(len(file))) {
		return fmt.Errorf("its pages cannot be at offset %d", start)
	}
	r.codec, r.dictionarySize, r.rowsLeft = field[int64](metadata, columnCodec), 0, rows
	for r.rowsLeft > 0 {
		header, rest, err := readStruct(file[start:])
		if err != nil {
			return fmt.Errorf("the header of a page is damaged: %w", err)
		}
		size := field[int64](header, pageStoredSize)
		if size < 0 || size > int64(len(rest)) {
			return errCutShort
		}
		if err := r.readPage(header, rest[:size]); err != nil {
			return err
		}
		start = int64(len(file)-len(rest)) + size
	}
	return nil
}

func (r *columnReader[T]) readPage(header thriftStruct, stored []byte) error {
	if sum, found := header[pageCRC].(int64); found && uint32(sum) != crc32.ChecksumIEEE(stored) {
		return errors.New("a page does not match its checksum")
	}
	// Row groups can name one page many times, so even an empty one must use up some room.
	const pageOverhead = 1 << 10
	size := field[int64](header, pageSize)
	if size < 0 || size > r.room-pageOverhead {
		return fmt.Errorf("it is larger than the limit of %d MiB", MaxColumnSize>>20)
	}
	r.room -= size + pageOverhead
	switch kind := field[int64](header, pageKind); kind {
	case dictionaryPage:
		return r.readDictionary(field[thriftStruct](header, pageDictionaryHeader), stored, size)
	case dataPage:
		return r.readData(field[thriftStruct](header, pageDataHeader), stored, size)
	case dataPageV2:
		return r.readDataV2(field[thriftStruct](header, pageDataV2Header), stored, size)
	default:
		return fmt.Errorf("pages of kind %d are not supported", kind)
	}
}

func decompress(codec int64, stored []byte, size int64) (data []byte, err error) {
	data = stored
	if decode, found := decompressors[codec]; found && len(stored) > 0 {
		data, err = decode(nil, stored, int(size))
	} else if !found && codec != uncompressed {
		err = fmt.Errorf("compression %d is not supported; use zstd, snappy, gzip or lz4", codec)
	}
	if err == nil && int64(len(data)) != size {
		err = fmt.Errorf("a page has %d bytes, but its header says %d", len(data), size)
	}
	return data, err
}

func (r *columnReader[T]) readDictionary(header thriftStruct, stored []byte, size int64) error {
	data, err := decompress(r.codec, stored, size)
	if err != nil {
		return err
	}
	r.dictionaryStart = len(r.Values)
	err = r.appendPlain(data, field[int64](header, headerCount))
	r.dictionarySize = len(r.Values) - r.dictionaryStart
	return err
}

func (r *columnReader[T]) appendPlain(data []byte, count int64) error {
	if count > int64(MaxRows-len(r.Values)) {
		return fmt.Errorf("it has more values than the limit of %d", MaxRows)
	}
	for range count {
		value, rest, err := r.plain(data, r.physicalType)
		if err != nil {
			return err
		}
		r.Values, data = append(r.Values, value), rest
	}
	return nil
}

// readData reads a page of the first version, whose levels are compressed with its values.
func (r *columnReader[T]) readData(header thriftStruct, stored []byte, size int64) error {
	data, err := decompress(r.codec, stored, size)
	if err != nil {
		return err
	}
	var levels []byte
	if r.nullable {
		if encoding := field[int64](header, headerLevelEncoding); encoding != encodingRLE {
			return fmt.Errorf("the encoding %d of nulls is not supported", encoding)
		}
		if levels, data, err = plainBytes(data, typeByteArray); err != nil {
			return err
		}
	}
	return r.appendRows(field[int64](header, headerCount), levels, field[int64](header, headerEncoding), data)
}

func (r *columnReader[T]) readDataV2(header thriftStruct, stored []byte, size int64) error {
	levelsSize := field[int64](header, v2DefinitionSize)
	if levelsSize < 0 || levelsSize > min(int64(len(stored)), size) || field[int64](header, v2RepetitionSize) != 0 {
		return errors.New("the levels do not fit their page")
	}
	codec := r.codec
	if isCompressed, found := header[v2IsCompressed].(bool); found && !isCompressed {
		codec = uncompressed
	}
	data, err := decompress(codec, stored[levelsSize:], size-levelsSize)
	if err != nil {
		return err
	}
	return r.appendRows(field[int64](header, headerCount), stored[:levelsSize], field[int64](header, v2Encoding), data)
}

// appendRows adds the rows of a data page. levels say which of them have one of the values in data.
func (r *columnReader[T]) appendRows(count int64, levels []byte, encoding int64, data []byte) (err error) {
	if count < 0 || count > int64(r.rowsLeft) {
		return errors.New("a page has more rows than its row group")
	}
	r.rowsLeft -= int(count)
	present := int(count)
	var isPresent []uint32
	if r.nullable {
		if isPresent, err = decodeRuns(levels, 1, int(count)); err != nil {
			return err
		}
		present = 0
		for _, level := range isPresent {
			present += int(level)
		}
	}
	places, err := r.readValues(encoding, data, present)
	if err != nil {
		return err
	}
	for row := range count {
		if r.nullable && isPresent[row] == 0 {
			r.places = append(r.places, 0)
		} else {
			r.places, places = append(r.places, places[0]+1), places[1:]
		}
	}
	return nil
}

// readValues returns the places in Values of the values of a data page.
func (r *columnReader[T]) readValues(encoding int64, data []byte, count int) ([]uint32, error) {
	switch {
	case count == 0: // writers give a column of nulls any type
		return nil, nil
	case encoding == encodingPlain:
		places := make([]uint32, count)
		for i := range places {
			places[i] = uint32(len(r.Values) + i)
		}
		return places, r.appendPlain(data, int64(count))
	case encoding != encodingPlainDictionary && encoding != encodingRLEDictionary:
		return nil, fmt.Errorf("the encoding %d is not supported; write the column plain or with a dictionary", encoding)
	case len(data) == 0:
		return nil, errCutShort
	}
	places, err := decodeRuns(data[1:], int(data[0]), count)
	for i, place := range places {
		if int(place) >= r.dictionarySize {
			return nil, errors.New("a value is not in the dictionary")
		}
		places[i] += uint32(r.dictionaryStart)
	}
	return places, err
}
