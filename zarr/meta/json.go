package meta

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Unmarshal is [json.Unmarshal] for Python's JSON. NaN and the infinities may
// occur if target points to an [Object], a float64, a [json.RawMessage], a
// slice of those last or an empty interface.
//
// An interface receives nil, a bool, a string, a []any, an Object or a
// [json.Number]. The Number may be "NaN", "Infinity" or "-Infinity", which its
// Float64 method understands.
func Unmarshal(text []byte, target any) error {
	if err := validate(text); err != nil {
		return err
	}
	return unmarshalValid(bytes.TrimSpace(text), target)
}

func unmarshalValid(text []byte, target any) error {
	var want string
	switch target := target.(type) {
	case *any:
		*target = goValue(text)
	case *json.RawMessage:
		*target = text
	case *Object:
		want = "an object"
		if text[0] == '{' {
			*target, want = splitObject(text), ""
		}
	case *[]json.RawMessage:
		want = "a list"
		if text[0] == '[' {
			*target, want = slices.Collect(children(text)), ""
		}
	case *float64:
		want = "a number"
		if value, err := strconv.ParseFloat(string(text), 64); err == nil {
			*target, want = value, ""
		}
	case *[]int, *[]int64:
		// encoding/json would read null as 0.
		if json.Unmarshal(text, target) != nil || bytes.Contains(text, []byte("null")) {
			want = "a list of integers"
		}
	default:
		if json.Unmarshal(text, target) != nil {
			want = "a value of type " + strings.TrimPrefix(fmt.Sprintf("%T", target), "*")
		}
	}
	if want != "" {
		return fmt.Errorf("found %s, want %s", excerpt(text), want)
	}
	return nil
}

func goValue(text []byte) any {
	switch text[0] {
	case '{':
		return splitObject(text)
	case '[':
		list := []any{}
		for item := range children(text) {
			list = append(list, goValue(item))
		}
		return list
	case '"':
		return unquote(text)
	case 't', 'f':
		return text[0] == 't'
	case 'n':
		return nil
	}
	return json.Number(text)
}

// Items yields the JSON text of each item of a list, or of a value that is no
// list. Unlike [Unmarshal], it takes no memory for a long list. The text must be
// valid, as the values of an [Object] are.
func Items(text json.RawMessage) iter.Seq[json.RawMessage] {
	if text[0] == '[' {
		return children(text)
	}
	return slices.Values([]json.RawMessage{text})
}

func unquote(text []byte) string {
	if bytes.IndexByte(text, '\\') < 0 {
		return string(text[1 : len(text)-1])
	}
	var s string
	_ = json.Unmarshal(text, &s) // already validated
	return s
}

// Marshal is [json.Marshal] for Python's JSON: floats keep a decimal point or
// an exponent, and may be NaN or infinite. A nil slice is an empty list.
//
// It panics on what JSON cannot hold, such as a channel or a [json.RawMessage]
// that is not JSON.
func Marshal(value any) json.RawMessage { return appendJSON(nil, value) }

func appendJSON(out []byte, value any) []byte {
	switch value := value.(type) {
	case Object:
		// One allocation serves, with a byte to spare for a document's newline.
		out = append(slices.Grow(out, value.TextSize()+1), '{')
		for key, text := range value.All() {
			out = append(append(append(appendJSON(out, key), ':'), text...), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), '}')
	case Codec:
		return appendJSON(out, value.v3())
	case json.RawMessage:
		if err := validate(value); err != nil {
			panic(fmt.Errorf("meta.Marshal: %w", err))
		}
		return append(out, bytes.TrimSpace(value)...)
	case json.Number:
		return appendJSON(out, json.RawMessage(value))
	case float64:
		return append(out, formatFloat(value)...)
	case float32:
		return append(out, formatFloat(float64(value))...)
	}
	return appendReflected(out, value)
}

func appendReflected(out []byte, value any) []byte {
	switch v := reflect.ValueOf(value); {
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
		out = append(out, '[')
		for _, item := range v.Seq2() {
			out = append(appendJSON(out, item.Interface()), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), ']')
	case v.Kind() == reflect.Map && v.Type().Key().Kind() == reflect.String:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		var object Object
		for _, key := range keys {
			object.Set(key.String(), v.MapIndex(key).Interface())
		}
		return appendJSON(out, object)
	}
	buffer := bytes.NewBuffer(out)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(fmt.Errorf("meta.Marshal: %w", err))
	}
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}

func formatFloat(value float64) string {
	switch size := math.Abs(value); {
	case math.IsNaN(value):
		return "NaN"
	case math.IsInf(value, 1):
		return "Infinity"
	case math.IsInf(value, -1):
		return "-Infinity"
	case size >= 1e16 || size != 0 && size < 1e-4:
		return strconv.FormatFloat(value, 'e', -1, 64)
	case value == math.Trunc(value):
		return strconv.FormatFloat(value, 'f', 1, 64)
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}
