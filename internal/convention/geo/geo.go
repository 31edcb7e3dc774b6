// Package geo finds out where an array lies on the Earth, from CF coordinates and
// grid mappings, GDAL's _CRS and GeoZarr's proj: and spatial: attributes, and
// moves those attributes with a slice. It also makes them from the keys of a GeoTIFF.
//
// What the metadata leaves open or contradicts is left out and explained in a note.
package geo

import (
	"context"
	"fmt"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A Source is a hierarchy whose arrays can be read.
type Source interface {
	catalog.Tree
	// Open returns an array or a window on it, or nil if it is unusable.
	Open(ctx context.Context, path string) (*engine.Array, error)
}

// A Reference says where an array lies.
type Reference struct {
	// X and Y are the axes of the columns and the rows, or -1 if it has none.
	X, Y int
	// Transform is nil if the pixels are not known to lie on a regular grid.
	Transform *Transform
	// Sensor can place the pixels without a Transform.
	Sensor Sensor
	// SouthFirst says that the rows run northwards, and EastFirst that the columns
	// run westwards. They can be known where the Transform is not.
	SouthFirst, EastFirst bool
	// CRS is the zero value if it is not known.
	CRS CRS
	// GeoKeys, unless nil, are those of the GeoTIFF that the array came from. They state its
	// CRS, even where that is not known otherwise.
	GeoKeys Keys
	// Unit is that of the x coordinate, as the source spells it.
	Unit string
	// Notes explain, a sentence each, what could not be used.
	Notes []string
}

func (r *Reference) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// A locator collects the metadata that places one array on a map.
type locator struct {
	*Reference
	tree  catalog.Tree
	path  string
	whole *meta.Array
	// names has the name of each dimension, or "".
	names []string
	// scopes are the attributes that apply to the array, the nearest first.
	scopes []meta.Object
	// mapping holds the attributes of the CF grid mapping, which is at mappingPath.
	mapping     meta.Object
	mappingPath string
	// coordinates has an entry for each axis.
	coordinates []coordinate
}

// A coordinate is the zero value if an axis has none.
type coordinate struct {
	path       string
	attributes meta.Object
}

// survey reads the metadata around an array, and finds its axes.
func survey(ctx context.Context, tree catalog.Tree, path string, array *meta.Array) (*locator, error) {
	l := &locator{Reference: &Reference{X: -1, Y: -1}, tree: tree, path: path, whole: array, names: cf.Dimensions(array)}
	if len(array.Shape) < 2 {
		return l, nil
	}
	if err := l.findScopes(ctx); err != nil {
		return nil, err
	}
	if err := l.findCoordinates(ctx); err != nil {
		return nil, err
	}
	l.findAxes()
	if err := l.findMapping(ctx); err != nil {
		return nil, err
	}
	if l.X >= 0 || l.assumeAxes() {
		l.Unit = text(l.coordinates[l.X].attributes, "units")
	}
	return l, nil
}

// Locate returns the reference of the array at path, which may be a window but
// not transposed or flipped. It reads the values of two coordinates at most.
// The error is for a failed read.
func Locate(ctx context.Context, source Source, path string, array *engine.Array) (*Reference, error) {
	l, err := survey(ctx, source, path, array.Metadata())
	if err != nil {
		return nil, err
	}
	if l.X < 0 {
		return l.Reference, nil
	}
	l.findCRS()
	l.findSensor(array.Origin())
	return l.Reference, l.findTransform(ctx, source, grid.Whole(array.Shape()).Shift(array.Origin()))
}

// Declared is [Locate] from metadata alone. Its Transform is the one that
// attributes give, whatever the coordinates say.
func Declared(ctx context.Context, tree catalog.Tree, path string, array *engine.Array) (*Reference, error) {
	l, err := survey(ctx, tree, path, array.Metadata())
	if err != nil {
		return nil, err
	}
	if l.X >= 0 {
		l.findCRS()
		l.findSensor(array.Origin())
		l.place(l.declaredTransform(), array.Origin())
	}
	return l.Reference, nil
}

// text returns the first of the attributes that is a string and not empty.
func text(attributes meta.Object, keys ...string) string {
	for _, key := range keys {
		if value, _ := attributes.Value(key).(string); value != "" {
			return value
		}
	}
	return ""
}

// numbers returns an attribute that is a finite number or a list of them, or nil.
func numbers(attributes meta.Object, key string) []float64 {
	var list []float64
	if attributes.Decode(key, &list) != nil {
		list = make([]float64, 1)
		if attributes.Decode(key, &list[0]) != nil {
			return nil
		}
	}
	if !finite(list...) {
		return nil
	}
	return list
}

func number(attributes meta.Object, key string, otherwise float64) float64 {
	if list := numbers(attributes, key); len(list) == 1 {
		return list[0]
	}
	return otherwise
}
