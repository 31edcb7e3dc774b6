package files

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// maxName is the length in bytes of the longest file name that Linux allows.
const maxName = 255

// An offer is a file that a format would put in a group's directory.
type offer struct {
	name      string
	array     string // the name of the array that it stands for, or "" for the group
	arrayFile *filemap.ArrayFile
	groupFile *filemap.GroupFile
}

func (v *view) groupOffers() []offer {
	offers := make([]offer, len(v.groupFiles))
	for i := range v.groupFiles {
		offers[i] = offer{name: v.groupFiles[i].Name, groupFile: &v.groupFiles[i]}
	}
	return offers
}

func (v *view) arrayOffers(array string) []offer {
	offers := make([]offer, len(v.arrayFiles))
	for i := range v.arrayFiles {
		offers[i] = offer{name: array + v.arrayFiles[i].Suffix, array: array, arrayFile: &v.arrayFiles[i]}
	}
	return offers
}

// offersOf returns every offer that could have that name, the strongest first.
func (v *view) offersOf(name string) []offer {
	var offers []offer
	for i := range v.arrayFiles {
		if array, found := strings.CutSuffix(name, v.arrayFiles[i].Suffix); found && array != "" {
			offers = append(offers, offer{name: name, array: array, arrayFile: &v.arrayFiles[i]})
		}
	}
	for _, o := range v.groupOffers() {
		if o.name == name {
			offers = append(offers, o)
		}
	}
	return offers
}

// check returns why the file is not there, if it is not. The error is for a
// store that failed, so that it is not known.
func (o offer) check(ctx context.Context, g *group) (refusal, err error) {
	if o.groupFile != nil {
		return o.checkGroup(ctx, g.fresh())
	}
	member, err := g.Member(ctx, o.array)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return filemap.ErrNotApplicable, nil
	case err != nil:
		return nil, err
	case member.Unusable != nil && g.view.selection.Includes(store.Join(g.node.Path, o.array)):
		g.view.notes.Note(g.node.Path, unusableNote(o.array, member.Unusable))
		return filemap.ErrNotApplicable, nil
	case member.Array == nil || !member.Array.Selected:
		return filemap.ErrNotApplicable, nil
	case o.arrayFile.Check != nil:
		refusal = o.arrayFile.Check(member.Array)
	}
	if refusal == nil && len(o.name) > maxName {
		refusal = fmt.Errorf("a name can have at most %d bytes", maxName)
	}
	return refusal, nil
}

func (o offer) checkGroup(ctx context.Context, g *group) (refusal, err error) {
	if !g.node.Exists() {
		return filemap.ErrNotApplicable, nil
	} else if o.groupFile.Check != nil {
		refusal = o.groupFile.Check(ctx, g)
	}
	if refusal != nil && g.seen.failure != nil {
		return nil, g.seen.failure
	}
	return refusal, nil
}

func unusableNote(name string, cause error) string {
	return fmt.Sprintf("%s has no files: %v", name, cause)
}

func (o offer) build(ctx context.Context, g *group) (*filemap.Map, meta.Node, error) {
	if o.groupFile != nil {
		g.Attributes() // they are shown as extended attributes, and so are an input
		content, err := o.groupFile.Build(ctx, g)
		if err != nil || g.node.Group == nil {
			return content, meta.Node{}, err
		}
		shown := *g.node.Group
		shown.Attributes, err = g.Tree().Sliced(ctx, g.node.Path, g.node.Node.Node)
		return content, meta.Node{Group: &shown}, err
	}
	member, err := g.Member(ctx, o.array)
	if err != nil {
		return nil, meta.Node{}, err
	} else if member.Array == nil {
		return nil, meta.Node{}, store.ErrChanged
	}
	content, err := o.arrayFile.Build(ctx, member.Array)
	if err != nil {
		return nil, meta.Node{}, err
	}
	shown := *member.Array.Metadata()
	shown.Shape, shown.Chunks = member.Array.Shape(), member.Array.ChunkShape()
	shown.Attributes, err = member.Array.SlicedAttributes(ctx)
	return content, meta.Node{Array: &shown}, err
}
