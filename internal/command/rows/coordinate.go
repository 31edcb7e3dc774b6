package rows

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// A Coordinate is the part of a coordinate that --select chose. A task's window is in
// indices, and means the same only while these values stay where they were.
type Coordinate struct {
	Path   string `json:"path"`
	Start  int64  `json:"start"`
	Stop   int64  `json:"stop"`
	Digest string `json:"digest"`
}

func coordinatesOf(window selection.Window) []Coordinate {
	var coordinates []Coordinate
	for _, anchor := range window.Anchors {
		if anchor.Path != "" {
			coordinates = append(coordinates, Coordinate{anchor.Path, anchor.Start, anchor.Stop, digestOf(anchor.Values)})
		}
	}
	return coordinates
}

func digestOf(values engine.Values) string {
	digest := sha256.New()
	digest.Write(values.Bytes)
	digest.Write(codec.AppendElements(nil, values.Elements))
	return fmt.Sprintf("%x", digest.Sum(nil)[:16])
}

// check fails unless the coordinate, whose metadata is now node, still has its values.
func (c Coordinate) check(ctx context.Context, root store.Dir, budget *cache.Cache, node *catalog.Node) error {
	moved := fmt.Errorf("the values of the coordinate %q have moved or changed since the task was planned; plan again", c.Path)
	if len(node.Array.Shape) != 1 || c.Stop > node.Array.Shape[0] {
		return moved
	}
	values, err := openWindow(root, budget, c.Path, node, grid.Box{Start: []int64{c.Start}, Stop: []int64{c.Stop}})
	if err != nil {
		return err
	}
	if grid.Product(c.Stop-c.Start, codec.SizeInMemory(values.Type())) > selection.MaxCoordinateSize {
		return moved
	}
	block, err := virtual.Read(ctx, values, grid.Whole(values.Shape()))
	if err != nil {
		return fmt.Errorf("the coordinate %q: %w", c.Path, err)
	}
	if digestOf(block.Values) != c.Digest {
		return moved
	}
	return nil
}
