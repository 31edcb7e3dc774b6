package objects

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store/request"
)

func TestAListingInAnyOrderHasEachNameOnce(t *testing.T) {
	var items []Item
	wantDir := map[string]bool{}
	for i := range 1500 {
		name := fmt.Sprint(i)
		// An object hides the prefix of its name, unless it is empty.
		items = append(items, Item{Key: name, Empty: i%2 == 0})
		if i%3 == 0 {
			items = append(items, Item{Key: name + "/"})
		}
		wantDir[name] = i%6 == 0
	}
	for _, pageSize := range []int{1, 7, 1000} {
		rand.New(rand.NewPCG(uint64(pageSize), 0)).Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
		server := &fakeServer{pages: slices.Collect(slices.Chunk(items, pageSize))}
		got, count := map[string]bool{}, 0
		for entry, err := range server.dir(request.Options{}).List(t.Context()) {
			testenv.Check(t, err)
			got[entry.Name] = entry.IsDir
			count++
		}
		if count != len(wantDir) || !maps.Equal(got, wantDir) {
			t.Errorf("pages of %d: wrong entries, or %d of them for %d", pageSize, count, len(wantDir))
		}
	}
}
