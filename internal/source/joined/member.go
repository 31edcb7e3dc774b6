package joined

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/internal/virtual/concat"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Data that lacks the joined dimension is compared when it is read. If the stores are few and
// it is small, it is compared at once instead, so that a mistake shows at the start.
const fewStores, smallArray = 8, 4 << 20

// Metadata is dropped after use if the cache has less than this for each store, since it would
// push all else out.
const roomForMetadata = 512 << 10

var errNoMetadata = errors.New("it has no Zarr array; remove it, give a pattern that does not match it, or unpack it if it is a zip of netCDF or TIFF files")

// A member is one version of a store. Only the comparisons of its variables ever change.
type member struct {
	store *inputStore
	// version covers all metadata, and the values of the variables that are watched.
	version string
	// modTime is when any of its metadata last changed.
	modTime   time.Time
	variables map[string]*variable
	// hasDimension says whether any array has the joined dimension.
	hasDimension bool
	// coordinate is the topmost one of the joined dimension. It may be nil.
	coordinate *variable
	// extents says where the values of that lie, and of those that other groups have, by path.
	extents map[string]extent
	place   concat.Place
}

// A survey is the metadata of a store.
type survey struct {
	arrays map[string]*catalog.Node
	// versions has those of the arrays and of all groups, by path.
	versions map[string]string
	modTime  time.Time
	marks    []mark
}

// inspect returns the store as it is now, which is its last member if nothing has changed.
// Coordinates are watched: a change of their values makes another member.
func (s *inputStore) inspect(ctx context.Context, few bool) (*member, error) {
	isSameFile := s.checkFile(ctx)
	if s.member != nil && (isSameFile || allHold(ctx, s.marks)) {
		return s.member, nil
	}
	found, err := s.survey(ctx)
	if err != nil {
		return nil, err
	}
	roles, bounded := rolesOf(found.arrays)
	m := &member{store: s, modTime: found.modTime, variables: map[string]*variable{}, extents: map[string]extent{}}
	if d := s.dataset; d.Cache.Size()/int64(len(d.stores)) < roomForMetadata {
		defer m.forgetUnwatched(found)
	}
	for _, path := range s.dataset.chosen(found.arrays) {
		if m.variables[path], err = s.newVariable(ctx, path, found.arrays[path], bounded[path]); err != nil {
			return nil, err
		}
		m.variables[path].role = roles[path]
		m.hasDimension = m.hasDimension || m.variables[path].form.Axis != concat.NoAxis
	}
	m.findCoordinate()
	for path, v := range m.variables {
		isSmall := grid.Product(grid.Product(v.form.Shape...), codec.SizeInMemory(v.form.Type)) <= smallArray
		if m.isCoordinate(v) || v.form.Axis == concat.NoAxis && (v.role != data || few && isSmall && m.hasDimension) {
			if err := v.watch(ctx, found); err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
		}
	}
	m.version, s.marks = virtual.Digest(found.versions), found.marks
	if s.member != nil && s.member.version == m.version {
		return s.member, nil
	}
	for path, v := range m.variables {
		if !m.isCoordinate(v) {
			continue
		}
		if m.extents[path], err = readExtent(ctx, v); err != nil {
			return nil, fmt.Errorf("its coordinate %q: %w", path, err)
		}
	}
	return m, m.findPlace(ctx)
}

func (s *inputStore) survey(ctx context.Context) (*survey, error) {
	root, err := s.catalog.Root(ctx)
	if err != nil {
		return nil, err
	}
	found := &survey{arrays: map[string]*catalog.Node{}, versions: map[string]string{}}
	if err := s.walk(ctx, root, found); err != nil {
		return nil, err
	}
	if len(found.arrays) == 0 {
		return nil, errNoMetadata
	}
	s.hasMetadataSince = cmp.Or(s.hasMetadataSince, time.Now())
	return found, nil
}

func (s *inputStore) walk(ctx context.Context, entry catalog.Entry, found *survey) error {
	found.marks = append(found.marks, s.markMetadata(entry))
	if entry.Key != "" {
		info := entry.File.Info()
		found.versions[entry.Path] = entry.Version
		found.modTime = slices.MaxFunc([]time.Time{found.modTime, info.ModTime, info.ChangeTime}, time.Time.Compare)
	}
	if entry.Array != nil || entry.Invalid != nil {
		found.arrays[entry.Path] = entry.Node
		return nil //nolint:nilerr // invalid metadata matters only if the array is chosen
	}
	names, err := s.catalog.Children(ctx, entry)
	if err != nil {
		return err
	}
	found.marks = append(found.marks, s.markChildren(entry.Path, names))
	children, err := catalog.ReadMembers(ctx, names, func(ctx context.Context, name string) (catalog.Entry, error) {
		return s.catalog.Child(ctx, entry, name)
	})
	for _, child := range children {
		if err = cmp.Or(err, child.Err); err == nil && child.Node.Exists() {
			err = s.walk(ctx, child.Node, found)
		}
	}
	return err
}

