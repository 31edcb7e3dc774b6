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
	m := file.Map(0, 4)
	data := make([]byte, m.Size())
	testenv.Must(m.ReadAt(t.Context(), data, 0))
	return data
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
