package files

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/view/describe"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A dir is a group or a plain directory of the source. Where names clash, a
// directory comes first, then an array's file, and then the group's own.
type dir struct {
	view *view
	path string
	// access is that of the entries on the way from the top to path.
	access store.Access
}

func (d *dir) Info() store.Info {
	return store.Info{ModTime: d.view.started, Access: d.view.source.Info().Access.Intersect(d.access), MadeFrom: &d.view.source}
}

func (d *dir) Lookup(ctx context.Context, name string) (store.Node, error) {
	g, err := d.view.group(ctx, d.path)
	if err != nil {
		return nil, err
	}
	isDir, c, err := g.owner(ctx, name, func(string) bool { return true })
	switch {
	case err != nil:
		return nil, err
	case isDir:
		child, err := d.view.child(ctx, g.node, name)
		if err != nil {
			return nil, err
		}
		return &dir{d.view, store.Join(d.path, name), d.access.Intersect(child.Access())}, nil
	case c.name == "":
		return nil, store.NotFound(store.Join(d.path, name))
	}
	f, err := d.view.file(ctx, d.path, c)
	if err != nil {
		return nil, err
	}
	return f, nil
}

// owner finds what a name in the group's directory refers to: a subdirectory, a
// candidate file, or nothing. It reads only the children for which mayExist is true.
func (g *group) owner(ctx context.Context, name string, mayExist func(child string) bool) (isDir bool, c candidate, err error) {
	var candidateErr error
	var lookups []func() error // run together, since each can cost round trips
	if mayExist(name) {
		lookups = append(lookups, func() error {
			n, err := g.view.child(ctx, g.node, name)
			isDir = err == nil && n.IsGroup && g.view.shows(n)
			return err
		})
	}
	if candidates := g.view.candidatesOf(name); len(candidates) > 0 {
		lookups = append(lookups, func() error {
			c, candidateErr = g.firstAccepted(ctx, candidates, mayExist)
			return nil
		})
	}
	err = parallel.Slice(ctx, len(lookups), lookups, func(_ context.Context, lookup func() error) error { return lookup() })
	if err != nil || isDir {
		return true, candidate{}, err
	}
	return false, c, candidateErr
}

func (g *group) firstAccepted(ctx context.Context, candidates []candidate, mayExist func(child string) bool) (candidate, error) {
	for _, c := range candidates {
		if c.array != "" && !mayExist(c.array) {
			continue
		}
		refusal, err := c.check(ctx, g)
		if err != nil || refusal == nil {
			return c, err
		} else if !errors.Is(refusal, filemap.ErrNotApplicable) {
			g.view.notes.Note(g.node.Path, refusalNote(c, refusal))
		}
	}
	return candidate{}, nil
}

func refusalNote(c candidate, refusal error) string {
	return fmt.Sprintf("there is no %s: %v", c.name, refusal)
}

func (d *dir) List(ctx context.Context) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		if err := d.listWithNotes(ctx, func(entry store.Entry) bool { return yield(entry, nil) }, func(string) {}); err != nil {
			yield(store.Entry{}, err)
		}
	}
}

func (d *dir) Describe(ctx context.Context) (store.Description, error) {
	g, err := d.view.group(ctx, d.path)
	if err != nil || !g.node.Exists() {
		return store.Description{}, err
	}
	description, err := store.Describe(ctx, g.node.Dir)
	if err != nil {
		return description, err
	}
	description.Attributes = describe.Attributes(meta.Node{Group: g.node.Group})
	description.Notes = slices.Clone(description.Notes)
	err = d.listWithNotes(ctx, func(store.Entry) bool { return true }, func(note string) { description.Notes = append(description.Notes, note) })
	if errors.Is(err, store.ErrUnlistable) {
		err = nil
	}
	return description, err
}

// A lister lists a directory. It passes each entry to found, and the reason for each
// file that is left out to note.
type lister struct {
	*group
	names []string
	found func(store.Entry) bool
	note  func(string)
}

func (d *dir) listWithNotes(ctx context.Context, found func(store.Entry) bool, note func(string)) error {
	g, err := d.view.group(ctx, d.path)
	if err != nil {
		return err
	}
	s := lister{group: g, found: found, note: func(text string) {
		d.view.notes.Note(d.path, text)
		note(text)
	}}
	if s.names, err = d.view.names(ctx, g.node); err != nil {
		return err
	}
	if g.node.IsGroup && g.node.unusable != nil {
		s.note(fmt.Sprintf("shown as a plain directory: %v", g.node.unusable))
	}
	// Entries are passed on in batches, so that a large group starts to list at once.
	const batch = 128
	for names := range slices.Chunk(s.names, batch) {
		children, err := g.children(ctx, names)
		if err != nil {
			return err
		}
		for _, c := range children {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if !s.child(ctx, c) {
				return nil
			}
		}
	}
	if !s.listFiles(ctx, d.view.groupCandidates()) {
		return nil
	}
	return ctx.Err()
}

func (s lister) child(ctx context.Context, c *catalog.Member[*node]) (more bool) {
	switch {
	case c.Err != nil && !s.view.selection.Enters(store.Join(s.node.Path, c.Name)):
	case c.Err != nil:
		// It is listed, so that whoever looks at it gets the error.
		s.note(fmt.Sprintf("%s cannot be read: %v", c.Name, c.Err))
		return s.found(store.Entry{Name: c.Name, IsDir: true})
	case !s.view.shows(c.Node):
	case c.Node.IsGroup:
		return s.found(store.Entry{Name: c.Name, IsDir: true})
	case c.Node.array == nil:
		s.note(unusableNote(c.Name, c.Node.unusable))
	default:
		return s.listFiles(ctx, s.view.arrayCandidates(c.Name))
	}
	return true
}

func (s lister) listFiles(ctx context.Context, candidates []candidate) (more bool) {
	listed := func(name string) bool {
		_, found := slices.BinarySearch(s.names, name)
		return found
	}
	for _, c := range candidates {
		refusal, _ := c.check(ctx, s.group) // after a failure it is listed, and its lookup fails
		if refusal == nil {
			isDir, owner, _ := s.owner(ctx, c.name, listed)
			switch {
			case isDir:
				refusal = errors.New("a directory has that name")
			case owner.name != "" && owner != c:
				refusal = fmt.Errorf("a file of the array %s has that name", owner.array)
			case !s.found(store.Entry{Name: c.name}):
				return false
			}
		}
		if refusal != nil && !errors.Is(refusal, filemap.ErrNotApplicable) {
			s.note(refusalNote(c, refusal))
		}
	}
	return true
}
