package h5read_test

// These tests assemble what the HDF5 library at hand does not write. Its own files are read in
// internal/source/hdf5 and test/sources.

import (
	"encoding/binary"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/format/hdf5/h5read"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
)

// fields encodes pairs of a width and a value.
func fields(pairs ...int) (data []byte) {
	for pair := range slices.Chunk(pairs, 2) {
		data = append(data, binary.LittleEndian.AppendUint64(nil, uint64(pair[1]))[:pair[0]]...)
	}
	return data
}

func message(kind int, parts ...[]byte) []byte {
	body := slices.Concat(parts...)
	body = append(body, make([]byte, -len(body)&7)...)
	return append(fields(2, kind, 2, len(body), 4, 0), body...)
}

const (
	// dataAddress is where fileWith puts the eight bytes "abcdefgh", and firstMessage the messages.
	dataAddress  = 100
	firstMessage = 124
)

// fileWith returns a file with a superblock of version 1, whose one object has these messages.
func fileWith(messages ...[]byte) []byte {
	body := slices.Concat(messages...)
	return slices.Concat(
		[]byte("\x89HDF\r\n\x1a\n"), fields(1, 1, 4, 0, 1, 8, 1, 8, 1, 0, 2, 4, 2, 16, 4, 0, 4, 32),
		fields(8, 0, 8, -1, 8, firstMessage+len(body), 8, -1),
		fields(8, 0, 8, dataAddress+8), make([]byte, 24),
		[]byte("abcdefgh"),
		fields(2, 1, 2, len(messages), 4, 1, 4, len(body), 4, 0), body,
	)
}

func datasetIn(t *testing.T, data []byte) (*h5read.Dataset, error) {
	file, err := h5read.Open(t.Context(), store.Bytes(data, time.Time{}), cache.New(cache.Options{}))
	if err != nil {
		return nil, err
	}
	object, err := file.Object(t.Context(), file.Root)
	if err != nil {
		return nil, err
	}
	return file.Dataset(t.Context(), object)
}

var (
	float32Type = fields(1, 0x11, 3, 0x1f20, 4, 4, 2, 0, 2, 32, 1, 23, 1, 8, 1, 0, 1, 23, 4, 127)
	complexType = message(3, fields(1, 0x5b, 3, 1, 4, 8), float32Type)
	oneElement  = message(1, fields(1, 1, 1, 1, 6, 0, 8, 1))
	oldLayout   = message(8, fields(1, 1, 1, 2, 1, 1, 5, 0, 8, dataAddress, 4, 1, 4, 8))
)

func TestOldestLayoutAndNewestType(t *testing.T) {
	plain := fileWith(oneElement, complexType, oldLayout, message(4, fields(4, 8), []byte("12345678")))
	// A user block that was put there later is in no address of the file.
	for _, data := range [][]byte{plain, append(make([]byte, 1<<17), plain...)} {
		d := testenv.Must(datasetIn(t, data))
		stored := testenv.Must(store.ReadRange(t.Context(), d.Data, store.Range{Length: 100}))
		if d.Type.Class != h5read.Complex || d.Type.Base.Class != h5read.Float || string(stored) != "abcdefgh" || string(d.Fill) != "12345678" {
			t.Errorf("got %q of the type %+v, and the fill value %q", stored, d.Type, d.Fill)
		}
	}
}

func TestFaults(t *testing.T) {
	nested := append(slices.Repeat(fields(1, 0x19, 3, 0, 4, 16), h5read.MaxTypeDepth+1), float32Type...)
	sharedWithItself := message(3, fields(1, 2, 1, 0, 8, dataAddress+8))
	sharedWithItself[4] = 2
	for want, messages := range map[string][][]byte{
		"continues in itself":            {message(0x10, fields(8, firstMessage, 8, 24))},
		"lie outside it":                 {message(0x10, fields(8, 8, 8, 1<<50))},
		"a datatype is invalid":          {oneElement, message(3, nested), oldLayout},
		"lacks a message that it shares": {oneElement, sharedWithItself, oldLayout},
		"8000 bytes at the address 100":  {message(1, fields(1, 1, 1, 1, 6, 0, 8, 1000)), complexType, oldLayout},
		"can grow has no chunks":         {message(1, fields(1, 1, 1, 1, 6, 1, 8, 1, 8, -1)), complexType, oldLayout},
		"version 6":                      {oneElement, complexType, message(8, fields(1, 6))},
	} {
		_, err := datasetIn(t, fileWith(messages...))
		testenv.WantFailure(t, err, want)
		if !h5read.IsFault(err) {
			t.Errorf("%v is no fault", err)
		}
	}
	if _, err := datasetIn(t, make([]byte, 5000)); !errors.Is(err, h5read.ErrNotHDF5) {
		t.Errorf("zeros give %v", err)
	}
}
