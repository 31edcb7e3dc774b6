package geo

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
)

// A keyword is PROJJSON text that goes into WKT without quotes.
type keyword string

func (k *keyword) UnmarshalText(text []byte) error {
	*k = keyword(text)
	if strings.ContainsFunc(string(text), func(r rune) bool { return !unicode.IsLetter(r) }) {
		return fmt.Errorf("%.40q is not one word", text)
	}
	return nil
}

// A unit is a PROJJSON unit: an object, or one of the names "metre", "degree" and
// "unity".
type unit struct {
	Name   string
	Factor float64 `json:"conversion_factor"`
}

const radiansPerDegree = 0.0174532925199433

func (u *unit) UnmarshalJSON(text []byte) error {
	type object unit
	if json.Unmarshal(text, &u.Name) != nil {
		return json.Unmarshal(text, (*object)(u))
	}
	u.Factor = map[string]float64{"metre": 1, "unity": 1, "degree": radiansPerDegree}[u.Name]
	if u.Factor == 0 {
		return fmt.Errorf("there is no unit %.40q", u.Name)
	}
	return nil
}

func (u unit) node(word string) node {
	if u.Factor == 0 {
		return node{}
	}
	return element(word, quoted(u.Name), numeral(u.Factor))
}

// A measure is a number in the usual unit, or an object with its own.
type measure struct {
	Value float64
	Unit  unit
}

func (m *measure) UnmarshalJSON(text []byte) error {
	type object measure
	if json.Unmarshal(text, &m.Value) == nil {
		return nil
	}
	return json.Unmarshal(text, (*object)(m))
}

func (m measure) in(factor float64) float64 {
	if m.Unit.Factor == 0 {
		return m.Value
	}
	return m.Value * m.Unit.Factor / factor
}
