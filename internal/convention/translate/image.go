package translate

import (
	"slices"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/convention/ome"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// FitToImage adjusts the translated array at a path if it is a level of an OME image in
// one of the groups, which are keyed by path. OME-NGFF demands nested chunk keys in v2,
// and the image's axes as dimension names in v3.
func FitToImage(array *meta.Array, at string, groups map[string]meta.Node) {
	for group, key := range catalog.Above(at) {
		if groups[group].Group == nil {
			continue
		}
		images, _ := ome.Parse(groups[group].Attributes()) // what is invalid demands nothing
		for _, image := range images {
			if !slices.ContainsFunc(image.Levels, func(level ome.Level) bool { return level.Path == key }) {
				continue
			}
			if array.Format == 2 {
				array.Keys.Separator = "/"
			} else if array.DimensionNames == nil && len(image.Axes) == len(array.Shape) {
				for _, axis := range image.Axes {
					array.DimensionNames = append(array.DimensionNames, axis.Name)
				}
			}
		}
	}
}
