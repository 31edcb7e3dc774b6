package concat

import "fmt"

// Arrangement implements [zarr.Arranged]. It is where the pieces start, which
// stays the same only while none but the last changes its length.
func (j *joined) Arrangement() string {
	starts := make([]int64, len(j.pieces))
	for i, p := range j.pieces {
		starts[i] = p.box.Start[j.axis]
	}
	return fmt.Sprint(starts)
}
