package meta

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"
)

// An Entry is one node of consolidated metadata, or the reason why its
// metadata is invalid.
type Entry struct {
	Node
	Err error
}

// ParseV2Consolidated parses a .zmetadata into nodes by path. The root is "".
func ParseV2Consolidated(zmetadata []byte) (map[string]Entry, error) {
	document, err := ParseObject(zmetadata)
	if err != nil {
		return nil, err
	}
	// The folders of its arrays hold references, so whoever looked for chunks there would find none.
	if document.Has("record_size") {
		return nil, errors.New(`it has a "record_size", so it describes Kerchunk references and no Zarr store`)
	}
	var version int
	var documents Object
	if err := cmp.Or(
		document.Require("zarr_consolidated_format", &version),
		document.Require(entriesField, &documents),
	); err != nil {
		return nil, err
	}
	if version != 1 {
		return nil, fmt.Errorf(`"zarr_consolidated_format" is %d, want 1`, version)
	}
	entries := map[string]Entry{}
	for key, text := range documents.All() {
		dir, name := path.Split(key)
		zattrs, _ := documents.Get(dir + V2AttributesKey)
		_, isArray := documents.Get(dir + V2ArrayKey)
		var entry Entry
		switch {
		case name == V2ArrayKey:
			entry.Array, entry.Err = ParseV2Array(text, zattrs)
		case name == V2GroupKey && !isArray:
			entry.Group, entry.Err = ParseV2Group(text, zattrs)
		default:
			continue
		}
		entries[strings.Trim(dir, "/")] = entry
	}
	return entries, nil
}

// Consolidated returns the nodes that a v3 group's document lists, by path
// from the group, which itself is "". The map is nil if there is no such list.
func (g *Group) Consolidated() (map[string]Entry, error) {
	if g.Format != 3 || !g.Document.Has(consolidatedField) {
		return nil, nil
	}
	entries := map[string]Entry{"": {Node: Node{Group: g}}}
	if err := g.addConsolidated(entries, ""); err != nil {
		return nil, fmt.Errorf("consolidated metadata: %w", err)
	}
	return entries, nil
}

func (g *Group) addConsolidated(entries map[string]Entry, prefix string) error {
	var field, documents Object
	if err := g.Document.Decode(consolidatedField, &field); err != nil || field.Len() == 0 {
		return err
	}
	if kind := field.Value("kind"); kind != "inline" {
		return fmt.Errorf(`"kind" is %v, want "inline"`, kind)
	}
	if err := field.Require(entriesField, &documents); err != nil {
		return err
	}
	for key, text := range documents.All() {
		key = prefix + strings.Trim(key, "/")
		node, err := ParseV3(text)
		if node.Group != nil {
			err = node.Group.addConsolidated(entries, key+"/")
		}
		entries[key] = Entry{node, err}
	}
	return nil
}
