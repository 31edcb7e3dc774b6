package geo

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// This file translates GeoKeys. It has only a few of the EPSG dataset's definitions, so a CRS
// that is put together from other codes is not translated.

// The EPSG codes of units.
const (
	metreCode          = 9001
	footCode           = 9002
	surveyFootCode     = 9003
	degreeCode         = 9102
	supplierDegreeCode = 9122
)

// An ellipsoid has an inverse flattening of 0 if it is a sphere.
type ellipsoid struct {
	name                     string
	major, inverseFlattening float64
}

var ellipsoids = map[int]ellipsoid{
	7001: {"Airy 1830", 6377563.396, 299.3249646},
	7004: {"Bessel 1841", 6377397.155, 299.1528128},
	7008: {"Clarke 1866", 6378206.4, 294.978698213898},
	7019: {"GRS 1980", 6378137, 298.257222101},
	7022: {"International 1924", 6378388, 297},
	7024: {"Krassowsky 1940", 6378245, 298.3},
	7030: {"WGS 84", wgs84Major, wgs84InverseFlattening},
	7043: {"WGS 72", 6378135, 298.26},
}

// geographicSystems are common ones, by their codes. The code of each one's datum is datumOffset more.
var geographicSystems = map[int]struct {
	name, datum string
	ellipsoid   int
}{
	4230: {"ED50", "European_Datum_1950", 7022},
	4258: {"ETRS89", "European_Terrestrial_Reference_System_1989", 7019},
	4267: {"NAD27", "North_American_Datum_1927", 7008},
	4269: {"NAD83", "North_American_Datum_1983", 7019},
	4277: {"OSGB36", "Ordnance_Survey_of_Great_Britain_1936", 7001},
	4283: {"GDA94", "Geocentric_Datum_of_Australia_1994", 7019},
	4314: {"DHDN", "Deutsches_Hauptdreiecksnetz", 7004},
	4322: {"WGS 72", "World_Geodetic_System_1972", 7043},
	4326: {"WGS 84", "WGS_1984", 7030},
}

const datumOffset = 2000

// CRS returns the horizontal system that the keys state, which is the zero value if they state
// none. An error says why they cannot be translated.
func (k Keys) CRS() (CRS, error) {
	model, projected := k.code(modelTypeKey), k.code(projectedCRSKey)
	wkt, hasWKT := strings.CutPrefix(k.text(projectedCitationKey), wktPrefix)
	var root node
	var err error
	switch {
	case model != geographicModel && isEPSG(projected):
		return k.projectedByCode(projected)
	case model != geographicModel && hasWKT:
		return parseWKT(wkt)
	case model == projectedModel:
		root, err = k.projected()
	case model == geographicModel && k.hasGeographicCode():
		return k.geographicByCode()
	case model == geographicModel:
		root, err = k.geographic()
	case model == 0 && k.code(geodeticCRSKey) == 0 && projected == 0:
		return CRS{}, nil
	default:
		err = fmt.Errorf("the model type %d is not supported", model)
	}
	if err != nil {
		return CRS{}, err
	}
	return parseWKT(root.String())
}

func authority(code int) node {
	return element("AUTHORITY", quoted("EPSG"), quoted(strconv.Itoa(code)))
}

// projectedByCode spells out the zones of UTM on WGS 84, for readers that want WKT.
func (k Keys) projectedByCode(code int) (CRS, error) {
	if k.overridesUnitOf(code) {
		return CRS{}, fmt.Errorf("the keys give %s the unit %d in place of its own", epsgName(code), k.code(linearUnitKey))
	}
	const north, south = 326, 327 // the hundreds of their zones' codes
	family, zone := code/100, code%100
	onWGS84 := (family == north || family == south) && zone >= 1 && zone <= 60
	if !onWGS84 {
		return fromCode(code), nil
	}
	base, err := Keys{geodeticCRSKey: uint16(wgs84)}.geographic()
	if err != nil {
		return CRS{}, err
	}
	name := fmt.Sprintf("WGS 84 / UTM zone %d%s", zone, map[int]string{north: "N", south: "S"}[family])
	root := element("PROJCS", quoted(name), base)
	root.arguments = append(root.arguments, utm(zone, family == south, 1)...)
	root.arguments = append(root.arguments, unit{"metre", 1}.node("UNIT"), axis("Easting", "EAST"), axis("Northing", "NORTH"), authority(code))
	return parseWKT(root.String())
}

// overridesUnitOf reports whether the keys give a projected system another unit than its own, as
// those of lidar surveys often do. GDAL then follows the keys, so the bare code would misplace the map.
func (k Keys) overridesUnitOf(code int) bool {
	if k.code(linearUnitKey) == 0 {
		return false
	}
	given, _ := k.linearUnit() // a rare unit has the factor 0
	own, _ := Keys{linearUnitKey: uint16(unitOfCode(code))}.linearUnit()
	if own.Factor == 0 {
		return given.Factor != 0 && k.code(linearUnitKey) != userDefined
	}
	return rounded(given.Factor/own.Factor, 9) != 1
}

func axis(name, direction string) node { return element("AXIS", quoted(name), node{word: direction}) }

// hasGeographicCode reports whether a code gives the geographic system, and no other key is known
// to contradict it.
func (k Keys) hasGeographicCode() bool {
	code := k.code(geodeticCRSKey)
	known, isKnown := geographicSystems[code]
	given, isGiven := k.ownEllipsoid()
	expected := ellipsoids[known.ellipsoid]
	differs := math.Abs(given.major-expected.major) > 1e-3 || math.Abs(given.inverseFlattening-expected.inverseFlattening) > 1e-5
	return isEPSG(code) && (!isKnown || !isGiven || !differs)
}

