package hdf5

import (
	"strings"

	"github.com/zarrfs/zarrfs/internal/source/netcdf"
)

// nonCoordinatePrefix is how netCDF stores a variable that has the name of a dimension,
// and is not its coordinate.
const nonCoordinatePrefix = "_nc4_non_coord_"

// nameMembers gives the members of a group distinct names that Zarr nodes can have.
func nameMembers(members []member) {
	taken := map[string]bool{}
	for _, m := range members {
		taken[m.name] = !m.isHidden()
	}
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = m.name
		if bare, found := strings.CutPrefix(m.name, nonCoordinatePrefix); found && bare != "" && !taken[bare] {
			names[i], taken[bare] = bare, true
		}
	}
	for i, name := range netcdf.NodeNames(names) {
		members[i].name = name
		if name != names[i] {
			members[i].original = names[i]
		}
	}
}
