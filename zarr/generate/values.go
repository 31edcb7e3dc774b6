package generate

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"reflect"

	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// typeOf returns the name of the type of data's elements. It returns byDefault if data
// fits that type too, or is no slice.
func typeOf(data any, byDefault string) string {
	slice := reflect.TypeOf(data)
	if slice == nil || slice.Kind() != reflect.Slice {
		return byDefault
	}
	if t, err := meta.ParseType(byDefault); err == nil {
		if _, _, err := valuesOf(t, reflect.Zero(slice).Interface()); err == nil {
			return byDefault
		}
	}
	switch slice.Elem().Kind() {
	case reflect.String:
		return "str"
	case reflect.Slice:
		return "bytes"
	}
	return slice.Elem().Kind().String()
}

// valuesOf copies a slice of values, and counts them.
func valuesOf(t meta.DataType, slice any) (values engine.Values, count int64, err error) {
	name := t.String()
	if t.Kind == meta.Datetime || t.Kind == meta.Timedelta {
		name = "int64"
	}
	switch slice := slice.(type) {
	case []byte:
		if t.Variable() {
			break
		}
		if len(slice)%t.Size != 0 {
			return values, 0, fmt.Errorf("%d bytes are no whole number of elements of type %s", len(slice), t)
		}
		return engine.Values{Bytes: bytes.Clone(slice)}, int64(len(slice) / t.Size), nil
	case [][]byte:
		if t.Kind == meta.VarBytes || t.Kind == meta.FixedBytes {
			return stringValues(t, slice)
		}
	case []string:
		if isString(t) {
			return stringValues(t, slice)
		}
	default:
		if v := reflect.ValueOf(slice); v.Kind() == reflect.Slice && v.Type().Elem().Kind().String() == name {
			values.Bytes, err = binary.Append(nil, binary.LittleEndian, slice)
			return values, int64(v.Len()), err
		}
	}
	return values, 0, fmt.Errorf("a %T is not a slice of elements of type %s", slice, t)
}

func isString(t meta.DataType) bool {
	return t.Variable() || t.Kind == meta.FixedBytes || t.Kind == meta.FixedText
}

func stringValues[S string | []byte](t meta.DataType, strings []S) (values engine.Values, count int64, err error) {
	for _, text := range strings {
		one, err := element(t, string(text))
		if err != nil {
			return values, 0, err
		}
		if t.Variable() {
			values.Elements = append(values.Elements, one)
		} else {
			values.Bytes = append(values.Bytes, one...)
		}
	}
	return values, int64(len(strings)), nil
}

// element returns a Go value as one element.
func element(t meta.DataType, value any) (one []byte, err error) {
	switch v := value.(type) {
	case string:
		if t.Variable() {
			return []byte(v), nil
		}
		if t.Kind == meta.FixedBytes {
			value = []byte(v)
		}
	case complex64:
		value = []float32{real(v), imag(v)}
	case complex128:
		value = []float64{real(v), imag(v)}
	}
	err = parallel.Safely(func() (err error) {
		one, err = t.ParseScalar(meta.Marshal(value))
		return err
	})
	return one, err
}
