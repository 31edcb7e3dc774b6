package tiff_test

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/format/tiff/ifd"
	"github.com/zarrfs/zarrfs/internal/source/tiff"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/internal/virtual/hierarchy"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// fields has values that are an int, a []uint32, a []float64 or a string.
type fields map[ifd.Tag]any

// A directory is one strip of bytes, in a row unless its fields say otherwise.
type directory struct {
	pixels string
	fields fields
}

// build returns a little-endian TIFF in which each directory comes before its values and its strip.
func build(directories ...directory) []byte {
	le, file := binary.LittleEndian, []byte("II*\x00\x08\x00\x00\x00")
	for number, d := range directories {
		all := fields{ifd.ImageWidth: len(d.pixels), ifd.ImageLength: 1, ifd.BitsPerSample: 8, ifd.StripOffsets: 0, ifd.StripByteCounts: len(d.pixels)}
		maps.Copy(all, d.fields)
		valuesAt := len(file) + 2 + 12*len(all) + 4
		var values []byte
		var stripField int
		file = le.AppendUint16(file, uint16(len(all)))
		for _, tag := range slices.Sorted(maps.Keys(all)) {
			kind, count, data := encode(all[tag])
			if len(data) > 4 {
				values, data = append(values, data...), le.AppendUint32(nil, uint32(valuesAt+len(values)))
			}
			file = le.AppendUint32(le.AppendUint16(le.AppendUint16(file, uint16(tag)), kind), uint32(count))
			if tag == ifd.StripOffsets {
				stripField = len(file)
			}
			file = append(file, append(data, 0, 0, 0, 0)[:4]...)
		}
		if d.fields[ifd.StripOffsets] == nil {
			le.PutUint32(file[stripField:], uint32(valuesAt+len(values)))
		}
		next := valuesAt + len(values) + len(d.pixels)
		if number == len(directories)-1 {
			next = 0
		}
		file = append(append(le.AppendUint32(file, uint32(next)), values...), d.pixels...)
	}
	return file
}

func encode(value any) (kind uint16, count int, data []byte) {
	const ascii, long, double = 2, 4, 12
	switch value := value.(type) {
	case int:
		return encode([]uint32{uint32(value)})
	case []uint32:
		return long, len(value), testenv.Must(binary.Append(nil, binary.LittleEndian, value))
	case []float64:
		return double, len(value), testenv.Must(binary.Append(nil, binary.LittleEndian, value))
	}
	return ascii, len(value.(string)) + 1, append([]byte(value.(string)), 0)
}

// withNext returns a file whose first directory is followed by the one at that offset.
func withNext(file []byte, offset uint32) []byte {
	file = bytes.Clone(file)
	binary.LittleEndian.PutUint32(file[10+12*int(file[8]):], offset)
	return file
}

func open(t testing.TB, file []byte, options tiff.Options) (*hierarchy.Node, error) {
	return openFile(t, store.Bytes(file, time.Time{}), options)
}

func openFile(t testing.TB, file store.File, options tiff.Options) (*hierarchy.Node, error) {
	options.Cache = cache.New(cache.Options{Size: 16 << 20})
	t.Cleanup(options.Cache.Close)
	return tiff.Read(t.Context(), file, options)
}

func mustOpen(t *testing.T, file []byte) *hierarchy.Node {
	t.Helper()
	root, err := open(t, file, tiff.Options{Name: "a.tif"})
	testenv.Check(t, err)
	return root
}

func member(t *testing.T, node *hierarchy.Node, path ...string) *hierarchy.Node {
	t.Helper()
	for _, name := range path {
		next, err := node.Member(t.Context(), name)
		testenv.Check(t, err)
		node = next
	}
	return node
}

func names(t testing.TB, node *hierarchy.Node) (all []string) {
	for name, err := range node.Names(t.Context()) {
		testenv.Check(t, err)
		all = append(all, name)
	}
	return all
}

// read returns all values of an array.
func read(t testing.TB, node *hierarchy.Node) (string, error) {
	a := node.Array
	if a.Values == nil {
		_, err := a.Stored(t.Context(), nil)
		return "", err
	}
	block, err := virtual.Read(t.Context(), a.Values, grid.Whole(a.Metadata.Shape))
	return string(block.Bytes), err
}

// readFull opens a file and reads its full image.
func readFull(t *testing.T, file []byte) (string, error) {
	root, err := open(t, file, tiff.Options{Name: "a.tif"})
	if err != nil {
		return "", err
	}
	return read(t, member(t, root, "0"))
}

func wantArray(t *testing.T, node *hierarchy.Node, values string, dimensions ...string) {
	t.Helper()
	got, err := read(t, node)
	if own := node.Array.Metadata.DimensionNames; err != nil || got != values || !slices.Equal(own, dimensions) {
		t.Errorf("got %.40q along %q, %v; want %.40q along %q", got, own, err, values, dimensions)
	}
}
