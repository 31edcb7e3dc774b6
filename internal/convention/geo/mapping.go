package geo

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// The ellipsoid of WGS 84.
const (
	wgs84Major             = 6378137
	wgs84InverseFlattening = 298.257223563
)

// A mapping reads the parameters of a grid mapping, as in appendix F of the CF
// conventions, and remembers the first that is lacking.
type mapping struct {
	meta.Object
	err error
}

// mappingCRS builds a CRS from CF's parameters.
func (l *locator) mappingCRS(attributes meta.Object) (CRS, error) {
	m := &mapping{Object: attributes}
	base, stated := m.geographic()
	var root node
	switch name := text(attributes, "grid_mapping_name"); name {
	case "latitude_longitude":
		root = base
	case "rotated_latitude_longitude":
		root = m.rotatedPole(base)
	default:
		root = m.projected(name, base, l.Unit)
	}
	if m.err != nil {
		return CRS{}, m.err
	}
	if !stated {
		l.note("its grid mapping gives no figure of the Earth, so WGS 84 is taken, as GDAL does")
	}
	return root.crs()
}

// need returns the first of the parameters that is present. If none is, it records an
// error in m.
func (m *mapping) need(keys ...string) float64 {
	for _, key := range keys {
		if values := numbers(m.Object, key); len(values) > 0 {
			return values[0]
		}
	}
	m.err = cmp.Or(m.err, fmt.Errorf("the grid mapping has no number %q", keys[0]))
	return 0
}

// optional returns a parameter that is 0 unless given.
func (m *mapping) optional(key string) float64 {
	if !m.Has(key) {
		return 0
	}
	return m.need(key)
}

// geographic returns the system of longitudes and latitudes, and whether its ellipsoid was stated.
func (m *mapping) geographic() (_ node, stated bool) {
	major := cmp.Or(m.optional("semi_major_axis"), m.optional("earth_radius"))
	flattening := inverseFlattening(major, m.optional("semi_minor_axis"), m.optional("inverse_flattening"))
	datum := cmp.Or(text(m.Object, "horizontal_datum_name"), "unknown")
	stated = major > 0
	if !stated {
		if datum != "unknown" && !namesWGS84(datum) {
			m.err = fmt.Errorf("the grid mapping gives no semi_major_axis for the datum %.80q", datum)
		}
		major, flattening = wgs84Major, wgs84InverseFlattening
	}
	meridian := m.optional("longitude_of_prime_meridian")
	var shift, id node
	if values := numbers(m.Object, "towgs84"); len(values) > 0 && len(values) <= 7 {
		shift = element("TOWGS84", node{word: join(",", append(values, make([]float64, 7-len(values))...)...)})
	}
	name := cmp.Or(text(m.Object, "geographic_crs_name"), "unknown")
	if major == wgs84Major && math.Abs(flattening-wgs84InverseFlattening) < 1e-7 && meridian == 0 && shift.word == "" &&
		(datum == "unknown" || namesWGS84(datum)) {
		name, datum, flattening, id = "WGS 84", "WGS_1984", wgs84InverseFlattening, element("AUTHORITY", quoted("EPSG"), quoted("4326"))
	}
	figure := element("SPHEROID", quoted(cmp.Or(text(m.Object, "reference_ellipsoid_name"), "unknown")), numeral(major), numeral(flattening))
	meridianName := "Greenwich"
	if meridian != 0 {
		meridianName = "unknown"
	}
	return element("GEOGCS", quoted(name), element("DATUM", quoted(datum), figure, shift),
		element("PRIMEM", quoted(meridianName), numeral(meridian)), degree("UNIT"), id), stated
}

func namesWGS84(datum string) bool {
	plain := strings.NewReplacer(" ", "", "_", "").Replace(strings.ToLower(datum))
	return slices.Contains([]string{"wgs84", "wgs1984", "worldgeodeticsystem1984"}, strings.TrimSuffix(plain, "ensemble"))
}

// rotatedPole returns the CRS of a rotated pole. It uses WKT 2, because WKT 1 cannot
// express one.
func (m *mapping) rotatedPole(base node) node {
	datum, meridian := base.child("DATUM"), base.child("PRIMEM")
	if datum.child("TOWGS84").word != "" {
		m.err = errors.New("a rotated pole with towgs84 is not supported; give a crs_wkt")
	}
	angle := func(name string, value float64) node {
		return element("PARAMETER", quoted(name), numeral(value), degree("ANGLEUNIT"))
	}
	return element("GEOGCRS", quoted("Rotated pole"),
		element("BASEGEOGCRS", base.at(0), datum, element("PRIMEM", meridian.at(0), meridian.at(1), degree("ANGLEUNIT"))),
		element("DERIVINGCONVERSION", quoted("Rotated pole"), element("METHOD", quoted("PROJ ob_tran o_proj=longlat")),
			angle("o_lon_p", m.optional("north_pole_grid_longitude")),
			angle("o_lat_p", m.need("grid_north_pole_latitude")),
			angle("lon_0", math.Remainder(180+m.need("grid_north_pole_longitude"), 360))),
		element("CS", node{word: "ellipsoidal"}, numeral(2)),
		element("AXIS", quoted("longitude"), node{word: "east"}), element("AXIS", quoted("latitude"), node{word: "north"}),
		degree("ANGLEUNIT"))
}

