package paged

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
)

func TestEveryRange(t *testing.T) {
	data := make([]byte, 27)
	testenv.Must(rand.NewChaCha8([32]byte{}).Read(data))
	c := cache.New(cache.Options{})
	defer c.Close()
	r := NewReader(testenv.Must(store.Stat(t.Context(), memory.New(map[string][]byte{"a": data}), "a")), c, cache.Data)
	r.PageSize = 8
	for start := range len(data) + 1 {
		for stop := start; stop <= len(data); stop++ {
			if got, err := r.Read(t.Context(), int64(start), int64(stop-start)); err != nil || !bytes.Equal(got, data[start:stop]) {
				t.Errorf("%d to %d: got %x and %v", start, stop, got, err)
			}
		}
	}
}
