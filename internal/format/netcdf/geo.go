package netcdf

import (
	"context"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/convention/geo"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A gridMapping is a variable that only holds attributes. Its value is the int 0.
type gridMapping struct {
	name       string
	attributes []attribute
}

func (v *variable) box() grid.Box { return grid.Whole(v.source.Shape()).Shift(v.source.Origin()) }

// followSlice moves the attributes that say where things lie.
func (f *file) followSlice(ctx context.Context) (err error) {
	for _, g := range f.groups {
		node := meta.Node{Group: &meta.Group{Attributes: g.source.Attributes()}}
		if g.attributes, err = g.source.Tree().Sliced(ctx, g.source.Path(), node); err != nil {
			return err
		}
		for _, v := range g.variables {
			if v.attributes, err = v.source.SlicedAttributes(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// georeference spells what GDAL's Zarr driver or GeoZarr say of a map as CF does,
// which is the only way that readers of netCDF look for it.
func (f *file) georeference(ctx context.Context) error {
	for _, g := range f.groups {
		inherits := g.inheritsReference()
		for _, v := range g.variables {
			if v.attributes.Has("grid_mapping") || !inherits && !hasReference(v.attributes) {
				continue
			}
			reference, err := geo.Declared(ctx, g.source.Tree(), v.source.Path, v.source.Array)
			if err != nil {
				return err
			}
			if reference.X >= 0 {
				f.addGridMapping(v, reference)
			}
		}
	}
	return nil
}

func hasReference(attributes meta.Object) bool {
	return slices.ContainsFunc([]string{"_CRS", "proj:code", "proj:wkt2", "proj:projjson", "proj:epsg", "spatial:transform"}, attributes.Has)
}

func (g *group) inheritsReference() bool {
	for above := g.source; above != nil; above = above.Parent() {
		if hasReference(above.Attributes()) {
			return true
		}
	}
	return false
}

func (f *file) addGridMapping(v *variable, reference *geo.Reference) {
	x, y := v.dimensions[reference.X].coordinate, v.dimensions[reference.Y].coordinate
	crs, code, transform := reference.CRS, fmt.Sprint("EPSG:", reference.CRS.EPSG), ""
	var attributes []attribute
	if reference.Transform != nil && (x == nil || y == nil) {
		transform = reference.Transform.GDAL()
		attributes = append(attributes, textAttribute("GeoTransform", transform))
	}
	// CF has no place for a code. GDAL takes one as "srid", but heeds GeoTransform only beside what should be WKT.
	switch {
	case crs.WKT != "":
		attributes = append(attributes, textAttribute("crs_wkt", crs.WKT))
	case crs.EPSG != 0 && transform == "":
		attributes = append(attributes, textAttribute("srid", code))
	case crs.EPSG != 0:
		attributes = append(attributes, textAttribute("spatial_ref", code))
		f.note(v.source.Path, "GDAL finds its CRS only in its .tif, because it has neither coordinates nor WKT")
	}
	if attributes == nil {
		return
	}
	g, key := v.group, fmt.Sprint(crs, transform)
	if g.mappings[key] == "" {
		name := "crs"
		if len(g.mappings) > 0 {
			name = fmt.Sprint("crs", len(g.mappings)+1)
		}
		g.mappings[key] = f.names.invent(name)
		g.added = append(g.added, gridMapping{g.mappings[key], attributes})
	}
	v.setDefault("grid_mapping", g.mappings[key])
	x.setDefault("axis", "X")
	y.setDefault("axis", "Y")
}

// setDefault gives a variable, if there is one, an attribute that it lacks.
func (v *variable) setDefault(name, value string) {
	if v != nil && !v.attributes.Has(name) {
		v.attributes = v.attributes.Clone()
		v.attributes.Set(name, value)
	}
}
