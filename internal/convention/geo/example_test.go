package geo_test

import (
	"fmt"

	"github.com/zarrfs/zarrfs/internal/convention/geo"
)

func ExampleTransform_From() {
	whole := geo.Transform{A: 30, C: 400000, E: -30, F: 5000000}
	fmt.Println(whole.From(10, 100).GDAL())
	// Output: 400300 30 0 4997000 0 -30
}
