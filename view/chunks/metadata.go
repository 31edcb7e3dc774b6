package chunks

import (
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/shardcodec"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// unsharded returns an array's zarr.json with its innermost chunks as chunks.
// All else stays as it was written.
func unsharded(document meta.Object, layout *shardcodec.Layout) meta.Object {
	var configuration, chunkGrid meta.Object
	configuration.Set("chunk_shape", layout.ChunkShape)
	chunkGrid.Set("name", "regular")
	chunkGrid.Set("configuration", configuration)
	document = document.Clone()
	document.Set("chunk_grid", chunkGrid)
	document.Set("codecs", layout.Codecs)
	return document
}

// unshardedGroup rewrites the arrays in a group's consolidated metadata, and
// reports whether there were any to rewrite.
func unshardedGroup(document meta.Object) (meta.Object, bool) {
	const consolidatedKey, entriesKey = "consolidated_metadata", "metadata"
	var consolidated, entries meta.Object
	if document.Decode(consolidatedKey, &consolidated) != nil || consolidated.Decode(entriesKey, &entries) != nil {
		return document, false
	}
	rewritten, changed := entries.Clone(), false
	for path, text := range entries.All() {
		if entry, ok := unshardedEntry(text); ok {
			rewritten.Set(path, entry)
			changed = true
		}
	}
	if changed {
		consolidated.Set(entriesKey, rewritten)
		document = document.Clone()
		document.Set(consolidatedKey, consolidated)
	}
	return document, changed
}

// unshardedEntry leaves an invalid entry alone, as its array is shown as stored.
func unshardedEntry(text []byte) (meta.Object, bool) {
	node, err := meta.ParseV3(text)
	if err != nil {
		return meta.Object{}, false
	}
	if node.Group != nil {
		return unshardedGroup(node.Group.Document)
	}
	layout, err := shards.LayoutOf(node.Array)
	if err != nil || layout == nil {
		return meta.Object{}, false
	}
	return unsharded(node.Array.Document, layout), true
}
