package npy

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

func open(t *testing.T, parts ...[]byte) (*engine.Array, error) {
	c := cache.New(cache.Options{Size: 1 << 20})
	t.Cleanup(func() { c.Close() })
	dir := memory.New(map[string][]byte{"a.npy": slices.Concat(parts...)})
	return Open(t.Context(), testenv.Must(store.Stat(t.Context(), dir, "a.npy")), engine.Options{Cache: c})
}

func TestHeaderIsWhatNumPyWrites(t *testing.T) {
	want := "\x93NUMPY\x01\x00v\x00{'descr': '<i2', 'fortran_order': False, 'shape': (3,), }" + strings.Repeat(" ", 60) + "\n"
	if got := encodeHeader("'<i2'", []int64{3}, 64); string(got) != want {
		t.Errorf("got %q", got)
	}
}

func TestReadsBothVersionsOfItsHeader(t *testing.T) {
	for version, descr := range map[byte]string{1: "'<i2'", 2: "[('" + strings.Repeat("x", 1<<16) + "', '<i2')]"} {
		for _, shape := range [][]int64{{}, {0}, {2, 3}} {
			header := encodeHeader(descr, shape, 4096)
			array, err := open(t, header, make([]byte, 2*grid.Product(shape...)))
			testenv.Check(t, err)
			if header[len(magic)] != version || len(header)%4096 != 0 || !slices.Equal(array.Shape(), shape) {
				t.Errorf("%v: version %d, %d bytes, and the shape %v", shape, header[len(magic)], len(header), array.Shape())
			}
		}
	}
}

func TestReadsFortranOrderAndBigEndian(t *testing.T) {
	header := bytes.Replace(encodeHeader("'>u2'", []int64{2, 3}, 64), []byte("False"), []byte("True "), 1)
	array := testenv.Must(open(t, header, []byte{0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 0, 6}))
	got := testenv.Must(virtual.Read(t.Context(), array, grid.Whole([]int64{2, 3}))).Bytes
	if !bytes.Equal(got, []byte{1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6, 0}) {
		t.Errorf("got %v", got)
	}
}

func TestRefusesOtherFiles(t *testing.T) {
	header := encodeHeader("'<i2'", []int64{3}, 64)
	for want, file := range map[string][]byte{
		"its header promises 6": slices.Concat(header, []byte{1, 2}),
		"more than the file":    header[:40],
		"pickled":               encodeHeader("'|O'", []int64{3}, 64),
		".npz archive":          []byte("PK\x03\x04 and so on"),
		"not a .npy file":       []byte("text"),
	} {
		_, err := open(t, file)
		testenv.WantFailure(t, err, want)
	}
}
