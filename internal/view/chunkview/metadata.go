package chunkview

import (
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// unshardedGroup rewrites the arrays in a group's consolidated metadata, and
// reports whether there were any to rewrite.
func unshardedGroup(document meta.Object) (meta.Object, bool) {
	document, changed, _ := meta.EditConsolidated(document, func(_ string, array *meta.Array) (meta.Object, error) {
		// An array whose sharding is invalid is shown as stored.
		layout, _ := shards.LayoutOf(array)
		if layout == nil {
			return meta.Object{}, nil
		}
		return array.DocumentWith(layout.ChunkShape, layout.Codecs), nil
	})
	return document, changed
}
