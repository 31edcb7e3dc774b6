package tiff_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/format/tiff/ifd"
	"github.com/zarrfs/zarrfs/internal/source/tiff"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/virtual/hierarchy"
	"github.com/zarrfs/zarrfs/store"
)

func openWithAux(t *testing.T, own fields, aux string) *hierarchy.Node {
	bundle := &hierarchy.Bundle{
		File:     store.Bytes(build(directory{"abcd", own}), time.Time{}),
		Sidecars: map[string]store.File{"a.tif.aux.xml": store.Bytes([]byte("<PAMDataset>"+aux+"</PAMDataset>"), time.Time{})},
	}
	return testenv.Must(openFile(t, bundle, tiff.Options{Name: "a.tif"}))
}

func scaledBy(scale string) string {
	return `<GDALMetadata><Item name="SCALE" sample="0" role="scale">` + scale + `</Item></GDALMetadata>`
}

func TestWhichScaleCounts(t *testing.T) {
	for _, c := range []struct {
		revision         uint32
		heights          float64
		field, aux, want string
	}{
		{1, 0, "2.5", "", "2.5"},
		{1, 0, "2.5", "4.5", "4.5"},
		{1, 3.5, "", "", "3.5"},
		{1, 3.5, "2.5", "", "3.5"},
		{1, 3.5, "2.5", "4.5", "4.5"},
		{1, 3.5, "", "1", "<nil>"},
		{0, 3.5, "", "", "3.5"},
		{0, 3.5, "2.5", "", "2.5"},
	} {
		own := placedAt(10)
		own[ifd.ModelPixelScale] = []float64{2, 2, c.heights}
		own[ifd.GeoKeyDirectory] = []uint32{1, 1, c.revision, 3, 1024, 0, 1, 2, 2048, 0, 1, 4326, 4096, 0, 1, 5773}
		if c.field != "" {
			own[ifd.GDALMetadata] = scaledBy(c.field)
		}
		root := openWithAux(t, own, `<PAMRasterBand band="1"><Scale>`+c.aux+`</Scale></PAMRasterBand>`)
		if got := fmt.Sprint(member(t, root, "0").Array.Metadata.Attributes.Value("scale_factor")); got != c.want {
			t.Errorf("%+v: the scale is %s", c, got)
		}
	}
}

func TestControlPointsInAnAuxReplaceTheTransformAndTheCRS(t *testing.T) {
	for projection, want := range map[string]any{"": nil, "EPSG:3035": "EPSG:3035"} {
		root := openWithAux(t, placedAt(10), `<GCPList Projection="`+projection+`"><GCP Pixel="0" Line="0" X="1" Y="2"/></GCPList>`)
		wantNote(t, root, "only control points")
		mapping := member(t, root, "spatial_ref").Array.Metadata.Attributes
		if mapping.Has("GeoTransform") || mapping.Value("spatial_ref") != want {
			t.Errorf("with the projection %q, the grid mapping is %s", projection, mapping.JSON())
		}
	}
}
