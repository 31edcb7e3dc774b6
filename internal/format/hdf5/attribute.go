package hdf5

import (
	"strings"
	"unicode"
)

// MaxAttributes is how many attributes one object can have.
const MaxAttributes = 1<<16 - 1

// An Attribute is a named value. The name is UTF-8 without a NUL.
type Attribute struct {
	Name  string
	Value Value
}

// A Value is a scalar or a list that is stored among the metadata.
type Value struct {
	elementType Type
	count       int // or scalar
	encode      func(w *writer) []byte
}

const scalar = -1

// Scalar is one element of a type of fixed size.
func Scalar(t Type, element []byte) Value {
	return Value{t, scalar, func(*writer) []byte { return element }}
}

// List is any number of elements of a type of fixed size.
func List(t Type, elements []byte) Value {
	value := Scalar(t, elements)
	value.count = len(elements) / t.size
	return value
}

// Text is one string of fixed length.
func Text(text string) Value {
	switch {
	case text == "":
		return List(Chars(1), nil) // no type has size 0
	case strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }):
		return Scalar(utf8Chars(len(text)), []byte(text))
	}
	return Scalar(Chars(len(text)), []byte(text))
}

// Strings is a list of type [String].
func Strings[S string | []byte](texts []S) Value {
	return Value{String(), len(texts), func(w *writer) []byte {
		ids := make(fields, 0, len(texts)*HeapIDSize)
		for _, text := range texts {
			ids = w.appendToHeap(ids, len(text), []byte(text))
		}
		return ids
	}}
}

// attributes returns the messages that give an object its attributes.
func (w *writer) attributes(attributes []Attribute) []message {
	all := make([]namedMessage, len(attributes))
	for i, attribute := range attributes {
		value := attribute.Value
		space := value.dataspace()
		body := fields{}.u8(3, 0).u16(len(attribute.Name)+1, len(value.elementType.message), len(space)).u8(utf8Set).
			name(attribute.Name).bytes([]byte(value.elementType.message)).bytes(space).bytes(value.encode(w))
		all[i] = namedMessage{attribute.Name, message{attributeMessage, body, i}}
	}
	compact, heap, index := w.store(all, attributeStorage())
	info := fields{}.u8(0, orderTracked).u16(len(all)).u64(heap, index)
	return append([]message{{kind: attributeInfoMessage, body: info}}, compact...)
}

func (v Value) dataspace() fields {
	switch v.count {
	case scalar:
		return dataspace(nil, nil)
	case 0:
		const null = 2
		return fields{}.u8(2, 0, 0, null)
	}
	shape := []int64{int64(v.count)}
	return dataspace(shape, shape)
}

func dataspace(shape, limits []int64) fields {
	if len(shape) == 0 {
		return fields{}.u8(2, 0, 0, 0)
	}
	const hasLimits, simple = 1, 1
	return fields{}.u8(2, len(shape), hasLimits, simple).u64(shape...).u64(limits...)
}
