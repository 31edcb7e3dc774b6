package meta

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// ParseV3Type parses the JSON of a v3 "data_type".
func ParseV3Type(text []byte) (DataType, error) {
	var trimmed json.RawMessage
	if err := Unmarshal(text, &trimmed); err != nil {
		return DataType{}, err
	}
	name, config, err := parseExtension(trimmed)
	if err != nil {
		return unknownType(excerpt(text), err)
	}
	switch name {
	case "string":
		return DataType{Kind: VarText}, nil
	case "bytes", "variable_length_bytes":
		return DataType{Kind: VarBytes}, nil
	case "null_terminated_bytes":
		return parseSizedType(FixedBytes, name, config)
	case "fixed_length_utf32":
		return parseSizedType(FixedText, name, config)
	case "raw_bytes":
		return parseSizedType(Raw, name, config)
	case "numpy.datetime64":
		return parseTimeType(Datetime, name, config)
	case "numpy.timedelta64":
		return parseTimeType(Timedelta, name, config)
	case "struct", "structured":
		var fields json.RawMessage
		if err := config.Require("fields", &fields); err != nil {
			return unknownType(name, err)
		}
		return parseRecord(fields, parseV3Field)
	case "complex_float32":
		name = "complex64"
	case "complex_float64":
		name = "complex128"
	}
	if digits, found := strings.CutPrefix(name, "r"); found {
		if width, err := strconv.Atoi(digits); err == nil && width%8 == 0 {
			return DataType{Kind: Raw, Size: width / 8}.checked(name)
		}
	}
	if small, found := smallType(name); found {
		return small, nil
	}
	if name != "bool" && !typeName.MatchString(name) {
		return unknownType(name, nil)
	}
	return ParseType(name)
}

func parseSizedType(kind Kind, name string, config Object) (DataType, error) {
	t := DataType{Kind: kind}
	if err := config.Require("length_bytes", &t.Size); err != nil {
		return unknownType(name, err)
	}
	return t.checked(name)
}

func parseTimeType(kind Kind, name string, config Object) (DataType, error) {
	unit, scale := "", 1
	if err := cmp.Or(config.Require("unit", &unit), config.Decode("scale_factor", &scale)); err != nil {
		return unknownType(name, err)
	}
	unit = strconv.Itoa(scale) + unit
	return DataType{Kind: kind, Size: 8, Unit: unit}.checked(name + "[" + unit + "]")
}

func parseV3Field(text []byte) (Field, error) {
	var field Field
	var dataType json.RawMessage
	var err error
	switch parts := slices.Collect(children(text)); {
	case text[0] == '{':
		entry := splitObject(text)
		err = cmp.Or(entry.Require("name", &field.Name), entry.Require("data_type", &dataType))
	case text[0] == '[' && len(parts) == 2:
		err, dataType = Unmarshal(parts[0], &field.Name), parts[1]
	default:
		err = fmt.Errorf("found %s, want a field's name and type", excerpt(text))
	}
	if err == nil {
		field.Type, err = ParseV3Type(dataType)
	}
	return field, err
}

// V3 returns the JSON of the type's v3 "data_type", which has no byte order.
// Types outside the specification get the names that zarr-python reads.
func (t DataType) V3() (json.RawMessage, error) {
	sized := objectOf("length_bytes", t.Size)
	switch t.Kind {
	case Bool, Int, Uint, Float, Complex, Small:
		return Marshal(t.String()), nil
	case Datetime, Timedelta:
		unit, scale := "generic", "1"
		if match := timeUnit.FindStringSubmatch(t.Unit); match != nil {
			unit, scale = match[2], cmp.Or(match[1], "1")
		}
		name, _, _ := strings.Cut(t.String(), "[")
		return Marshal(extension("numpy."+name, objectOf("unit", unit, "scale_factor", json.Number(scale)))), nil
	case FixedBytes:
		return Marshal(extension("null_terminated_bytes", sized)), nil
	case FixedText:
		return Marshal(extension("fixed_length_utf32", sized)), nil
	case Raw:
		return Marshal(extension("raw_bytes", sized)), nil
	case VarText:
		return Marshal("string"), nil
	case VarBytes:
		return Marshal("variable_length_bytes"), nil
	case Record:
		return t.v3Record()
	}
	_, err := unknownType(t.Spelling, nil)
	return nil, err
}

func (t DataType) v3Record() (json.RawMessage, error) {
	fields := make([]Object, len(t.Fields))
	for i, field := range t.Fields {
		if len(field.Shape) > 0 || field.Name == "" {
			return nil, errors.New("a record with a shaped or nameless field exists only in Zarr v2")
		}
		dataType, err := field.Type.V3()
		if err != nil {
			return nil, err
		}
		fields[i] = objectOf("name", field.Name, "data_type", dataType)
	}
	return Marshal(extension("struct", objectOf("fields", fields))), nil
}
