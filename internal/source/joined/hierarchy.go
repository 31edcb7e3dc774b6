package joined

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/convention/ome"
	"github.com/zarrfs/zarrfs/internal/convention/translate"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/internal/virtual/concat"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A hierarchy is the groups and arrays that some members make. It never changes.
type hierarchy struct {
	dataset *Dataset
	// listed are the members as they were given, and members those that have elements, in order.
	listed, members []*member
	format          int
	// isNewAxis says that no member has the joined dimension.
	isNewAxis bool
	// arrangement is that of [engine.Arranged]. It stays the same while members are only
	// added at the end, or the last one grows.
	arrangement string
	// documentTime is the same in every process, so that each can tell that nothing has changed.
	// No stored time says when a computed chunk last did, so chunkTime is that of joining.
	documentTime, chunkTime time.Time

	arrays map[string]*virtual.Array
	groups map[string]*group
}

type group struct {
	documents virtual.Documents
	children  []string // sorted
}

func (d *Dataset) newHierarchy(ctx context.Context, listed []*member, previous *hierarchy) (_ *hierarchy, err error) {
	h := &hierarchy{
		dataset: d, listed: listed, isNewAxis: !listed[0].hasDimension, chunkTime: time.Now(),
		arrays: map[string]*virtual.Array{}, groups: map[string]*group{},
	}
	if err := checkAlike(listed); err != nil {
		return nil, err
	}
	if h.members, err = inOrder(listed); err != nil {
		return nil, err
	}
	if err := h.checkMembers(); err != nil {
		return nil, err
	}
	h.follow(previous)
	first := h.members[0]
	h.format = first.variables[first.paths()[0]].form.Format
	for _, path := range first.pathsGridFirst() {
		if h.arrays[path], err = h.newArray(ctx, path); err != nil {
			return nil, h.explainNewAxis(err)
		}
	}
	if h.isNewAxis && first.coordinate == nil && h.arrays[""] == nil {
		if err := h.addLabels(); err != nil {
			return nil, err
		}
	}
	return h, h.addGroups(ctx)
}

// explainNewAxis adds to a refusal that the dimension is new, since its name may be mistyped.
func (h *hierarchy) explainNewAxis(refusal error) error {
	first := h.members[0]
	var names []string
	for _, v := range first.variables {
		names = append(names, v.form.DimensionNames...)
	}
	slices.Sort(names)
	names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
	if !h.isNewAxis || first.coordinate != nil || len(names) == 0 {
		return refusal
	}
	return fmt.Errorf("%w (%q is taken for a new dimension, since the sources have only %q)", refusal, h.dataset.Dimension, names)
}

// checkAlike refuses members that differ in their arrays, or in what their coordinates count.
func checkAlike(members []*member) error {
	first := members[0]
	coordinates := map[string][]concat.Piece{}
	for _, m := range members {
		switch dimension := m.store.dataset.Dimension; {
		case len(m.variables) == 0:
			return m.store.errorf("%w", option.Errorf("--array chooses none of its arrays"))
		case m.hasDimension != first.hasDimension:
			with, without := m, first
			if first.hasDimension {
				with, without = first, m
			}
			return without.store.errorf("it lacks the dimension %q, which %s has; leave one of them out", dimension, with.store.Location)
		}
		if err := cmp.Or(checkHasAll(m, first), checkHasAll(first, m)); err != nil {
			return err
		}
		for path := range m.extents {
			coordinates[path] = append(coordinates[path], m.variables[path].piece())
		}
	}
	// That must hold before they can be put in order.
	for _, path := range slices.Sorted(maps.Keys(coordinates)) {
		if err := concat.Check(coordinates[path]); err != nil {
			return err
		}
	}
	return nil
}

func checkHasAll(m, other *member) error {
	var lacking []string
	for path := range other.variables {
		if m.variables[path] == nil {
			lacking = append(lacking, path)
		}
	}
	if len(lacking) == 0 {
		return nil
	}
	return m.store.errorf("%w", option.Errorf("it lacks the array %q, which %s has; leave that source out, or choose arrays that all have with --array",
		cmp.Or(slices.Min(lacking), "/"), other.store.Location))
}

