package tiff

import (
	"context"
	"encoding/xml"
	"io"
	"strings"

	"github.com/zarrfs/zarrfs/internal/format/tiff/ifd"
)

// A gdalDocument is the content of the field GDALMetadata.
type gdalDocument struct {
	XMLName xml.Name   `xml:"GDALMetadata"`
	Items   []gdalItem `xml:"Item"`
}

type gdalItem struct {
	Name string `xml:"name,attr"`
	// Sample counts bands from 0. It is nil for an item of the whole image.
	Sample *int   `xml:"sample,attr"`
	Role   string `xml:"role,attr,omitempty"`
	Domain string `xml:"domain,attr,omitempty"`
	Value  string `xml:",chardata"`
}

// GDAL escapes a value once more than XML needs.
var (
	escapeValue   = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;")
	unescapeValue = strings.NewReplacer("&amp;", "&", "&lt;", "<", "&gt;", ">", "&quot;", `"`, "&apos;", "'")
)

// GDAL is what GDAL's own fields say. All values are as they were written.
type GDAL struct {
	NoData string
	// Items are those of the whole image. Outside the default domain a name is DOMAIN:NAME.
	Items map[string]string
	// Roles has "scale", "offset", "unittype", "description" and so on, and BandItems all
	// else that is said of bands. Each has values by the number of the band, from 0.
	Roles, BandItems map[string]map[int]string
}

// NoDataRole is the role of a band's own nodata, which only an .aux.xml gives.
const NoDataRole = "nodata"

// HasGDAL reports whether a directory has any of GDAL's fields.
func HasGDAL(d *ifd.Directory) bool { return d.Has(ifd.GDALMetadata) || d.Has(ifd.GDALNoData) }

// ReadGDAL reads GDAL's fields, which may be absent.
func ReadGDAL(ctx context.Context, d *ifd.Directory) (*GDAL, error) {
	v := d.Values()
	g := &GDAL{
		NoData: strings.TrimSpace(v.Text(ctx, ifd.GDALNoData)),
		Items:  map[string]string{}, Roles: map[string]map[int]string{}, BandItems: map[string]map[int]string{},
	}
	text := v.Text(ctx, ifd.GDALMetadata)
	if strings.TrimSpace(text) == "" {
		return g, v.Err
	}
	var document gdalDocument
	if err := DecodeXML(text, &document); err != nil { // it may hold a scale, so it cannot be left out
		return nil, ifd.Damaged("GDAL's metadata: %w", err)
	}
	for _, item := range document.Items {
		name, byName := itemName(item.Domain, item.Name), g.BandItems
		value := unescapeValue.Replace(item.Value)
		if item.Sample == nil {
			g.Items[name] = value
			continue
		}
		if item.Role != "" {
			name, byName = strings.ToLower(item.Role), g.Roles
		}
		setOfBand(byName, name, *item.Sample, value)
	}
	return g, nil
}

func itemName(domain, name string) string {
	if domain == "" {
		return name
	}
	return domain + ":" + name
}

func setOfBand(byName map[string]map[int]string, name string, band int, value string) {
	if byName[name] == nil {
		byName[name] = map[int]string{}
	}
	byName[name][band] = value
}

// DecodeXML is [xml.Unmarshal] for the text of a field. That is UTF-8 by now, whatever it
// declares, and may have the stray ampersands and control characters that writers leave in it.
func DecodeXML(text string, target any) error {
	printable := strings.Map(func(r rune) rune {
		if r < ' ' && r != '\n' && r != '\t' {
			return ' '
		}
		return r
	}, text)
	decoder := xml.NewDecoder(strings.NewReader(printable))
	decoder.Strict = false
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	return decoder.Decode(target)
}
