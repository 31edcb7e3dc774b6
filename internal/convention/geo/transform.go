package geo

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// The attributes that depend on which pixels an array holds, and their companions.
const (
	transformKey     = "spatial:transform"
	shapeKey         = "spatial:shape"
	dimensionsKey    = "spatial:dimensions"
	registrationKey  = "spatial:registration"
	transformTypeKey = "spatial:transform_type"
	oldTransformKey  = "proj:transform"
	gdalTransformKey = "GeoTransform"
)

// A Transform places pixels. With (0, 0) at the outer corner of the first pixel,
//
//	x = A*column + B*row + C
//	y = D*column + E*row + F
type Transform struct{ A, B, C, D, E, F float64 }

// Rotated reports whether x depends on the row, or y on the column.
func (t Transform) Rotated() bool { return t.B != 0 || t.D != 0 }

// SpansPlane reports whether the transform is finite, and gives each pixel an area.
func (t Transform) SpansPlane() bool { return finite(t.inGDALOrder()...) && t.A*t.E != t.B*t.D }

// From returns the transform of an image whose corner is at column and row of t's.
func (t Transform) From(column, row float64) Transform {
	// The conversions forbid fused multiply-adds, so all machines agree to the bit.
	t.C += float64(t.A*column) + float64(t.B*row)
	t.F += float64(t.D*column) + float64(t.E*row)
	return t
}

// GDAL spells the transform as a grid mapping's GeoTransform attribute.
func (t Transform) GDAL() string { return join(" ", t.inGDALOrder()...) }

func (t Transform) inGDALOrder() []float64 { return []float64{t.C, t.A, t.B, t.F, t.D, t.E} }

func finite(values ...float64) bool {
	return !slices.ContainsFunc(values, func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) })
}

// spatialTransform reads six coefficients, or the nine of the whole matrix.
func spatialTransform(attributes meta.Object, key string) (Transform, bool) {
	v := numbers(attributes, key)
	if len(v) != 6 && (len(v) != 9 || !slices.Equal(v[6:], []float64{0, 0, 1})) {
		return Transform{}, false
	}
	return Transform{v[0], v[1], v[2], v[3], v[4], v[5]}, v[0]*v[4] != v[1]*v[3]
}

// gdalTransform reads a grid mapping's GeoTransform, which is text or a list.
func gdalTransform(attributes meta.Object) (Transform, bool) {
	v := numbers(attributes, gdalTransformKey)
	for word := range strings.FieldsSeq(strings.ReplaceAll(text(attributes, gdalTransformKey), ",", " ")) {
		value, err := strconv.ParseFloat(word, 64)
		if err != nil {
			return Transform{}, false
		}
		v = append(v, value)
	}
	if len(v) != 6 || !finite(v...) {
		return Transform{}, false
	}
	return Transform{v[1], v[2], v[0], v[4], v[5], v[3]}, v[1]*v[5] != v[2]*v[4]
}

// declaredTransform returns the transform that attributes give the whole array, or nil.
func (l *locator) declaredTransform() *Transform {
	scope, key := l.nearest(transformKey, oldTransformKey), transformKey
	if !scope.Has(key) {
		key = oldTransformKey
	}
	t, valid := spatialTransform(scope, key)
	shape := numbers(scope, shapeKey)
	switch kind := text(l.nearest(transformTypeKey), transformTypeKey); {
	case !scope.Has(key) && !l.mapping.Has(gdalTransformKey):
		return nil
	case !scope.Has(key):
		key = gdalTransformKey
		t, valid = gdalTransform(l.mapping)
	case kind != "" && kind != "affine":
		l.note("its %s of type %q is not supported", key, kind)
		return nil
	case !l.hasShape(shape):
		l.note("its %s is ignored, being for a grid of shape %v", key, shape)
		return nil
	case text(l.nearest(registrationKey), registrationKey) == "node":
		t = t.From(-0.5, -0.5)
	}
	if !valid {
		l.note("its %s is ignored: it is not six numbers that span a plane", key)
		return nil
	}
	return &t
}

// hasShape reports whether a declared height and width, if any, are the array's.
func (l *locator) hasShape(shape []float64) bool {
	return shape == nil || slices.Equal(shape, []float64{float64(l.whole.Shape[l.Y]), float64(l.whole.Shape[l.X])})
}

// findTransform weighs the declared transform against the coordinates. Tools
// that cut an array cut its coordinates but copy its attributes, so where the
// two differ the coordinates are right. Where they agree, the transform is exact.
func (l *locator) findTransform(ctx context.Context, source Source, window grid.Box) error {
	t := l.declaredTransform()
	if t == nil || !t.Rotated() {
		var declared [2]*spacing
		if t != nil {
			declared = [2]*spacing{{t.C, t.A}, {t.F, t.E}}
		}
		x, errX := l.spacingOf(ctx, source, window, l.X, declared[0])
		y, errY := l.spacingOf(ctx, source, window, l.Y, declared[1])
		for _, err := range []error{errX, errY} {
			if err != nil && !errors.As(err, new(unusable)) {
				return err
			}
		}
		if errX != nil || errY != nil {
			l.explain(errX, errY)
			return l.findDirections(ctx, source, window)
		}
		if t == nil && x == pixelNumbers && y == pixelNumbers && l.CRS == (CRS{}) && l.Unit == "" {
			return nil // the coordinates only number the pixels, so this is no map
		}
		fitted := Transform{A: x.step, C: x.edge, E: y.step, F: y.edge}
		if t != nil && *t != fitted {
			l.note("its transform attribute is ignored, because the coordinates say otherwise")
		}
		t = &fitted
	}
	l.place(t, window.Start)
	return nil
}

// place sets the Transform of the window at origin from t, that of the whole array.
func (l *locator) place(t *Transform, origin []int64) {
	if t != nil {
		moved := t.From(float64(origin[l.X]), float64(origin[l.Y]))
		l.Transform = &moved
		l.SouthFirst, l.EastFirst = !t.Rotated() && t.E > 0, !t.Rotated() && t.A < 0
	}
}

// explain notes why there is no transform. It stays silent for an array that has neither
// coordinates nor a CRS, or that has a sensor instead, where nobody expects one.
func (l *locator) explain(errX, errY error) {
	if l.coordinates[l.X].path == "" && l.coordinates[l.Y].path == "" && (l.CRS == CRS{} || l.Sensor.IsKnown()) {
		return
	}
	if errX == nil {
		errX = errY
	}
	l.note("it is not georeferenced: %v", errX)
}
