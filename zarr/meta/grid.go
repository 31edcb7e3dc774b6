package meta

import "github.com/zarrfs/zarrfs/zarr/grid"

// Grid returns the array's chunk grid, whose cells are its shards if it is
// sharded. The grid shares Shape and Chunks, and costs no allocation.
func (a *Array) Grid() grid.Grid { return grid.Regular(a.Shape, a.Chunks) }
