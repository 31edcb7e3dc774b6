package tiff

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/zarrfs/zarrfs/internal/convention/geo"
	"github.com/zarrfs/zarrfs/internal/format/tiff/ifd"
)

// This file reads the sidecars of a TIFF. GDAL believes an .aux.xml before the TIFF's own
// fields, and those before a world file.

// IsWorldFile reports whether a text starts with a number. A server may answer with a page of
// its own for whatever it does not have.
func IsWorldFile(content []byte) bool {
	return strings.IndexAny(strings.TrimLeft(string(content), "\ufeff \t\r\n"), "+-.0123456789") == 0
}

// ParseWorldFile returns the transform of a world file, such as a.tfw.
func ParseWorldFile(content []byte) (*geo.Transform, error) {
	// Some locales write a decimal comma.
	words := strings.Fields(strings.NewReplacer(",", ".", "\ufeff", "").Replace(string(content)))
	v, err := parseNumbers(words[:min(len(words), 6)], 6)
	if err != nil {
		return nil, err
	}
	// It places the centre of the first pixel.
	return spanning(geo.Transform{A: v[0], D: v[1], B: v[2], E: v[3], C: v[4], F: v[5]}.From(-0.5, -0.5))
}

func parseNumbers(words []string, count int) ([]float64, error) {
	if len(words) != count {
		return nil, fmt.Errorf("it has %d numbers in place of %d", len(words), count)
	}
	numbers := make([]float64, count)
	for i, word := range words {
		number, err := strconv.ParseFloat(strings.TrimSpace(word), 64)
		if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
			return nil, fmt.Errorf("%.40q is no number", word)
		}
		numbers[i] = number
	}
	return numbers, nil
}

func spanning(t geo.Transform) (*geo.Transform, error) {
	if !t.SpansPlane() {
		return nil, fmt.Errorf("the transform %s spans no plane", t.GDAL())
	}
	return &t, nil
}

// An Aux is what an .aux.xml says. The zero value says nothing.
type Aux struct {
	document  auxDocument
	transform *geo.Transform
	tiepoints []float64
}

// An auxDocument is what GDAL calls a PAMDataset.
type auxDocument struct {
	SRS          string
	GeoTransform string
	GCPList      struct {
		Projection string `xml:",attr"`
		Points     []struct {
			Pixel string `xml:",attr"`
			Line  string `xml:",attr"`
			X     string `xml:",attr"`
			Y     string `xml:",attr"`
			Z     string `xml:",attr"`
		} `xml:"GCP"`
	}
	Metadata []auxMetadata
	Bands    []auxBand `xml:"PAMRasterBand"`
}

type auxMetadata struct {
	Domain string `xml:"domain,attr"`
	Items  []struct {
		Key   string `xml:"key,attr"`
		Value string `xml:",chardata"`
	} `xml:"MDI"`
	// ArcGIS keeps a CRS and control points here.
	ArcGISCRS    string    `xml:"GeodataXform>SpatialReference>WKT"`
	ArcGISPoints *struct{} `xml:"GeodataXform>SourceGCPs"`
}

type auxBand struct {
	Number      int `xml:"band,attr"`
	Description string
	UnitType    string
	Scale       string
	Offset      string
	NoDataValue struct {
		Text string `xml:",chardata"`
		// Bits are given where the text is not exact.
		Bits string `xml:"le_hex_equiv,attr"`
	}
	Metadata                                            []auxMetadata
	ColorTable, CategoryNames, GDALRasterAttributeTable *struct{}
}

// IsAux is [IsWorldFile] for an .aux.xml.
func IsAux(content []byte) bool { return strings.Contains(string(content), "<PAMDataset") }

// ParseAux reads an .aux.xml.
func ParseAux(content []byte) (Aux, error) {
	var a Aux
	if err := DecodeXML(ifd.DecodeText(content), &a.document); err != nil {
		return a, err
	}
	if text := strings.TrimSpace(a.document.GeoTransform); text != "" {
		v, err := parseNumbers(strings.Split(text, ","), 6)
		if err == nil {
			a.transform, err = spanning(geo.Transform{C: v[0], A: v[1], B: v[2], F: v[3], D: v[4], E: v[5]})
		}
		if err != nil {
			return a, fmt.Errorf("its GeoTransform: %w", err)
		}
	}
	for _, p := range a.document.GCPList.Points {
		point, err := parseNumbers([]string{p.Pixel, p.Line, "0", p.X, p.Y, cmp.Or(p.Z, "0")}, 6)
		if err != nil {
			return a, fmt.Errorf("its control points: %w", err)
		}
		a.tiepoints = append(a.tiepoints, point...)
	}
	return a, nil
}