func (s *inputStore) newVariable(ctx context.Context, path string, node *catalog.Node, bounded meta.Object) (*variable, error) {
	unusable := func(cause error) error {
		return option.Errorf("%s: %w; repair it, or choose the other arrays with --array", cmp.Or(path, "its array"), cause)
	}
	if node.Invalid != nil {
		return nil, unusable(node.Invalid)
	}
	array, err := s.array(ctx, path)
	if err != nil {
		return nil, unusable(err)
	}
	v := &variable{store: s, path: path, form: array.form, length: 1, arrangement: engine.ArrangementOf(array.node.File)}
	v.imported = array.node.File.Info().Imported
	if err := array.node.Array.Attributes.Decode(PartKey, &v.part); err != nil {
		return nil, unusable(err)
	}
	if document, computed := array.node.File.(engine.Computed); computed {
		v.madeFrom = document.MadeFrom()
	}
	if v.form.Axis != concat.NoAxis {
		v.length = array.node.Array.Shape[v.form.Axis]
	}
	if bounded.Len() > 0 {
		v.form, err = s.dataset.forms.Of(array.node.Array, v.form.Axis, bounded)
	}
	return v, err
}

// watch gives the variable its version, and adds its values to the survey.
func (v *variable) watch(ctx context.Context, found *survey) error {
	s := v.store
	chunks, err := s.markChunks(ctx, v.path, found.arrays[v.path].Array)
	if err != nil {
		return store.Required(err)
	}
	if s.marks != nil {
		s.catalog.Forget(s, v.path) // values that were read before may be older than the mark
	}
	v.version = virtual.Digest(string(s.Location), found.versions[v.path], chunks.version)
	found.versions[v.path], found.marks = v.version, append(found.marks, chunks)
	return nil
}

// forgetUnwatched drops the metadata that joining does not need from the cache.
func (m *member) forgetUnwatched(found *survey) {
	for path := range found.versions {
		if v := m.variables[path]; v == nil || v.version == "" {
			m.store.catalog.Forget(m.store, path)
		}
	}
}

// paths returns those of the variables in order.
func (m *member) paths() []string { return slices.Sorted(maps.Keys(m.variables)) }

// pathsGridFirst returns the paths of the grid, then of auxiliary coordinates, and then of data.
// Where grids differ the data on them does too, but a refusal should name the cause.
func (m *member) pathsGridFirst() []string {
	paths := m.paths()
	slices.SortStableFunc(paths, func(a, b string) int { return cmp.Compare(m.variables[b].role, m.variables[a].role) })
	return paths
}

// findCoordinate finds the topmost array that is named after the joined dimension, and either runs
// along it or is a single value.
func (m *member) findCoordinate() {
	for _, path := range m.paths() {
		v := m.variables[path]
		runsAlong := len(v.form.Shape) == 1 && v.form.Axis == 0
		if nameOf(path) != m.store.dataset.Dimension || !runsAlong && (m.hasDimension || len(v.form.Shape) > 0) {
			continue
		}
		if m.coordinate == nil || len(path) < len(m.coordinate.path) {
			m.coordinate = v
		}
	}
}

// isCoordinate reports whether v is the coordinate of the joined dimension, in any group.
func (m *member) isCoordinate(v *variable) bool {
	return v == m.coordinate || nameOf(v.path) == m.store.dataset.Dimension && len(v.form.Shape) == 1 && v.form.Axis == 0
}

// findPlace takes the place of the first map.
func (m *member) findPlace(ctx context.Context) error {
	for _, path := range m.paths() {
		v := m.variables[path]
		if v.role != data || len(v.form.Shape) < 2 {
			continue
		}
		array, err := v.current(ctx)
		if err != nil {
			return err
		}
		values, unusable := array.values()
		if unusable != nil {
			continue // reading it says why
		}
		hasCoordinate := func(name string) bool {
			return slices.ContainsFunc(cf.Places(path, name), func(place string) bool { return m.variables[place] != nil })
		}
		m.place, err = concat.FindPlace(ctx, m.store.catalog.Tree(), path, values, v.form.Axis, hasCoordinate)
		if err != nil || m.place.IsKnown() {
			return store.Required(err)
		}
	}
	return nil
}
