package grid_test

import (
	"fmt"
	"log"

	"github.com/zarrfs/zarrfs/zarr/grid"
)

// This finds the chunks that a region touches, and its part of each.
func Example() {
	chunks := grid.Regular([]int64{100, 100}, []int64{10, 10})
	region := grid.Box{Start: []int64{5, 0}, Stop: []int64{12, 4}}
	for index := range chunks.Chunks(region).Points() {
		part := region.Intersect(chunks.Cell(index))
		fmt.Println(grid.Keys{Prefixed: true, Separator: "/"}.Format(index), part.Shape())
	}
	// Output:
	// c/0/0 [5 4]
	// c/1/0 [2 4]
}

// This has a chunk for each of four years of days.
func ExampleRectilinear() {
	years, err := grid.Rectilinear([]int64{1461}, [][]grid.Run{{{Length: 366, Count: 1}, {Length: 365, Count: 3}}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(years.Counts(), years.Cell([]int64{2}))
	// Output: [4] {[731] [1096]}
}
