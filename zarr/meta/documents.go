package meta

import (
	"errors"
	"slices"
)

// The keys under which a store keeps metadata.
const (
	V3Key             = "zarr.json"
	V2ArrayKey        = ".zarray"
	V2GroupKey        = ".zgroup"
	V2AttributesKey   = ".zattrs"
	V2ConsolidatedKey = ".zmetadata"
)

// NodeKeys returns the keys of the documents that make a directory an array or a
// group. Where there are several, the first counts.
func NodeKeys() []string { return []string{V3Key, V2ArrayKey, V2GroupKey} }

// DocumentKeys returns the keys of all metadata documents, in an order that is
// safe to write them in: a node appears only once the rest describes it.
func DocumentKeys() []string {
	return []string{V2AttributesKey, V2ConsolidatedKey, V2ArrayKey, V2GroupKey, V3Key}
}

// IsNodeKey reports whether name is one of [NodeKeys].
func IsNodeKey(name string) bool { return slices.Contains(NodeKeys(), name) }

// IsDocument reports whether either Zarr format keeps metadata under that name.
func IsDocument(name string) bool { return slices.Contains(DocumentKeys(), name) }

// ConsolidatedKey returns the key of the document in which a group of that Zarr
// format keeps consolidated metadata.
func ConsolidatedKey(format int) string {
	if format == 2 {
		return V2ConsolidatedKey
	}
	return V3Key
}

// Key returns the one of [NodeKeys] under which the node is stored.
func (n Node) Key() string {
	switch {
	case n.Format() != 2:
		return V3Key
	case n.Array != nil:
		return V2ArrayKey
	}
	return V2GroupKey
}

// ParseDocuments parses the documents of a directory, given by key. It is the
// reverse of [Node.Documents].
func ParseDocuments(documents map[string][]byte) (node Node, err error) {
	if text, found := documents[V3Key]; found {
		return ParseV3(text)
	}
	if text, found := documents[V2ArrayKey]; found {
		node.Array, err = ParseV2Array(text, documents[V2AttributesKey])
		return node, err
	}
	if text, found := documents[V2GroupKey]; found {
		node.Group, err = ParseV2Group(text, documents[V2AttributesKey])
		return node, err
	}
	return Node{}, errors.New("there is no metadata of an array or group")
}

// ParsedDocuments returns the documents that the node was parsed from, by key,
// with its present attributes. Unlike those of [Node.Documents], they keep
// whatever the model does not hold.
func (n Node) ParsedDocuments() map[string]Object {
	var document Object
	if n.Array != nil {
		document = n.Array.Document
	} else {
		document = n.Group.Document
	}
	if n.Format() == 2 {
		return map[string]Object{n.Key(): document, V2AttributesKey: n.Attributes()}
	}
	document = document.Clone()
	document.Set("attributes", n.Attributes())
	return map[string]Object{V3Key: document}
}

// DocumentWith returns the zarr.json of a v3 array with other chunks and codecs.
// All else stays as it was written.
func (a *Array) DocumentWith(chunks []int64, codecs []Codec) Object {
	document := a.Document.Clone()
	document.Set(chunkGridField, regularGrid(chunks))
	document.Set(codecsField, codecs)
	return document
}

// DocumentStoredLike is [Array.DocumentWith] for the chunks and codecs of
// another v3 array, spelled as they are there.
func (a *Array) DocumentStoredLike(other *Array) Object {
	document := a.Document.Clone()
	for _, field := range []string{chunkGridField, codecsField} {
		text, _ := other.Document.Get(field)
		document.setRaw(field, text)
	}
	// A list of equal lengths may not cover another shape, as the same regular grid does.
	if other.Rectilinear != nil && other.Chunks != nil && !slices.Equal(a.Shape, other.Shape) {
		document.Set(chunkGridField, regularGrid(other.Chunks))
	}
	return document
}

// The fields of a zarr.json that say how an array is cut up and encoded.
const chunkGridField, codecsField = "chunk_grid", "codecs"
