package shards_test

import (
	"fmt"
	"testing"

	"github.com/zarrfs/zarrfs/internal/engine/shards"
)

func TestMergeRanges(t *testing.T) {
	type item struct {
		file           string
		offset, length int64
	}
	items := []item{{"b", 0, 5}, {"a", 103, 7}, {"a", 10, 90}, {"a", 20, 5}, {"a", 114, 1}, {"a", 0, 10}}
	runs := shards.MergeRanges(items, 3, func(i item) (string, int64, int64) { return i.file, i.offset, i.length })
	const want = "[{0 110 [{a 0 10} {a 10 90} {a 20 5} {a 103 7}]} {114 1 [{a 114 1}]} {0 5 [{b 0 5}]}]"
	if got := fmt.Sprint(runs); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
