package joined

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/convention/translate"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/internal/virtual/concat"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// minCoordinateChunk spares readers a file for each store, where those have few steps each.
const minCoordinateChunk = 1024

func (v *variable) piece() concat.Piece {
	return concat.Piece{Form: v.form, Length: v.length, Source: v}
}

// newArray joins the variables at path, or takes them once.
func (h *hierarchy) newArray(ctx context.Context, path string) (*virtual.Array, error) {
	variables := make([]*variable, len(h.members))
	for i, m := range h.members {
		variables[i] = m.variables[path]
	}
	first := variables[0]
	array, err := first.current(ctx)
	if err != nil {
		return nil, first.Errorf("%w", err)
	}
	attributes := array.node.Attributes().Clone()
	attributes.Delete(PartKey)
	hasAxis := slices.ContainsFunc(variables, func(v *variable) bool { return v.form.Axis != concat.NoAxis })
	if hasAxis || h.isNewAxis && (first.role == data || first == h.members[0].coordinate) {
		return h.joinedArray(variables, attributes)
	}
	disagreement, err := compareWatched(ctx, variables)
	switch {
	case err != nil:
		return nil, err
	case disagreement == nil:
		return h.sharedArray(variables, attributes)
	case first.role == auxiliary && (h.isNewAxis || len(first.form.Shape) == 0):
		return h.joinedArray(variables, attributes) // as the start of each forecast
	}
	return nil, disagreement
}

func (h *hierarchy) joinedArray(variables []*variable, attributes meta.Object) (*virtual.Array, error) {
	first, pieces := variables[0], make([]concat.Piece, len(variables))
	for i, v := range variables {
		pieces[i] = v.piece()
		if v.form.Axis == concat.NoAxis && !h.isNewAxis {
			pieces[i].Length = h.members[i].lengthBeside(v.path)
		}
	}
	plan := concat.Plan{Dimension: h.dataset.Dimension, Attributes: attributes, Arrangement: h.arrangement}
	if first == h.members[0].coordinate || first.role != data && len(first.form.Shape) == 0 {
		plan.MinChunk = minCoordinateChunk
	}
	joined, err := concat.Join(pieces, plan, h.dataset.arrayOptions)
	if err != nil {
		return nil, err
	}
	if !joined.LinesUp {
		return h.show(first, joined.Array, nil)
	}
	return h.show(first, joined.Array, func(ctx context.Context, index []int64) (store.File, error) {
		piece, inPiece := joined.Locate(index)
		return variables[piece].storedChunk(ctx, inPiece)
	})
}

// lengthBeside returns the length of the joined dimension in the group of the array at path, or
// else anywhere in the member.
func (m *member) lengthBeside(path string) (length int64) {
	for _, other := range m.paths() {
		if v := m.variables[other]; v.form.Axis != concat.NoAxis {
			length = v.length
			if catalog.Parent(other) == catalog.Parent(path) {
				break
			}
		}
	}
	return length
}

// show returns values as an array of the hierarchy. If stored is not nil, it gives their
// chunks as they are stored, with the codecs of the first variable.
func (h *hierarchy) show(first *variable, values *engine.Array, stored func(context.Context, []int64) (store.File, error)) (*virtual.Array, error) {
	source := values.Metadata()
	shown, err := translate.Array(source, h.format)
	if err != nil {
		return nil, first.Errorf("%w", err)
	}
	spec := virtual.Spec{
		Metadata: shown, Values: values, MadeFrom: cmp.Or(first.madeFrom, first.form.Array), Imported: first.imported,
		ModTime: h.chunkTime, DocumentTime: h.documentTime, Cache: h.dataset.Cache, TTL: h.dataset.TTL,
	}
	if source.Format == h.format {
		shown.Keys = source.Keys
	}
	if stored != nil && source.Format == h.format {
		shown.Type, shown.Codecs, shown.NoCompressor = source.Type, source.Codecs, source.NoCompressor
		spec.Stored, spec.MadeFrom = stored, first.madeFrom
	}
	// The chunks keep their versions while the array only grows.
	meaning := meta.Marshal([]any{shown.Chunks, shown.Type.V2(), shown.Attributes.Value("units"), shown.Fill})
	spec.ID = virtual.Digest(h.arrangement, first.path, meaning)
	array, err := virtual.NewArray(spec)
	if err != nil {
		return nil, first.Errorf("%w", err)
	}
	return array, nil
}

// addLabels gives a new axis the names of the stores as its coordinate.
func (h *hierarchy) addLabels() error {
	d := h.dataset
	if !store.ValidName(d.Dimension) || meta.IsDocument(d.Dimension) {
		return fmt.Errorf("no source has the dimension %q, and a new one cannot have that name", d.Dimension)
	}
	for path := range h.arrays {
		if slices.Contains(cf.Places(path, d.Dimension), path) || path != "" && topOf(path) == d.Dimension {
			return h.members[0].store.errorf("%q has the name of the new dimension, but is not one value; give another name", path)
		}
	}
	locations := make([]location.Location, len(h.members))
	for i, m := range h.members {
		locations[i] = m.store.Location
	}
	var labels engine.Values
	for _, name := range location.ShortNames(locations) {
		labels.Elements = append(labels.Elements, []byte(name))
	}
	shape := []int64{int64(len(h.members))}
	metadata := &meta.Array{
		Format: 2, Shape: shape, Chunks: []int64{minCoordinateChunk}, Type: meta.DataType{Kind: meta.VarText}, NullFill: true,
		DimensionNames: []string{d.Dimension},
	}
	values, err := virtual.Static(metadata, d.arrayOptions, labels)
	if err != nil {
		return err
	}
	shown, err := translate.Array(metadata, h.format)
	if err != nil {
		return err
	}
	h.arrays[d.Dimension], err = virtual.NewArray(virtual.Spec{
		Metadata: shown, Values: values, ID: virtual.Digest(labels.Elements),
		ModTime: h.chunkTime, DocumentTime: h.documentTime, Cache: d.Cache, TTL: d.TTL,
	})
	return err
}

func topOf(path string) string {
	for group := range catalog.Above(path) {
		path = cmp.Or(group, path)
	}
	return path
}
