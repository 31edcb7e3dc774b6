package meta

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// This file writes and edits consolidated metadata. In both formats that is an
// object with the field "metadata": the whole of a v2 .zmetadata, and the field
// consolidatedField of a v3 group's zarr.json.

const (
	consolidatedField = "consolidated_metadata"
	entriesField      = "metadata"
)

// A Listing is the content of consolidated metadata: the documents of each node
// by their keys, under the node's path from the group. The group itself is "".
type Listing map[string]map[string]Object

// Add lists a node, encoded in its format.
func (l Listing) Add(at string, node Node) error {
	documents, err := node.objects()
	if err != nil {
		return fmt.Errorf("%s: %w", at, err)
	}
	l[at] = documents
	return nil
}

// Consolidate encodes nodes, given by path, as one document, and returns it
// with its key. The root, "", must be a group, and its Format decides: for v2
// the result is a .zmetadata, and for v3 it is the root's whole zarr.json.
func Consolidate(nodes map[string]Node) (key string, document []byte, err error) {
	root := nodes[""]
	if root.Group == nil {
		return "", nil, errors.New("consolidated metadata needs a group at the root")
	}
	format, listing := root.Format(), Listing{}
	for _, at := range sortedPaths(nodes) {
		if nodes[at].Format() != format {
			return "", nil, fmt.Errorf("%s: a v%d group cannot list a v%d node", at, format, nodes[at].Format())
		}
		if err := listing.Add(at, nodes[at]); err != nil {
			return "", nil, err
		}
	}
	return ConsolidatedKey(format), EncodeDocument(listing.Document(format), format), nil
}

// Document returns the document that belongs under [ConsolidatedKey]. For v3 that
// is the listed zarr.json of the group itself, with the other nodes inside it.
func (l Listing) Document(format int) Object {
	if format == 2 {
		return objectOf(entriesField, l.entries(), "zarr_consolidated_format", 1)
	}
	document := l[""][V3Key].Clone()
	document.Delete(consolidatedField)
	document.Set(consolidatedField, inline(l.entries()))
	return document
}

// entries returns the value of entriesField.
func (l Listing) entries() Object {
	var entries Object
	for _, at := range sortedPaths(l) {
		for _, key := range slices.Sorted(maps.Keys(l[at])) {
			document := l[at][key]
			switch {
			case key != V3Key:
				entries.Set(path.Join(at, key), document)
			case at == "":
			case document.Value("node_type") == "group":
				// The list is flat, so zarr-python wants an empty one in each group.
				document = document.Clone()
				document.Set(consolidatedField, inline(Object{}))
				entries.Set(at, document)
			default:
				entries.Set(at, document)
			}
		}
	}
	return entries
}

// sortedPaths keeps the children of a group next to each other, as zarr-python expects.
func sortedPaths[T any](byPath map[string]T) []string {
	return slices.SortedFunc(maps.Keys(byPath), func(a, b string) int {
		return cmp.Or(cmp.Compare(strings.Count(a, "/"), strings.Count(b, "/")), cmp.Compare(a, b))
	})
}

func inline(entries Object) Object {
	return objectOf("kind", "inline", "must_understand", false, entriesField, entries)
}

// AddConsolidated adds nodes, given by path, to the document under a group's
// [ConsolidatedKey]. An array replaces what is listed at its path; a group does
// not. Nodes of the other format are left out. It reports false for a v3 group
// that has no consolidated metadata, which stays without.
func AddConsolidated(document Object, format int, nodes map[string]Node) (_ Object, changed bool, _ error) {
	holder := document.Clone()
	if format == 3 {
		if !document.Has(consolidatedField) {
			return document, false, nil
		}
		if err := document.Decode(consolidatedField, &holder); err != nil {
			return document, false, err
		}
	}
	var listed Object
	if err := holder.Require(entriesField, &listed); err != nil {
		return document, false, err
	}
	entries := maps.Collect(listed.All())
	for at, node := range nodes {
		if node.Format() != format {
			continue
		}
		added := Listing{}
		if err := added.Add(at, node); err != nil {
			return document, false, err
		}
		for name, text := range added.entries().All() {
			if node.Array != nil || entries[name] == nil {
				entries[name] = text
			}
		}
	}
	var sorted Object
	for _, name := range sortedPaths(entries) {
		sorted.setRaw(name, entries[name])
	}
	holder.Set(entriesField, sorted)
	if format == 2 {
		return holder, true, nil
	}
	document = document.Clone()
	document.Set(consolidatedField, holder)
	return document, true, nil
}

// EditConsolidated calls edit for each valid array that the zarr.json of a v3
// group lists, with its path from the group. An Object that is not empty replaces
// the array's entry. Whatever is not understood stays as it was written.
func EditConsolidated(document Object, edit func(at string, array *Array) (Object, error)) (_ Object, changed bool, _ error) {
	return editConsolidated(document, "", edit)
}

func editConsolidated(document Object, prefix string, edit func(string, *Array) (Object, error)) (_ Object, changed bool, _ error) {
	holder, _ := document.Value(consolidatedField).(Object)
	entries, _ := holder.Value(entriesField).(Object)
	for name, text := range entries.All() {
		var edited Object
		var differs bool
		var err error
		node, _ := ParseV3(text)
		switch {
		case node.Group != nil:
			edited, differs, err = editConsolidated(node.Group.Document, prefix+name+"/", edit)
		case node.Array != nil:
			edited, err = edit(prefix+name, node.Array)
			differs = edited.Len() > 0
		}
		if err != nil {
			return document, false, err
		}
		if differs {
			entries.Set(name, edited)
			changed = true
		}
	}
	if !changed {
		return document, false, nil
	}
	holder.Set(entriesField, entries)
	document = document.Clone()
	document.Set(consolidatedField, holder)
	return document, true, nil
}

// WithoutConsolidated returns the zarr.json of a v3 group without its
// consolidated metadata, and whether it had any.
func WithoutConsolidated(document Object) (_ Object, changed bool) {
	changed = document.Has(consolidatedField)
	document = document.Clone()
	document.Delete(consolidatedField)
	return document, changed
}
