package selection_test

import (
	"slices"
	"testing"

	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func TestShardShapeToGrow(t *testing.T) {
	for name, c := range map[string]struct {
		shape, chunks, want []int64
		dimensions          []string
	}{
		"a coordinate":          {[]int64{1}, []int64{1}, []int64{2048}, []string{"time"}},
		"time comes last":       {[]int64{8, 24}, []int64{4, 24}, []int64{8, 2048 * 24}, []string{"station", "valid_time"}},
		"an empty axis":         {[]int64{5, 0}, []int64{5, 2}, []int64{5, 4096}, []string{"time", "member"}},
		"no names":              {[]int64{3, 80}, []int64{1, 10}, []int64{1024, 80}, nil},
		"a column":              {[]int64{4, 1}, []int64{4, 1}, []int64{512, 64}, nil},
		"the size is the limit": {[]int64{1, 512, 512}, []int64{1, 128, 128}, []int64{16, 512, 512}, []string{"time", "y", "x"}},
		"no room is left":       {[]int64{64, 512, 512}, []int64{1, 512, 512}, []int64{16, 512, 512}, nil},
	} {
		array := &meta.Array{Shape: c.shape, Chunks: c.chunks, DimensionNames: c.dimensions, Type: meta.DataType{Kind: meta.Float, Size: 4}}
		if got := selection.ShardShapeToGrow(16<<20, array); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