// Places reports whether it says where the image lies.
func (a Aux) Places() bool { return a.transform != nil || a.tiepoints != nil || a.crs() != "" }

func (a Aux) crs() string {
	definition := a.document.SRS
	for _, m := range a.document.Metadata {
		definition = cmp.Or(definition, m.ArcGISCRS)
	}
	return strings.TrimSpace(definition)
}

// AmendPlace overrides what the TIFF itself says.
func (a Aux) AmendPlace(p *Place) {
	definition, isPoint := a.crs(), p.Keys.PixelIsPoint()
	if value, found := itemsOf(a.document.Metadata)[registrationItem]; found {
		isPoint = strings.EqualFold(value, "Point")
	}
	switch {
	case a.transform != nil:
		p.Transform, p.Tiepoints = a.transform, nil
	case a.tiepoints != nil: // they replace the whole place, and have a CRS of their own or none
		p.Transform, p.Tiepoints = nil, a.tiepoints
		definition, isPoint = a.document.GCPList.Projection, false
		if definition == "" {
			p.Keys = geo.Keys{}
		}
	}
	if definition != "" {
		var note string
		if p.Keys, note = p.Keys.WithCRS(definition); note != "" {
			p.Notes = append(p.Notes, note)
		}
	}
	if isPoint != p.Keys.PixelIsPoint() {
		p.Keys.SetPixelIsPoint(isPoint)
	}
}

// AmendGDAL overrides what the fields of a TIFF with that many bands say. The notes name what is not kept.
func (a Aux) AmendGDAL(g *GDAL, bands int) (notes []string) {
	for name, value := range itemsOf(a.document.Metadata) {
		if name != registrationItem {
			g.Items[name] = value
		}
	}
	var hasTables bool
	for _, b := range a.document.Bands {
		if b.Number < 1 || b.Number > bands {
			continue
		}
		roles := map[string]string{"description": b.Description, "unittype": b.UnitType, NoDataRole: b.noData()}
		if b.Scale != "" || b.Offset != "" { // they go together
			roles["scale"], roles["offset"] = cmp.Or(b.Scale, "1"), cmp.Or(b.Offset, "0")
		}
		for role, value := range roles {
			if value != "" {
				setOfBand(g.Roles, role, b.Number-1, value)
			}
		}
		for name, value := range itemsOf(b.Metadata) {
			setOfBand(g.BandItems, name, b.Number-1, value)
		}
		hasTables = hasTables || cmp.Or(b.ColorTable, b.CategoryNames, b.GDALRasterAttributeTable) != nil
	}
	if hasTables {
		notes = append(notes, "the tables of colours, categories and attributes in its .aux.xml are not kept")
	}
	for _, m := range a.document.Metadata {
		if m.ArcGISPoints != nil {
			notes = append(notes, "the control points of ArcGIS in its .aux.xml are not read; gdalwarp applies them")
		}
	}
	return notes
}

// DescribesValues reports whether it gives a band a nodata, scale or offset.
func (a Aux) DescribesValues() bool {
	for _, b := range a.document.Bands {
		if cmp.Or(b.Scale, b.Offset, b.noData()) != "" {
			return true
		}
	}
	return false
}

func (b auxBand) noData() string {
	if bits, err := hex.DecodeString(b.NoDataValue.Bits); err == nil && len(bits) == 8 {
		return formatFloat(math.Float64frombits(binary.LittleEndian.Uint64(bits)))
	}
	return strings.TrimSpace(b.NoDataValue.Text)
}

const registrationItem = "AREA_OR_POINT"

// itemsOf leaves out what only describes the stored file, and the statistics that viewers cache.
func itemsOf(domains []auxMetadata) map[string]string {
	items := map[string]string{}
	for _, m := range domains {
		for _, item := range m.Items {
			if m.Domain != "IMAGE_STRUCTURE" && !strings.HasPrefix(item.Key, "STATISTICS_") {
				items[itemName(m.Domain, item.Key)] = item.Value
			}
		}
	}
	return items
}
