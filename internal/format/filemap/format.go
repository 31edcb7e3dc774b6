// Package filemap is the contract between the files view and its formats.
//
// A format turns an array or a group into a [Map]: a row of header bytes and of
// the values of arrays. The view does the rest. It names and lists the files,
// reads them with decode-ahead, and builds a map again when any metadata or
// value that the format looked at has changed.
package filemap

import (
	"context"
	"errors"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/convention/ome"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// ErrNotApplicable is returned by a Check for a file that nobody would expect, such as
// the TIFF of a scalar. Any other error becomes a note for the user.
var ErrNotApplicable = errors.New("the format does not apply")

// A Format is what one word of --formats shows.
type Format struct {
	Name string
	// OnRequest leaves the format out unless --formats names it.
	OnRequest bool
	Arrays    []ArrayFile
	Groups    []GroupFile
}

// An ArrayFile is a file that stands for an array.
type ArrayFile struct {
	// Suffix follows the array's name, as in ".tif".
	Suffix string
	// Check says whether the array has this file. It is called for listings, so
	// it is quick and does no I/O. Nil means that every array has.
	Check func(*Array) error
	// Build is called when the file is looked up, and its result is cached.
	Build func(context.Context, *Array) (*Map, error)
}

// A GroupFile is a file in a group's directory. A plain directory is a group
// with no attributes, and so is the root of a source that is a single array.
type GroupFile struct {
	Name string
	// Check and Build are as in [ArrayFile]. Check may look at a few members.
	Check func(context.Context, Group) error
	Build func(context.Context, Group) (*Map, error)
}

// An Array is an array whose values can be read, cut to the user's --slice.
// Its attributes are as stored: whoever turns them into a geotransform or a
// position moves that by Origin.
type Array struct {
	*engine.Array
	// Name is "array" for an array at the root, whose Path is "".
	Name, Path string
	Parent     Group
	// Selected is false if --array leaves the array out. It can still serve as
	// a coordinate of another.
	Selected bool
	// Rank is lower for an array that --array names earlier.
	Rank int
	// Chunks is ChunkShape after the user's --chunks. ChunksGiven says whether that
	// applies to the array.
	Chunks      []int64
	ChunksGiven bool
}

// Attributes returns the array's attributes, which must not be changed.
func (a *Array) Attributes() meta.Object { return a.Metadata().Attributes }

// A Group is a directory of the hierarchy, as a format may explore it.
type Group interface {
	// Path is "" for the root.
	Path() string
	// Attributes must not be changed.
	Attributes() meta.Object
	// Parent returns nil for the root.
	Parent() Group
	// Member returns what is at a key below the group, such as "lat" or "0/0",
	// or an error that matches [store.ErrNotFound]. It needs no listing.
	Member(ctx context.Context, key string) (Member, error)
	// Members returns the children, sorted by name. Groups in which --array
	// selects nothing are left out.
	Members(ctx context.Context) ([]Member, error)
	// Tree returns the whole source.
	Tree() Tree
}

// A Tree is the source by path, for conventions in which one node describes another.
type Tree interface {
	catalog.Tree
	// Open returns an array cut to the user's --slice, or nil if it is unusable.
	Open(ctx context.Context, path string) (*engine.Array, error)
	// File returns a file of the source that is no Zarr metadata, or nil if there is none.
	File(ctx context.Context, path string) (store.File, error)
	// Sliced returns the attributes of the node at path, moved with the user's --slice.
	Sliced(ctx context.Context, path string, node meta.Node) (meta.Object, error)
}

// A Member is a child of a group. One of Array, Group and Unusable is set.
type Member struct {
	Name  string
	Array *Array
	Group Group
	// Unusable says what is wrong with the member's metadata, such as an unknown
	// codec. A store that fails is an error of the call instead.
	Unusable error
}

// SlicedAttributes returns the array's attributes, moved with the user's --slice.
func (a *Array) SlicedAttributes(ctx context.Context) (meta.Object, error) {
	return a.Parent.Tree().Sliced(ctx, a.Path, meta.Node{Array: a.Metadata()})
}

// Meaning returns what the array's elements stand for.
func (a *Array) Meaning(ctx context.Context) (cf.Meaning, error) {
	// Only the fill value of a v2 array means something else in an image.
	if metadata := a.Metadata(); metadata.Format == 2 && !metadata.NullFill && len(metadata.Shape) >= 2 {
		image, err := ome.FindImage(ctx, a.Parent.Tree(), a.Path)
		if err != nil {
			return cf.Meaning{}, err
		}
		if image != nil && len(image.Axes) == len(metadata.Shape) {
			return cf.InterpretImage(metadata), nil
		}
	}
	return cf.Interpret(a.Metadata()), nil
}
