package tiff

import (
	"cmp"
	"context"

	"github.com/zarrfs/zarrfs/internal/convention/translate"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/internal/virtual/hierarchy"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// An axis is one that comes before the rows and columns of an array.
type axis struct {
	name string
	// planes is how many it counts, and stride how far apart their numbers are.
	planes, stride int64
	// hasSamples gives it an index for each sample of each plane. One axis must, unless a pixel
	// has one sample.
	hasSamples bool
}

func planesOf(axes []axis) int64 {
	planes := int64(1)
	for _, a := range axes {
		planes = grid.Product(planes, a.planes)
	}
	return planes
}

// An array is a layer with its planes laid out along axes.
type array struct {
	*layer
	axes           []axis
	rowsAndColumns []string
	attributes     meta.Object
	// fill is what a sparse file leaves out. Nil means zero.
	fill []byte
	// unsupported, unless empty, names why it cannot be read although its pages can.
	unsupported string
}

func (a array) metadata() *meta.Array {
	p, chunk := a.first, a.first.ChunkShape()
	m := meta.Array{Type: p.Type(), Fill: a.fill, Attributes: a.attributes}
	add := func(name string, length, chunkLength int64) {
		m.DimensionNames, m.Shape, m.Chunks = append(m.DimensionNames, name), append(m.Shape, length), append(m.Chunks, chunkLength)
	}
	for _, axis := range a.axes {
		if axis.hasSamples {
			add(axis.name, grid.Product(axis.planes, p.Samples), chunk[0])
		} else {
			add(axis.name, axis.planes, 1)
		}
	}
	add(a.rowsAndColumns[0], p.Height, chunk[1])
	add(a.rowsAndColumns[1], p.Width, chunk[2])
	return completed(m)
}

// completed returns metadata as that of a Zarr v3 array whose chunks are its plain values.
func completed(m meta.Array) *meta.Array {
	m.Format, m.Keys, m.Codecs = 3, grid.Keys{Prefixed: true, Separator: "/"}, translate.Serializer(m.Type.Little(), 3)
	if m.Fill == nil {
		m.Fill = make([]byte, m.Type.Size)
	}
	return &m
}

func (f *file) addArray(g *group, a array) {
	g.members[a.name] = func(context.Context) (*hierarchy.Node, error) {
		metadata := a.metadata()
		if feature := cmp.Or(a.unsupported, a.first.Unsupported); feature != "" {
			return hierarchy.NewUnsupported(*metadata, feature, f.info.ModTime)
		}
		if err := metadata.CheckShape(); err != nil {
			return nil, err
		}
		chunks := &chunks{file: f, array: a}
		values, err := engine.OpenDecoded(metadata, chunks, chunks, f.engineOptions())
		if err != nil {
			return nil, err
		}
		return f.arrayNode(g, a.name, values)
	}
}

// engineOptions are for values that belong to one version of the file, and so never change.
func (f *file) engineOptions() engine.Options {
	return engine.Options{Cache: f.Cache, TTL: engine.Forever, Log: f.Log}
}

func (f *file) arrayNode(g *group, name string, values *engine.Array) (*hierarchy.Node, error) {
	shown, err := virtual.NewArray(virtual.Spec{
		Metadata: values.Metadata(), Values: values, ID: virtual.Digest(f.info.Version, f.JoinedAlong, g.id, name),
		ModTime: f.info.ModTime, Cache: f.Cache, TTL: f.TTL,
	})
	if err != nil {
		return nil, err
	}
	return &hierarchy.Node{Array: shown}, nil
}
