package geo

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A CRS is a coordinate reference system, known by a code, as text or both.
type CRS struct {
	// EPSG is the code of the horizontal system, or 0.
	EPSG int
	// VerticalEPSG is the code of the heights that go with EPSG, or 0.
	VerticalEPSG int
	// Geographic is set if x and y are longitude and latitude.
	Geographic bool
	// WKT is version 1 or 2, without the parts that only document. It may be empty.
	WKT string

	metres float64 // the length of a projected system's unit, or 0 if that is not known
}

// crsKeys returns the attributes that can hold a CRS, in order of preference.
func crsKeys() []string {
	return []string{"proj:code", "proj:wkt2", "proj:projjson", "proj:epsg", "_CRS", "crs_wkt", "spatial_ref", "esri_pe_string", "epsg_code", "crs"}
}

// findCRS takes the first CRS that can be used: the array's, its grid mapping's or its group's.
func (l *locator) findCRS() {
	var failure error
	for _, scope := range slices.Insert(slices.Clone(l.scopes), 1, l.mapping) {
		l.CRS, failure = l.crsIn(scope)
		if l.CRS != (CRS{}) || failure != nil {
			break
		}
	}
	inDegrees := l.inDegrees(l.X) && l.inDegrees(l.Y)
	switch metres := metresIn(l.Unit); {
	case failure != nil:
		l.note("its CRS is left out: %v", failure)
	case l.CRS == CRS{} && inDegrees && l.whole.Attributes.Has("grid_mapping"):
		// The mapping that is missing could be a rotated pole.
	case l.CRS == CRS{} && inDegrees:
		l.note("it has longitudes and latitudes but no CRS, so WGS 84 is taken")
		l.CRS = fromCode(wgs84)
	case l.CRS == CRS{}:
	case l.CRS.Geographic && metres != 0, !l.CRS.Geographic && inDegrees, !l.CRS.Geographic && l.CRS.metres == 0 && metres > 1:
		l.note("its CRS is left out: it is not known to go with coordinates in %q; give it as WKT in that unit", l.Unit)
		l.CRS = CRS{}
	}
	l.findGeoKeys()
}

// crsIn returns the first usable CRS in attributes. If there is none, the error says why
// the first that was given cannot be used.
func (l *locator) crsIn(attributes meta.Object) (CRS, error) {
	var failures []error
	var bare CRS // a code alone, which a definition beside it can add to
	for _, key := range crsKeys() {
		if !attributes.Has(key) {
			continue
		}
		switch crs, err := parseAttribute(attributes, key); {
		case err != nil:
			failures = append(failures, fmt.Errorf("%s: %w", key, err))
		case crs.WKT != "" && (bare.EPSG == 0 || bare.EPSG == crs.EPSG):
			return crs, nil
		case bare.EPSG == 0:
			bare = crs
		}
	}
	if bare.EPSG != 0 {
		return bare, nil
	}
	if attributes.Has("grid_mapping_name") {
		return l.mappingCRS(attributes)
	}
	if len(failures) > 0 {
		return CRS{}, failures[0]
	}
	return CRS{}, nil
}

func parseAttribute(attributes meta.Object, key string) (CRS, error) {
	var object meta.Object
	switch code := number(attributes, key, 0); {
	case code >= 1 && code < math.MaxInt32:
		return fromCode(int(code)), nil
	case attributes.Decode(key, &object) != nil:
		return parseCRS(text(attributes, key))
	case key != "_CRS":
		return parseProjJSON(object)
	}
	err := errors.New("it has no wkt, projjson or url")
	for _, part := range []string{"wkt", "projjson", "url"} {
		if object.Has(part) {
			var crs CRS
			if crs, err = parseAttribute(object, part); err == nil {
				return crs, nil
			}
		}
	}
	return CRS{}, err
}

var (
	// As in EPSG:4326, +init=epsg:4326, urn:ogc:def:crs:EPSG::4326 and http://www.opengis.net/def/crs/EPSG/0/4326.
	epsgPattern  = regexp.MustCompile(`(?i)^(?:\+init=|urn:ogc:def:crs:|https?://[^?]*/def/crs/)?EPSG[:/](?:[\d.]*[:/])?(\d{1,9})(?:\+(\d{1,9}))?/?$`)
	crs84Pattern = regexp.MustCompile(`(?i)^(?:urn:ogc:def:crs:|https?://[^?]*/def/crs/)?OGC[:/](?:[\d.]*[:/])?CRS84/?$`)
)

// parseCRS reads a code, a URL, WKT or PROJJSON.
func parseCRS(definition string) (CRS, error) {
	definition = strings.TrimSpace(definition)
	if match := epsgPattern.FindStringSubmatch(definition); match != nil {
		code, _ := strconv.Atoi(match[1])
		crs := fromCode(code)
		crs.VerticalEPSG, _ = strconv.Atoi(match[2])
		return crs, nil
	}
	if object, err := meta.ParseObject([]byte(definition)); err == nil {
		return parseProjJSON(object)
	}
	switch {
	case crs84Pattern.MatchString(definition):
		return fromCode(wgs84), nil // they differ in the order of the axes, and x is always the longitude here
	case strings.ContainsAny(definition, "[("):
		return parseWKT(definition)
	}
	return CRS{}, fmt.Errorf("%.80q is not an EPSG code, WKT or PROJJSON", definition)
}

// inDegrees reports whether an axis's coordinate says that it is a true longitude or latitude.
func (l *locator) inDegrees(axis int) bool {
	attributes := l.coordinates[axis].attributes
	name, unit := text(attributes, "standard_name"), text(attributes, "units")
	if strings.HasPrefix(name, "grid_") || unit != "" && !strings.HasPrefix(strings.ToLower(unit), "degree") {
		return false
	}
	return name == "longitude" || name == "latitude" || directionOf(unit) != ""
}

// metresIn returns the length of a unit, or 0 if it is no known length.
func metresIn(unit string) float64 {
	switch strings.ToLower(strings.ReplaceAll(unit, " ", "_")) {
	case "m", "metre", "metres", "meter", "meters":
		return 1
	case "km", "kilometre", "kilometres", "kilometer", "kilometers":
		return 1000
	case "ft", "foot", "feet", "international_foot", "international_feet":
		return 0.3048
	case "us_survey_foot", "us_survey_feet":
		return 1200.0 / 3937
	}
	// rioxarray writes other units as a multiple.
	if factor, found := strings.CutSuffix(unit, " metre"); found {
		if metres, err := strconv.ParseFloat(factor, 64); err == nil && metres > 0 && finite(metres) {
			return metres
		}
	}
	return 0
}

// unitFactor returns what turns an axis's coordinate into the unit of the CRS.
func (l *locator) unitFactor(axis int) float64 {
	unit := text(l.coordinates[axis].attributes, "units")
	factor := metresIn(unit) / l.CRS.metres
	if strings.HasPrefix(unit, "rad") {
		// CF gives a geostationary image in scanning angles.
		factor = number(l.mapping, "perspective_point_height", 0) / l.CRS.metres
		if l.CRS.Geographic {
			factor = 180 / math.Pi
		}
	}
	// People write "feet" for both kinds, which differ by two millionths.
	if !finite(factor) || factor <= 0 || math.Abs(factor-1) < 1e-5 {
		return 1
	}
	return factor
}
