package geo

import (
	"fmt"
	"math"
)

// The GeoKeys that hold the parameters of a projection.
const (
	firstParallelKey        = 3078
	secondParallelKey       = 3079
	originLongitudeKey      = 3080
	originLatitudeKey       = 3081
	falseEastingKey         = 3082
	falseNorthingKey        = 3083
	falseOriginLongitudeKey = 3084
	falseOriginLatitudeKey  = 3085
	falseOriginEastingKey   = 3086
	falseOriginNorthingKey  = 3087
	centreLongitudeKey      = 3088
	centreLatitudeKey       = 3089
	centreEastingKey        = 3090
	centreNorthingKey       = 3091
	originScaleKey          = 3092
	centreScaleKey          = 3093
	azimuthKey              = 3094
	poleLongitudeKey        = 3095
	gridAngleKey            = 3096
)

// A parameterSource says where GeoKeys have a parameter of WKT 1. Writers mix up the keys of
// the origin, the false origin and the centre, so each stands in for the others, as in libgeotiff.
type parameterSource struct {
	keys      []uint16
	otherwise float64
}

var (
	latitudeSource  = parameterSource{keys: []uint16{originLatitudeKey, falseOriginLatitudeKey, centreLatitudeKey}}
	longitudeSource = parameterSource{keys: []uint16{originLongitudeKey, falseOriginLongitudeKey, centreLongitudeKey}}

	parameterSources = map[string]parameterSource{
		"latitude_of_origin":   latitudeSource,
		"latitude_of_center":   latitudeSource,
		"central_meridian":     longitudeSource,
		"longitude_of_center":  longitudeSource,
		"standard_parallel_1":  {keys: []uint16{firstParallelKey}},
		"standard_parallel_2":  {keys: []uint16{secondParallelKey}},
		"scale_factor":         {[]uint16{originScaleKey, centreScaleKey}, 1},
		"azimuth":              {keys: []uint16{azimuthKey}},
		"rectified_grid_angle": {[]uint16{gridAngleKey}, 90},
		"false_easting":        {keys: []uint16{falseEastingKey, centreEastingKey, falseOriginEastingKey}},
		"false_northing":       {keys: []uint16{falseNorthingKey, centreNorthingKey, falseOriginNorthingKey}},
	}
)

// method returns the name of the projection in WKT 1, and its parameters but for the false origin.
func (k Keys) method() (name string, parameters []string) {
	const scale, first, second = "scale_factor", "standard_parallel_1", "standard_parallel_2"
	origin, centre := []string{"latitude_of_origin", "central_meridian"}, []string{"latitude_of_center", "longitude_of_center"}
	_, hasParallel := k.number(firstParallelKey)
	switch k.code(methodKey) {
	case 1:
		return "Transverse_Mercator", append(origin, scale)
	case 3:
		return "Hotine_Oblique_Mercator", append(centre, "azimuth", "rectified_grid_angle", scale)
	case 7:
		if hasParallel {
			return "Mercator_2SP", []string{first, "central_meridian"}
		}
		return "Mercator_1SP", append(origin, scale)
	case 8:
		return "Lambert_Conformal_Conic_2SP", append(origin, first, second)
	case 9:
		return "Lambert_Conformal_Conic_1SP", append(origin, scale)
	case 10:
		return "Lambert_Azimuthal_Equal_Area", centre
	case 11:
		return "Albers_Conic_Equal_Area", append(centre, first, second)
	case 12:
		return "Azimuthal_Equidistant", centre
	case 13:
		return "Equidistant_Conic", append(centre, first, second)
	case 14:
		return "Stereographic", append(origin, scale)
	case polarStereographic:
		return "Polar_Stereographic", append(origin, scale)
	case 16:
		return "Oblique_Stereographic", append(origin, scale)
	case 17:
		return "Equirectangular", append(origin, first)
	case 18:
		return "Cassini_Soldner", origin
	case 19:
		return "Gnomonic", origin
	case 20:
		return "Miller_Cylindrical", centre
	case 21:
		return "Orthographic", origin
	case 22:
		return "Polyconic", origin
	case 23:
		return "Robinson", []string{"longitude_of_center"}
	case 24:
		return "Sinusoidal", []string{"longitude_of_center"}
	case 25:
		return "VanDerGrinten", []string{"central_meridian"}
	case 26:
		return "New_Zealand_Map_Grid", origin
	case 28:
		return "Cylindrical_Equal_Area", []string{first, "central_meridian"}
	case 9815:
		return "Hotine_Oblique_Mercator_Azimuth_Center", append(centre, "azimuth", "rectified_grid_angle", scale)
	}
	return "", nil
}

const polarStereographic = 15

// projection returns the method and the parameters of a system whose unit has that many metres.
func (k Keys) projection(metres float64) ([]node, error) {
	const north, south = 160, 161 // the hundreds of the codes of UTM's zones
	code := k.code(projectionKey)
	family, zone := code/100, code%100
	name, parameters := k.method()
	switch {
	case (family == north || family == south) && zone >= 1 && zone <= 60:
		return utm(zone, family == south, metres), nil
	case isEPSG(code):
		return nil, fmt.Errorf("the definition of the projection %s is not known", epsgName(code))
	case name == "":
		return nil, fmt.Errorf("the projection method %d is not supported", k.code(methodKey))
	case !k.inDegrees(azimuthUnitKey):
		return nil, fmt.Errorf("the unit of azimuth %d is not supported", k.code(azimuthUnitKey))
	}
	nodes := []node{element("PROJECTION", quoted(name))}
	for _, name := range append(parameters, "false_easting", "false_northing") {
		value, isNeeded := k.parameter(name)
		if !finite(value) {
			return nil, fmt.Errorf("the parameter %s is %v", name, value)
		}
		if isNeeded {
			nodes = append(nodes, parameter(name, value))
		}
	}
	return nodes, nil
}

func (k Keys) parameter(name string) (_ float64, isNeeded bool) {
	source, isPolar := parameterSources[name], k.code(methodKey) == polarStereographic
	if isPolar && name == "central_meridian" {
		source.keys = append([]uint16{poleLongitudeKey}, source.keys...)
	}
	value, found := k.number(source.keys...)
	if !found {
		value = source.otherwise
	}
	// Without a scale, the latitude of a polar projection is its standard parallel.
	latitude, _ := k.number(latitudeSource.keys...)
	return value, !isPolar || name != "scale_factor" || value != 1 || math.Abs(latitude) == 90
}

// utm is [Keys.projection] for a zone of UTM.
func utm(zone int, south bool, metres float64) []node {
	northing := 0.0
	if south {
		northing = 10_000_000
	}
	return []node{
		element("PROJECTION", quoted("Transverse_Mercator")),
		parameter("latitude_of_origin", 0), parameter("central_meridian", float64(6*zone-183)), parameter("scale_factor", 0.9996),
		parameter("false_easting", 500_000/metres), parameter("false_northing", northing/metres),
	}
}
