package writeback

// A writer that appends stores the larger shape first and its chunks after. If the
// store got them in that order, its readers would see the new part as fill values.
// So metadata that grows an array is held back in the journal, as is the
// consolidated metadata above it, and only this mount sees it.
//
// This file decides what is held, and follows which chunks have been written for
// it. cut.go decides which of the held versions are ready, and release.go stores
// them after their chunks.

import (
	"bytes"
	"context"
	"errors"
	"path"
	"slices"
	"time"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/writeback/journal"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A version is one write of a metadata document that is held back. The journal
// records only the latest of a key. Earlier ones are kept so that a writer who
// never pauses still has shapes to show whose data is whole.
//
// Tree.mu guards its fields, and those of its growth.
type version struct {
	entry *entry
	// dir is the path of the array or group.
	dir string
	// growth is nil for a group.
	growth *growth
	// endsRound marks consolidated metadata that follows the arrays it lists,
	// which is the last thing that xarray writes.
	endsRound bool
	// written is when the version was, and active when anything below dir last was.
	written, active time.Time
}

// A growth is the step from an array's previous shape to that of a version. They
// are equal if only attributes changed.
type growth struct {
	from, to   []int64
	dimensions []string
	keys       grid.Keys
	// The chunks that the step adds or extends are those within counts and not
	// within unaffected.
	counts, unaffected []int64
	// seen has those that were written since, and missing counts the others.
	seen    map[int64]struct{}
	missing int64
	// touched says that any of them has been written.
	touched bool
	// progress is when the last of them was written, or else the version.
	// relatedProgress also counts the growths that came before it or with it.
	progress, relatedProgress time.Time
}

func (t *Tree) newGrowth(from []int64, array *meta.Array) *growth {
	chunks := array.Grid()
	if layout, _ := shards.LayoutOf(array); layout != nil && t.Chunks != nil {
		chunks = grid.Regular(array.Shape, layout.ChunkShape)
	}
	g := &growth{
		from: from, to: array.Shape, dimensions: array.DimensionNames, keys: array.Keys,
		counts: chunks.Counts(), unaffected: chunks.ChunkOf(from),
		seen: map[int64]struct{}{},
	}
	for axis := range from {
		if g.to[axis] == from[axis] {
			g.unaffected[axis] = g.counts[axis]
		}
	}
	g.missing = grid.Product(g.counts...) - grid.Product(g.unaffected...)
	if g.grows() {
		g.progress = time.Now()
	}
	return g
}

func (g *growth) grows() bool { return !slices.Equal(g.from, g.to) }

// affects returns the position of the chunk at a key of the array, if the step
// adds or extends that chunk.
func (g *growth) affects(key string) (position int64, ok bool) {
	index, ok := g.keys.Parse(key, len(g.to))
	if !ok || !grid.Within(index, g.counts) || grid.Within(index, g.unaffected) {
		return 0, false
	}
	return grid.Ravel(index, g.counts), true
}

// noteWrite tells the held versions that a key has been written or deleted.
func (t *Tree) noteWrite(key string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	for _, v := range t.held {
		if !isBelow(key, v.dir) {
			continue
		}
		v.active = now
		g := v.growth
		if g == nil || g.missing == 0 {
			continue
		}
		position, affected := g.affects(relative(key, v.dir))
		if _, seen := g.seen[position]; !affected || seen {
			continue
		}
		g.seen[position] = struct{}{}
		g.missing--
		g.touched, g.progress = true, now
		if g.missing == 0 {
			g.seen = nil
		}
	}
}

// mayGrow reports whether key names a document that gives shapes.
func mayGrow(key string) bool {
	name := path.Base(key)
	return name == meta.V3Key || name == meta.V2ArrayKey || name == meta.V2ConsolidatedKey
}

// A description is what a document says about shapes. It is empty for an invalid one.
type description struct {
	array   *meta.Array
	isGroup bool
	// listed is a group's consolidated metadata, or nil if it has none.
	listed map[string]meta.Entry
}

func describe(key string, text []byte) (d description) {
	switch path.Base(key) {
	case meta.V2ArrayKey:
		d.array, _ = meta.ParseV2Array(text, nil)
	case meta.V2ConsolidatedKey:
		d.listed, _ = meta.ParseV2Consolidated(text)
		d.isGroup = d.listed != nil
	default:
		node, _ := meta.ParseV3(text)
		d.array, d.isGroup = node.Array, node.Group != nil
		if d.isGroup {
			d.listed, _ = node.Group.Consolidated()
		}
	}
	return d
}

func readContent(ctx context.Context, content *journal.Content) ([]byte, error) {
	return store.ReadRange(ctx, content, store.Range{Length: min(content.Size(), meta.MaxDocumentSize)})
}

// heldDocument returns the latest held version of key as a file, or nil.
func (t *Tree) heldDocument(ctx context.Context, key string) (store.File, []byte, error) {
	t.mu.Lock()
	e := t.pending[key]
	if e == nil || e.version == nil {
		t.mu.Unlock()
		return nil, nil, nil
	}
	defer e.Content.Hold().Release()
	t.mu.Unlock()
	text, err := readContent(ctx, e.Content)
	if err != nil {
		return nil, nil, err
	}
	return store.Bytes(text, e.modTime), text, nil
}

// currentDescription describes what key holds for this mount.
func (t *Tree) currentDescription(ctx context.Context, key string) (_ description, held bool, _ error) {
	file, text, err := t.heldDocument(ctx, key)
	held = file != nil
	if !held && err == nil {
		_, text, err = store.ReadFile(ctx, t.Source, key, meta.MaxDocumentSize)
	}
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrTooLarge) {
		err = nil
	}
	return describe(key, text), held, err
}

