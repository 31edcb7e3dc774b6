package meta

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/zarr/grid"
)

// ParseV3 parses a zarr.json.
func ParseV3(zarrJSON []byte) (Node, error) {
	document, err := ParseObject(zarrJSON)
	if err != nil {
		return Node{}, err
	}
	var nodeType string
	var attributes Object
	if err := cmp.Or(
		checkFormat(document, 3),
		document.Require("node_type", &nodeType),
		document.Decode("attributes", &attributes),
	); err != nil {
		return Node{}, err
	}
	switch nodeType {
	case "group":
		if err := checkFields(document, consolidatedField); err != nil {
			return Node{}, err
		}
		return Node{Group: &Group{Format: 3, Attributes: attributes, Document: document}}, nil
	case "array":
		a := &Array{Format: 3, Attributes: attributes, Document: document}
		if err := a.parseV3(); err != nil {
			return Node{}, err
		}
		return Node{Array: a}, nil
	}
	return Node{}, fmt.Errorf(`"node_type" is %q, want "array" or "group"`, nodeType)
}

// checkFields refuses unknown fields, unless they say that they can be ignored.
func checkFields(document Object, known ...string) error {
	known = append(known, "zarr_format", "node_type", "attributes")
	for key := range document.All() {
		if slices.Contains(known, key) {
			continue
		}
		if field, ok := document.Value(key).(Object); !ok || field.Value("must_understand") != false {
			return fmt.Errorf(`unknown field %q, which does not say "must_understand": false`, key)
		}
	}
	return nil
}

func (a *Array) parseV3() error {
	var dataType, chunkGrid, keyEncoding, codecs json.RawMessage
	var transformers []json.RawMessage
	err := cmp.Or(
		checkFields(a.Document, "shape", "data_type", "chunk_grid", "chunk_key_encoding",
			"fill_value", "codecs", "dimension_names", "storage_transformers"),
		a.Document.Require("shape", &a.Shape),
		a.Document.Require("data_type", &dataType),
		a.Document.Require("chunk_grid", &chunkGrid),
		a.Document.Require("chunk_key_encoding", &keyEncoding),
		a.Document.Require("codecs", &codecs),
		a.Document.Decode("dimension_names", &a.DimensionNames),
		a.Document.Decode("storage_transformers", &transformers),
	)
	if err != nil {
		return err
	}
	if len(transformers) > 0 {
		return fmt.Errorf("unsupported storage transformer %s", excerpt(transformers[0]))
	}
	if a.DimensionNames != nil && len(a.DimensionNames) != len(a.Shape) {
		return fmt.Errorf(`"dimension_names" has %d names for %d dimensions`, len(a.DimensionNames), len(a.Shape))
	}
	if a.Codecs, err = ParseCodecs(codecs); err != nil {
		return err
	}
	if err := cmp.Or(a.parseChunkGrid(chunkGrid), a.parseKeyEncoding(keyEncoding)); err != nil {
		return err
	}
	a.Type, a.Unsupported = ParseV3Type(dataType)
	if a.Type.Kind == Record && storesBigEndian(a.Codecs) {
		a.parseFill(a.Type.Big())
	} else {
		a.parseFill(a.Type)
	}
	return a.finish()
}

// storesBigEndian finds the byte order that a record's base64 fill value has.
func storesBigEndian(codecs []Codec) bool {
	return slices.ContainsFunc(codecs, func(codec Codec) bool {
		if text, found := codec.Config.Get("codecs"); found {
			inner, err := ParseCodecs(text)
			return err == nil && storesBigEndian(inner)
		}
		return codec.Name == "bytes" && codec.Config.Value("endian") == "big"
	})
}

func (a *Array) parseKeyEncoding(text []byte) error {
	name, config, err := parseExtension(text)
	switch {
	case err != nil:
		return fmt.Errorf("chunk key encoding: %w", err)
	case name == "default":
		a.Keys = grid.Keys{Prefixed: true, Separator: "/"}
	case name == "v2":
		a.Keys = grid.Keys{Separator: "."}
	default:
		return fmt.Errorf("unsupported chunk key encoding %q", name)
	}
	if err := config.Decode("separator", &a.Keys.Separator); err != nil {
		return err
	}
	return checkSeparator(a.Keys.Separator)
}

func (n Node) v3Object() (Object, error) {
	a := n.Array
	if a == nil {
		return objectOf("zarr_format", 3, "node_type", "group", "attributes", n.Group.Attributes), nil
	}
	dataType, err := a.Type.V3()
	if err != nil {
		return Object{}, err
	}
	keyEncoding := "v2"
	if a.Keys.Prefixed {
		keyEncoding = "default"
	}
	document := objectOf("zarr_format", 3, "node_type", "array", "shape", a.Shape, "data_type", dataType,
		chunkGridField, a.chunkGrid(),
		"chunk_key_encoding", extension(keyEncoding, objectOf("separator", a.Keys.Separator)),
		"fill_value", a.Type.FormatScalar(a.Fill, 3), "codecs", a.Codecs, "attributes", a.Attributes)
	if len(a.DimensionNames) > 0 {
		names := make([]any, len(a.DimensionNames))
		for axis, name := range a.DimensionNames {
			if name != "" {
				names[axis] = name
			}
		}
		document.Set("dimension_names", names)
	}
	return document, nil
}
