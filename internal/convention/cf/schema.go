package cf

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// SchemaKey names the attribute of a group that holds its [Schema]. xarray hides the
// attributes of a group that start with "_nc", but not those of a Zarr v3 array, which
// is why the group speaks for its arrays.
const SchemaKey = "_nc_schema"

// SchemaVersion is the version of the [Schema] that is written, and the newest that is followed.
const SchemaVersion = 1

// The types of attributes that are no numbers. Numbers have NumPy's names.
const (
	CharType   = "char"
	StringType = "string"
)

// A Schema is what a netCDF group says of itself and Zarr has no place for. All its lists
// are in the order of the file.
//
// It is only advice. The store may have been cut, joined or edited since, so an entry
// counts only where it still fits what it describes.
type Schema struct {
	Version    int               `json:"version"`
	Dimensions []SchemaDimension `json:"dimensions,omitempty"`
	Variables  []SchemaVariable  `json:"variables,omitempty"`
	Groups     []string          `json:"groups,omitempty"`
	Attributes []SchemaAttribute `json:"attributes,omitempty"`
}

// A SchemaDimension is a dimension that the group defines.
type SchemaDimension struct {
	Name      string `json:"name"`
	Unlimited bool   `json:"unlimited,omitempty"`
	// Length is set only if no variable of the group has the dimension. So it stays
	// true when the variables are cut or joined.
	Length *int64 `json:"length,omitempty"`
}

// A SchemaVariable is an array of the group.
type SchemaVariable struct {
	Name       string            `json:"name"`
	Attributes []SchemaAttribute `json:"attributes,omitempty"`
	// Enum is set if the variable's numbers stand for names.
	Enum []SchemaLabel `json:"enum,omitempty"`
}

// A SchemaLabel is the name of one number of an enum.
type SchemaLabel struct {
	Name  string      `json:"name"`
	Value json.Number `json:"value"`
}

// A SchemaAttribute is an attribute of the group or of one of its arrays.
type SchemaAttribute struct {
	Name string `json:"name"`
	// Type is [CharType], [StringType] or the name of a number type. It is empty for any other.
	Type string `json:"type,omitempty"`
	// Value is set for an attribute that the array does not have, because xarray would not
	// show it for the file either.
	Value json.Number `json:"value,omitempty"`
	// Bytes has each text as it was stored, if [DecodeText] changed any.
	Bytes [][]byte `json:"bytes,omitempty"`
}

// SchemaOf returns the schema in a group's attributes. It is empty if they have none
// that can be read.
func SchemaOf(attributes meta.Object) Schema {
	var schema Schema
	if attributes.Decode(SchemaKey, &schema) != nil || schema.Version > SchemaVersion {
		return Schema{}
	}
	return schema
}

// IsPlainText reports whether [DecodeText] changes nothing.
func IsPlainText(stored []byte) bool { return utf8.Valid(stored) && bytes.IndexByte(stored, 0) < 0 }

// DecodeText returns stored text as netCDF4-python gives it to xarray: without NULs, and
// with U+FFFD for each piece that is not UTF-8.
func DecodeText(stored []byte) string {
	if IsPlainText(stored) {
		return string(stored)
	}
	var text strings.Builder
	for len(stored) > 0 {
		r, size := utf8.DecodeRune(stored)
		if r == utf8.RuneError && size == 1 {
			// Like Python, replace the whole beginning of a character that is cut short.
			for size < len(stored) && !utf8.FullRune(stored[:size+1]) {
				size++
			}
		}
		if r != 0 {
			text.WriteRune(r)
		}
		stored = stored[size:]
	}
	return text.String()
}

// InOrder sorts items as their names are ordered in recorded. Those that it lacks come
// last, in the order that they had.
func InOrder[T any](items []T, name func(T) string, recorded []string) {
	fromEnd := make(map[string]int, len(recorded))
	for i, known := range recorded {
		fromEnd[known] = len(recorded) - i
	}
	slices.SortStableFunc(items, func(a, b T) int { return fromEnd[name(b)] - fromEnd[name(a)] })
}
