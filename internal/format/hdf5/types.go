package hdf5

import "github.com/zarrfs/zarrfs/zarr/grid"

// A Type is a little-endian datatype. Types can be compared with ==.
type Type struct {
	message string
	size    int
}

// Size returns the number of bytes that an element takes in a dataset.
func (t Type) Size() int { return t.size }

// Fits reports whether the type's description is short enough to be stored.
func (t Type) Fits() bool { return len(t.message) <= maxMessageSize }

// The first byte of a datatype is its version and class.
const (
	integerClass   = 0x10
	floatClass     = 0x11
	stringClass    = 0x13
	referenceClass = 0x17
	variableClass  = 0x19
	compoundClass  = 0x36
	arrayClass     = 0x3a
)

// utf8Set is the number of the UTF-8 character set.
const utf8Set = 1

func newType(class, flags, size int, properties fields) Type {
	return Type{string(fields{}.u8(class).sized(3, int64(flags)).u32(size).bytes(properties)), size}
}

// Int is a signed integer of size bytes.
func Int(size int) Type {
	const signed = 0x08
	return newType(integerClass, signed, size, fields{}.u16(0, 8*size))
}

// Uint is an unsigned integer of size bytes.
func Uint(size int) Type { return newType(integerClass, 0, size, fields{}.u16(0, 8*size)) }

// Float is an IEEE float of 4 or 8 bytes.
func Float(size int) Type {
	const impliedLeadingBit = 0x20
	exponent, sign := 8, 8*size-1
	if size == 8 {
		exponent = 11
	}
	mantissa, bias := sign-exponent, 1<<(exponent-1)-1
	return newType(floatClass, impliedLeadingBit|sign<<8, size,
		fields{}.u16(0, 8*size).u8(mantissa, exponent, 0, mantissa).u32(bias))
}

// Chars is ASCII text of size bytes, or fewer if it ends with a NUL.
func Chars(size int) Type { return newType(stringClass, 0, size, nil) }

func utf8Chars(size int) Type { return newType(stringClass, utf8Set<<4, size, nil) }

// String is UTF-8 text of any length.
func String() Type {
	const text = 1
	return newType(variableClass, text|utf8Set<<8, HeapIDSize, fields(Uint(1).message))
}

func reference() Type { return newType(referenceClass, 0, 8, nil) }

func sequence(of Type) Type { return newType(variableClass, 0, HeapIDSize, fields(of.message)) }

// Array is a block of elements, as a member of a [Compound].
func Array(of Type, shape []int64) Type {
	properties := fields{}.u8(len(shape)).sized(4, shape...).bytes([]byte(of.message))
	return newType(arrayClass, 0, of.size*int(grid.Product(shape...)), properties)
}

// A Member is a part of a [Compound].
type Member struct {
	Name string
	Type Type
}

// Compound is a record of members, packed without gaps.
func Compound(members ...Member) Type {
	var size, offset int64
	for _, member := range members {
		size += int64(member.Type.size)
	}
	var properties fields
	for _, member := range members {
		properties = properties.name(member.Name).sized(widthOf(size), offset).bytes([]byte(member.Type.message))
		offset += int64(member.Type.size)
	}
	return newType(compoundClass, len(members), int(size), properties)
}

// A NamedType is a type that is a member of a group.
type NamedType struct{ Type Type }

func (t *NamedType) messages(*writer) []message {
	return []message{{kind: datatypeMessage, body: fields(t.Type.message)}}
}
