package volume_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/zarrfs/zarrfs/internal/engine/strided"
	"github.com/zarrfs/zarrfs/internal/source/volume"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

func TestPadIsACopyIntoZeros(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var stored, whole []int64
		for range 1 + random.IntN(4) {
			stored = append(stored, 1+random.Int64N(4))
			whole = append(whole, stored[len(stored)-1]+random.Int64N(3))
		}
		size := testenv.Pick(random, 1, 2, 8)
		chunk := testenv.Noise(1, int(grid.Product(whole...))*size)
		want := make([]byte, len(chunk))
		strided.Copy(strided.Dense(want, grid.Whole(whole), size), strided.Dense(chunk, grid.Whole(stored), size), grid.Whole(stored), size)
		volume.Pad(chunk, stored, whole, size)
		if !bytes.Equal(chunk, want) {
			t.Fatalf("from %v to %v: got %x, want %x", stored, whole, chunk, want)
		}
	}
}
