package geo

import (
	"slices"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// The attributes of a group that hold a [Sensor].
const (
	tiepointsKey = "TIFFTAG_MODELTIEPOINT"
	rpcKey       = "TIFFTAG_RPCCOEFFICIENT"
)

const (
	// tiepointSize is the count of a control point's numbers: column, row, 0, x, y and z.
	tiepointSize = 6
	// rpcSize is the count of a model's numbers, among which are the row and the column of its origin.
	rpcSize, rpcRow, rpcColumn = 92, 2, 3
)

// A Sensor places an image that has not been rectified, as GeoTIFF's fields do. Either may be nil.
type Sensor struct {
	// Tiepoints are control points, of six numbers each.
	Tiepoints []float64
	// RPC has rational polynomial coefficients.
	RPC []float64
}

// IsKnown reports whether there is any.
func (s Sensor) IsKnown() bool { return len(s.Tiepoints)+len(s.RPC) > 0 }

// Equal reports whether both have the same numbers.
func (s Sensor) Equal(other Sensor) bool {
	return slices.Equal(s.Tiepoints, other.Tiepoints) && slices.Equal(s.RPC, other.RPC)
}

// Describe adds the sensor to the attributes of the group of an image. The image's size is
// recorded too, which shows if a tool has cut it and copied the attributes.
func (s Sensor) Describe(attributes *meta.Object, height, width int64) {
	if s.IsKnown() {
		s.setIn(attributes)
		attributes.Set(shapeKey, []int64{height, width})
	}
}

func (s Sensor) setIn(attributes *meta.Object) {
	if len(s.Tiepoints) > 0 {
		attributes.Set(tiepointsKey, s.Tiepoints)
	}
	if len(s.RPC) > 0 {
		attributes.Set(rpcKey, s.RPC)
	}
}

// sensorIn leaves out what is malformed.
func sensorIn(attributes meta.Object) (s Sensor) {
	if points := numbers(attributes, tiepointsKey); len(points)%tiepointSize == 0 {
		s.Tiepoints = points
	}
	if coefficients := numbers(attributes, rpcKey); len(coefficients) == rpcSize {
		s.RPC = coefficients
	}
	return s
}

// from is like [Transform.From].
func (s Sensor) from(column, row float64) Sensor {
	s.Tiepoints, s.RPC = slices.Clone(s.Tiepoints), slices.Clone(s.RPC)
	for point := range slices.Chunk(s.Tiepoints, tiepointSize) {
		point[0] -= column
		point[1] -= row
	}
	if s.RPC != nil {
		s.RPC[rpcColumn] -= column
		s.RPC[rpcRow] -= row
	}
	return s
}

// findSensor sets the Sensor of the window at origin.
func (l *locator) findSensor(origin []int64) {
	scope := l.nearest(tiepointsKey, rpcKey)
	if shape := numbers(scope, shapeKey); shape != nil && l.hasShape(shape) {
		l.Sensor = sensorIn(scope).from(float64(origin[l.X]), float64(origin[l.Y]))
	} else if shape != nil && l.names[l.Y] == "y" { // others are overviews
		l.note("its control points and RPCs are ignored, being for a grid of shape %v", shape)
	}
}
