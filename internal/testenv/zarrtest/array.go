// Package zarrtest makes arrays whose values are known, and stores that count
// and fail on demand. It writes them without zarrfs's own codecs.
package zarrtest

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/klauspost/compress/zstd"

	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// An Array describes a Zarr v3 array of unsigned integers, whose fill value is 7.
type Array struct {
	Shape, Chunks []int64
	Shards        []int64 // nil for none
	// Lengths, unless nil, are those of a rectilinear grid: of the shards, if Shards is not nil.
	Lengths    [][]int64
	Size       int // of an element: 1, 2, 4 or 8
	Dimensions []string
	// Compressor is "", "gzip", "zstd" or "crc32c".
	Compressor            string
	Transposed, BigEndian bool
	// Absent is the share of the chunks that are not stored.
	Absent float64
	Seed   uint64
	// Mask, if set, keeps only these bits of each value, so that chunks compress.
	Mask uint64
}

// Fill is the first byte of the fill value. The others are zero.
const Fill = 7

// Random returns a small array with any chunking, sharding and codecs.
func Random(random *rand.Rand, maxLength int64) Array {
	a := Array{
		Shape: []int64{}, Chunks: []int64{}, Size: 1 << random.IntN(4), Seed: random.Uint64(), Absent: float64(random.IntN(3)) * 0.3,
		Compressor: []string{"", "gzip", "zstd", "crc32c"}[random.IntN(4)], Transposed: random.IntN(3) == 0, BigEndian: random.IntN(3) == 0,
	}
	sharded := random.IntN(2) == 0
	for range random.IntN(4) {
		length := 1 + random.Int64N(maxLength)
		chunk := 1 + length/8 + random.Int64N(1+length/2)
		a.Shape, a.Chunks = append(a.Shape, length), append(a.Chunks, chunk)
		if sharded {
			a.Shards = append(a.Shards, chunk*(1+random.Int64N(3)))
		}
	}
	return a
}

func (a Array) hash(index, shape []int64) uint64 {
	x := (uint64(grid.Ravel(index, shape)) + a.Seed + 1) * 0x9e3779b97f4a7c15
	return x ^ x>>29
}

func (a Array) stored(chunk []int64) bool {
	return float64(a.hash(chunk, grid.Count(a.Shape, a.Chunks))%1000) >= 1000*a.Absent
}

// AppendElement appends the little-endian element at index, which may be outside.
func (a Array) AppendElement(dst []byte, index []int64) []byte {
	value := uint64(Fill)
	if grid.Within(index, a.Shape) && (a.Absent == 0 || a.stored(a.chunkOf(index))) {
		value = a.hash(index, a.Shape) & cmp.Or(a.Mask, math.MaxUint64)
	}
	return binary.LittleEndian.AppendUint64(dst, value)[:len(dst)+a.Size]
}

func quotient(index, by []int64) []int64 {
	result := make([]int64, len(index))
	for axis := range index {
		result[axis] = index[axis] / by[axis]
	}
	return result
}

// Values returns the elements in box, in C order.
func (a Array) Values(box grid.Box) []byte {
	values := make([]byte, 0, box.Len()*int64(a.Size)+8)
	for index := range box.Points() {
		values = a.AppendElement(values, index)
	}
	return values
}

type object = map[string]any

func named(name string, configuration object) object {
	return object{"name": name, "configuration": configuration}
}

// Metadata returns the array's zarr.json.
func (a Array) Metadata() []byte {
	little, order := named("bytes", object{"endian": "little"}), []int{}
	codecs, chunks := []object{little}, a.Chunks
	if a.BigEndian {
		codecs[0] = named("bytes", object{"endian": "big"})
	}
	for axis := range slices.Backward(a.Shape) {
		order = append(order, axis)
	}
	if a.Transposed && len(order) > 0 {
		codecs = slices.Insert(codecs, 0, named("transpose", object{"order": order}))
	}
	if a.Compressor == "crc32c" {
		codecs = append(codecs, object{"name": "crc32c"})
	} else if a.Compressor != "" {
		codecs = append(codecs, named(a.Compressor, object{"level": 1}))
	}
	if a.Shards != nil {
		codecs = []object{named("sharding_indexed", object{"chunk_shape": a.Chunks, "codecs": codecs, "index_codecs": []object{little}})}
		chunks = a.Shards
	}
	document := object{
		"zarr_format": 3, "node_type": "array", "shape": a.Shape, "data_type": "uint" + strconv.Itoa(8*a.Size), "fill_value": Fill, "codecs": codecs,
		"chunk_grid": named("regular", object{"chunk_shape": chunks}), "chunk_key_encoding": object{"name": "default"},
	}
	if a.Lengths != nil {
		document["chunk_grid"] = named("rectilinear", object{"kind": "inline", "chunk_shapes": a.Lengths})
	}
	if a.Dimensions != nil {
		document["dimension_names"] = a.Dimensions
	}
	text, _ := json.Marshal(document)
	return text
}

// Files returns the array's keys and contents, below path.
func (a Array) Files(path string) map[string][]byte {
	files := map[string][]byte{store.Join(path, "zarr.json"): a.Metadata()}
	encode := a.encodeChunk
	if a.Shards != nil {
		encode = a.encodeShard
	}
	for index := range a.objects().Points() {
		if data := encode(index); data != nil {
			files[store.Join(path, grid.Keys{Prefixed: true, Separator: "/"}.Format(index))] = data
		}
	}
	return files
}

// Files returns the keys and contents of arrays, given by path.
func Files(arrays map[string]Array) map[string][]byte {
	files := map[string][]byte{}
	for path, array := range arrays {
		maps.Copy(files, array.Files(path))
	}
	return files
}

func (a Array) encodeShard(shard []int64) []byte {
	var data, index []byte
	for chunk := range a.objectBox(shard).Chunks(a.Chunks).Points() {
		offset, length := uint64(math.MaxUint64), uint64(math.MaxUint64)
		if encoded := a.encodeChunk(chunk); encoded != nil {
			offset, length, data = uint64(len(data)), uint64(len(encoded)), append(data, encoded...)
		}
		index = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(index, offset), length)
	}
	if data == nil {
		return nil
	}
	return append(data, index...)
}

func (a Array) encodeChunk(chunk []int64) []byte {
	box := a.chunkBox(chunk)
	if !grid.Within(box.Start, a.Shape) || !a.stored(chunk) {
		return nil
	}
	if a.Transposed {
		slices.Reverse(box.Start)
		slices.Reverse(box.Stop)
	}
	var data []byte
	index := make([]int64, len(chunk))
	for point := range box.Points() {
		copy(index, point)
		if a.Transposed {
			slices.Reverse(index)
		}
		data = a.AppendElement(data, index)
		if a.BigEndian {
			slices.Reverse(data[len(data)-a.Size:])
		}
	}
	return compress(a.Compressor, data)
}

func compress(name string, data []byte) []byte {
	switch name {
	case "crc32c":
		return binary.LittleEndian.AppendUint32(data, crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)))
	case "zstd":
		return zstd.EncodeTo(nil, data)
	case "gzip":
		var compressed bytes.Buffer
		writer, _ := gzip.NewWriterLevel(&compressed, gzip.HuffmanOnly)
		_, _ = writer.Write(data) // a buffer takes everything
		_ = writer.Close()
		return compressed.Bytes()
	}
	return data
}