// holdIfGrowing gives e a version if it must be held back. Otherwise it stores what
// has to be in the store before e.
func (t *Tree) holdIfGrowing(ctx context.Context, e *entry) error {
	key := string(e.Key)
	text, err := readContent(ctx, e.Content)
	if err != nil {
		return err
	}
	before, held, err := t.currentDescription(ctx, key)
	if err != nil {
		return err
	}
	after := describe(key, text)
	v := &version{entry: e, dir: catalog.Parent(key)}
	switch {
	case after.isGroup:
		return t.holdGroup(ctx, v, before, after, held)
	case extends(before.array, after.array) && (held || !slices.Equal(before.array.Shape, after.array.Shape)):
		v.growth = t.newGrowth(before.array.Shape, after.array)
		e.version = v
	case held:
		return t.publishBelow(ctx, v.dir)
	}
	return nil
}

// extends reports whether all values of an array stay as they are under new metadata.
func extends(before, after *meta.Array) bool {
	return before != nil && difference(before, nil, after) == "" &&
		bytes.Equal(before.Fill, after.Fill) && !shrinks(before.Shape, after.Shape)
}

// holdGroup is [Tree.holdIfGrowing] for the document of a group. held says that an earlier
// version of it is held back.
func (t *Tree) holdGroup(ctx context.Context, v *version, before, after description, held bool) error {
	if after.listed == nil {
		// xarray removes consolidated metadata before it appends. Readers keep the old meanwhile.
		if held || before.listed != nil {
			v.entry.version = v
		}
		return nil
	}
	ahead, err := t.listsLargerShapes(ctx, v.dir, before.listed, after.listed)
	if err != nil {
		return err
	}
	t.mu.Lock()
	growing := slices.ContainsFunc(t.held, func(other *version) bool {
		return other.growth != nil && isBelow(string(other.entry.Key), v.dir)
	})
	t.mu.Unlock()
	if ahead || growing {
		v.entry.version, v.endsRound = v, !ahead
		return nil
	}
	// The new arrays that it lists then have their data once their writer has finished.
	return t.publishObjectsBelow(ctx, v.dir)
}

// listsLargerShapes reports whether consolidated metadata grows an array ahead of
// the array's own metadata, as when a tree is copied from the top.
func (t *Tree) listsLargerShapes(ctx context.Context, group string, before, after map[string]meta.Entry) (bool, error) {
	smaller := func(array, listed *meta.Array) bool {
		return array != nil && len(array.Shape) == len(listed.Shape) && shrinks(listed.Shape, array.Shape)
	}
	for name, listed := range after {
		if listed.Array == nil || !smaller(before[name].Array, listed.Array) {
			continue
		}
		key := store.Join(store.Join(group, name), meta.V3Key)
		if listed.Array.Format == 2 {
			key = store.Join(store.Join(group, name), meta.V2ArrayKey)
		}
		own, _, err := t.currentDescription(ctx, key)
		if err != nil || smaller(own.array, listed.Array) {
			return err == nil, err
		}
	}
	return false, nil
}

// holdAgain holds back a document that comes from a journal or a conflict. Nothing
// is known of its chunks, except that those staged with it go first. Tree.mu is held.
func (t *Tree) holdAgain(e *entry) error {
	key := string(e.Key)
	text, err := readContent(context.Background(), e.Content)
	if err != nil {
		return err
	}
	d := describe(key, text)
	e.version = &version{entry: e, dir: catalog.Parent(key), endsRound: d.listed != nil}
	if d.array != nil {
		e.version.growth = t.newGrowth(d.array.Shape, d.array)
	}
	if t.Chunks != nil && path.Base(key) == meta.V3Key {
		e.kind = document
	}
	return nil
}

// addVersion appends to the history. Tree.mu is held.
func (t *Tree) addVersion(e *entry) {
	v := e.version
	v.entry, v.written, v.active = e, time.Now(), time.Now()
	e.Content.Hold()
	t.held = append(t.held, v)
	t.invalidateMetadata(string(e.Key))
}

// dropVersions forgets the versions of key up to last, or all if that is nil.
// Tree.mu is held.
func (t *Tree) dropVersions(key journal.Key, last *version) {
	passed := false
	t.held = slices.DeleteFunc(t.held, func(v *version) bool {
		if passed || v.entry.Key != key {
			return false
		}
		passed = v == last
		v.entry.Content.Release()
		return true
	})
}
