package geo

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// geoKeysKey is the attribute in which a grid mapping keeps the keys of the GeoTIFF that it
// came from. With them a GeoTIFF gets the very same CRS, even one that was not understood.
const geoKeysKey = "geotiff_keys"

// The GeoKeys, of https://docs.ogc.org/is/19-008r4/19-008r4.html, that are no parameters of
// a projection.
const (
	// RevisionKey is no key of the standard. It holds the minor revision of the directory of keys.
	RevisionKey          = 0
	modelTypeKey         = 1024
	rasterTypeKey        = 1025
	citationKey          = 1026
	geodeticCRSKey       = 2048
	geodeticCitationKey  = 2049
	datumKey             = 2050
	primeMeridianKey     = 2051
	ellipsoidUnitKey     = 2052
	angularUnitKey       = 2054
	ellipsoidKey         = 2056
	semiMajorAxisKey     = 2057
	semiMinorAxisKey     = 2058
	inverseFlatteningKey = 2059
	azimuthUnitKey       = 2060
	meridianLongitudeKey = 2061
	datumShiftKey        = 2062
	projectedCRSKey      = 3072
	projectedCitationKey = 3073
	projectionKey        = 3074
	methodKey            = 3075
	linearUnitKey        = 3076
	linearUnitSizeKey    = 3077
	verticalCRSKey       = 4096
)

// The values of some keys.
const (
	projectedModel  = 1
	geographicModel = 2
	pixelIsArea     = 1
	pixelIsPoint    = 2
	userDefined     = 32767
)

const (
	// wktPrefix is how ArcGIS and GDAL mark a citation that holds WKT.
	wktPrefix = "ESRI PE String = "
	// maxCitation is the size of GDAL's buffer for it.
	maxCitation = 2400
)

// Keys are the GeoKeys with which a GeoTIFF states its CRS. A value is a uint16, a []float64 or a string.
type Keys map[uint16]any

// code returns the value of a key that holds one, or 0.
func (k Keys) code(key uint16) int {
	code, _ := k[key].(uint16)
	return int(code)
}

// isEPSG reports whether the value of a key can be a code of the EPSG dataset.
func isEPSG(code int) bool { return code >= 1024 && code < userDefined }

// number returns the value of the first of the keys that holds a number.
func (k Keys) number(keys ...uint16) (_ float64, found bool) {
	for _, key := range keys {
		if values, _ := k[key].([]float64); len(values) > 0 {
			return values[0], true
		}
	}
	return 0, false
}

func (k Keys) text(key uint16) string {
	text, _ := k[key].(string)
	return text
}

// PixelIsPoint reports whether the GeoTIFF's transform places the centres of pixels, and not
// their corners.
func (k Keys) PixelIsPoint() bool { return k.code(rasterTypeKey) == pixelIsPoint }

// SetPixelIsPoint sets what [Keys.PixelIsPoint] reports.
func (k Keys) SetPixelIsPoint(isPoint bool) {
	k[rasterTypeKey] = uint16(pixelIsArea)
	if isPoint {
		k[rasterTypeKey] = uint16(pixelIsPoint)
	}
}

// HasHeights reports whether the keys give a vertical CRS.
func (k Keys) HasHeights() bool { return k.code(verticalCRSKey) != 0 }

// String returns the keys as a JSON object. An attribute holds it as text, which netCDF can too.
func (k Keys) String() string {
	var object meta.Object
	for _, key := range slices.Sorted(maps.Keys(k)) {
		object.Set(strconv.Itoa(int(key)), k[key])
	}
	text, _ := object.MarshalJSON() // never fails
	return string(text)
}

// parseGeoKeys undoes [Keys.String]. It returns nil for any other text.
func parseGeoKeys(text string) Keys {
	object, err := meta.ParseObject([]byte(text))
	if err != nil {
		return nil
	}
	keys := Keys{}
	for name := range object.All() {
		key, err := strconv.ParseUint(name, 10, 16)
		if err != nil {
			return nil
		}
		var code uint16
		switch value := object.Value(name).(type) {
		case string:
			keys[uint16(key)] = value
		case json.Number:
			err = object.Decode(name, &code)
			keys[uint16(key)] = code
		default:
			keys[uint16(key)] = numbers(object, name)
		}
		if err != nil {
			return nil
		}
	}
	return keys
}

// Definition returns a text that is the same for keys which define the same CRS in the same
// way, whatever they call it.
func (k Keys) Definition() string {
	if crs, _ := k.CRS(); crs.EPSG != 0 { // keys that are not understood are compared as they are
		return epsgName(crs.EPSG)
	}
	defining := maps.Clone(k)
	maps.DeleteFunc(defining, func(key uint16, value any) bool {
		text, isText := value.(string)
		return key == RevisionKey || key == rasterTypeKey || isText && !strings.HasPrefix(text, wktPrefix)
	})
	return defining.String()
}

func epsgName(code int) string { return "EPSG:" + strconv.Itoa(code) }

// findGeoKeys takes the keys that the grid mapping has kept, unless another CRS was given since.
func (l *locator) findGeoKeys() {
	keys := parseGeoKeys(text(l.mapping, geoKeysKey))
	if crs, _ := keys.CRS(); crs == l.CRS { // no CRS stands for keys that are not understood
		l.GeoKeys = keys
	}
}

// KeysOf returns the keys that state a CRS, which are nil if it is not known. If a GeoTIFF
// cannot hold the CRS, a note says why.
func KeysOf(crs CRS) (_ Keys, note string) {
	keys := Keys{RevisionKey: uint16(1), rasterTypeKey: uint16(pixelIsArea)}
	// A bar ends a citation. In WKT it can only be part of a name.
	citation := wktPrefix + strings.ReplaceAll(crs.WKT, "|", "/")
	switch {
	case isEPSG(crs.EPSG) && crs.Geographic:
		keys[modelTypeKey], keys[geodeticCRSKey] = uint16(geographicModel), uint16(crs.EPSG)
	case isEPSG(crs.EPSG):
		keys[modelTypeKey], keys[projectedCRSKey] = uint16(projectedModel), uint16(crs.EPSG)
	case crs.WKT != "" && len(citation)+len("|") < maxCitation:
		keys[modelTypeKey], keys[projectedCitationKey] = uint16(userDefined), citation
	case crs.WKT != "":
		return nil, "its CRS is left out: it has no EPSG code, and its WKT is longer than the " + strconv.Itoa(maxCitation) + " bytes that GDAL reads"
	case crs.EPSG != 0:
		return nil, "its CRS is left out: a GeoTIFF cannot hold the code " + strconv.Itoa(crs.EPSG) + "; give it as WKT"
	default:
		return nil, ""
	}
	if isEPSG(crs.EPSG) && isEPSG(crs.VerticalEPSG) {
		keys[verticalCRSKey] = uint16(crs.VerticalEPSG)
	}
	return keys, ""
}

// WithCRS returns the keys of the CRS that a code or WKT defines, which are k if those have the
// same code. If keys cannot state it, they state none, and a note says why.
func (k Keys) WithCRS(definition string) (_ Keys, note string) {
	crs, err := parseCRS(definition)
	if err != nil {
		return Keys{}, "its CRS is left out: " + err.Error()
	}
	if own, _ := k.CRS(); own.EPSG != 0 && own.EPSG == crs.EPSG && crs.VerticalEPSG == 0 {
		return k, ""
	}
	keys, note := KeysOf(crs)
	if keys == nil {
		return Keys{}, note
	}
	return keys, ""
}
