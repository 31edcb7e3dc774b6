// Package hierarchy shows as a Zarr tree what is not stored under Zarr's keys: the
// variables of a file, a table of references, a volume of another format.
//
// A format describes its groups and arrays as [Node]s, each when it is asked for. This
// package makes a live, read-only [store.Dir] of them, and keeps them in the cache.
//
// An array is a [virtual.Array] of one of two kinds.
//
//   - If its stored bytes are valid Zarr chunks, its Spec has Stored and no Values. Stored
//     returns a [store.Section], and the engine reads neighbouring sections together.
//     Set StoredVersion if one file or commit holds all chunks.
//   - Otherwise its Spec has Values, and its chunk files are decoded ones. Set its ID to
//     something that is the same whenever the node is made again from the same bytes.
//
// Use [OfFile] for a hierarchy that one file describes, and [New] for any other.
package hierarchy

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A Node is an array if it has one, and otherwise a group. It does not change.
type Node struct {
	Array *virtual.Array

	// Documents are those of a group. Without any it is a plain directory.
	Documents virtual.Documents
	// Member returns a node of the group, or [store.ErrNotFound] if there is certainly
	// none of that name. It is never asked for the name of a metadata document.
	Member func(ctx context.Context, name string) (*Node, error)
	// Names lists the members, as [store.Dir.List] does.
	Names func(ctx context.Context) iter.Seq2[string, error]

	// Description is what `info` says of the node.
	Description store.Description
	// Cost is the memory that the node holds, beyond its documents and what it shares
	// with its parent.
	Cost int64
}

// NewGroup returns a Zarr v3 group whose members are known by name, and are each made
// when they are needed.
func NewGroup(attributes meta.Object, modTime time.Time, members map[string]func(context.Context) (*Node, error)) (*Node, error) {
	documents, err := virtual.NewDocuments(meta.Node{Group: &meta.Group{Format: 3, Attributes: attributes}}, modTime)
	if err != nil {
		return nil, err
	}
	const memberCost = 128
	group := &Node{Documents: documents, Names: NamesOf(members), Cost: int64(len(members)) * memberCost}
	group.Member = func(ctx context.Context, name string) (*Node, error) {
		makeMember, found := members[name]
		if !found {
			return nil, store.NotFound(name)
		}
		member, err := makeMember(ctx)
		return member, store.Required(err)
	}
	return group, nil
}

// NamesOf returns [Node.Names] for the keys of members, in order.
func NamesOf[T any](members map[string]T) func(context.Context) iter.Seq2[string, error] {
	return func(context.Context) iter.Seq2[string, error] {
		return func(yield func(string, error) bool) {
			for _, name := range slices.Sorted(maps.Keys(members)) {
				if !yield(name, nil) {
					return
				}
			}
		}
	}
}

// NewUnparsed shows documents that cannot be parsed. All else in the node fails with cause,
// because a reader that does understand them would take absent chunks for fill values.
func NewUnparsed(documents virtual.Documents, cause error) *Node {
	return &Node{
		Documents: documents,
		Member:    func(context.Context, string) (*Node, error) { return nil, cause },
		Names: func(context.Context) iter.Seq2[string, error] {
			return func(yield func(string, error) bool) { yield("", cause) }
		},
	}
}

// NewUnsupported returns an array that cannot be read because it needs a feature, such as
// "szip". An attribute names that and each chunk fails, so no reader takes the array for one
// full of fill values. An unknown codec would keep xarray from opening the whole group. Of
// metadata, only the shape, the dimension names and the attributes count.
func NewUnsupported(metadata meta.Array, feature string, modTime time.Time) (*Node, error) {
	// As it opens the group, xarray would fail to decode the one, and would read times for the other.
	metadata.Attributes = metadata.Attributes.Clone()
	metadata.Attributes.Delete("_FillValue")
	metadata.Attributes.Delete("units")
	metadata.Attributes.Set(codec.UnsupportedKey, feature)
	return newUnreadable(metadata, fmt.Errorf("%s is not supported", feature), modTime)
}

// NewInvalid stands in for a member whose metadata is wrong, so that it costs its neighbours
// nothing. It is an array that every reader refuses, with the cause. It is not for a failure
// that the next attempt may not meet.
func NewInvalid(cause error, modTime time.Time) (*Node, error) {
	refused := meta.Codec{Name: codec.Invalid}
	refused.Config.Set("cause", cause.Error())
	return newUnreadable(meta.Array{Shape: []int64{}}, store.Required(cause), modTime, refused)
}

func newUnreadable(metadata meta.Array, cause error, modTime time.Time, refused ...meta.Codec) (*Node, error) {
	chunks := make([]int64, len(metadata.Shape))
	for axis, length := range metadata.Shape {
		chunks[axis] = max(length, 1)
	}
	array, err := virtual.NewArray(virtual.Spec{
		Metadata: &meta.Array{
			Format: 3, Shape: metadata.Shape, DimensionNames: metadata.DimensionNames, Attributes: metadata.Attributes,
			Chunks: chunks, Keys: grid.Keys{Prefixed: true, Separator: "/"},
			Type: meta.DataType{Kind: meta.Uint, Size: 1}, Fill: []byte{0}, Codecs: append([]meta.Codec{{Name: "bytes"}}, refused...),
		},
		Stored:  func(context.Context, []int64) (store.File, error) { return nil, cause },
		ModTime: modTime,
	})
	return &Node{Array: array}, err
}

// Size returns all the memory that the node holds.
func (n *Node) Size() int64 {
	if n.Array != nil {
		return n.Cost + n.Array.Cost()
	}
	return 1<<10 + n.Cost + n.Documents.Size()
}
