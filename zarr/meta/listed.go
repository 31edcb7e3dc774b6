package meta

import (
	"path"
	"strings"
)

// A ListedEdit returns what replaces a node of consolidated metadata, and whether that
// differs. The node is written as its [Node.ParsedDocuments].
type ListedEdit func(at string, node Node) (_ Node, changed bool, _ error)

// EditListed calls edit for each valid node that the document under a group's
// [ConsolidatedKey] lists, and whose path from the group satisfies wanted. That must hold
// for the groups above such a node too. Only v2 lists the group itself, as "". Whatever
// is not edited stays as it was written.
func EditListed(document Object, format int, wanted func(at string) bool, edit ListedEdit) (_ Object, changed bool, _ error) {
	if format == 2 {
		return editListedV2(document, wanted, edit)
	}
	return editListedV3(document, "", wanted, edit)
}

func editListedV2(document Object, wanted func(string) bool, edit ListedEdit) (_ Object, changed bool, _ error) {
	listed, _ := document.Value(entriesField).(Object)
	edited := listed.Clone()
	for key, text := range listed.All() {
		dir, name := path.Split(key)
		at := strings.Trim(dir, "/")
		if name != V2ArrayKey && name != V2GroupKey || !wanted(at) {
			continue
		}
		documents := map[string][]byte{name: text}
		if attributes, found := listed.Get(dir + V2AttributesKey); found {
			documents[V2AttributesKey] = attributes
		}
		node, invalid := ParseDocuments(documents)
		if invalid != nil {
			continue
		}
		node, differs, err := edit(at, node)
		if err != nil {
			return document, false, err
		}
		if differs {
			replacements := node.ParsedDocuments()
			edited.Set(key, replacements[name])
			edited.Set(dir+V2AttributesKey, replacements[V2AttributesKey])
			changed = true
		}
	}
	if changed {
		document = document.Clone()
		document.Set(entriesField, edited)
	}
	return document, changed, nil
}

func editListedV3(document Object, prefix string, wanted func(string) bool, edit ListedEdit) (_ Object, changed bool, _ error) {
	holder, _ := document.Value(consolidatedField).(Object)
	entries, _ := holder.Value(entriesField).(Object)
	for name, text := range entries.All() {
		at := prefix + strings.Trim(name, "/")
		if !wanted(at) {
			continue
		}
		node, invalid := ParseV3(text)
		if invalid != nil {
			continue
		}
		node, differs, err := edit(at, node)
		if err != nil {
			return document, false, err
		}
		entry, differsBelow, err := editListedV3(node.ParsedDocuments()[V3Key], at+"/", wanted, edit)
		if err != nil {
			return document, false, err
		}
		if differs || differsBelow {
			entries.Set(name, entry)
			changed = true
		}
	}
	if changed {
		holder.Set(entriesField, entries)
		document = document.Clone()
		document.Set(consolidatedField, holder)
	}
	return document, changed, nil
}
