package remote

import (
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

const (
	omeFolder = "OME"
	omeXML    = "METADATA.ome.xml"
)

// annexes are the children that OME-Zarr and its writers put in a group without
// naming them in its metadata.
var annexes = []string{omeFolder, "labels", "tables"}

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

// A convention is what a group's attributes say about its children.
type convention struct {
	// isOME is set for an image, a plate, a well and the top of bioformats2raw's layout.
	isOME bool
	// named are the keys of the members. Any of them may be absent.
	named []string
	// tableParts are the children that the group may have as a part of a table.
	tableParts []string
	// numbersImages is set where images are numbered from 0, as bioformats2raw does.
	numbersImages bool
	// series, in the OME group, are the keys of the images from the group above.
	series []string
}

// names reports whether the child is a member, or on the way to one.
func (c convention) names(child string) bool {
	return slices.ContainsFunc(c.named, func(key string) bool { return key == child || strings.HasPrefix(key, child+"/") })
}

func conventionOf(attributes meta.Object) convention {
	var c convention
	c.addOME(attributes)
	var inner meta.Object
	if attributes.Decode("ome", &inner) == nil {
		c.addOME(inner) // since OME-Zarr 0.5
	}
	encoding, _ := attributes.Value("encoding-type").(string)
	c.tableParts = annDataMembers[encoding]
	if index, ok := attributes.Value("_index").(string); ok && encoding == "dataframe" {
		c.tableParts = append(stringsAt(attributes, "column-order"), index)
	}
	return c
}

func (c *convention) addOME(attributes meta.Object) {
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
		c.isOME = c.isOME || list != nil
		for _, item := range list {
			c.named = append(c.named, item.Path)
		}
	}
	if attributes.Has("bioformats2raw.layout") {
		c.isOME, c.numbersImages = true, true
	}
	c.named = slices.Concat(c.named, stringsAt(attributes, "labels"), stringsAt(attributes, "tables"))
	c.series = append(c.series, stringsAt(attributes, "series")...)
}

// stringsAt returns the attribute if it is a list of strings.
func stringsAt(attributes meta.Object, key string) []string {
	var list []string
	if attributes.Decode(key, &list) != nil {
		return nil
	}
	return list
}
