package selection_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/catalog/selection"
)

func TestShardShapeFor(t *testing.T) {
	for size, want := range map[int64]string{1: "[10 10]", 800: "[20 20]", 1200: "[20 30]", 4000: "[30 60]", 1 << 40: "[30 1000]"} {
		if got := fmt.Sprint(selection.ShardShapeFor(size, []int64{25, 1000}, []int64{10, 10}, 2)); got != want {
			t.Errorf("%d bytes give %s, want %s", size, got, want)
		}
	}
}

func TestShardShape(t *testing.T) {
	for list, want := range map[string]string{
		"x=50": "[10 50]", "x=-1,y=20": "[20 1000]", "a=20": "[20 10]", "x=15": "not a multiple",
		"20": "[20 10]", "-1,-1": "[30 1000]", "b=20": "[]", "15": "not a multiple", "100000,100000": "limit",
	} {
		request, err := selection.Parse(selection.Flags{Shards: []string{list}})
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(request.ShardShape("a", []string{"y", "x"}, []int64{25, 1000}, []int64{10, 10})); !strings.Contains(got, want) {
			t.Errorf("--shards %s gives %s, want %s", list, got, want)
		}
	}
}
