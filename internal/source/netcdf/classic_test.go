package netcdf_test

import (
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/format/cdf"
	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/internal/source/netcdf"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func classicFile(t testing.TB, version cdf.Version) []byte {
	const short, float = 3, 5
	fill := cdf.Attribute{Name: "_FillValue", Type: float, Count: 1, Values: []byte{0x7f, 0xc0, 0, 0}}
	file := cdf.File{
		Version:    version,
		Dimensions: []cdf.Dimension{{Name: "t", Length: 2, IsRecord: true}, {Name: "x", Length: 3}},
		Attributes: []cdf.Attribute{{Name: "title", Type: cdf.Char, Count: 2, Values: []byte("\xb0C")}},
		Variables: []cdf.Variable{
			{Name: "name", Dimensions: []int{1}, Type: cdf.Char, ElementSize: 1, Values: filemap.Zeros(3)},
			{Name: "a", Dimensions: []int{0, 1}, Type: short, ElementSize: 2, Values: filemap.Zeros(12)},
			{Name: "b", Dimensions: []int{0}, Attributes: []cdf.Attribute{fill}, Type: float, ElementSize: 4, Values: filemap.Zeros(8)},
		},
	}
	return bytesOf(t, file)
}

func bytesOf(t testing.TB, file cdf.File) []byte {
	m := file.Map(0, 4)
	data := make([]byte, m.Size())
	testenv.Must(m.ReadAt(t.Context(), data, 0))
	return data
}

func TestClassicVariablesGetNamesThatZarrTakes(t *testing.T) {
	shown := map[string]string{
		"zarr.json": "_zarr.json_2", "_zarr.json": "_zarr.json", `a\b`: "a%5Cb", "caf\xe9": "caf%E9", "caf\xe8": "caf%E8", "två ord": "två ord",
	}
	file := cdf.File{Version: cdf.Offset64}
	for name := range shown {
		coordinate := cdf.Variable{Name: name, Dimensions: []int{len(file.Dimensions)}, Type: cdf.Char, ElementSize: 1, Values: filemap.Zeros(1)}
		file.Dimensions, file.Variables = append(file.Dimensions, cdf.Dimension{Name: name, Length: 1}), append(file.Variables, coordinate)
	}
	root := testenv.Must(netcdf.ReadClassic(t.Context(), store.Bytes(bytesOf(t, file), time.Time{})))
	for stored, name := range shown {
		node := testenv.Must(root.Member(t.Context(), name))
		dimension, notes := node.Array.Metadata.DimensionNames[0], node.Description.Notes
		if isNoted := len(notes) > 0; dimension != name || isNoted != (name != stored) {
			t.Errorf("%s has the dimension %q and the notes %q", name, dimension, notes)
		}
	}

	file.Variables[1].Name = file.Variables[0].Name
	_, err := netcdf.ReadClassic(t.Context(), store.Bytes(bytesOf(t, file), time.Time{}))
	testenv.WantFailure(t, err, "two variables are called")
}

// FuzzReadClassic checks that whatever opens has valid metadata, and that a chunk which
// is found lies within the file.
func FuzzReadClassic(f *testing.F) {
	f.Add(classicFile(f, cdf.Offset64))
	f.Add(classicFile(f, cdf.Data64))
	f.Fuzz(func(t *testing.T, data []byte) {
		ctx := t.Context()
		root, err := netcdf.ReadClassic(ctx, store.Bytes(data, time.Time{}))
		if err != nil {
			return
		}
		for name := range root.Names(ctx) {
			node, err := root.Member(ctx, name)
			if err != nil {
				continue
			}
			text := testenv.Must(store.ReadRange(ctx, node.Array.Documents[meta.V3Key], store.Range{Length: meta.MaxDocumentSize}))
			indices := testenv.Must(meta.ParseV3(text)).Array.Grid().Indices()
			if indices.Empty() {
				continue
			}
			for _, index := range [][]int64{indices.Start, indices.Last()} {
				if chunk, err := node.Array.Stored(ctx, index); err == nil {
					testenv.Must(store.ReadRange(ctx, chunk, store.Range{Length: chunk.Info().Size}))
				}
			}
		}
	})
}
