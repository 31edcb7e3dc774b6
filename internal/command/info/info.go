// Package info describes the hierarchy of a source, and explains whatever a
// view of it cannot show.
package info

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/convention/translate"
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/source/references"
	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A Report is what `zarrfs info --json` prints.
type Report struct {
	Source string `json:"source"`
	Nodes  []Node `json:"nodes"`
	// Repositories are those of Icechunk that the source is, or has as parts.
	Repositories []source.Repository `json:"repositories,omitempty"`
	// References are the prefixes that references lead to.
	References []references.Prefix `json:"references,omitempty"`
	// Warnings are about the source as a whole.
	Warnings []string `json:"warnings,omitempty"`
}

// A Node is an array, a group, a plain directory, or something "invalid".
type Node struct {
	Path   string `json:"path"`
	Kind   string `json:"kind"`
	Format int    `json:"format,omitempty"`
	*Array
	Attributes meta.Object `json:"attributes,omitzero"`
	// Notes say what is not shown, and why. Error is a failure of the store.
	Notes []string `json:"notes,omitempty"`
	Error string   `json:"error,omitempty"`
}

// An Array holds the fields of a [Node] that only arrays have.
type Array struct {
	Shape          []int64         `json:"shape"`
	Type           string          `json:"dtype"`
	DimensionNames []string        `json:"dimension_names,omitempty"`
	Fill           json.RawMessage `json:"fill_value,omitempty"`
	// Chunks and Codecs are those of the innermost chunks.
	Chunks []int64  `json:"chunks"`
	Codecs []string `json:"codecs"`
	Shards []int64  `json:"shards,omitempty"`
	// InnerShards are the shapes of nested shards, going inwards.
	InnerShards [][]int64 `json:"inner_shards,omitempty"`
	ShardCodecs []string  `json:"shard_codecs,omitempty"`
	// ChunkShapes has the lengths of a rectilinear grid, as its metadata spells them. They are
	// those of the shards, if there are any. Shards, or else Chunks, is then a typical shape.
	ChunkShapes json.RawMessage `json:"chunk_shapes,omitempty"`

	// grid is that of the shards, or else of the chunks.
	grid grid.Grid
}

// Failed reports whether any part of the store could not be read.
func (r Report) Failed() bool {
	return slices.ContainsFunc(r.Nodes, func(n Node) bool { return n.Error != "" })
}

// AddReferences adds the prefixes in use, with a warning for each that may not be read, and
// for the error that kept others from being found.
func (r *Report) AddReferences(prefixes []references.Prefix, err error) {
	r.References = prefixes
	for _, prefix := range prefixes {
		if prefix.Needs != "" {
			r.Warnings = append(r.Warnings, prefix.Warning())
		}
	}
	if err != nil {
		r.Warnings = append(r.Warnings, "cannot tell where all references lead: "+option.FlagText(err))
	}
}

// Gather describes each node below root, with the notes that the views have about it.
func Gather(ctx context.Context, name string, root store.Dir, views ...store.Dir) (Report, error) {
	report := Report{Source: name}
	for found, err := range catalog.Walk(ctx, root) {
		if ctx.Err() != nil {
			return Report{}, ctx.Err()
		}
		if last := len(report.Nodes) - 1; last < 0 || report.Nodes[last].Path != found.Path {
			report.Nodes = append(report.Nodes, Node{Path: found.Path, Kind: "directory"})
		}
		node := &report.Nodes[len(report.Nodes)-1]
		if err == nil {
			node.describe(found.Node)
			err = node.addNotes(ctx, views)
		}
		if errors.Is(err, store.ErrUnlistable) {
			node.Notes = append(node.Notes, option.FlagText(err))
		} else if err != nil {
			node.Error = option.FlagText(err)
		}
	}
	if !report.Failed() && !slices.ContainsFunc(report.Nodes, func(n Node) bool { return n.Kind != "directory" }) {
		report.Warnings = []string{"found no Zarr array or group in " + name + "; a store has a zarr.json, .zgroup or .zarray"}
	}
	return report, nil
}

func (n *Node) describe(found *catalog.Node) {
	switch {
	case found.Invalid != nil:
		n.Kind = "invalid"
		return
	case found.Array != nil:
		n.Kind, n.Array = "array", describeArray(found.Array)
		n.noteIfReadOnlyInV2(*found.Array)
	case found.Group != nil:
		n.Kind = "group"
	default:
		return
	}
	n.Format, n.Attributes = found.Format(), found.Attributes()
	if err := meta.CheckAttributesSize(n.Attributes); err != nil {
		n.Attributes = meta.Object{}
		n.Notes = append(n.Notes, "its attributes are not shown: "+err.Error())
	}
}

// noteIfReadOnlyInV2 explains a v3 array whose chunks a writer of Zarr v2 cannot make.
func (n *Node) noteIfReadOnlyInV2(array meta.Array) {
	layout, err := shards.LayoutOf(&array)
	if array.Format != 3 || array.Unsupported != nil || err != nil {
		return // the views have notes about what cannot even be read
	}
	if layout != nil {
		array.Chunks, array.Codecs = layout.ChunkShape, layout.Codecs
	}
	if _, err := translate.SameChunksInV2(&array); err != nil {
		n.Notes = append(n.Notes, "it is read-only under --rw --view v2, since "+err.Error())
	}
}

func describeArray(array *meta.Array) *Array {
	described := &Array{
		Shape: array.Shape, Type: array.Type.String(), DimensionNames: array.DimensionNames,
		Chunks: array.Grid().Typical(), Codecs: names(array.Codecs), grid: array.Grid(),
	}
	if array.IsRectilinear() {
		described.ChunkShapes = array.ChunkShapes()
	}
	if array.NullFill {
		described.Fill = json.RawMessage("null")
	} else if array.Unsupported == nil {
		described.Fill = array.Type.FormatScalar(array.Fill, array.Format)
	}
	// The error is ignored, since the chunks view has a note about invalid sharding.
	if layout, _ := shards.LayoutOf(array); layout != nil {
		described.Shards, described.Chunks, described.Codecs = described.Chunks, layout.ChunkShape, names(layout.Codecs)
		for depth, level := range layout.Levels {
			described.ShardCodecs = append(described.ShardCodecs, names(level.Wrappers)...)
			if depth > 0 {
				described.InnerShards = append(described.InnerShards, level.Shape)
			}
		}
	}
	return described
}

func names(codecs []meta.Codec) []string {
	list := make([]string, len(codecs))
	for i, codec := range codecs {
		list[i] = codec.Name
	}
	return list
}

func (n *Node) addNotes(ctx context.Context, views []store.Dir) error {
	for _, view := range views {
		dir, err := store.ResolveDir(ctx, view, n.Path)
		if errors.Is(err, store.ErrNotFound) {
			continue // such as an array, which is no directory in the files view
		} else if err != nil {
			return err
		}
		description, err := store.Describe(ctx, dir)
		if err != nil {
			return fmt.Errorf("cannot tell what is shown: %w", err)
		}
		for _, note := range description.Notes {
			if !slices.Contains(n.Notes, note) {
				n.Notes = append(n.Notes, note)
			}
		}
	}
	return nil
}
