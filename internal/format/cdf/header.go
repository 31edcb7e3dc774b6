package cdf

import "encoding/binary"

// The tags that start the header's lists.
const (
	dimensionTag = 0x0a
	variableTag  = 0x0b
	attributeTag = 0x0c
)

// header encodes the header, given the offset at which each variable begins.
func (f *File) header(begins []int64) []byte {
	w := &writer{version: f.Version, bytes: []byte{'C', 'D', 'F', byte(f.Version)}}
	w.size(f.recordCount())
	w.list(dimensionTag, len(f.Dimensions))
	for _, d := range f.Dimensions {
		w.name(d.Name)
		if d.IsRecord {
			w.size(0)
		} else {
			w.size(d.Length)
		}
	}
	w.attributes(f.Attributes)
	w.list(variableTag, len(f.Variables))
	for i, v := range f.Variables {
		w.name(v.Name)
		w.size(int64(len(v.Dimensions)))
		for _, id := range v.Dimensions {
			w.size(int64(id))
		}
		w.attributes(v.Attributes)
		w.tag(int(v.Type))
		w.size(f.paddedSize(v))
		w.bytes = binary.BigEndian.AppendUint64(w.bytes, uint64(begins[i]))
	}
	return w.bytes
}

type writer struct {
	version Version
	bytes   []byte
}

func (w *writer) tag(tag int) { w.bytes = binary.BigEndian.AppendUint32(w.bytes, uint32(tag)) }

// size writes a count, a length or an index, whose width depends on the version.
func (w *writer) size(n int64) {
	if w.version == Data64 {
		w.bytes = binary.BigEndian.AppendUint64(w.bytes, uint64(n))
	} else {
		w.bytes = binary.BigEndian.AppendUint32(w.bytes, uint32(n))
	}
}

// list starts a list. An empty one has no tag.
func (w *writer) list(tag, count int) {
	if count == 0 {
		tag = 0
	}
	w.tag(tag)
	w.size(int64(count))
}

func (w *writer) padded(data []byte) {
	w.bytes = append(w.bytes, data...)
	w.bytes = append(w.bytes, make([]byte, -len(data)&(word-1))...)
}

func (w *writer) name(name string) {
	w.size(int64(len(name)))
	w.padded([]byte(name))
}

func (w *writer) attributes(attributes []Attribute) {
	w.list(attributeTag, len(attributes))
	for _, a := range attributes {
		w.name(a.Name)
		w.tag(int(a.Type))
		w.size(int64(a.Count))
		w.padded(a.Values)
	}
}
