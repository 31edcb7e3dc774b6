package netcdf

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/engine/strided"
	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/internal/format/hdf5"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

type variable struct {
	source *filemap.Array
	group  *group
	name   string
	// axes has the name of each dimension, "" until it has one.
	axes       []string
	shape      []int64
	dimensions []*dimension
	attributes meta.Object
	declared   declarations
	meaning    cf.Meaning
	// moved has the names in the file of the inherited variables that attributes give by path.
	moved  map[string]string
	loaded *loadedValues

	encoding encoding
	// size is that of the values in the file, in bytes.
	size int64
	// classic is set in a netCDF-3 file, and the fields below it in a netCDF-4 file.
	classic *classicValues

	dataset *hdf5.Dataset
	// data returns the size bytes at the dataset's address. It is nil if the
	// values are among the metadata, or if there are none.
	data func(address int64) []filemap.Part
}

func newVariable(g *group, array *filemap.Array) *variable {
	v := &variable{source: array, group: g, name: array.Name, attributes: array.Attributes(), moved: map[string]string{}}
	v.declared = g.schema.variables[array.Name]
	v.axes = cf.Dimensions(array.Metadata())
	if len(v.axes) == 0 && grid.Product(array.Shape()...) != 1 {
		v.axes = []string{""} // one of NCZarr's scalars, sliced to nothing
	}
	v.shape = slices.Clone(array.Shape()[:len(v.axes)])
	return v
}

// isCoordinate reports whether the variable holds the values of a dimension.
func (v *variable) isCoordinate() bool { return len(v.axes) == 1 && v.axes[0] == v.name }

// dependencies returns the names of the arrays that can describe the variable.
func (v *variable) dependencies() []string {
	return append(cf.References(v.source.Attributes()), v.axes...)
}

// interpret finds what the values of each variable stand for.
func (f *file) interpret(ctx context.Context) (err error) {
	for _, v := range f.variables() {
		if v.meaning, err = v.source.Meaning(ctx); err != nil {
			return err
		}
	}
	return nil
}

// defineVariables defines each variable, and drops those that the file cannot hold.
func (f *file) defineVariables(g *group, define func(*variable) error) {
	g.times = map[string]bool{}
	for _, v := range g.variables {
		if v.isCoordinate() && v.isTime() {
			g.times[v.name] = true
		}
	}
	g.variables = slices.DeleteFunc(g.variables, func(v *variable) bool {
		err := define(v)
		if err == nil && v.size > maxDataSize-f.dataSize {
			err = errors.New("the file would be larger than the limit of 2 EiB; choose a smaller slice")
		}
		if err != nil {
			f.note(v.source.Path, "left out: %v", err)
			return true
		}
		f.dataSize += v.size
		return false
	})
}

// addElementAxis adds the last axis of a variable whose elements are rows of bytes.
func (f *file) addElementAxis(v *variable) {
	v.axes = append(v.axes, f.names.invent(fmt.Sprint(v.encoding.axis, v.encoding.length)))
	v.shape = append(v.shape, v.encoding.length)
}

// defineDataset defines a variable of a netCDF-4 file.
func (f *file) defineDataset(v *variable) (err error) {
	v.dataset = &hdf5.Dataset{Shape: v.shape}
	switch t := v.source.Type(); {
	case t.Variable():
		err = f.defineLoadedText(v)
	case t.Kind == meta.FixedText:
		v.encoding = encoding{Type: hdf5.String()}
		v.storeInHeap()
	default:
		if inSeconds := v.defineInSeconds(); !inSeconds {
			v.encoding = f.encodingOf(v.source.Path, t)
			v.store(v.chunkShape())
		}
	}
	if err != nil {
		return err
	}
	v.dataset.Type = v.encoding.Type
	if length := v.encoding.length; length > 0 {
		f.addElementAxis(v)
		v.dataset.Shape, v.dataset.Chunk = v.shape, append(v.dataset.Chunk, length)
	}
	switch {
	case len(v.axes) > hdf5.MaxRank:
		return fmt.Errorf("with one for the bytes of an element, it has more than %d dimensions", hdf5.MaxRank)
	case !v.encoding.Type.Fits():
		return errors.New("its records have more fields than HDF5 can describe")
	case slices.Contains(v.dataset.Shape, 0):
		v.data, v.dataset.Inline = nil, nil
	}
	return nil
}

// store lays the values out in chunks that are as close to the given shape as HDF5
// allows.
func (v *variable) store(chunk []int64) {
	e, array := v.encoding, v.source.Array
	from, to := array.Type().Size, e.elementSize()
	tile := v.setChunk(chunk, hdf5.MaxChunkSize/int64(to))
	v.size = grid.Product(strided.Tiling{Shape: array.Shape(), Tile: tile}.Len(), int64(to))
	v.data = func(int64) []filemap.Part {
		if e.convert == nil {
			return []filemap.Part{filemap.Tiles(array, tile)}
		}
		return []filemap.Part{filemap.Tiles(array, tile).Convert(from, to, e.convert)}
	}
}

// storeInHeap shows text of a fixed width as strings, with a collection of the
// heap for each chunk. UTF-8 never needs more room than UTF-32.
func (v *variable) storeInHeap() {
	const maxCollectionSize = 256 << 10
	array, width := v.source.Array, v.source.Type().Size
	tile := v.setChunk(v.source.Chunks, int64(max(maxCollectionSize/(width+hdf5.HeapIDSize), 1)))
	heap := hdf5.StringHeap{Width: width, PerCollection: int(grid.Product(tile...))}
	count := strided.Tiling{Shape: array.Shape(), Tile: tile}.Len()
	from, to := heap.PerCollection*width, heap.CollectionSize()
	v.size = grid.Product(count/int64(heap.PerCollection), int64(to+heap.PerCollection*hdf5.HeapIDSize))
	v.data = func(address int64) []filemap.Part {
		ids := filemap.Table(count, hdf5.HeapIDSize, func(dst []byte, i int64) {
			heap.PutID(dst, address+count*hdf5.HeapIDSize, i)
		})
		return []filemap.Part{ids, filemap.Tiles(array, tile).Convert(from, to, each(from, to, func(dst, src []byte) {
			heap.PutCollection(dst, func(room []byte, i int) { toUTF8(room, src[i*width:][:width]) })
		}))}
	}
}

// setChunk sets the dataset's chunk, cut to the shape and to at most limit
// elements, and returns it as a tile of the source.
func (v *variable) setChunk(chunk []int64, limit int64) []int64 {
	tile := cutTo(v.source.Shape(), chunk)
	for axis := range tile {
		// Cutting the outer axes leaves runs of a decoded chunk whole.
		tile[axis] = min(tile[axis], max(limit/grid.Product(tile[axis+1:]...), 1))
	}
	v.dataset.Chunk = slices.Clone(tile[:len(v.dataset.Shape)])
	return tile
}

// storeInline keeps the values among the metadata, as a single chunk.
func (v *variable) storeInline(values hdf5.Value) {
	v.setChunk(v.source.Shape(), maxLoadedElements)
	v.dataset.Inline = &values
}
