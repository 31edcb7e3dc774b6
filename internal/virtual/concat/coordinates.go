package concat

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// MaxComparisons bounds the memory of comparing, which takes tens of megabytes for each pair.
const MaxComparisons = 16

// Coordinates say where the values of one piece lie along the dimensions that are not
// joined. They remember what they have read, so that checking pieces again decodes
// nothing unless it has changed. They serve one call at a time.
type Coordinates struct {
	// Root is the hierarchy that has the piece's array at Key.
	Root    store.Dir
	Key     string
	Options engine.Options
	// Name is what errors about other pieces call this one.
	Name string
	// Errorf returns an error that says which piece it concerns.
	Errorf func(format string, args ...any) error

	// nodes has the metadata from which arrays and place were found, by path.
	nodes  map[string]*catalog.Node
	arrays []*coordinate
	place  Place
}

type coordinate struct {
	*engine.Array
	name  string
	owner *Coordinates
	// version is that of the values.
	version string
	// matched is the coordinate that this one was last found equal to, and
	// matchedVersions are the versions that the two had then.
	matched         *coordinate
	matchedVersions [2]string
}

// CompareCoordinates refuses pieces that differ in a coordinate which does not run
// along the joined axis. Each is compared with the first piece that has it.
func CompareCoordinates(ctx context.Context, pieces []*Coordinates, axis int) error {
	err := parallel.Slice(ctx, parallel.Requests, pieces, func(ctx context.Context, piece *Coordinates) error {
		if err := piece.refresh(ctx, axis); err != nil {
			piece.nodes = nil
			return piece.Errorf("cannot compare its coordinates: %w", store.Required(err))
		}
		return nil
	})
	if err != nil {
		return err
	}
	first := map[string]*coordinate{}
	var later []*coordinate
	for _, piece := range pieces {
		for _, c := range piece.arrays {
			if first[c.name] == nil {
				first[c.name] = c
			} else {
				later = append(later, c)
			}
		}
	}
	err = parallel.Slice(ctx, MaxComparisons, later, func(ctx context.Context, c *coordinate) error { return c.match(ctx, first[c.name]) })
	if err != nil {
		return err
	}
	var places Places
	for _, piece := range pieces {
		if err := places.Add(piece.Name, piece.place); err != nil {
			return piece.Errorf("%w", err)
		}
	}
	return nil
}

func (c *coordinate) match(ctx context.Context, other *coordinate) error {
	versions := [2]string{c.version, other.version}
	if c.matched == other && c.matchedVersions == versions {
		return nil
	}
	difference, err := FirstDifference(ctx, c.Array, other.Array)
	if err != nil {
		return c.owner.Errorf("cannot compare its coordinate %q with that of %s: %w", c.name, other.owner.Name, store.Required(err))
	}
	if difference != "" {
		return c.owner.Errorf("its coordinate %q differs from that of %s: %s; only the joined dimension may differ", c.name, other.owner.Name, difference)
	}
	c.matched, c.matchedVersions = other, versions
	return nil
}

// refresh finds the coordinates again if any metadata has changed, and then their versions.
func (c *Coordinates) refresh(ctx context.Context, axis int) error {
	changed := c.nodes == nil
	for path, known := range c.nodes {
		node, err := catalog.Refresh(ctx, store.Sub(c.Root, path), known)
		if err != nil {
			return err
		}
		changed = changed || node.Version != known.Version
	}
	if changed {
		if err := c.find(ctx, axis); err != nil {
			return err
		}
	}
	for _, array := range c.arrays {
		version, err := array.Version(ctx, grid.Whole(array.Shape()))
		if err != nil {
			return fmt.Errorf("%s: %w", array.name, err)
		}
		array.version = version
	}
	return nil
}

// find opens the coordinates of the other dimensions, and the auxiliary coordinates
// that do not depend on the joined one.
func (c *Coordinates) find(ctx context.Context, axis int) error {
	c.nodes, c.arrays, c.place = map[string]*catalog.Node{}, nil, Place{}
	tree := recordingTree{c}
	node, err := tree.Node(ctx, c.Key)
	if err != nil || node.Array == nil {
		return err
	}
	dimensions := cf.Dimensions(node.Array)
	if axis >= len(dimensions) {
		return nil // Join refuses it
	}
	var joined string // the dimension, if the piece has it
	if axis != NoAxis {
		joined = dimensions[axis]
	}
	auxiliary, _ := node.Attributes().Value("coordinates").(string)
	for _, name := range slices.Concat(dimensions, strings.Fields(auxiliary)) {
		if name == joined || c.has(name) {
			continue
		}
		path, found, err := cf.Find(ctx, tree, c.Key, name)
		if err != nil {
			return err
		}
		if found == nil || !isShared(found, name, node.Array, joined) {
			continue
		}
		array, err := engine.OpenNode(store.Sub(c.Root, path), c.nodes[path], c.Options)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		c.arrays = append(c.arrays, &coordinate{Array: array, name: name, owner: c})
	}
	return c.findPlace(ctx, axis)
}

func (c *Coordinates) findPlace(ctx context.Context, axis int) error {
	array, err := engine.OpenNode(store.Sub(c.Root, c.Key), c.nodes[c.Key], c.Options)
	if err == nil {
		c.place, err = FindPlace(ctx, recordingTree{c}, c.Key, array, axis, c.has)
	}
	return err
}

func (c *Coordinates) has(name string) bool {
	return slices.ContainsFunc(c.arrays, func(array *coordinate) bool { return array.name == name })
}

// isShared reports whether candidate is a coordinate of array that all pieces must share.
func isShared(candidate *meta.Array, name string, array *meta.Array, joined string) bool {
	dimensions, own := cf.Dimensions(array), cf.Dimensions(candidate)
	if joined != "" && slices.Contains(own, joined) {
		return false
	}
	if axis := slices.Index(dimensions, name); axis >= 0 {
		return slices.Equal(candidate.Shape, array.Shape[axis:axis+1])
	}
	// A scalar time, such as the start of a forecast, is expected to differ between pieces.
	isTime := candidate.Type.Kind == meta.Datetime || cf.IsTime(candidate.Attributes)
	return len(own) > 0 || !isTime
}

// A recordingTree is the hierarchy of a piece, which keeps the nodes that are read.
type recordingTree struct{ *Coordinates }

func (t recordingTree) Node(ctx context.Context, path string) (meta.Node, error) {
	node := t.nodes[path]
	if node == nil {
		var err error
		if node, err = catalog.Read(ctx, store.Sub(t.Root, path)); err != nil {
			return meta.Node{}, err
		}
		t.nodes[path] = node
	}
	if node.Invalid != nil {
		return meta.Node{}, fmt.Errorf("%s: %w", "/"+path, node.Invalid)
	}
	return node.Node, nil
}

func (t recordingTree) Children(ctx context.Context, path string) ([]string, error) {
	return catalog.TreeOf(t.Root).Children(ctx, path)
}
