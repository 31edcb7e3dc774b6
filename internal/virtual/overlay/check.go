package overlay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// FormatAt returns the Zarr format of the nearest stored group at or above key,
// since readers see no child of another format.
func (o *Overlay) FormatAt(ctx context.Context, key string) (int, error) {
	for ; ; key = catalog.Parent(key) {
		switch node, err := o.stored.Node(ctx, key); {
		case err != nil:
			return 0, store.Required(err)
		case node.Group != nil:
			return node.Format(), nil
		case key == "":
			return o.Format, nil
		}
	}
}

func checkPath(key string) error {
	names := strings.Split(key, "/")
	switch {
	case !store.ValidKey(key):
		return errors.New(`a path is names joined by "/", none of them empty, "." or ".."`)
	case slices.ContainsFunc(names, meta.IsDocument):
		return errors.New("the path has a name that Zarr keeps for metadata")
	case len(names) > catalog.MaxDepth:
		return fmt.Errorf("the path has more than the limit of %d names", catalog.MaxDepth)
	case slices.ContainsFunc(names, func(name string) bool { return len(name) > 255 }):
		return errors.New("a name can have at most 255 bytes")
	}
	return nil
}

// checkStoredGroups checks that key and all above it can be groups.
func (o *Overlay) checkStoredGroups(ctx context.Context, key string) error {
	if key != "" {
		if err := checkPath(key); err != nil {
			return err
		} else if err := o.checkStoredGroups(ctx, catalog.Parent(key)); err != nil {
			return err
		}
	}
	switch node, err := o.stored.Node(ctx, key); {
	case err != nil:
		return store.Required(err)
	case node.Array != nil:
		return fmt.Errorf("%q is a stored array, and not a group", "/"+key)
	case node.Invalid != nil:
		return fmt.Errorf("%q: %w", "/"+key, node.Invalid)
	}
	return nil
}

func (o *Overlay) checkAddedGroups(except, key string) error {
	for ; key != ""; key = catalog.Parent(key) {
		if _, found := o.arrays[key]; found && key != except {
			return fmt.Errorf("%q is an array, and not a group", key)
		}
	}
	return nil
}

func (o *Overlay) checkStored(ctx context.Context, key string, array *meta.Array) error {
	if err := checkPath(key); err != nil {
		return err
	} else if err := o.checkStoredGroups(ctx, catalog.Parent(key)); err != nil {
		return err
	}
	if node, err := o.stored.Node(ctx, key); err != nil {
		return store.Required(err)
	} else if node.Key != "" {
		return errors.New("the store already has an array or a group at this path")
	}
	stored, err := o.storedDimensions(ctx, catalog.Parent(key))
	if err != nil {
		return store.Required(err)
	}
	return stored.check(array)
}

// checkAdded checks that an array at key conflicts with no added array or group. It
// ignores the array at except, which is being moved. The caller holds o.mu.
func (o *Overlay) checkAdded(except, key string, array *meta.Array) error {
	group := catalog.Parent(key)
	if _, found := o.arrays[key]; found {
		return errors.New("there already is an array at this path")
	} else if _, described := o.attributes[key]; described || o.below[key] != nil {
		return errors.New("there already is a group at this path")
	} else if err := o.checkAddedGroups(except, group); err != nil {
		return err
	}
	known := dimensions{}
	for axis, name := range array.DimensionNames {
		for sibling, length := range o.lengths[[2]string{group, name}] {
			if sibling != except {
				known[name] = map[int64]string{length: sibling}
				break // they all agree
			}
		}
		if first := slices.Index(array.DimensionNames, name); name != "" && array.Shape[first] != array.Shape[axis] {
			return fmt.Errorf("the dimension %q has both the lengths %d and %d", name, array.Shape[first], array.Shape[axis])
		}
	}
	return known.check(array)
}

// dimensions maps a dimension's name and length to the key of an array in the group that
// has it.
type dimensions map[string]map[int64]string

func (d dimensions) add(key string, array *meta.Array) {
	for axis, name := range cf.Dimensions(array) {
		if d[name] == nil {
			d[name] = map[int64]string{}
		}
		if other := d[name][array.Shape[axis]]; other == "" || key < other {
			d[name][array.Shape[axis]] = key
		}
	}
}

// check refuses an array that gives a known dimension a new length. A stored dimension
// may have several lengths, as in a pyramid's levels, and any of them will do.
func (d dimensions) check(array *meta.Array) error {
	for axis, name := range array.DimensionNames {
		if name == "" || d[name][array.Shape[axis]] != "" {
			continue
		}
		for length, other := range d[name] {
			return fmt.Errorf("the dimension %q has length %d here, but %d in the array %q", name, array.Shape[axis], length, other)
		}
	}
	return nil
}

type dimensionsKey groupKey

func (o *Overlay) storedDimensions(ctx context.Context, group string) (dimensions, error) {
	const oneBatch = time.Second // arrays tend to be added together
	return cache.Fresh(ctx, o.Cache, dimensionsKey{o, group}, max(o.TTL, oneBatch), func(ctx context.Context, _ dimensions) (dimensions, int64, error) {
		names, err := o.stored.Children(ctx, catalog.Entry{Path: group, Dir: store.Sub(o.base, group), Node: &catalog.Node{}, IsGroup: true})
		if err != nil && !errors.Is(err, store.ErrUnlistable) {
			return nil, 0, err
		}
		var mu sync.Mutex
		known := dimensions{}
		err = parallel.Slice(ctx, parallel.Requests, names, func(ctx context.Context, name string) error {
			key := store.Join(group, name)
			// An array that cannot be read is skipped here. Whoever reads it gets the error.
			if node, err := o.stored.Node(ctx, key); err == nil && node.Array != nil {
				mu.Lock()
				defer mu.Unlock()
				known.add(key, node.Array)
			}
			return nil
		})
		return known, 256 * int64(len(known)), err
	})
}
