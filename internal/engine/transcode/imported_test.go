package transcode

import (
	"slices"
	"testing"
)

func TestImportedChunks(t *testing.T) {
	type lengths = []int64
	for name, c := range map[string]struct{ shape, own, want lengths }{
		"a scalar":             {lengths{}, lengths{}, lengths{}},
		"no records":           {lengths{0, 5}, lengths{1, 5}, lengths{1, 5}},
		"maps stay":            {lengths{720, 181, 360}, lengths{1, 181, 360}, lengths{1, 181, 360}},
		"tiles stay":           {lengths{3, 5000, 5000}, lengths{1, 64, 64}, lengths{1, 64, 64}},
		"series stay":          {lengths{720, 181, 360}, lengths{720, 10, 360}, lengths{720, 10, 360}},
		"one chunk stays":      {lengths{24}, lengths{1024}, lengths{1024}},
		"bounds":               {lengths{744, 2}, lengths{1, 2}, lengths{744, 2}},
		"a long series":        {lengths{5_000_000}, lengths{1}, lengths{262144}},
		"millions of rows":     {lengths{9_000_000, 4}, lengths{1, 4}, lengths{65536, 4}},
		"small maps":           {lengths{10_000, 16, 32}, lengths{1, 16, 32}, lengths{512, 16, 32}},
		"slabs of maps":        {lengths{24, 721, 1440}, lengths{1, 181, 1440}, lengths{1, 721, 1440}},
		"strips":               {lengths{1, 10980, 10980}, lengths{1, 1, 10980}, lengths{1, 512, 512}},
		"strips of all bands":  {lengths{3, 10980, 10980}, lengths{3, 8, 10980}, lengths{3, 256, 256}},
		"one enormous strip":   {lengths{1, 20000, 20000}, lengths{1, 20000, 20000}, lengths{1, 512, 512}},
		"a contiguous volume":  {lengths{2920, 73, 144}, lengths{2920, 73, 144}, lengths{24, 73, 144}},
		"a contiguous vector":  {lengths{1 << 30}, lengths{1 << 30}, lengths{262144}},
		"a few very long rows": {lengths{2, 1 << 24}, lengths{2, 1 << 24}, lengths{2, 131072}},
	} {
		if got := importedChunks(c.shape, c.own, 4); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
