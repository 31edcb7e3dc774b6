// Package describe has what views say about a node beside its content: extended
// attributes, and notes on what cannot be shown.
package describe

import (
	"encoding/json"
	"strconv"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// maxAttributesText spares the work on attributes that are far too large for the
// kernel's 64 KiB, even without their indentation.
const maxAttributesText = 1 << 20

// Attributes returns the extended attributes of an array or group, and none for anything else.
// Lists and objects are JSON.
func Attributes(node meta.Node) map[string]string {
	if node.Array == nil && node.Group == nil {
		return nil
	}
	attributes := map[string]string{
		"zarr.node_type": "group",
		"zarr.format":    strconv.Itoa(node.Format()),
	}
	if node.Attributes().TextSize() <= maxAttributesText {
		attributes["zarr.attributes"] = compact(node.Attributes())
	}
	if array := node.Array; array != nil {
		attributes["zarr.node_type"] = "array"
		attributes["zarr.shape"] = compact(array.Shape)
		if array.IsRectilinear() {
			attributes["zarr.chunk_shapes"] = string(array.ChunkShapes())
		} else {
			attributes["zarr.chunks"] = compact(array.Chunks)
		}
		attributes["zarr.dtype"] = array.Type.String()
		if array.DimensionNames != nil {
			attributes["zarr.dimension_names"] = compact(array.DimensionNames)
		}
	}
	return attributes
}

func compact(value any) string {
	text, _ := json.Marshal(value) // parsed metadata always encodes
	return string(text)
}