// checkMembers refuses members that lie in other places, or whose arrays would slip against
// one another. The last may be uneven, as it is in the middle of an append.
func (h *hierarchy) checkMembers() error {
	var places concat.Places
	for i, m := range h.members {
		if err := places.Add(m.store.Location.String(), m.place); err != nil {
			return m.store.errorf("%w", err)
		}
		if i == len(h.members)-1 {
			break
		}
		firstInGroup := map[string]*variable{}
		for _, path := range m.paths() {
			v, group := m.variables[path], catalog.Parent(path)
			if v.form.Axis == concat.NoAxis {
				continue
			}
			firstInGroup[group] = cmp.Or(firstInGroup[group], v)
			if other := firstInGroup[group]; other.length != v.length {
				return m.store.errorf("%q has %d elements along %q, but %q has %d; finish writing that source, or leave it out",
					path, v.length, h.dataset.Dimension, other.path, other.length)
			}
		}
	}
	return nil
}

// follow sets the arrangement and the times, after those of the hierarchy before, which may be nil.
func (h *hierarchy) follow(previous *hierarchy) {
	for _, m := range h.listed {
		if m.modTime.After(h.documentTime) {
			h.documentTime = m.modTime
		}
	}
	h.arrangement = arrangementOf(h.members)
	if previous == nil {
		return
	}
	h.documentTime, h.chunkTime = engine.NextTime(previous.documentTime), engine.NextTime(previous.chunkTime)
	if count := len(previous.members); count <= len(h.members) && arrangementOf(h.members[:count]) == arrangementOf(previous.members) {
		h.arrangement = previous.arrangement
	}
}

// arrangementOf says which member's elements are where.
func arrangementOf(members []*member) string {
	var digest string
	for i, m := range members {
		for _, path := range m.paths() {
			v := m.variables[path]
			length := v.length
			if i == len(members)-1 {
				length = 0
			}
			digest = virtual.Digest(digest, m.store.Location.String(), path, length, v.arrangement)
		}
	}
	return digest
}

// addGroups makes the groups above the arrays, with the first member's attributes.
func (h *hierarchy) addGroups(ctx context.Context) error {
	if h.arrays[""] != nil {
		return nil
	}
	nodes := map[string]meta.Node{}
	for _, path := range slices.Sorted(maps.Keys(h.arrays)) {
		nodes[path] = meta.Node{Array: h.arrays[path].Metadata}
		child := path
		for above := range catalog.Above(path) {
			h.groups[above] = cmp.Or(h.groups[above], &group{})
			h.groups[above].children = append(h.groups[above].children, nameOf(child))
			child = above
		}
	}
	first := h.members[0].store
	for path, g := range h.groups {
		slices.Sort(g.children)
		g.children = slices.Compact(g.children)
		joined, err := h.joinGroups(ctx, path)
		if err != nil {
			return err
		}
		nodes[path] = meta.Node{Group: translate.Group(joined, path, h.format)}
		if g.documents, err = virtual.NewDocuments(nodes[path], h.documentTime); err != nil {
			return first.errorf("%w", err)
		}
	}
	key, consolidated, err := meta.Consolidate(nodes)
	if err != nil {
		return fmt.Errorf("consolidating the metadata: %w", err)
	}
	h.groups[""].documents[key] = store.Bytes(consolidated, h.documentTime)
	return nil
}

// joinGroups returns the first member's group at path. An image that is joined along its
// channels gets the names and colours of all.
func (h *hierarchy) joinGroups(ctx context.Context, path string) (*meta.Group, error) {
	groupOf := func(m *member) (meta.Group, error) {
		stored, err := m.store.catalog.Node(ctx, path)
		if err != nil {
			return meta.Group{}, m.store.errorf("%w", err)
		}
		return *cmp.Or(stored.Group, &meta.Group{Format: h.format}), nil
	}
	others := func(yield func(meta.Object, error) bool) {
		for _, m := range h.members[1:] {
			if other, err := groupOf(m); !yield(other.Attributes, err) {
				return
			}
		}
	}
	shapeOf := func(level string) []int64 {
		if array := h.arrays[store.Join(path, level)]; array != nil {
			return array.Metadata.Shape
		}
		return nil
	}
	joined, err := groupOf(h.members[0])
	if err == nil {
		joined.Attributes, err = ome.JoinChannels(joined.Attributes, others, h.dataset.Dimension, shapeOf)
	}
	return &joined, err
}
