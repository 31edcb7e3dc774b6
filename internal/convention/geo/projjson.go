package geo

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A projJSON is any object of https://proj.org/specifications/projjson.html.
// It mirrors WKT 2, into which it is turned.
type projJSON struct {
	Type keyword
	Name string
	ID   *identifier
	IDs  []identifier

	BaseCRS    *projJSON `json:"base_crs"`
	SourceCRS  *projJSON `json:"source_crs"`
	TargetCRS  *projJSON `json:"target_crs"`
	Components []projJSON

	Datum         *projJSON
	DatumEnsemble *projJSON `json:"datum_ensemble"`
	Ellipsoid     *struct {
		Name              string
		Radius            measure
		SemiMajorAxis     measure `json:"semi_major_axis"`
		SemiMinorAxis     measure `json:"semi_minor_axis"`
		InverseFlattening float64 `json:"inverse_flattening"`
	}
	PrimeMeridian *struct {
		Name      string
		Longitude measure
	} `json:"prime_meridian"`

	Conversion, Transformation, Method *projJSON
	Parameters                         []projJSON
	Value                              any
	Unit                               unit

	CoordinateSystem struct {
		Subtype keyword
		Axis    []struct {
			Name      string
			Direction keyword
			Meridian  *struct{ Longitude measure }
			Unit      unit
		}
	} `json:"coordinate_system"`
}

type identifier struct {
	Authority string
	Code      json.RawMessage
}

func parseProjJSON(object meta.Object) (CRS, error) {
	var p projJSON
	text, _ := object.MarshalJSON() // never fails
	if err := json.Unmarshal(text, &p); err != nil {
		return CRS{}, fmt.Errorf("the PROJJSON is malformed: %w", err)
	}
	crs, err := parseWKT(p.crs().String())
	if err == nil && !strings.Contains(crs.WKT, "ELLIPSOID[") {
		// An abridged document is only as good as its code.
		crs.WKT = ""
		if crs.EPSG == 0 {
			return CRS{}, fmt.Errorf("the PROJJSON %.80q has neither an EPSG code nor an ellipsoid", p.Name)
		}
	}
	return crs, err
}

// named returns an element of the name, the parts and the identifiers.
func (p *projJSON) named(word string, parts ...node) node {
	if p == nil {
		return node{}
	}
	n := element(word, append([]node{quoted(p.Name)}, parts...)...)
	ids := p.IDs
	if p.ID != nil {
		ids = []identifier{*p.ID}
	}
	for _, id := range ids {
		n.arguments = append(n.arguments, element("ID", quoted(id.Authority), quoted(strings.Trim(string(id.Code), `"`))))
	}
	return n
}

func (p *projJSON) crs() node {
	if p == nil {
		return node{}
	}
	switch p.Type {
	case "GeographicCRS":
		return p.named("GEOGCRS", append(p.datum(), p.axes()...)...)
	case "ProjectedCRS":
		return p.derived("PROJCRS", "CONVERSION")
	case "DerivedGeographicCRS":
		return p.derived("GEOGCRS", "DERIVINGCONVERSION")
	case "VerticalCRS":
		return p.named("VERTCRS", append([]node{p.Datum.named("VDATUM"), p.DatumEnsemble.named("VDATUM")}, p.axes()...)...)
	case "CompoundCRS":
		var parts []node
		for _, component := range p.Components {
			parts = append(parts, component.crs())
		}
		return p.named("COMPOUNDCRS", parts...)
	case "BoundCRS":
		if shift, ok := p.Transformation.helmert(); ok {
			return element("BOUNDCRS", element("SOURCECRS", p.SourceCRS.crs()), element("TARGETCRS", p.TargetCRS.crs()), shift)
		}
	}
	return node{word: string(p.Type)}
}

func (p *projJSON) derived(word, conversion string) node {
	parts := []node{p.BaseCRS.named("BASEGEOGCRS", p.BaseCRS.datum()...), p.Conversion.operation(conversion)}
	return p.named(word, append(parts, p.axes()...)...)
}

func (p *projJSON) datum() []node {
	if p == nil {
		return nil
	}
	datum := p.Datum
	if datum == nil {
		datum = p.DatumEnsemble
	}
	if datum == nil || datum.Ellipsoid == nil {
		return nil
	}
	e := datum.Ellipsoid
	major := max(e.SemiMajorAxis.in(1), e.Radius.in(1))
	figure := element("ELLIPSOID", quoted(e.Name), numeral(major), numeral(inverseFlattening(major, e.SemiMinorAxis.in(1), e.InverseFlattening)))
	parts := []node{datum.named("DATUM", figure)}
	if meridian := datum.PrimeMeridian; meridian != nil {
		parts = append(parts, element("PRIMEM", quoted(meridian.Name), numeral(meridian.Longitude.in(radiansPerDegree)), degree("ANGLEUNIT")))
	}
	return parts
}

func degree(word string) node { return unit{"degree", radiansPerDegree}.node(word) }

// inverseFlattening returns 0 for a sphere.
func inverseFlattening(major, minor, given float64) float64 {
	if given != 0 || minor == 0 || minor == major {
		return given
	}
	return major / (major - minor)
}

func (p *projJSON) operation(word string) node {
	if p == nil {
		return node{}
	}
	parts := []node{p.Method.named("METHOD")}
	for _, parameter := range p.Parameters {
		if value, isNumber := parameter.Value.(float64); isNumber {
			parts = append(parts, parameter.named("PARAMETER", numeral(value), parameter.Unit.node("UNIT")))
		} else {
			parts = append(parts, parameter.named("PARAMETERFILE", quoted(fmt.Sprint(parameter.Value))))
		}
	}
	return p.named(word, parts...)
}

// helmert returns a datum shift in metres, arc-seconds and parts per million in
// the abridged form, which has no units and gives the scale as a factor.
func (p *projJSON) helmert() (node, bool) {
	if p == nil {
		return node{}, false
	}
	parts := []node{p.Method.named("METHOD")}
	for _, parameter := range p.Parameters {
		value, _ := parameter.Value.(float64)
		switch parameter.Unit.Name {
		case "metre", "arc-second":
		case "parts per million":
			value = 1 + value/1e6
		default:
			return node{}, false
		}
		parts = append(parts, parameter.named("PARAMETER", numeral(value)))
	}
	return p.named("ABRIDGEDTRANSFORMATION", parts...), true
}

func (p *projJSON) axes() []node {
	system := p.CoordinateSystem
	parts := []node{element("CS", node{word: string(system.Subtype)}, numeral(float64(len(system.Axis))))}
	for _, axis := range system.Axis {
		var meridian node
		if axis.Meridian != nil {
			meridian = element("MERIDIAN", numeral(axis.Meridian.Longitude.in(radiansPerDegree)), degree("ANGLEUNIT"))
		}
		parts = append(parts, element("AXIS", quoted(axis.Name), node{word: string(axis.Direction)}, meridian, axis.Unit.node("UNIT")))
	}
	return parts
}
