package netcdf

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/zarrfs/zarrfs/zarr/grid"
)

func TestThinChunks(t *testing.T) {
	for _, c := range []struct {
		name                string
		shape, stored, want []int64
		stepAxes            int
	}{
		{"maps", []int64{720, 181, 360}, []int64{1, 181, 360}, []int64{1, 181, 360}, 1},
		{"cubes", []int64{720, 181, 360}, []int64{120, 32, 32}, []int64{3, 32, 32}, 1},
		{"series", []int64{720, 181, 360}, []int64{720, 10, 10}, []int64{3, 10, 70}, 1},
		{"a layer that fits", []int64{720, 18, 36}, []int64{120, 9, 9}, []int64{120, 9, 9}, 1},
		{"large series", []int64{8760, 721, 1440}, []int64{8760, 10, 10}, []int64{20, 10, 10}, 1},
		{"a prime length", []int64{8761, 721, 1440}, []int64{8761, 10, 10}, []int64{21, 10, 10}, 1},
		{"levels", []int64{100, 37, 721, 1440}, []int64{10, 37, 64, 64}, []int64{1, 1, 64, 64}, 2},
		{"stations", []int64{8760, 5000}, []int64{8760, 50}, []int64{40, 50}, 1},
		{"an image", []int64{8760, 5000}, []int64{512, 512}, []int64{512, 512}, 0},
		{"no elements", []int64{0, 0, 360}, []int64{120, 32, 32}, []int64{1, 1, 32}, 1},
	} {
		if got := thinChunks(c.shape, c.stored, 4, c.stepAxes); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

func TestNeitherStepsNorSeriesMeetACliff(t *testing.T) {
	random := rand.New(rand.NewPCG(17, 17))
	length := func(bits int) int64 { return 1 + random.Int64N(1<<(1+random.IntN(bits))) }
	for range 5000 {
		shape, elementSize := []int64{length(18), length(12), length(12)}, int64(1)<<random.IntN(4)
		stored := cutTo(shape, []int64{length(14), length(9), length(9)})
		chunk := thinChunks(shape, stored, elementSize, 1)
		chunkBytes := grid.Product(chunk...) * elementSize

		// A step is read once, unless the chunks are so small that reading them again costs little.
		layerBytes := grid.Product(grid.Count(shape, chunk)[1:]...) * chunkBytes
		if chunk[0] > 1 && layerBytes > 2*readerCache && chunkBytes > 2*minChunkBytes {
			t.Errorf("%v in %v gets %v, whose layer has %d bytes", shape, stored, chunk, layerBytes)
		}
		// A series takes few reads, and decodes little more than the stored chunks of its point.
		if chunk[0] < stored[0] && chunkBytes < minChunkBytes/2 {
			t.Errorf("%v in %v gets the tiny %v", shape, stored, chunk)
		}
		storedBytes := grid.Product(stored...) * elementSize
		if decoded := grid.Product(grid.Count(chunk, stored)...) * storedBytes; decoded > max(storedBytes, maxDecodedPerChunk) {
			t.Errorf("%v in %v gets %v, which decodes %d bytes", shape, stored, chunk, decoded)
		}
	}
}