func (k Keys) geographicByCode() (CRS, error) {
	code := k.code(geodeticCRSKey)
	if _, isKnown := geographicSystems[code]; !isKnown {
		return fromCode(code), nil
	}
	root, err := k.geographic()
	if err != nil {
		return CRS{}, err
	}
	return parseWKT(root.String())
}

// ownEllipsoid returns the ellipsoid that the keys give by its numbers.
func (k Keys) ownEllipsoid() (_ ellipsoid, found bool) {
	major, hasMajor := k.number(semiMajorAxisKey)
	minor, hasMinor := k.number(semiMinorAxisKey)
	flattening, hasFlattening := k.number(inverseFlatteningKey)
	own := ellipsoid{k.cited("Ellipsoid"), major, inverseFlattening(major, minor, flattening)}
	return own, hasMajor && (hasMinor || hasFlattening) && major > 0 && finite(major, own.inverseFlattening)
}

// cited returns a name from the list that GDAL writes, as in "GCS Name = A|Datum = B|".
func (k Keys) cited(part string) string {
	for item := range strings.SplitSeq(k.text(geodeticCitationKey), "|") {
		if name, found := strings.CutPrefix(item, part+" = "); found {
			return name
		}
	}
	return "unknown"
}

// inDegrees reports whether angles are. A code in grads counts only if the keys say so.
func (k Keys) inDegrees(key uint16) bool {
	code := k.code(key)
	return code == 0 || code == degreeCode || code == supplierDegreeCode
}

// geographic returns the system of longitudes and latitudes.
func (k Keys) geographic() (node, error) {
	code, datumCode := k.code(geodeticCRSKey), k.code(datumKey)
	known, isKnown := geographicSystems[code]
	if !isEPSG(code) {
		known, isKnown = geographicSystems[datumCode-datumOffset]
	}
	figure, hasFigure := k.ownEllipsoid()
	if !hasFigure || isKnown && k.hasGeographicCode() {
		figure, hasFigure = ellipsoids[cmp.Or(known.ellipsoid, k.code(ellipsoidKey))]
	}
	meridian, hasMeridian := k.number(meridianLongitudeKey)
	const greenwich = 8901
	// The systems and datums with other meridians have the codes from 4801 to 4904.
	mayBeElsewhere := func(code int) bool { return code > 4800 && code <= 4904 }
	switch meridianCode, ellipsoidUnit := k.code(primeMeridianKey), k.code(ellipsoidUnitKey); {
	case !k.inDegrees(angularUnitKey):
		return node{}, fmt.Errorf("the angular unit %d is not supported", k.code(angularUnitKey))
	case !hasFigure || ellipsoidUnit != 0 && ellipsoidUnit != metreCode:
		return node{}, errors.New("the keys do not give the ellipsoid in metres")
	case !finite(meridian), !hasMeridian && (mayBeElsewhere(code) || mayBeElsewhere(datumCode-datumOffset) || meridianCode != 0 && meridianCode != greenwich):
		return node{}, errors.New("the keys do not give the longitude of the prime meridian")
	}
	var shift, datumID, id node
	if values, _ := k[datumShiftKey].([]float64); (len(values) == 3 || len(values) == 7) && finite(values...) {
		shift = element("TOWGS84", node{word: join(",", append(values[:len(values):len(values)], make([]float64, 7-len(values))...)...)})
	}
	if isEPSG(datumCode) {
		datumID = authority(datumCode)
	}
	name, datum := cmp.Or(known.name, k.cited("GCS Name")), cmp.Or(known.datum, k.cited("Datum"))
	if k.hasGeographicCode() {
		id = authority(code)
	}
	if citation := k.text(geodeticCitationKey); !isKnown && citation != "" && !strings.Contains(citation, "|") {
		name, datum = citation, citation // PROJ knows a datum by the name of its system too
	}
	meridianName := "Greenwich"
	if meridian != 0 {
		meridianName = k.cited("Primem")
	}
	spheroid := element("SPHEROID", quoted(figure.name), numeral(figure.major), numeral(figure.inverseFlattening))
	return element("GEOGCS", quoted(name), element("DATUM", quoted(datum), spheroid, shift, datumID),
		element("PRIMEM", quoted(meridianName), numeral(meridian)), degree("UNIT"), id), nil
}

// linearUnit returns the unit of x and y in a projected system.
func (k Keys) linearUnit() (unit, error) {
	size, _ := k.number(linearUnitSizeKey)
	switch code := k.code(linearUnitKey); {
	case code == metreCode:
		return unit{"metre", 1}, nil
	case code == footCode:
		return unit{"foot", metresIn("foot")}, nil
	case code == surveyFootCode:
		return unit{"US survey foot", metresIn("US survey foot")}, nil
	case code == userDefined && size > 0 && finite(size):
		return unit{"unknown", size}, nil
	default:
		return unit{}, fmt.Errorf("the linear unit %d is not supported", code)
	}
}

// projected returns a system that has no code.
func (k Keys) projected() (node, error) {
	base, baseErr := k.geographic()
	length, unitErr := k.linearUnit()
	if err := cmp.Or(baseErr, unitErr); err != nil {
		return node{}, err
	}
	projection, err := k.projection(length.Factor)
	name := cmp.Or(k.text(citationKey), k.text(projectedCitationKey), "unknown")
	root := element("PROJCS", quoted(name), base)
	root.arguments = append(append(root.arguments, projection...), length.node("UNIT"))
	return root, err
}
