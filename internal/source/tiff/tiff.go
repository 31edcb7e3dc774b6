// Package tiff shows a TIFF as a Zarr group, whose array "0" is the full image and "1", "2" and
// so on its overviews.
//
// The directories of a file are sorted into [image]s: by its OME-XML (ome.go and omeparts.go), or
// else by their shapes (scan.go). The first image is the root, and each other one a group in it. An
// image is then shown in one of two ways.
//
//   - A stack, which OME-XML or ImageJ describes, is an OME-Zarr image (stack.go).
//   - Any other is a raster of pages, bands, rows and columns (raster.go). That of a GeoTIFF has
//     coordinates and a grid mapping (place.go), which may come from files beside it (sidecars.go).
//
// The chunks of an array are the tiles or strips of its pages, each found when it is read (chunks.go).
package tiff

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/format/tiff/ifd"
	"github.com/zarrfs/zarrfs/internal/format/tiff/page"
	"github.com/zarrfs/zarrfs/internal/virtual/hierarchy"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Options say how a file is shown.
type Options struct {
	// Cache is required.
	Cache *cache.Cache
	// TTL is how long an open chunk is read without a check of the file's version.
	TTL time.Duration
	// Log may be nil.
	Log *slog.Logger
	// Name is that of the file, by which OME-XML may refer to it.
	Name string
	// JoinedAlong, unless empty, is the dimension along which the file will be joined with
	// others. The file is then shown so that what is joined has true metadata.
	JoinedAlong string
}

// A file is one version of a TIFF.
type file struct {
	Options
	reader   *ifd.Reader
	info     store.Info
	sidecars sidecars
}

// members makes the nodes of a group, by name.
type members = map[string]func(context.Context) (*hierarchy.Node, error)

// A group is one that has yet to become a node.
type group struct {
	// id tells it from the other groups of the file.
	id         int
	attributes meta.Object
	members    members
	notes      []string
	// cost is the memory that its members hold before they are made.
	cost int64
}

func (g *group) note(format string, args ...any) {
	g.notes = append(g.notes, fmt.Sprintf(format, args...))
}

// contents are the images of a file, of which there is at least one.
type contents struct {
	images []func(context.Context) (*group, error)
	notes  []string
	cost   int64
}

// Read returns the group that a TIFF is. It reads no pixels. If the file has any of its
// [SidecarNames] beside it, it is given as a [hierarchy.Bundle].
func Read(ctx context.Context, stored store.File, options Options) (*hierarchy.Node, error) {
	bundle, isBundle := stored.(*hierarchy.Bundle)
	if !isBundle {
		bundle = &hierarchy.Bundle{File: stored}
	}
	reader, err := ifd.NewReader(ctx, bundle.File, options.Cache)
	if err != nil {
		return nil, err
	}
	f := &file{Options: options, reader: reader, info: stored.Info()}
	first, err := f.pageAt(ctx, reader.First)
	if err != nil {
		return nil, err
	}
	if f.sidecars, err = f.readSidecars(ctx, bundle.Sidecars, first); err != nil {
		return nil, err
	}
	found, err := f.findImages(ctx, first)
	if err != nil {
		return nil, err
	}
	root, err := found.images[0](ctx)
	if err != nil {
		return nil, err
	}
	root.notes, root.cost = append(root.notes, found.notes...), root.cost+found.cost+f.sidecars.cost
	for i, show := range found.images[1:] {
		root.members[fmt.Sprint("image_", i+1)] = func(ctx context.Context) (*hierarchy.Node, error) {
			g, err := show(ctx)
			if err != nil {
				return nil, err
			}
			g.id = i + 1
			return f.groupNode(g)
		}
	}
	if count := len(found.images); count > 1 {
		root.note("the TIFF has %d images: this group is the first, and image_1 and so on are the others", count)
	}
	return f.groupNode(root)
}

func (f *file) findImages(ctx context.Context, first *page.Page) (*contents, error) {
	description, err := descriptionOf(ctx, first)
	if err != nil {
		return nil, err
	}
	// GDAL copies the description of what it gives a place.
	if f.isMap(first) {
		return f.rasters(ctx, eachPageApart)
	}
	switch {
	case isOMEXML(description):
		return f.omeImages(ctx, first, description)
	case isImageJ(description):
		return f.imageJImages(ctx, description)
	case parseShaped(description) != nil:
		return f.rasters(ctx, byDescription)
	}
	return f.rasters(ctx, byShape)
}

func (f *file) pageAt(ctx context.Context, offset int64) (*page.Page, error) {
	d, err := f.reader.Directory(ctx, offset)
	if err != nil {
		return nil, err
	}
	return page.New(ctx, d)
}

func descriptionOf(ctx context.Context, p *page.Page) (string, error) {
	v := p.Directory.Values()
	description := v.Text(ctx, ifd.ImageDescription)
	return description, v.Err
}

func (f *file) groupNode(g *group) (*hierarchy.Node, error) {
	node, err := hierarchy.NewGroup(g.attributes, f.info.ModTime, g.members)
	if err != nil {
		return nil, err
	}
	node.Cost += g.cost
	node.Description.Notes = g.notes
	return node, nil
}
