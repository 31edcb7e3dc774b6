package geo

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/zarr/grid"
)

// findDirections sets SouthFirst and EastFirst for a map that has no transform, such
// as one on a Gaussian grid. A picture stays as it is.
func (l *locator) findDirections(ctx context.Context, source Source, window grid.Box) error {
	if !l.isMap() {
		return nil
	}
	rows, errY := l.directionAlong(ctx, source, window, l.Y)
	columns, errX := l.directionAlong(ctx, source, window, l.X)
	l.SouthFirst, l.EastFirst = rows > 0, columns < 0
	return errors.Join(errY, errX)
}

// isMap reports whether the rows are known to lie on the Earth.
func (l *locator) isMap() bool {
	unit := text(l.coordinates[l.Y].attributes, "units")
	named := slices.Contains([]string{"lat", "latitude", "rlat", "northing"}, strings.ToLower(l.names[l.Y]))
	return named || l.CRS != (CRS{}) || l.inDegrees(l.Y) || metresIn(unit) >= 1
}

// directionAlong returns 1 if the coordinate of an axis rises within the window,
// -1 if it falls, and 0 if it does both or is not known.
func (l *locator) directionAlong(ctx context.Context, source Source, window grid.Box, axis int) (int, error) {
	all, err := l.samplesOf(ctx, source, axis)
	if errors.As(err, new(unusable)) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	values := all.values[window.Start[axis]:window.Stop[axis]]
	rises, falls := len(values) > 1, len(values) > 1
	for i := 1; i < len(values); i++ {
		rises = rises && values[i] > values[i-1]
		falls = falls && values[i] < values[i-1]
	}
	switch {
	case rises:
		return 1, nil
	case falls:
		return -1, nil
	}
	return 0, nil
}
