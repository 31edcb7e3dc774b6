package meta

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/zarr/grid"
)

// ParseV2Group parses a .zgroup and its .zattrs, which is nil if absent.
func ParseV2Group(zgroup, zattrs []byte) (*Group, error) {
	document, attributes, err := parseV2Documents(zgroup, zattrs)
	if err != nil {
		return nil, err
	}
	return &Group{Format: 2, Attributes: attributes, Document: document}, nil
}

// ParseV2Array parses a .zarray and its .zattrs, which is nil if absent.
func ParseV2Array(zarray, zattrs []byte) (*Array, error) {
	document, attributes, err := parseV2Documents(zarray, zattrs)
	if err != nil {
		return nil, err
	}
	a := &Array{Format: 2, Keys: grid.Keys{Separator: "."}, Attributes: attributes, Document: document}
	var dtype json.RawMessage
	if err := cmp.Or(
		document.Require("shape", &a.Shape),
		document.Require("chunks", &a.Chunks),
		document.Require("dtype", &dtype),
		document.Decode("dimension_separator", &a.Keys.Separator),
	); err != nil {
		return nil, err
	}
	if err := cmp.Or(checkSeparator(a.Keys.Separator), a.parseV2Codecs()); err != nil {
		return nil, err
	}
	a.Type, a.Unsupported = ParseV2Type(dtype)
	if a.Type.Spelling == "|O" {
		a.Type, a.Unsupported = a.objectType()
	}
	a.parseFill(a.Type)
	a.adoptNetCDFSpellings()
	if err := a.finish(); err != nil {
		return nil, err
	}
	return a, nil
}

func parseV2Documents(text, zattrs []byte) (document, attributes Object, err error) {
	if document, err = ParseObject(text); err != nil {
		return document, attributes, err
	}
	if zattrs != nil {
		if attributes, err = ParseObject(zattrs); err != nil {
			return document, attributes, fmt.Errorf("%s: %w", V2AttributesKey, err)
		}
	}
	return document, attributes, checkFormat(document, 2)
}

func (a *Array) parseV2Codecs() error {
	order := "C"
	var entries []json.RawMessage
	if err := cmp.Or(a.Document.Decode("order", &order), a.Document.Decode("filters", &entries)); err != nil {
		return err
	}
	if order == "F" {
		a.Codecs = append(a.Codecs, FortranOrder(len(a.Shape)))
	} else if order != "C" {
		return fmt.Errorf(`"order" is %q, want "C" or "F"`, order)
	}
	if a.Document.Has("compressor") {
		compressor, _ := a.Document.Get("compressor")
		entries = append(entries, compressor)
	} else {
		a.NoCompressor = len(entries) > 0
	}
	for _, text := range entries {
		var entry Object
		err := unmarshalValid(text, &entry)
		codec, idErr := parseV2Codec(entry)
		if err := cmp.Or(err, idErr); err != nil {
			return fmt.Errorf("filter or compressor: %w", err)
		}
		a.Codecs = append(a.Codecs, codec)
	}
	return nil
}

// objectType finds out from the first filter what a "|O" array holds.
func (a *Array) objectType() (DataType, error) {
	_, filters, compressor := a.v2Codecs()
	if compressor != nil {
		filters = append(slices.Clip(filters), *compressor)
	}
	switch {
	case len(filters) == 0:
		return unknownType("|O", errors.New("no filter says what the objects are"))
	case slices.Contains([]string{"vlen-utf8", "json2", "fill_hdf_strings"}, filters[0].Name):
		return DataType{Kind: VarText}, nil
	case filters[0].Name == "vlen-bytes":
		return DataType{Kind: VarBytes}, nil
	}
	return unknownType("|O", fmt.Errorf("the objects are encoded by %q", filters[0].Name))
}

// v2Codecs splits a v2 array's Codecs into its "order", "filters" and
// "compressor", which is nil if there is none.
func (a *Array) v2Codecs() (order string, filters []Codec, compressor *Codec) {
	order, filters = "C", a.Codecs
	if fortran := FortranOrder(len(a.Shape)); len(filters) > 0 &&
		filters[0].Name == fortran.Name && filters[0].Config.Equal(fortran.Config) {
		order, filters = "F", filters[1:]
	}
	if last := len(filters) - 1; last >= 0 && !a.NoCompressor {
		return order, filters[:last], &filters[last]
	}
	return order, filters, nil
}

func (n Node) v2Objects() (map[string]Object, error) {
	a := n.Array
	if a == nil {
		return map[string]Object{V2GroupKey: objectOf("zarr_format", 2), V2AttributesKey: n.Group.Attributes}, nil
	}
	if a.Keys.Prefixed {
		return nil, errors.New(`chunk keys that start with "c" exist only in Zarr v3`)
	}
	if a.IsRectilinear() {
		return nil, errors.New("a rectilinear chunk grid exists only in Zarr v3")
	}
	order, filters, compressor := a.v2Codecs()
	if compressor != nil && a.Type.Variable() && len(filters) == 0 {
		filters, compressor = []Codec{*compressor}, nil // readers look for the object codec among the filters
	}
	document := objectOf("zarr_format", 2, "shape", a.Shape, "chunks", a.Chunks, "dtype", a.Type.V2(),
		"fill_value", nil, "order", order, "filters", nil, "compressor", nil, "dimension_separator", a.Keys.Separator)
	if !a.NullFill {
		document.Set("fill_value", a.Type.FormatScalar(a.Fill, 2))
	}
	if len(filters) > 0 {
		entries := make([]Object, len(filters))
		for i, filter := range filters {
			entries[i] = filter.v2()
		}
		document.Set("filters", entries)
	}
	if compressor != nil {
		document.Set("compressor", compressor.v2())
	}
	attributes := a.Attributes.Clone()
	if a.DimensionNames != nil && len(a.DimensionNames) == len(a.Shape) && !slices.Contains(a.DimensionNames, "") {
		attributes.Set(dimensionsAttribute, a.DimensionNames)
	}
	return map[string]Object{V2ArrayKey: document, V2AttributesKey: attributes}, nil
}
