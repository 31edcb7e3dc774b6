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

// A candidate is a file that a format would put in a group's directory, if its check passes
// and nothing else has the name.
type candidate struct {
	name      string
	array     string // the name of the array that it stands for, or "" for the group
	arrayFile *filemap.ArrayFile
	groupFile *filemap.GroupFile
}

func (v *view) groupCandidates() []candidate {
	candidates := make([]candidate, len(v.groupFiles))
	for i := range v.groupFiles {
		candidates[i] = candidate{name: v.groupFiles[i].Name, groupFile: &v.groupFiles[i]}
	}
	return candidates
}

func (v *view) arrayCandidates(array string) []candidate {
	candidates := make([]candidate, len(v.arrayFiles))
	for i := range v.arrayFiles {
		candidates[i] = candidate{name: array + v.arrayFiles[i].Suffix, array: array, arrayFile: &v.arrayFiles[i]}
	}
	return candidates
}

// candidatesOf returns every candidate that could have that name, in order of precedence: the
// files of arrays come before those of the group.
func (v *view) candidatesOf(name string) []candidate {
	var candidates []candidate
	for i := range v.arrayFiles {
		if array, found := strings.CutSuffix(name, v.arrayFiles[i].Suffix); found && array != "" {
			candidates = append(candidates, candidate{name: name, array: array, arrayFile: &v.arrayFiles[i]})
		}
	}
	for _, c := range v.groupCandidates() {
		if c.name == name {
			candidates = append(candidates, c)
		}
	}
	return candidates
}

// check returns a refusal that says why the file does not exist, or nil if it does. An
// error means that the store failed, so that the answer is unknown.
func (c candidate) check(ctx context.Context, g *group) (refusal, err error) {
	if c.groupFile != nil {
		return c.checkGroup(ctx, g.fresh())
	}
	member, err := g.Member(ctx, c.array)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return filemap.ErrNotApplicable, nil
	case err != nil:
		return nil, err
	case member.Unusable != nil && g.view.selection.Includes(store.Join(g.node.Path, c.array)):
		g.view.notes.Note(g.node.Path, unusableNote(c.array, member.Unusable))
		return filemap.ErrNotApplicable, nil
	case member.Array == nil || !member.Array.Selected:
		return filemap.ErrNotApplicable, nil
	case c.arrayFile.Check != nil:
		refusal = c.arrayFile.Check(member.Array)
	}
	if refusal == nil && len(c.name) > maxName {
		refusal = fmt.Errorf("a name can have at most %d bytes", maxName)
	}
	return refusal, nil
}

func (c candidate) checkGroup(ctx context.Context, g *group) (refusal, err error) {
	if !g.node.Exists() {
		return filemap.ErrNotApplicable, nil
	} else if c.groupFile.Check != nil {
		refusal = c.groupFile.Check(ctx, g)
	}
	if refusal != nil && g.seen.failure != nil {
		return nil, g.seen.failure
	}
	return refusal, nil
}

func unusableNote(name string, cause error) string {
	return fmt.Sprintf("%s has no files: %v", name, cause)
}

func (c candidate) build(ctx context.Context, g *group) (*filemap.Map, meta.Node, error) {
	if c.groupFile != nil {
		g.Attributes() // they are shown as extended attributes, and so are an input
		content, err := c.groupFile.Build(ctx, g)
		if err != nil || g.node.Group == nil {
			return content, meta.Node{}, err
		}
		shown := *g.node.Group
		shown.Attributes, err = g.Tree().Sliced(ctx, g.node.Path, g.node.Node.Node)
		return content, meta.Node{Group: &shown}, err
	}
	member, err := g.Member(ctx, c.array)
	if err != nil {
		return nil, meta.Node{}, err
	} else if member.Array == nil {
		return nil, meta.Node{}, store.ErrChanged
	}
	content, err := c.arrayFile.Build(ctx, member.Array)
	if err != nil {
		return nil, meta.Node{}, err
	}
	shown := *member.Array.Metadata()
	shown.Shape, shown.Chunks = member.Array.Shape(), member.Array.ChunkShape()
	shown.Attributes, err = member.Array.SlicedAttributes(ctx)
	return content, meta.Node{Array: &shown}, err
}
