package netcdf

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/internal/format/hdf5"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// The size of the file depends on the length of its strings, so those of
// variable length are read before it is opened. These limits are for a whole file.
const (
	maxLoadedElements = 1 << 20
	maxLoadedChunks   = 1 << 13
	maxLoadedBytes    = 64 << 20
)

var errTooMuchText = fmt.Errorf("a file holds at most %d strings of variable length, in %d chunks and %d MiB; choose a smaller slice or fewer arrays",
	maxLoadedElements, maxLoadedChunks, maxLoadedBytes>>20)

// A loadedValues holds the values of an array, or why they could not be read.
type loadedValues struct {
	bytes    []byte
	elements [][]byte
	err      error
}

func (v *variable) count() int64 { return grid.Product(v.source.Shape()...) }

func (v *variable) chunkCount() int64 {
	return v.box().Chunks(v.source.ChunkShape()).Len()
}

// preload reads the variables whose values shape the file, as far as maxChunks and the
// other limits allow. The smallest come first, so that no large array crowds out a coordinate.
func (f *file) preload(ctx context.Context, maxChunks int64, shapesFile func(*variable) bool) error {
	wanted := slices.DeleteFunc(f.variables(), func(v *variable) bool { return !shapesFile(v) })
	slices.SortStableFunc(wanted, func(a, b *variable) int { return cmp.Compare(a.count(), b.count()) })
	var elements, chunks, size int64
	wanted = slices.DeleteFunc(wanted, func(v *variable) bool {
		if v.count() > maxLoadedElements-elements || v.chunkCount() > maxChunks-chunks {
			return true
		}
		elements, chunks = elements+v.count(), chunks+v.chunkCount()
		return false
	})
	for batch := range slices.Chunk(wanted, concurrency) {
		if err := parallel.Slice(ctx, concurrency, batch, load); err != nil {
			return err
		}
		for _, v := range batch {
			if need := f.loadedSize(v); need <= maxLoadedBytes-size {
				size += need
			} else {
				v.loaded = nil
			}
		}
	}
	return nil
}

// load reads the values of a variable. A failed read is kept in the variable, so that
// the rest of the file can be served. Only cancellation and a change of the source are
// returned as errors.
func load(ctx context.Context, v *variable) error {
	l, all := &loadedValues{}, grid.Whole(v.source.Shape())
	if t := v.source.Type(); t.Variable() {
		l.elements, l.err = v.source.ReadElements(ctx, all)
	} else {
		l.bytes = make([]byte, v.count()*int64(t.Size))
		l.err = v.source.Read(ctx, l.bytes, all)
	}
	v.loaded = l
	if errors.Is(l.err, store.ErrChanged) {
		return l.err
	}
	return ctx.Err()
}

func (l *loadedValues) longest() int {
	longest := 1
	for _, element := range l.elements {
		longest = max(longest, len(element))
	}
	return longest
}

func (f *file) loadedSize(v *variable) int64 {
	if t := v.source.Type(); t.Kind == meta.VarBytes || t.Kind == meta.VarText && f.isClassic() {
		return v.count() * int64(v.loaded.longest())
	}
	size := len(v.loaded.bytes)
	for _, element := range v.loaded.elements {
		size += len(element)
	}
	return int64(size)
}

// defineLoadedText shows text as strings, and bytes as characters that are
// padded to the longest.
func (f *file) defineLoadedText(v *variable) error {
	l := v.loaded
	switch {
	case l == nil:
		return errTooMuchText
	case l.err != nil:
		f.note(v.source.Path, "its values cannot be read: %v", l.err)
		v.encoding = encoding{Type: hdf5.String()}
		v.setChunk(v.source.Shape(), maxLoadedElements)
		v.size = v.count() * hdf5.HeapIDSize
		v.data = func(int64) []filemap.Part { return []filemap.Part{filemap.Failing(v.size, l.err)} }
	case v.source.Type().Kind == meta.VarText:
		if slices.ContainsFunc(l.elements, func(text []byte) bool { return bytes.IndexByte(text, 0) >= 0 || !utf8.Valid(text) }) {
			return errors.New("it has text with a NUL or that is not UTF-8, which a netCDF string cannot hold")
		}
		v.encoding = encoding{Type: hdf5.String()}
		v.storeInline(hdf5.Strings(l.elements))
	default:
		v.encoding = paddedEncoding(l.longest())
		v.storeInline(hdf5.List(v.encoding.Type, f.padded(v, l.elements)))
	}
	return nil
}

// paddedEncoding is that of strings as rows of width characters.
func paddedEncoding(width int) encoding {
	return encoding{Type: hdf5.Chars(1), length: int64(width), axis: "string"}
}

// padded returns strings in the variable's [paddedEncoding].
func (f *file) padded(v *variable, elements [][]byte) []byte {
	width := int(v.encoding.length)
	padded := make([]byte, len(elements)*width)
	for i, element := range elements {
		copy(padded[i*width:], element)
	}
	if slices.ContainsFunc(elements, func(data []byte) bool { return bytes.HasSuffix(data, []byte{0}) }) {
		f.note(v.source.Path, "the NULs that some of its values end with cannot be told from padding")
	}
	return padded
}
