package chunkname_test

import (
	"fmt"
	"path"
	"slices"
	"testing"

	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

func TestNamesOfChunksAreToldFromOthers(t *testing.T) {
	for name, want := range map[string][3]bool{ // IsIndex, IsExact, Is
		"0": {true, true, true}, "120": {true, true, true}, "c": {false, true, true}, "c.1.2": {false, true, true},
		"1.2": {false, true, true}, "0.zip": {false, false, true}, "c.": {false, false, true},
		"": {}, "01": {}, "-1": {}, "cc": {}, ".zarray": {}, "zarr.json": {},
	} {
		if got := [3]bool{chunkname.IsIndex(name), chunkname.IsExact(name), chunkname.Is(name)}; got != want {
			t.Errorf("%q: got %v, want %v", name, got, want)
		}
	}
}

// walk returns the keys of the chunks below dirKey, and checks each directory on the way.
func walk(t *testing.T, top chunkname.Dir, dirKey string) (keys []string) {
	dir, ok := top.At(dirKey)
	names := slices.Collect(dir.Names())
	if !ok || dir.Len() != int64(len(names)) {
		t.Fatalf("%q: found is %t, and the length is %d for %q", dirKey, ok, dir.Len(), names)
	}
	for i, name := range names {
		if position, ok := dir.Position(name); !ok || position != int64(i) || dir.Name(position) != name {
			t.Fatalf("%q in %q is entry %d, but its position is %d, %t", name, dirKey, i, position, ok)
		}
		if dir.HoldsDirs() {
			keys = append(keys, walk(t, top, path.Join(dirKey, name))...)
		} else {
			keys = append(keys, path.Join(dirKey, name))
		}
	}
	return keys
}

func TestDirectoriesHoldEveryKeyOnce(t *testing.T) {
	for _, keys := range []grid.Keys{{Separator: "."}, {Separator: "/"}, {Prefixed: true, Separator: "."}, {Prefixed: true, Separator: "/"}} {
		for _, counts := range [][]int64{{}, {0}, {3}, {2, 0}, {11, 2}, {2, 1, 3}} {
			var want []string
			for index := range grid.Whole(counts).Points() {
				key := keys.Format(index)
				want = append(want, key)
				parts, ok := chunkname.Split(keys, key, len(counts))
				if !ok || fmt.Sprint(parts) != fmt.Sprint(index) || chunkname.Join(keys, parts, len(counts)) != key {
					t.Errorf("%q is split into %q, %t", key, parts, ok)
				}
			}
			if got := walk(t, chunkname.Top(keys, counts), ""); !slices.Equal(got, want) {
				t.Errorf("%+v, %v: got %q, want %q", keys, counts, got, want)
			}
		}
	}
}

func TestOnlyChildGoesBeyondTheGrid(t *testing.T) {
	top := chunkname.Top(grid.Keys{Prefixed: true, Separator: "/"}, []int64{2, 3})
	for _, key := range []string{"c/2", "c/0/0", "c/01", "0", "c/", "zarr.json"} {
		if _, ok := top.At(key); ok {
			t.Errorf("%q is a directory", key)
		}
	}
	c, _ := top.At("c")
	if grown, ok := c.Child("7"); !ok || grown.Len() != 3 {
		t.Errorf("c/7: found is %t, with %d entries", ok, grown.Len())
	}
}
