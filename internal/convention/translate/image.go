package translate

import (
	"slices"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/convention/ome"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// FitToImage gives the translated array at a path what OME-NGFF demands of a
// level, if one of the groups, given by path, has it as one: nested chunk keys in
// v2, and the image's axes as dimension names in v3.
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
