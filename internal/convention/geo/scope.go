package geo

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// findScopes finds the attributes that apply to the array: its own, its group's, and
// those of a GeoZarr pyramid that has it as a level.
func (l *locator) findScopes(ctx context.Context) error {
	l.scopes = []meta.Object{l.whole.Attributes}
	for group, key := range catalog.Above(l.path) {
		node, err := l.tree.Node(ctx, group)
		if err != nil {
			return err
		}
		if node.Group == nil {
			continue
		}
		levels := layout(node.Attributes())
		at := slices.IndexFunc(levels, func(level meta.Object) bool { return strings.HasPrefix(key+"/", assetOf(level)+"/") })
		switch {
		case at >= 0:
			shared := node.Attributes().Clone()
			if at > 0 { // the group's own grid is that of the full resolution
				for _, key := range []string{transformKey, oldTransformKey, shapeKey} {
					shared.Delete(key)
				}
			}
			l.scopes = append(l.scopes, levels[at], shared)
		case !strings.Contains(key, "/"):
			l.scopes = append(l.scopes, node.Attributes())
		}
	}
	return nil
}

// assetOf returns the key of a level's group or array.
func assetOf(level meta.Object) string { return path.Clean(text(level, "asset")) }

// layout returns the levels of a GeoZarr pyramid.
func layout(attributes meta.Object) []meta.Object {
	pyramid, _ := attributes.Value("multiscales").(meta.Object)
	var levels []meta.Object
	if pyramid.Decode("layout", &levels) != nil {
		return nil
	}
	return levels
}

// nearest returns the first scope that has one of the keys.
func (l *locator) nearest(keys ...string) meta.Object {
	for _, scope := range l.scopes {
		if slices.ContainsFunc(keys, scope.Has) {
			return scope
		}
	}
	return meta.Object{}
}

func (l *locator) findCoordinates(ctx context.Context) error {
	l.coordinates = make([]coordinate, len(l.names))
	for axis, name := range l.names {
		at, found, err := cf.Find(ctx, l.tree, l.path, name)
		if err != nil {
			return err
		}
		if found != nil && slices.Equal(found.Shape, l.whole.Shape[axis:axis+1]) {
			l.coordinates[axis] = coordinate{at, found.Attributes}
		}
	}
	return nil
}

// findAxes sets X and Y if the metadata tells them.
func (l *locator) findAxes() {
	names := l.names
	x, y := l.axisOf("x"), l.axisOf("y")
	var declared []string
	if l.nearest(dimensionsKey).Decode(dimensionsKey, &declared) == nil && len(declared) >= 2 {
		declared = declared[len(declared)-2:]
		if row, column := slices.Index(names, declared[0]), slices.Index(names, declared[1]); min(row, column) >= 0 {
			x, y = column, row
		}
	}
	if x >= 0 && y >= 0 && x != y {
		l.X, l.Y = x, y
	}
}

// axisOf returns the axis of "x" or "y", or -1. A coordinate's attributes count for more than a name.
func (l *locator) axisOf(direction string) int {
	found := -1
	for axis, name := range l.names {
		attributes := l.coordinates[axis].attributes
		said := directionOf(text(attributes, "axis"), text(attributes, "standard_name"), text(attributes, "units"))
		if said == direction {
			return axis
		}
		if said == "" && directionOf(name) == direction {
			found = axis
		}
	}
	return found
}

// directionOf returns "x" or "y" for the first word that means one of them.
func directionOf(words ...string) string {
	for _, word := range words {
		word = strings.ToLower(word)
		switch word {
		case "x", "lon", "longitude", "rlon", "easting", "grid_longitude", "projection_x_coordinate", "projection_x_angular_coordinate":
			return "x"
		case "y", "lat", "latitude", "rlat", "northing", "grid_latitude", "projection_y_coordinate", "projection_y_angular_coordinate":
			return "y"
		}
		if rest, found := strings.CutPrefix(word, "degree"); found {
			switch strings.TrimLeft(rest, "s_ ") {
			case "e", "east":
				return "x"
			case "n", "north":
				return "y"
			}
		}
	}
	return ""
}

// assumeAxes takes the last two axes as rows and columns, as GDAL does, if a
// transform is given that is meant for this array.
func (l *locator) assumeAxes() bool {
	rank, unnamed := len(l.names), strings.Join(l.names, "") == ""
	own := l.whole.Attributes.Has(transformKey) || l.whole.Attributes.Has(oldTransformKey) || l.mapping.Has(gdalTransformKey)
	inherited := l.nearest(transformKey, oldTransformKey)
	fits := inherited.Len() > 0 && (unnamed || inherited.Has(shapeKey) && !l.nearest(dimensionsKey).Has(dimensionsKey))
	if !own && !fits {
		if l.mapping.Len() > 0 || slices.ContainsFunc(crsKeys(), l.whole.Attributes.Has) {
			l.note("it has a CRS, but no x and y dimensions")
		}
		return false
	}
	if x, y := l.axisOf("x"), l.axisOf("y"); x >= 0 && x != rank-1 || y >= 0 && y != rank-2 {
		l.note("it has a transform, but %q does not name its rows and columns", dimensionsKey)
		return false
	}
	l.X, l.Y = rank-1, rank-2
	return true
}

// findMapping looks for the CF grid mapping.
func (l *locator) findMapping(ctx context.Context) error {
	named := l.mappingName()
	candidates := []string{named}
	if named == "" {
		// rioxarray's mapping is a scalar coordinate, and the attribute that names it is easily lost.
		candidates = strings.Fields(text(l.nearest("coordinates"), "coordinates"))
	}
	for _, name := range candidates {
		at, found, err := cf.Find(ctx, l.tree, l.path, name)
		if err != nil {
			return err
		}
		if found == nil {
			continue
		}
		if attributes := found.Attributes; named != "" || text(attributes, "crs_wkt", "spatial_ref", "grid_mapping_name") != "" {
			l.mapping, l.mappingPath = attributes, at
			return nil
		}
	}
	if named != "" {
		l.note("its grid mapping %q is missing", named)
	}
	return nil
}

// mappingName reads grid_mapping, which is a name or a list such as "osgb: x y wgs84: lat lon".
func (l *locator) mappingName() string {
	value := strings.TrimSpace(text(l.whole.Attributes, "grid_mapping"))
	if !strings.Contains(value, ": ") {
		return value
	}
	var current string
	for word := range strings.FieldsSeq(value) {
		if name, isMapping := strings.CutSuffix(word, ":"); isMapping {
			current = name
		} else if l.X >= 0 && word == l.names[l.X] {
			return current
		}
	}
	return ""
}
