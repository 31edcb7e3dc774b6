package geo

import (
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

func TestGeoKeysAreTranslatedOrRefused(t *testing.T) {
	const sinusoidal = `"1024": 1, "3075": 24, "3076": 9001`
	for keys, want := range map[string]string{
		`"1024": 1, "3072": 32733`:                                      `"central_meridian",15],PARAMETER["scale_factor",0.9996],PARAMETER["false_easting",500000],PARAMETER["false_northing",10000000]`,
		`"1024": 2, "2048": 4326`:                                       `AUTHORITY["EPSG","4326"]`,
		`"1024": 2, "2048": 4326, "2057": [6378140], "2059": [298.257]`: `6378140,298.257]],PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433]]`,
		`"1024": 2, "2048": 32767, "2050": 6267`:                        `DATUM["North_American_Datum_1927",SPHEROID["Clarke 1866"`,
		`"1024": 1, "3072": 26910, "3076": 9002`:                        "EPSG:26910 the unit 9002 in place of its own",
		`"1024": 3`:                                                     "model type 3",
		sinusoidal + `, "2048": 4612`:                                   "do not give the ellipsoid",
		sinusoidal + `, "2048": 4326, "2054": 9105`:                     "angular unit 9105",
		sinusoidal + `, "2048": 4806, "2056": 7022`:                     "prime meridian",
		`"1024": 1, "2048": 4326, "3075": 24`:                           "linear unit 0",
		`"1024": 1, "2048": 4326, "3075": 27, "3076": 9001`:             "method 27",
	} {
		crs, err := parseGeoKeys("{" + keys + "}").CRS()
		got := crs.WKT
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("{%s} gives %s, want %s", keys, got, want)
		}
	}
}

func TestACodeStandsOnlyInItsOwnUnit(t *testing.T) {
	for keys, stands := range map[string]bool{
		`"3072": 26945`:                                            true,
		`"3072": 26945, "3076": 9001`:                              true,
		`"3072": 26945, "3076": 9003`:                              false,
		`"3072": 27700, "3076": 9005`:                              false,
		`"3072": 2229, "3076": 9003`:                               true,
		`"3072": 2229, "3076": 9002`:                               false,
		`"3072": 2229, "3076": 9001`:                               false,
		`"3072": 2229, "3076": 32767, "3077": [0.304800609601219]`: true,
		`"3072": 6423, "3076": 9001`:                               true,
		`"3072": 6424, "3076": 9003`:                               true,
		`"3072": 2992, "3076": 9002`:                               true,
		`"3072": 2314, "3076": 9005`:                               true,
		`"3072": 2314, "3076": 9001`:                               false,
	} {
		crs, err := parseGeoKeys(`{"1024": 1, ` + keys + "}").CRS()
		if (crs.EPSG != 0) != stands || (err == nil) != stands {
			t.Errorf("{%s} gives %v and %v", keys, crs, err)
		}
	}
}

func TestKeptGeoKeysGiveWayToAnotherCRS(t *testing.T) {
	var other meta.Object
	other.Set("proj:code", "EPSG:3857")
	for _, text := range []string{`{"1024":1,"3072":32633}`, `{"1024":1,"3072":2263}`, `{"1024":1,"3074":10101}`} {
		for _, attributes := range []meta.Object{{}, other} {
			l := &locator{
				Reference: &Reference{X: 1}, whole: &meta.Array{}, scopes: []meta.Object{attributes},
				mapping: parseGeoKeys(text).GridMapping(nil), coordinates: make([]coordinate, 2),
			}
			l.findCRS()
			if kept := l.GeoKeys.String() == text; kept != (attributes.Len() == 0) {
				t.Errorf("beside %s, the keys %s become %s", attributes.JSON(), text, l.GeoKeys)
			}
		}
	}
}
