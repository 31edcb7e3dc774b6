package layout

import (
	"bytes"
	"encoding/json"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// maxLiterals is how many values and attributes a layout's arrays may have. With
// aliases, a short file can stand for any number.
const maxLiterals = 1 << 20

// spend counts values against maxLiterals, and fails once there are too many.
func (r *reader) spend(v value, count int64) error {
	if count > int64(maxLiterals-r.literals) {
		return v.origin.Errorf("the arrays have more than the limit of %d values; save them as a .npy file", maxLiterals)
	}
	r.literals += int(count)
	return nil
}

var paddedInteger = regexp.MustCompile(`^[-+]?\d+$`)

// numeral rewrites a YAML number in the form that strconv parses. A leading zero is
// taken as padding, as in a list of months, and not as YAML 1.1's octal prefix.
func numeral(text string) string {
	plain, base := strings.ReplaceAll(text, "_", ""), 0
	if paddedInteger.MatchString(plain) {
		base = 10
	}
	if len(plain) < 100 { // parsing takes quadratic time
		if integer, ok := new(big.Int).SetString(plain, base); ok {
			return integer.String()
		}
	}
	return strings.NewReplacer(".nan", "nan", ".inf", "inf").Replace(strings.ToLower(plain))
}

// kind returns the name of the type that a scalar is written as.
func (v value) kind() string {
	switch tag := v.node.Tag; {
	case tag == "!!bool":
		return "bool"
	case tag == "!!timestamp":
		return "datetime64[s]"
	case tag == "!!int" || tag == "!!float" && paddedInteger.MatchString(v.node.Value):
		return "int64"
	case tag == "!!float" || v.node.Style == 0 && (v.node.Value == "NaN" || strings.TrimPrefix(v.node.Value, "-") == "Infinity"):
		return "float64" // those words are how Python writes JSON
	}
	return "str"
}

// commonType infers one type for all scalars. A mix of integers and floats is float64,
// and so is a list without values.
func commonType(scalars []value) (meta.DataType, error) {
	common := ""
	for _, v := range scalars {
		switch kind := v.kind(); {
		case v.node.Tag == "!!null" || kind == common || kind == "int64" && common == "float64":
		case common == "" || kind == "float64" && common == "int64":
			common = kind
		default:
			return meta.DataType{}, v.origin.Errorf("%.40q is not of type %s like the values before it; correct it, or give a dtype", v.node.Value, common)
		}
	}
	if common == "" {
		common = "float64"
	}
	return meta.ParseType(common)
}

// element returns a scalar as a little-endian element.
func (v value) element(t meta.DataType) ([]byte, error) {
	text, err := v.text()
	if err != nil {
		return nil, err
	}
	var spelled any = numeral(text)
	switch t.Kind {
	case meta.VarText, meta.VarBytes:
		return []byte(text), nil
	case meta.FixedText:
		spelled = text
	case meta.FixedBytes:
		spelled = []byte(text)
	case meta.Bool:
		if truth, err := strconv.ParseBool(text); err == nil {
			spelled = truth
		}
	case meta.Datetime, meta.Timedelta:
		if text == "NaT" {
			spelled = text
		} else if ticks, ok := cf.Ticks(text, t.Unit); ok && t.Kind == meta.Datetime && !paddedInteger.MatchString(text) {
			spelled = ticks
		}
	}
	element, err := t.ParseScalar(meta.Marshal(spelled))
	if err != nil && t.Kind == meta.Datetime {
		return nil, v.origin.Errorf("%.40q is not a value of type %s; write a date as 2020-01-31 or 2020-01-31T12:00, no finer than the unit", text, t)
	} else if err != nil {
		return nil, v.origin.Errorf("%.40q is not a value of type %s", text, t)
	}
	return element, nil
}

// json encodes a YAML value as JSON in Python's dialect, which has NaN and Infinity.
func (r *reader) json(v value, depth int) (text []byte, err error) {
	const deepest, charactersPerValue = 32, 64
	if depth > deepest {
		return nil, v.origin.Errorf("this nests deeper than the limit of %d", deepest)
	} else if err := r.spend(v, int64(1+(len(v.name)+len(v.node.Value))/charactersPerValue)); err != nil {
		return nil, err
	}
	switch v.node.Kind {
	case yaml.MappingNode:
		var object meta.Object
		err = v.each(func(entry value) error {
			text, err := r.json(entry, depth+1)
			if err == nil {
				object.Set(entry.name, json.RawMessage(text))
			}
			return err
		})
		return meta.Marshal(object), err
	case yaml.SequenceNode:
		var texts [][]byte
		for _, item := range v.items() {
			if text, err = r.json(item, depth+1); err != nil {
				return nil, err
			}
			texts = append(texts, text)
		}
		return append(append([]byte("["), bytes.Join(texts, []byte(","))...), ']'), nil
	}
	return meta.Marshal(v.scalar()), nil
}

func (v value) scalar() any {
	text := numeral(v.node.Value)
	number, err := strconv.ParseFloat(text, 64)
	switch kind := v.kind(); {
	case v.node.Tag == "!!null":
		return nil
	case kind == "bool":
		return text == "true"
	case kind == "int64" && json.Valid([]byte(text)):
		return json.Number(text)
	case kind == "float64" && err == nil:
		return number
	}
	return v.node.Value
}
