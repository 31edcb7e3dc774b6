package v2

import (
	"crypto/sha256"
	"fmt"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/convention/ome"
	"github.com/zarrfs/zarrfs/internal/convention/translate"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// showArray sets up the v2 form of the node's array. The error says why the array cannot
// be shown.
func (v *view) showArray(n *node) error {
	values, err := engine.OpenNode(n.Dir, n.Node, engine.Options{Cache: v.Cache, Account: v.account, TTL: v.TTL, Log: v.Log, Widen: true})
	if err != nil {
		return err
	}
	values = values.Window(n.window.Box)

	source := *n.Array
	source.Attributes, source.Shape = n.attributes, values.Shape()
	source.Chunks, _ = v.selection.Chunks(n.Path, values.DimensionNames(), values.Shape(), values.ChunkShape())
	// The axes are named before the translation, which treats the fill value of an array
	// without dimension names differently.
	source.DimensionNames = virtual.NameAxes(cf.Dimensions(n.Array), source.Shape)
	shown, err := translate.Array(source.Widened(), 2)
	if err != nil {
		return err
	}
	if n.inImage {
		shown.Keys.Separator = "/" // as OME-NGFF 0.4 demands
	}
	array, err := virtual.NewArray(virtual.Spec{
		Metadata: shown, Values: values, ID: v.identify(n.Path, values, shown.Chunks), ModTime: n.modTime, Cache: v.Cache, TTL: v.TTL,
	})
	if err == nil {
		n.shown.Array, n.array = shown, array
	}
	return err
}

// identify returns the ID from which the versions of the array's chunks are made. It
// leaves out the attributes and the shape, so that editing attributes or appending does
// not change the version of every chunk.
func (v *view) identify(path string, values *engine.Array, chunks []int64) string {
	document := values.Metadata().Document.Clone()
	document.Delete("attributes")
	document.Delete("shape")
	digest := sha256.Sum256(fmt.Append(document.JSON(), values.Origin(), chunks))
	return fmt.Sprintf("%s:%q:%x", v.id, path, digest[:16])
}

func isImage(attributes meta.Object) bool {
	images, _ := ome.Parse(attributes) // what is invalid is no image to readers either
	return len(images) > 0
}
