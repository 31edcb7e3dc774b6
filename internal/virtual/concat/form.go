package concat

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/convention/geo"
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// NoAxis stands for the joined axis of an array that lacks it.
const NoAxis = -1

// A Form is what an array's metadata says about its values, but for its length along the
// joined axis. Most pieces of an array have the same form, and so thousands take little memory.
type Form struct {
	// Array has the innermost chunks with their codecs, a length of 0 along Axis, and only
	// the attributes that give numbers their meaning.
	*meta.Array
	Axis int
	// ID is the same for equal forms, in every process.
	ID string
	// storage is the same for forms whose stored chunks are read alike, and empty if
	// chunks cannot be taken out of their shards, or differ in shape.
	storage string
	// inherits says that the units are those of the coordinate which it bounds.
	inherits bool
	// own is the form without what it inherits, if that is another.
	own *Form
}

// Own returns the form that the array has without the attributes of a coordinate.
func (f *Form) Own() *Form { return cmp.Or(f.own, f) }

// HasChunkFiles reports whether each of the form's chunks is stored as a run of bytes.
func (f *Form) HasChunkFiles() bool { return f.storage != "" }

// Forms makes forms, and gives the same one for arrays that are alike. The zero Forms is
// ready for use, and is safe for concurrent use.
type Forms struct{ byID sync.Map }

// The attributes that say what a time is. A coordinate's count for its bounds too.
var timeKeys = []string{"units", "calendar"}

// The attributes that unpack each band of a raster on its own.
var bandKeys = []string{geo.BandScalesKey, geo.BandOffsetsKey}

// Of returns the form of an array. If that holds the bounds of a coordinate, bounded has the
// coordinate's attributes.
func (f *Forms) Of(array *meta.Array, axis int, bounded meta.Object) (*Form, error) {
	own := *array
	own.Shape, own.DimensionNames, own.Attributes = slices.Clone(array.Shape), dimensionNames(array), meta.Object{}
	if axis != NoAxis {
		own.Shape[axis] = 0
	}
	layout, inseparable := shards.LayoutOf(array)
	if layout != nil {
		own.Chunks, own.Codecs = layout.ChunkShape, layout.Codecs
	}
	form := &Form{Axis: axis, inherits: !array.Attributes.Has("units") && bounded.Has("units")}
	if own.IsRectilinear() {
		own.Chunks = array.Grid().Typical()
	} else if inseparable == nil {
		form.storage = fmt.Sprintf("%d %v %s %x %t %s", own.Format, own.Chunks, own.Type.V2(), own.Fill, own.NullFill, meta.Marshal(own.Codecs))
	}
	for _, key := range slices.Concat(timeKeys, validKeys, bandKeys, cf.MeaningKeys()) {
		value, found := array.Attributes.Get(key)
		if !found && slices.Contains(timeKeys, key) {
			value, found = bounded.Get(key)
		}
		if found {
			own.Attributes.Set(key, value)
		}
	}
	documents, err := meta.Node{Array: &own}.Documents()
	if err != nil {
		return nil, err
	}
	form.ID = virtual.Digest(fmt.Sprintf("%s", documents), axis, form.inherits, array.Attributes.Has("calendar"), form.storage)
	if known, found := f.byID.Load(form.ID); found {
		return known.(*Form), nil
	}
	// Parsed anew, it no longer keeps the whole text of the array's metadata alive.
	node, err := meta.ParseDocuments(documents)
	if err != nil {
		return nil, err
	}
	if bounded.Len() > 0 {
		if form.own, err = f.Of(array, axis, meta.Object{}); err != nil {
			return nil, err
		}
	}
	form.Array = node.Array
	form.DimensionNames = own.DimensionNames
	known, _ := f.byID.LoadOrStore(form.ID, form)
	return known.(*Form), nil
}

// dimensionNames is nil for an array that names none of its dimensions.
func dimensionNames(array *meta.Array) []string {
	names := cf.Dimensions(array)
	if len(names) != len(array.Shape) || !slices.ContainsFunc(names, func(name string) bool { return name != "" }) {
		return array.DimensionNames
	}
	return names
}
