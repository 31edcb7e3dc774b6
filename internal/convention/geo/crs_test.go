package geo

import (
	"strings"
	"testing"
)

const (
	geographicWKT = `GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]],UNIT["degree",0.0174532925199433],AUTHORITY["EPSG","4326"]]`
	projectedWKT  = `PROJCS["a ""b"" ]",` + geographicWKT + `,PROJECTION["Mercator_1SP"],UNIT["foot",0.3048]]`
	ellipsoidJSON = `"datum":{"name":"d","ellipsoid":{"name":"e","radius":{"value":6371,"unit":{"name":"km","conversion_factor":1000}}}}`
	axesJSON      = `"coordinate_system":{"subtype":"Cartesian","axis":[{"name":"E","direction":"east","unit":"metre"}]}`
	projectedJSON = `{"type":"ProjectedCRS","name":"p","base_crs":{"name":"b",` + ellipsoidJSON + `},
		"conversion":{"name":"c","method":{"name":"m"},"parameters":[{"name":"k","value":2,"unit":"unity"}]},` + axesJSON + `}`
)

func definitions() map[string]CRS {
	compound := `COMPD_CS["c",` + geographicWKT + `,VERT_CS["h",AUTHORITY["EPSG","5773"]]]`
	return map[string]CRS{
		"EPSG:32633":                                   {EPSG: 32633},
		" +init=epsg:4326\r\n":                         {EPSG: 4326, Geographic: true},
		"urn:ogc:def:crs:EPSG::4258":                   {EPSG: 4258, Geographic: true},
		"http://www.opengis.net/def/crs/OGC/1.3/CRS84": {EPSG: 4326, Geographic: true},
		"EPSG:32633+5773":                              {EPSG: 32633, VerticalEPSG: 5773},
		geographicWKT:                                  {EPSG: 4326, Geographic: true, WKT: geographicWKT},
		projectedWKT:                                   {WKT: projectedWKT, metres: 0.3048}, // not the code of its base
		compound:                                       {EPSG: 4326, VerticalEPSG: 5773, Geographic: true, WKT: compound},
		"GEOGCRS (\"g\",\n USAGE[SCOPE[\"s\"]], ID[\"EPSG\", 4258])":    {EPSG: 4258, Geographic: true, WKT: `GEOGCRS["g",ID["EPSG",4258]]`},
		`{"type":"ProjectedCRS","id":{"authority":"EPSG","code":3035}}`: {EPSG: 3035},
		projectedJSON: {metres: 1, WKT: `PROJCRS["p",BASEGEOGCRS["b",DATUM["d",ELLIPSOID["e",6371000,0]]],` +
			`CONVERSION["c",METHOD["m"],PARAMETER["k",2,UNIT["unity",1]]],CS[Cartesian,1],AXIS["E",east,UNIT["metre",1]]]`},
	}
}

func TestParseCRS(t *testing.T) {
	for definition, want := range definitions() {
		if got, err := parseCRS(definition); got != want || err != nil {
			t.Errorf("%s: got %+v and %v, want %+v", definition, got, err, want)
		}
	}
}

func TestParseCRSRefuses(t *testing.T) {
	for definition, want := range map[string]string{
		"+proj=utm +zone=33":      "not an EPSG code",
		geographicWKT[:40]:        "malformed",
		geographicWKT + "]":       "malformed",
		`GEOCCS["centre"]`:        "not the CRS of a map",
		`{"type":"ProjectedCRS"}`: "neither an EPSG code nor an ellipsoid",
		`{"type":7}`:              "malformed",
		strings.Repeat("A[", 99) + "1" + strings.Repeat("]", 99): "malformed",
		strings.Repeat("A[", maxWKTSize):                         "limit",
	} {
		if _, err := parseCRS(definition); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: %v, want %q", definition, err, want)
		}
	}
}

// fuzzParser checks that the WKT which comes out is well-formed, and means the same.
func fuzzParser(f *testing.F, isJSON bool) {
	for definition := range definitions() {
		if strings.HasPrefix(definition, "{") == isJSON {
			f.Add(definition)
		}
	}
	f.Fuzz(func(t *testing.T, definition string) {
		crs, err := parseCRS(definition)
		if err != nil || crs.WKT == "" || len(crs.WKT) > maxWKTSize {
			return
		}
		if again, err := parseWKT(crs.WKT); err != nil || again.WKT != crs.WKT || again.EPSG != crs.EPSG {
			t.Errorf("%+v is read back as %+v and %v", crs, again, err)
		}
	})
}

func FuzzWKT(f *testing.F) { fuzzParser(f, false) }

func FuzzPROJJSON(f *testing.F) {
	f.Add(`{"type":"CompoundCRS","components":[` + projectedJSON + `,{"type":"VerticalCRS","datum":{"name":"v"}}]}`)
	f.Add(`{"type":"BoundCRS","source_crs":` + projectedJSON + `,"transformation":{"parameters":[{"value":1,"unit":"metre"}]}}`)
	fuzzParser(f, true)
}

func TestPROJJSONStaysText(t *testing.T) {
	crs, err := parseCRS(strings.Replace(projectedJSON, `"east"`, `"east],ID[\"EPSG\",1"`, 1))
	if err == nil {
		t.Errorf("a direction became elements: %s", crs.WKT)
	}
}
