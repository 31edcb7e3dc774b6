// Package overlay adds computed arrays beside the stored ones of a tree. The groups
// above them, and their consolidated metadata, include them.
package overlay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Options configure an [Overlay].
type Options struct {
	// Original is the base as it was before other sources were attached to it, which hides
	// its consolidated metadata. It tells whether a group had any. Nil means the base
	// itself.
	Original store.Dir
	// Format is the Zarr format of additions that lie in no stored group. Zero means 2.
	Format  int
	Cache   *cache.Cache
	TTL     time.Duration
	ModTime time.Time
}

// An Overlay is a tree to which arrays are added. It may change while in use.
type Overlay struct {
	Options
	base store.Dir
	// stored and original are the catalogs of base and of [Options.Original].
	stored, original *catalog.Catalog

	// mu guards the fields below.
	mu         sync.RWMutex
	arrays     map[string]added
	attributes map[string]meta.Object // of groups
	// below has, for a group and a child, how many additions are at or below the child.
	below map[string]map[string]int
	// lengths has, for a group and a dimension, its length in each added array.
	lengths    map[[2]string]map[string]int64
	generation int
	changed    time.Time
}

type added struct {
	open     virtual.Opener
	metadata *meta.Array // when it was added
}

// New returns base with nothing added yet.
func New(base store.Dir, options Options) *Overlay {
	options.Format, options.Original = cmp.Or(options.Format, 2), cmp.Or(options.Original, base)
	return &Overlay{
		Options: options, base: base,
		stored: catalog.New(base, options.Cache, options.TTL), original: catalog.New(options.Original, options.Cache, options.TTL),
		arrays: map[string]added{}, attributes: map[string]meta.Object{}, below: map[string]map[string]int{},
		lengths: map[[2]string]map[string]int64{},
	}
}

// Root returns the top directory.
func (o *Overlay) Root() store.Dir { return o.dirAt("", o.base) }

// Add adds an array with that metadata, in the format that [Overlay.FormatAt]
// gives. It refuses a path that is taken, and a dimension that has another length
// in its group.
func (o *Overlay) Add(ctx context.Context, key string, metadata *meta.Array, open virtual.Opener) error {
	return o.place(ctx, "", key, added{open, metadata})
}

// Rename moves an added array. It refuses what [Overlay.Add] does.
func (o *Overlay) Rename(ctx context.Context, from, to string) error {
	o.mu.RLock()
	array, found := o.arrays[from]
	o.mu.RUnlock()
	if !found {
		return ErrNoArray
	}
	if format, err := o.FormatAt(ctx, to); err != nil {
		return err
	} else if format != array.metadata.Format {
		return fmt.Errorf("it is a v%d array, and the group above %q is v%d", array.metadata.Format, to, format)
	}
	return o.place(ctx, from, to, array)
}

// ErrNoArray says that no array has been added at a path.
var ErrNoArray = errors.New("there is no such generated array")

func (o *Overlay) place(ctx context.Context, from, key string, array added) error {
	if err := o.checkStored(ctx, key, array.metadata); err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if err := o.checkAdded(from, key, array.metadata); err != nil {
		return err
	}
	o.remove(from)
	o.arrays[key] = array
	o.count(key, 1)
	for axis, name := range array.metadata.DimensionNames {
		dimension := [2]string{catalog.Parent(key), name}
		if o.lengths[dimension] == nil {
			o.lengths[dimension] = map[string]int64{}
		}
		o.lengths[dimension][key] = array.metadata.Shape[axis]
	}
	return nil
}

// Remove removes the array that was added at key, if there is one.
func (o *Overlay) Remove(key string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.remove(key)
}

func (o *Overlay) remove(key string) {
	array, found := o.arrays[key]
	if !found {
		return
	}
	delete(o.arrays, key)
	o.count(key, -1)
	for _, name := range array.metadata.DimensionNames {
		dimension := [2]string{catalog.Parent(key), name}
		delete(o.lengths[dimension], key)
		if len(o.lengths[dimension]) == 0 {
			delete(o.lengths, dimension)
		}
	}
}

// SetAttributes gives the group at key attributes on top of its stored ones, and
// makes the group if need be.
func (o *Overlay) SetAttributes(ctx context.Context, key string, attributes meta.Object) error {
	if err := o.checkStoredGroups(ctx, key); err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if err := o.checkAddedGroups("", key); err != nil {
		return err
	}
	o.attributes[key] = attributes
	o.count(key, 1) // a group stays for good, so counting it again does no harm
	return nil
}

func (o *Overlay) count(key string, change int) {
	o.generation, o.changed = o.generation+1, time.Now()
	for group, below := range catalog.Above(key) {
		name, _, _ := strings.Cut(below, "/")
		if o.below[group] == nil {
			o.below[group] = map[string]int{}
		}
		o.below[group][name] += change
		if o.below[group][name] == 0 {
			delete(o.below[group], name)
		}
		if len(o.below[group]) == 0 {
			delete(o.below, group)
		}
	}
}

// Opener returns the array that was added at key, or nil.
func (o *Overlay) Opener(key string) virtual.Opener {
	o.mu.RLock()
	defer o.mu.RUnlock()
	return o.arrays[key].open
}

// isGroup reports whether the overlay provides the metadata of the group at key. It does
// for the root, for groups that were given attributes, and for those above an addition.
func (o *Overlay) isGroup(key string) bool {
	o.mu.RLock()
	defer o.mu.RUnlock()
	_, described := o.attributes[key]
	return key == "" || described || o.below[key] != nil
}

// children returns the sorted names of what the overlay has in the group at key.
func (o *Overlay) children(key string) []string {
	o.mu.RLock()
	defer o.mu.RUnlock()
	return slices.Sorted(maps.Keys(o.below[key]))
}
