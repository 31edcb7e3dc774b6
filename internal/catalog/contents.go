package catalog

// This file knows what a group must contain, or may, from its metadata alone. That is
// all there is to go by on a server without listings.

import (
	"maps"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// The folder in which bioformats2raw describes its images, and the file there that
// is no Zarr metadata.
const (
	OMEFolder = "OME"
	OMEXML    = "METADATA.ome.xml"
)

// OptionalOMEMembers returns the children that OME-Zarr and its writers put in a
// group without naming them in its metadata.
func OptionalOMEMembers() []string { return []string{OMEFolder, "labels", "tables"} }

// Contents are what the metadata documents of a directory say is in it.
type Contents struct {
	meta.Node
	Convention Convention
	// Consolidated has the nodes in its consolidated metadata by key, or is nil.
	Consolidated map[string]meta.Entry
	// Below has the sorted keys of all directories that the metadata names below it.
	Below []string
}

// ContentsOf takes what it can from a directory's documents, given by key. Those that
// are damaged add nothing here, and are reported by whoever reads them as Zarr.
func ContentsOf(documents map[string][]byte) Contents {
	var c Contents
	c.Node, _ = meta.ParseDocuments(documents)
	if c.Array != nil {
		return c
	}
	if c.Group != nil {
		c.Convention = conventionOf(c.Group.Attributes)
	}
	if _, isV3 := documents[meta.V3Key]; !isV3 {
		c.Consolidated, _ = meta.ParseV2Consolidated(documents[meta.V2ConsolidatedKey])
	} else if c.Group != nil {
		c.Consolidated, _ = c.Group.Consolidated()
	}
	c.Below = withAncestors(slices.AppendSeq(slices.Clone(c.Convention.named), maps.Keys(c.Consolidated)))
	return c
}

// withAncestors returns the valid keys and the directories on the way to them, sorted.
func withAncestors(keys []string) []string {
	var all []string
	for _, key := range keys {
		for key = strings.Trim(key, "/"); store.ValidKey(key); key = Parent(key) {
			all = append(all, key)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// annDataMembers are the children that each kind of AnnData group may have, by
// its "encoding-type". The tables of OME-Zarr are stored in that format.
var annDataMembers = map[string][]string{
	"anndata":               {"X", "layers", "obs", "obsm", "obsp", "raw", "uns", "var", "varm", "varp"},
	"raw":                   {"X", "var", "varm"},
	"categorical":           {"categories", "codes"},
	"csr_matrix":            {"data", "indices", "indptr"},
	"csc_matrix":            {"data", "indices", "indptr"},
	"nullable-integer":      {"mask", "values"},
	"nullable-boolean":      {"mask", "values"},
	"nullable-string-array": {"mask", "values"},
}

// A Convention is what a group's attributes say about its children.
type Convention struct {
	// IsOME is set for an image, a plate, a well and the top of bioformats2raw's layout.
	IsOME bool
	// named are the keys of the members. Any of them may be absent.
	named []string
	// TableParts are the children that the group may have as a part of a table.
	TableParts []string
	// NumbersImages is set where images are numbered from 0, as bioformats2raw does.
	NumbersImages bool
	// Series, in the OME group, are the keys of the images from the group above, and
	// of the directories on the way to them.
	Series []string
}

// Names reports whether the child is a member, or on the way to one.
func (c Convention) Names(child string) bool {
	return slices.ContainsFunc(c.named, func(key string) bool { return key == child || strings.HasPrefix(key, child+"/") })
}

func conventionOf(attributes meta.Object) Convention {
	var c Convention
	c.addOME(attributes)
	var inner meta.Object
	if attributes.Decode("ome", &inner) == nil {
		c.addOME(inner) // since OME-Zarr 0.5
	}
	encoding, _ := attributes.Value("encoding-type").(string)
	c.TableParts = annDataMembers[encoding]
	if index, ok := attributes.Value("_index").(string); ok && encoding == "dataframe" {
		c.TableParts = append(stringsAt(attributes, "column-order"), index)
	}
	return c
}

func (c *Convention) addOME(attributes meta.Object) {
	type paths []struct{ Path string }
	var multiscales []struct{ Datasets paths }
	var plate struct{ Wells paths }
	var well struct{ Images paths }
	for key, target := range map[string]any{"multiscales": &multiscales, "plate": &plate, "well": &well} {
		_ = attributes.Decode(key, target) // another convention may use the same name
	}
	lists := []paths{plate.Wells, well.Images}
	for _, scale := range multiscales {
		lists = append(lists, scale.Datasets)
	}
	for _, list := range lists {
		c.IsOME = c.IsOME || list != nil
		for _, item := range list {
			c.named = append(c.named, item.Path)
		}
	}
	if attributes.Has("bioformats2raw.layout") {
		c.IsOME, c.NumbersImages = true, true
	}
	c.named = slices.Concat(c.named, stringsAt(attributes, "labels"), stringsAt(attributes, "tables"))
	c.Series = withAncestors(append(c.Series, stringsAt(attributes, "series")...))
}

// stringsAt returns the attribute if it is a list of strings.
func stringsAt(attributes meta.Object, key string) []string {
	var list []string
	if attributes.Decode(key, &list) != nil {
		return nil
	}
	return list
}
