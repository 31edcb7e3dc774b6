package meta

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zarrfs/zarrfs/zarr/grid"
)

var (
	typeString = regexp.MustCompile(`^([<>|=]?)([biufcMmSUV])(\d{1,18})(?:\[(.+)\])?$`)
	typeName   = regexp.MustCompile(`^(int|uint|float|complex|datetime|timedelta)(8|16|32|64|128)(?:\[(.+)\])?$`)
	timeUnit   = regexp.MustCompile(`^([1-9]\d{0,9})?(Y|M|W|D|h|m|s|ms|us|ns|ps|fs|as|generic)$`)
)

// ParseType parses a NumPy name or type string, such as "float32", ">i2" or
// "datetime64[ns]". It accepts what [DataType.String] and
// [DataType.TypeString] return, except "|O".
func ParseType(name string) (DataType, error) {
	var t DataType
	switch name {
	case "bool":
		return DataType{Kind: Bool, Size: 1}, nil
	case "str":
		return DataType{Kind: VarText}, nil
	case "bytes":
		return DataType{Kind: VarBytes}, nil
	}
	if small, found := smallType(name); found {
		return small, nil
	}
	if match := typeName.FindStringSubmatch(name); match != nil {
		t.Kind = Int + Kind(slices.Index([]string{"int", "uint", "float", "complex", "datetime", "timedelta"}, match[1]))
		width, _ := strconv.Atoi(match[2])
		t.Size, t.Unit = width/8, match[3]
	} else if match := typeString.FindStringSubmatch(name); match != nil {
		t.Kind, t.Unit = Kind(strings.Index(kindLetters, match[2])), match[4]
		t.Size, _ = strconv.Atoi(match[3])
		if t.Kind == FixedText {
			t.Size *= 4
		}
		t = t.withOrder(match[1] == ">")
	}
	return t.checked(name)
}

// checked returns t in its normal form, if it is a type that we can read.
func (t DataType) checked(spelling string) (DataType, error) {
	var valid bool
	switch t.Kind {
	case Bool:
		valid = t.Size == 1
	case Int, Uint:
		valid = slices.Contains([]int{1, 2, 4, 8}, t.Size)
	case Float:
		valid = slices.Contains([]int{2, 4, 8}, t.Size)
	case Complex:
		valid = t.Size == 8 || t.Size == 16
	case Datetime, Timedelta:
		valid = t.Size == 8
	case FixedBytes, Raw, Record:
		valid = t.Size > 0
	case FixedText:
		valid = t.Size > 0 && t.Size%4 == 0
	}
	if t.Unit != "" {
		match := timeUnit.FindStringSubmatch(strings.Replace(t.Unit, "μ", "u", 1))
		switch {
		case match == nil || t.Kind != Datetime && t.Kind != Timedelta:
			valid = false
		case match[2] == "generic":
			t.Unit = ""
		case match[1] == "1":
			t.Unit = match[2]
		default:
			t.Unit = match[0]
		}
	}
	if !valid {
		return unknownType(spelling, nil)
	}
	if t.Size > MaxElementSize {
		return unknownType(spelling, errElementSize)
	}
	return t, nil
}

var errElementSize = fmt.Errorf("an element is larger than the limit of %d MiB", MaxElementSize>>20)

func unknownType(spelling string, cause error) (DataType, error) {
	if cause != nil {
		return DataType{Spelling: spelling}, fmt.Errorf("unsupported data type %s: %w", spelling, cause)
	}
	return DataType{Spelling: spelling}, fmt.Errorf("unsupported data type %q", spelling)
}

// ParseV2Type parses the JSON of a v2 "dtype". It refuses "|O", whose meaning
// depends on an array's filters.
func ParseV2Type(text []byte) (DataType, error) {
	var value any
	if err := Unmarshal(text, &value); err != nil {
		return DataType{}, err
	}
	if name, ok := value.(string); ok {
		return ParseType(name)
	}
	return parseRecord(text, parseV2Field)
}

func parseV2Field(text []byte) (Field, error) {
	var field Field
	var parts []json.RawMessage
	if Unmarshal(text, &parts) != nil || len(parts) < 2 || len(parts) > 3 {
		return field, fmt.Errorf("found %s, want a field's name, type and perhaps shape", excerpt(text))
	}
	err := Unmarshal(parts[0], &field.Name)
	if err == nil && len(parts) == 3 {
		err = Unmarshal(parts[2], &field.Shape)
	}
	if err == nil {
		field.Type, err = ParseV2Type(parts[1])
	}
	return field, err
}

// parseRecord parses a JSON list of fields.
func parseRecord(list []byte, parseField func([]byte) (Field, error)) (DataType, error) {
	var entries []json.RawMessage
	if err := Unmarshal(list, &entries); err != nil {
		return unknownType(excerpt(list), err)
	}
	record := DataType{Kind: Record}
	names := map[string]bool{}
	for _, entry := range entries {
		field, err := parseField(entry)
		if err == nil {
			err = field.check(names)
		}
		if err != nil {
			return DataType{Spelling: excerpt(list)}, fmt.Errorf("record field %q: %w", field.Name, err)
		}
		record.Fields = append(record.Fields, field)
		record.Size += field.Size()
	}
	return record.checked(excerpt(list))
}

func (f Field) check(taken map[string]bool) error {
	switch {
	case taken[f.Name] && f.Name != "": // NumPy lists padding as nameless fields
		return errors.New("the name is used twice")
	case f.Type.Variable():
		return errors.New("a field cannot vary in length")
	case f.Type.Kind == Small:
		return fmt.Errorf("a field of type %s is not supported", f.Type)
	case len(f.Shape) > MaxRank || slices.ContainsFunc(f.Shape, func(n int64) bool { return n < 1 }):
		return errors.New("the shape is invalid")
	case grid.Product(grid.Product(f.Shape...), int64(f.Type.Size)) > MaxElementSize:
		return errElementSize
	}
	taken[f.Name] = true
	return nil
}

// V2 returns the JSON of the type's v2 "dtype".
func (t DataType) V2() json.RawMessage {
	if t.Kind != Record {
		return Marshal(t.TypeString())
	}
	fields := make([][]any, len(t.Fields))
	for i, field := range t.Fields {
		fields[i] = []any{field.Name, field.Type.V2()}
		if len(field.Shape) > 0 {
			fields[i] = append(fields[i], field.Shape)
		}
	}
	return Marshal(fields)
}