// projected returns a system in metres. CF's false origin is in the unit of the coordinates.
func (m *mapping) projected(name string, base node, unitName string) node {
	metres := metresIn(unitName)
	switch {
	case name == "geostationary" && strings.HasPrefix(unitName, "rad"):
		metres = m.need("perspective_point_height")
	case unitName == "":
		metres = 1
	case metres == 0:
		m.err = fmt.Errorf("the unit %.40q of the coordinates is not a known length", unitName)
	}
	east, north := m.optional("false_easting")*metres, m.optional("false_northing")*metres
	method, parameters := m.projection(name)
	root := element("PROJCS", quoted(cmp.Or(text(m.Object, "projected_crs_name"), "unknown")), base, element("PROJECTION", quoted(method)))
	root.arguments = append(append(root.arguments, parameters...),
		parameter("false_easting", east), parameter("false_northing", north), unit{"metre", 1}.node("UNIT"))
	if name == "geostationary" && m.sweepsX() {
		// WKT 1 has no parameter for it.
		figure := base.child("DATUM").child("SPHEROID")
		shape := "+a=" + figure.at(1).word + " +rf=" + figure.at(2).word
		if figure.at(2).word == "0" {
			shape = "+R=" + figure.at(1).word
		}
		root.arguments = append(root.arguments, element("EXTENSION", quoted("PROJ4"), quoted(fmt.Sprintf(
			"+proj=geos +sweep=x +lon_0=%s +h=%s +x_0=%s +y_0=%s %s +units=m +no_defs",
			parameters[0].at(1).word, parameters[1].at(1).word, join("", east), join("", north), shape))))
	}
	return root
}

func (m *mapping) sweepsX() bool {
	sweep, fixed := strings.ToLower(text(m.Object, "sweep_angle_axis")), strings.ToLower(text(m.Object, "fixed_angle_axis"))
	if sweep == "" && fixed == "" {
		m.err = errors.New(`the grid mapping has no "sweep_angle_axis"`)
	}
	return sweep == "x" || fixed == "y"
}

func parameter(name string, value float64) node {
	return element("PARAMETER", quoted(name), numeral(value))
}

// projection returns the method and its parameters by their names in WKT 1.
func (m *mapping) projection(name string) (string, []node) {
	latitude := func(as string) node { return parameter(as, m.need("latitude_of_projection_origin")) }
	longitude := func(as string) node {
		return parameter(as, m.need("longitude_of_projection_origin", "longitude_of_central_meridian", "straight_vertical_longitude_from_pole"))
	}
	scale := func() node {
		return parameter("scale_factor", m.need("scale_factor_at_projection_origin", "scale_factor_at_central_meridian"))
	}
	parallel := func(as string) node { return parameter(as, m.need("standard_parallel")) }
	parallels := func() []node {
		first, all := m.need("standard_parallel"), numbers(m.Object, "standard_parallel")
		return []node{parameter("standard_parallel_1", first), parameter("standard_parallel_2", append([]float64{first}, all...)[len(all)])}
	}
	const origin, meridian, centreLatitude, centreLongitude = "latitude_of_origin", "central_meridian", "latitude_of_center", "longitude_of_center"
	switch hasParallel := m.Has("standard_parallel"); {
	case name == "albers_conical_equal_area":
		return "Albers_Conic_Equal_Area", append(parallels(), latitude(centreLatitude), longitude(centreLongitude))
	case name == "azimuthal_equidistant":
		return "Azimuthal_Equidistant", []node{latitude(centreLatitude), longitude(centreLongitude)}
	case name == "geostationary":
		return "Geostationary_Satellite", []node{longitude(meridian), parameter("satellite_height", m.need("perspective_point_height"))}
	case name == "lambert_azimuthal_equal_area":
		return "Lambert_Azimuthal_Equal_Area", []node{latitude(centreLatitude), longitude(centreLongitude)}
	case name == "lambert_conformal_conic" && m.Has("scale_factor_at_projection_origin"): // as GDAL writes it
		return "Lambert_Conformal_Conic_1SP", []node{latitude(origin), longitude(meridian), scale()}
	case name == "lambert_conformal_conic":
		return "Lambert_Conformal_Conic_2SP", append(parallels(), latitude(origin), longitude(meridian))
	case name == "lambert_cylindrical_equal_area":
		return "Cylindrical_Equal_Area", []node{parallel("standard_parallel_1"), longitude(meridian)}
	case name == "mercator" && hasParallel && !m.Has("scale_factor_at_projection_origin"):
		return "Mercator_2SP", []node{parallel("standard_parallel_1"), longitude(meridian)}
	case name == "mercator":
		return "Mercator_1SP", []node{longitude(meridian), scale()}
	case name == "orthographic":
		return "Orthographic", []node{latitude(origin), longitude(meridian)}
	case name == "polar_stereographic":
		pole := parameter(meridian, m.need("straight_vertical_longitude_from_pole", "longitude_of_projection_origin"))
		if !hasParallel {
			return "Polar_Stereographic", []node{latitude(origin), pole, scale()}
		}
		if number(m.Object, "latitude_of_projection_origin", 0)*m.need("standard_parallel") < 0 {
			m.err = errors.New("the grid mapping's standard_parallel and its pole are in different hemispheres")
		}
		return "Polar_Stereographic", []node{parallel(origin), pole}
	case name == "sinusoidal":
		return "Sinusoidal", []node{longitude(centreLongitude)}
	case name == "stereographic":
		return "Stereographic", []node{latitude(origin), longitude(meridian), scale()}
	case name == "transverse_mercator":
		return "Transverse_Mercator", []node{latitude(origin), longitude(meridian), scale()}
	}
	m.err = fmt.Errorf("the grid mapping %.80q is not supported; give a crs_wkt", name)
	return "", nil
}
