package tiff

import (
	"context"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/convention/geo"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/internal/format/tiff/ifd"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// maskImage is the bit of NewSubfileType, and maskPhotometric the value of Photometric, that mark a mask.
const maskImage, maskPhotometric = 4, 4

// MarkAsMask tells an imported mask from any other array that is called so.
func MarkAsMask(attributes *meta.Object) { attributes.Set(photometricKey, maskPhotometric) }

func isMask(array *meta.Array) bool {
	var photometric int
	return array != nil && array.Attributes.Decode(photometricKey, &photometric) == nil && photometric == maskPhotometric
}

// maskRasters returns the masks that were imported with a GeoTIFF, for a and for its overviews.
func maskRasters(ctx context.Context, a *filemap.Array, reference *geo.Reference, overviews []*engine.Array, fileNotes *notes) (masks []raster, _ error) {
	if reference.GeoKeys == nil {
		return nil, nil
	}
	for i, level := range append([]*engine.Array{a.Array}, overviews...) {
		mask, err := maskOf(ctx, a, level, reference, fileNotes)
		if err != nil {
			return nil, err
		}
		if mask == nil {
			break
		}
		r := newRaster(mask, cf.Interpret(mask.Metadata()), nil, 0, 1, nil)
		r.unify = opaqueWhereSet
		r.colors = []ifd.Field{ifd.Shorts(ifd.Photometric, maskPhotometric)}
		r.fields = []ifd.Field{ifd.Long(ifd.NewSubfileType, maskImage|reducedImage*int64(min(i, 1)))}
		r.tileLike(mask.ChunkShape()[0], mask.ChunkShape()[1])
		masks = append(masks, r)
	}
	return masks, nil
}

// maskOf returns the window of the array "mask", or of "mask_1" for a level along "y_1". It returns nil if there is none.
func maskOf(ctx context.Context, a *filemap.Array, level *engine.Array, reference *geo.Reference, fileNotes *notes) (*engine.Array, error) {
	names, x, y := cf.Dimensions(level.Metadata()), reference.X, reference.Y
	if len(names) != len(level.Shape()) || !strings.HasPrefix(names[y], "y") {
		return nil, nil
	}
	path := store.Join(catalog.Parent(a.Path), "mask"+names[y][1:])
	node, err := a.Parent.Tree().Node(ctx, path)
	if err != nil || !isMask(node.Array) || isMask(level.Metadata()) {
		return nil, err
	}
	mask, err := a.Parent.Tree().Open(ctx, path)
	if err != nil {
		return nil, err
	}
	whole := level.Metadata().Shape
	if mask == nil || !slices.Equal(node.Array.Shape, []int64{whole[y], whole[x]}) || mask.Type().Kind != meta.Uint || mask.Type().Size != 1 {
		fileNotes.add("%q is not its mask: a GeoTIFF has one plane of bytes for all bands", "/"+path)
		return nil, nil
	}
	origin, shape := level.Origin(), level.Shape()
	mask = mask.Whole().Window(grid.Whole([]int64{shape[y], shape[x]}).Shift([]int64{origin[y], origin[x]}))
	return northUp(mask, &geo.Reference{X: 1, SouthFirst: reference.SouthFirst, EastFirst: reference.EastFirst}), nil
}

func opaqueWhereSet(dst, src []byte) {
	for i, value := range src {
		dst[i] = 255 * min(value, 1)
	}
}
