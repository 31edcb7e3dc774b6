package hdf5

// maxCompact is how many links or attributes stay in an object header, where
// readers search them one by one. More go into an index.
const maxCompact = 64

// orderTracked says that links or attributes remember the order of their
// creation, which is the order in which netCDF shows them.
const orderTracked = 0x01

// A Group holds objects by name. An object is in one group only.
type Group struct {
	Links      []Link
	Attributes []Attribute
}

// A Link names an object. The name is UTF-8 of 1 to 255 bytes, without a slash.
type Link struct {
	Name   string
	Object Object
}

func (g *Group) messages(w *writer) []message {
	const hasOrder, hasCharacterSet = 0x04, 0x10
	links := make([]namedMessage, len(g.Links))
	for i, link := range g.Links {
		body := fields{}.u8(1, hasOrder|hasCharacterSet).u64(int64(i)).u8(utf8Set, len(link.Name)).
			bytes([]byte(link.Name)).u64(w.object(link.Object))
		links[i] = namedMessage{link.Name, message{kind: linkMessage, body: body}}
	}
	compact, heap, index := w.store(links, linkStorage())
	messages := []message{
		{kind: linkInfoMessage, body: fields{}.u8(0, orderTracked).u64(int64(len(links)), heap, index)},
		{kind: groupInfoMessage, body: fields{}.u8(0, 0)},
	}
	return append(append(messages, compact...), w.attributes(g.Attributes)...)
}
