package h5read

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/zarr/grid"
)

// An Attribute is a small array that belongs to an object.
type Attribute struct {
	Name  string
	Type  *Type
	Space Space
	// Data is the elements as they are stored. It must not be changed.
	Data  []byte
	order int
}

// Attributes returns those of an object, in the order of their creation if it tracks that.
func (f *File) Attributes(ctx context.Context, o *Object) ([]Attribute, error) {
	var attributes []Attribute
	var used quota
	add := func(m message) error {
		body, err := f.unshare(ctx, m)
		if err := cmp.Or(err, used.take(len(body))); err != nil {
			return err
		}
		a, err := f.parseAttribute(ctx, f.cursor(body))
		a.order = m.order
		attributes = append(attributes, a)
		return err
	}
	if info, found := o.find(attributeInfoMessage); found {
		if err := f.eachDenseAttribute(ctx, f.cursor(info.body), add); err != nil {
			return nil, err
		}
		slices.SortFunc(attributes, func(a, b Attribute) int { return strings.Compare(a.Name, b.Name) })
	}
	for _, m := range o.messages {
		if m.kind != attributeMessage {
			continue
		}
		if err := add(m); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(attributes, func(a, b Attribute) int { return cmp.Compare(a.order, b.order) })
	return attributes, nil
}

func (f *File) eachDenseAttribute(ctx context.Context, info *cursor, visit func(message) error) error {
	info.require(info.u8() == 0)
	if info.u8()&orderTracked != 0 {
		info.skip(2)
	}
	heap, names := info.address(), info.address()
	if info.failed || heap == Undefined {
		return info.check("the description of an object's attributes")
	}
	return f.eachDense(ctx, heap, names, attributeNameRecord, func(heap *fractalHeap, record *cursor) (err error) {
		id, flags := record.bytes(sharedIDSize), record.u8()
		m := message{kind: attributeMessage, order: record.u32()}
		if flags&sharedFlag != 0 {
			m.body, err = f.sharedInHeap(ctx, attributeMessage, id)
		} else {
			m.body, err = heap.object(ctx, id)
		}
		if err != nil {
			return err
		}
		return visit(m)
	})
}

func (f *File) parseAttribute(ctx context.Context, c *cursor) (a Attribute, err error) {
	const sharedType, sharedSpace = 0x01, 0x02
	version, flags := c.u8(), c.u8()
	nameSize, typeSize, spaceSize := c.u16(), c.u16(), c.u16()
	alignment := 1
	switch version {
	case 1:
		alignment, flags = 8, 0
	case 2:
	case 3:
		c.skip(1) // the character set
	default:
		c.fail()
	}
	part := func(kind, size int, shared bool) ([]byte, error) {
		m := message{kind: kind, body: c.bytes(alignUp(size, alignment))}
		if shared {
			m.flags = sharedFlag
		}
		return f.unshare(ctx, m)
	}
	a.Name = string(untilNUL(c.bytes(alignUp(nameSize, alignment))))
	datatype, typeErr := part(datatypeMessage, typeSize, flags&sharedType != 0)
	dataspace, spaceErr := part(dataspaceMessage, spaceSize, flags&sharedSpace != 0)
	if err := cmp.Or(c.check("an attribute"), typeErr, spaceErr); err != nil {
		return a, err
	}
	a.Type, typeErr = f.parseType(datatype)
	a.Space, spaceErr = f.parseSpace(dataspace)
	if err := cmp.Or(typeErr, spaceErr); err != nil {
		return a, err
	}
	a.Data = c.bytes(int(grid.Product(a.Space.Len(), int64(a.Type.Size))))
	return a, c.check("the attribute " + a.Name)
}
