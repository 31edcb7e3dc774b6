package h5read

import (
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/zarr/grid"
)

// A Class is a family of datatypes.
type Class int

// The classes of datatype.
const (
	// Other is any type whose elements cannot be understood here.
	Other       Class = iota
	Integer           // of 1, 2, 4 or 8 bytes, all bits of which count; also a bit field
	Float             // IEEE 754, of 2, 4 or 8 bytes
	Complex           // two of Base
	FixedString       // padded as Padding says
	String            // of any length: see [HeapReader.Text]
	Opaque            // bytes, which Tag may describe
	Compound          // Members
	Enum              // Base, with Labels
	Array             // Shape elements of Base
	Sequence          // any number of Base: see [HeapReader.Sequence]
	Reference         // to a whole object: see [File.Referenced]
)

// A Padding is how a string that is shorter than its type ends.
type Padding int

// The kinds of padding.
const (
	// NULTerminated strings may have any bytes after their first NUL.
	NULTerminated Padding = iota
	NULPadded
	SpacePadded
)

// A Type is a datatype.
type Type struct {
	Class Class
	// Name says what the type is, for errors.
	Name string
	// Size is the number of bytes that an element takes in a dataset or an attribute.
	Size              int
	BigEndian, Signed bool
	Padding           Padding
	Base              *Type
	Shape             []int64
	Members           []Member
	Labels            []Label
	Tag               string
}

// A Member is a part of a compound, which lies within it.
type Member struct {
	Name   string
	Offset int
	Type   *Type
}

// A Label names one element of an enum.
type Label struct {
	Name  string
	Value []byte
}

// The classes, as the file numbers them.
const (
	integerClass = iota
	floatClass
	timeClass
	stringClass
	bitFieldClass
	opaqueClass
	compoundClass
	referenceClass
	enumClass
	variableClass
	arrayClass
	complexClass
)

const bigEndianFlag = 0x01

func (f *File) parseType(message []byte) (*Type, error) {
	c := f.cursor(message)
	t := parseType(c, 0)
	return t, c.check("a datatype")
}

// A typeParser reads the properties that follow the first fields of a datatype.
type typeParser struct {
	*cursor
	*Type
	version, flags, depth int
}

func parseType(c *cursor, depth int) *Type {
	first := c.u8()
	p := typeParser{cursor: c, version: first >> 4, flags: int(c.number(3)), depth: depth, Type: &Type{Size: c.u32()}}
	c.require(1 <= p.version && p.version <= 5 && p.Size > 0 && depth <= MaxTypeDepth)
	if c.failed {
		return p.Type
	}
	switch first & 0x0f {
	case integerClass, bitFieldClass:
		p.parseInteger()
	case floatClass:
		p.parseFloat()
	case timeClass:
		p.Name = "HDF5's time"
		c.skip(2)
	case stringClass:
		p.Class, p.Name, p.Padding = FixedString, "string", Padding(p.flags&0x0f)
		c.require(p.Padding <= SpacePadded)
	case opaqueClass:
		p.Class, p.Name, p.Tag = Opaque, "opaque", string(untilNUL(c.bytes(p.flags&0xff)))
	case compoundClass:
		p.parseCompound()
	case referenceClass:
		p.Name = "reference"
		if p.flags&0x0f == 0 {
			p.Class = Reference
		}
	case enumClass:
		p.parseEnum()
	case variableClass:
		p.Class, p.Name, p.Base = Sequence, "sequence of variable length", p.nested()
		if p.flags&0x0f == 1 {
			p.Class, p.Name = String, "string of variable length"
		}
		c.require(p.Size == 8+c.addressSize)
	case arrayClass:
		p.parseArray()
	case complexClass:
		const homogeneousRectangular = 0x01
		p.Name, p.Base = "complex number in polar form", p.nested()
		if p.flags&0x07 == homogeneousRectangular {
			p.Class, p.Name = Complex, "complex number"
		}
		c.require(p.Size == 2*p.Base.Size)
	default:
		c.fail()
	}
	return p.Type
}

func (p typeParser) nested() *Type { return parseType(p.cursor, p.depth+1) }

// nameAlignment is that of the names of members and labels.
func (p typeParser) nameAlignment() int {
	if p.version < 3 {
		return 8
	}
	return 1
}

func (p typeParser) parseInteger() {
	const signedFlag = 0x08
	p.BigEndian, p.Signed = p.flags&bigEndianFlag != 0, p.flags&signedFlag != 0
	offset, precision := p.u16(), p.u16()
	p.Name = fmt.Sprintf("integer of %d bits in %d bytes", precision, p.Size)
	if offset == 0 && precision == 8*p.Size && p.Size <= 8 && isPowerOfTwo(int64(p.Size)) {
		p.Class = Integer
	}
}

func (p typeParser) parseFloat() {
	const formBits, impliedLeadingBit = 0x70, 0x20 // the third of those bits is VAX's byte order
	p.BigEndian = p.flags&bigEndianFlag != 0
	found := []int{p.flags & formBits, p.flags >> 8 & 0xff, p.u16(), p.u16(), p.u8(), p.u8(), p.u8(), p.u8(), p.u32()}
	exponent := map[int]int{2: 5, 4: 8, 8: 11}[p.Size]
	sign := 8*p.Size - 1
	mantissa := sign - exponent
	p.Name = fmt.Sprintf("float of %d bytes", p.Size)
	switch {
	case exponent == 0:
	case slices.Equal(found, []int{impliedLeadingBit, sign, 0, 8 * p.Size, mantissa, exponent, 0, mantissa, 1<<(exponent-1) - 1}):
		p.Class = Float
	default:
		p.Name += " that is not IEEE's"
	}
}

func (p typeParser) parseCompound() {
	p.Class, p.Name = Compound, "compound"
	offsetSize := 4
	if p.version >= 3 {
		offsetSize = widthOf(int64(p.Size))
	}
	for i := 0; i < p.flags&0xffff && !p.failed; i++ {
		m := Member{Name: p.name(p.nameAlignment()), Offset: int(p.number(offsetSize))}
		var shape []int64
		if p.version == 1 { // arrays were not yet types of their own
			rank := p.u8()
			p.skip(11)
			shape = p.numbers(4, 4)[:min(rank, 4)]
		}
		m.Type = p.nested()
		if len(shape) > 0 {
			size := min(grid.Product(grid.Product(shape...), int64(m.Type.Size)), maxNumber)
			m.Type = &Type{Class: Array, Name: "array", Size: int(size), Base: m.Type, Shape: shape}
		}
		p.require(m.Type.Size > 0 && m.Offset+m.Type.Size <= p.Size)
		p.Members = append(p.Members, m)
	}
}

func (p typeParser) parseEnum() {
	p.Class, p.Name, p.Base = Enum, "enum", p.nested()
	p.require(p.Base.Size == p.Size)
	for i := 0; i < p.flags&0xffff && !p.failed; i++ {
		p.Labels = append(p.Labels, Label{Name: p.name(p.nameAlignment())})
	}
	for i := range p.Labels {
		p.Labels[i].Value = p.bytes(p.Size)
	}
}

func (p typeParser) parseArray() {
	p.Class, p.Name = Array, "array"
	rank := p.u8()
	if p.version < 3 {
		p.skip(3)
	}
	p.Shape = p.numbers(rank, 4)
	if p.version < 3 {
		p.skip(4 * rank) // a permutation, which was never used
	}
	p.Base = p.nested()
	p.require(rank <= MaxRank && grid.Product(grid.Product(p.Shape...), int64(p.Base.Size)) == int64(p.Size))
}
