package hdf5

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/zarrfs/zarrfs/internal/format/hdf5/h5read"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
)

// An object is what the outline knows of a group, a dataset or a named type.
type object struct {
	address int64
	kind    h5read.Kind
	// fault says why the object cannot be read.
	fault error
	// parent and linkName are those of the first link to the object, and of a hard one if it has any.
	parent   *object
	linkName string

	// The fields below are those of a group. Its members are in the file's order.
	members    []member
	dimensions []*dimension
	notes      []string

	// The fields below are those of a dataset.
	space h5read.Space
	marks marks
	axes  []*dimension
	// defines is the dimension whose scale the dataset is, or nil.
	defines *dimension
}

// A member is an object under one of its names.
type member struct {
	*object
	name string
	// original is the name in the file, if that is no valid Zarr name.
	original string
	isSoft   bool
}

// isHidden reports whether the object is no node of the hierarchy.
func (o *object) isHidden() bool { return o.kind == h5read.NamedTypeKind || o.marks.isOnlyDimension }

func (o *object) path() string {
	if o.parent == nil {
		return ""
	}
	return store.Join(o.parent.path(), o.linkName)
}

var errTooManyPaths = fmt.Errorf("it has more than %d groups and datasets, or groups that are nested more than %d deep", MaxPaths, MaxDepth)

// A step is a link on its way to becoming a member of a group.
type step struct {
	group *object
	link  h5read.Link
	// target is nil for a link to nothing.
	target *object
}

// readOutline reads all objects, those of one depth side by side. A fault costs only the
// object that has it.
func (f *file) readOutline(ctx context.Context) error {
	header, err := f.reader.Object(ctx, f.reader.Root)
	if err != nil {
		return err
	}
	if header.Kind != h5read.GroupKind {
		return &h5read.Fault{Reason: "the HDF5 file is damaged: its root is no group"}
	}
	f.root = &object{address: header.Address, kind: header.Kind}
	f.objects[f.root.address] = f.root
	if f.root.marks, err = f.readMarks(ctx, header); err != nil {
		return err
	}
	links := 0
	for level, depth := []*object{f.root}, 0; len(level) > 0; depth++ {
		steps, err := f.linksOf(ctx, level, MaxPaths-links)
		if err != nil {
			return err
		}
		if depth > MaxDepth {
			return errTooManyPaths
		}
		links += len(steps)
		if err := parallel.Slice(ctx, f.workers(), steps, f.follow); err != nil {
			return err
		}
		level = f.addMembers(steps)
	}
	left := MaxPaths
	if !countPaths([]*object{f.root}, &left) {
		return errTooManyPaths
	}
	for _, o := range f.objects {
		nameMembers(o.members)
		f.isNetCDF = f.isNetCDF || o.marks.isByNetCDF
	}
	f.adoptMembers(f.root, false)
	f.adoptMembers(f.root, true)
	// Before netCDF 4.4.1, a file whose dimensions all have variables showed no more than this.
	f.isNetCDF = f.isNetCDF || header.TracksOrder() && slices.ContainsFunc(f.root.members, func(m member) bool { return m.marks.isScale })
	return f.root.fault
}

// linksOf returns the links of all groups, which may have at most limit together.
func (f *file) linksOf(ctx context.Context, groups []*object, limit int) ([]*step, error) {
	var steps []*step
	for batch := range slices.Chunk(groups, f.workers()) {
		links := make([][]h5read.Link, len(batch))
		err := parallel.Indices(ctx, len(batch), len(batch), func(ctx context.Context, i int) error {
			header, err := f.reader.Object(ctx, batch[i].address)
			if err == nil {
				links[i], err = f.reader.Links(ctx, header)
			}
			return batch[i].keepFault(err)
		})
		if err != nil {
			return nil, err
		}
		for i, group := range batch {
			if len(steps)+len(links[i]) > limit {
				return nil, errTooManyPaths
			}
			for _, link := range links[i] {
				steps = append(steps, &step{group: group, link: link})
			}
		}
	}
	return steps, nil
}

// keepFault makes an error the object's, if the file's content causes it. It returns any other.
func (o *object) keepFault(err error) error {
	if h5read.IsFault(err) {
		o.fault, o.marks = err, marks{}
		return nil
	}
	return err
}

// follow sets the target of a step. Several may do so at once, and none changes f.objects.
func (f *file) follow(ctx context.Context, s *step) error {
	group, err := f.reader.Object(ctx, s.group.address)
	if err != nil {
		return err
	}
	header, err := f.reader.Follow(ctx, group, s.link)
	if err != nil {
		s.target = &object{address: h5read.Undefined}
		if s.link.Kind == h5read.HardLink {
			s.target.address = s.link.Address
		}
		return s.target.keepFault(err)
	}
	if header == nil {
		return nil
	}
	o := &object{address: header.Address, kind: header.Kind}
	s.target = o
	if o.kind != h5read.DatasetKind || f.objects[o.address] != nil {
		return nil
	}
	var spaceErr, marksErr error
	o.space, spaceErr = f.reader.Space(ctx, header)
	o.marks, marksErr = f.readMarks(ctx, header)
	return o.keepFault(cmp.Or(spaceErr, marksErr))
}

// addMembers gives the groups their members, and returns the groups that are new.
func (f *file) addMembers(steps []*step) (groups []*object) {
	for _, s := range steps {
		target := s.target
		switch {
		case target == nil:
			s.group.notes = append(s.group.notes, fmt.Sprintf("the link %q is left out, because nothing is at %q", s.link.Name, s.link.Target))
			continue
		case target.address == h5read.Undefined:
		case f.objects[target.address] != nil:
			target = f.objects[target.address]
		default:
			f.objects[target.address] = target
			if target.kind == h5read.GroupKind {
				groups = append(groups, target)
			}
		}
		s.group.members = append(s.group.members, member{object: target, name: s.link.Name, isSoft: s.link.Kind == h5read.SoftLink})
	}
	return groups
}

// countPaths reports whether the paths below the last of some groups are within the limits. A
// few groups that link to each other can make more paths than any walk would finish.
func countPaths(path []*object, left *int) bool {
	for _, m := range path[len(path)-1].members {
		*left--
		if *left < 0 || len(path) > MaxDepth+1 {
			return false
		}
		if len(m.members) > 0 && !slices.Contains(path, m.object) && !countPaths(append(path, m.object), left) {
			return false
		}
	}
	return true
}

// adoptMembers gives the objects below a group their parents. Soft links count only if asked.
func (f *file) adoptMembers(group *object, bySoftLinks bool) {
	for _, m := range group.members {
		if m.parent == nil && m.object != f.root && (bySoftLinks || !m.isSoft) {
			m.parent, m.linkName = group, m.name
		}
	}
	for child := range group.children() {
		f.adoptMembers(child, bySoftLinks)
	}
}

// children yields the objects that have the group as their parent, each once.
func (o *object) children() iter.Seq[*object] {
	return func(yield func(*object) bool) {
		for _, m := range o.members {
			if m.parent == o && m.linkName == m.name && !yield(m.object) {
				return
			}
		}
	}
}

// outlineCost estimates the memory that the outline holds.
func (f *file) outlineCost() (cost int64) {
	for _, o := range f.objects {
		cost += int64(384 + 64*len(o.space.Shape) + 256*len(o.notes))
		for _, m := range o.members {
			cost += int64(64 + len(m.name) + len(m.original))
		}
	}
	return cost
}
