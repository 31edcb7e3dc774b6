// Package generate makes a Zarr store out of arrays that a program declares.
// Their metadata and chunks are made on request, and the store is a [store.Dir]
// that can be mounted, attached, served or copied like any other.
package generate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/internal/virtual/overlay"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
	"github.com/zarrfs/zarrfs/zarr"
)

// Options configure a [Store]. The zero value will do.
type Options struct {
	// Format is the Zarr format, 2 or 3. Zero means 2. An array in a stored group
	// takes that group's format instead.
	Format int
	// Defaults are what arrays inherit where they say nothing themselves. Lengths
	// in Shape and Chunks go by the name of their dimension, attributes one by one,
	// and Fill to the types that can hold it. Path, Data, Compute and Close are
	// not inherited.
	Defaults Array
	// Cache keeps computed chunks. Nil means one of the default size.
	Cache *cache.Cache
	// TTL is how long what was read from a wrapped group is used without a check.
	TTL time.Duration
}

// A Store is a read-only tree of generated arrays. It is safe for concurrent
// use, and may change while it is mounted.
type Store struct {
	options   Options
	ownsCache bool
	overlay   *overlay.Overlay
	root      store.Dir

	mu     sync.Mutex
	arrays map[string]*lifetime // nil once closed
}

// New returns a store without arrays.
func New(options Options) *Store { return Wrap(memory.New(nil), options) }

// Wrap returns a store that shows group, and in which generated arrays stand
// beside the stored ones. It does no I/O, and never changes group.
func Wrap(group store.Dir, options Options) *Store {
	s := &Store{ownsCache: options.Cache == nil, arrays: map[string]*lifetime{}}
	if s.ownsCache {
		options.Cache = cache.New(cache.Options{})
	}
	s.overlay = overlay.New(group, overlay.Options{Format: options.Format, Cache: options.Cache, TTL: options.TTL, ModTime: time.Now()})
	s.options, s.root = options, s.overlay.Root()
	return s
}

// Add adds arrays in turn, and stops at the first that it refuses: for a path
// that is taken, a dimension that has another length in the same group, data of
// the wrong size or any other mistake. The error names the array. Its Close is
// not called.
func (s *Store) Add(ctx context.Context, arrays ...Array) error {
	for _, array := range arrays {
		if err := s.add(ctx, array); err != nil {
			return fmt.Errorf("array %q: %w", array.Path, err)
		}
	}
	return nil
}

func (s *Store) add(ctx context.Context, array Array) error {
	key := keyOf(array.Path)
	format, err := s.overlay.FormatAt(ctx, key)
	if err != nil {
		return err
	}
	life := newLifetime(array.Close)
	shown, err := array.inherit(s.options.Defaults).build(format, s.options.Cache, life)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.arrays == nil {
		return fs.ErrClosed
	}
	err = s.overlay.Add(ctx, key, shown.Metadata, func(context.Context) (*virtual.Array, error) { return shown, nil })
	if err == nil {
		s.arrays[key] = life
	}
	return err
}

func keyOf(path string) string { return strings.Trim(path, "/") }

// Rename moves a generated array, with the chunks that are cached. It refuses
// what [Store.Add] does. The array's function still sees the Path it was added with.
func (s *Store) Rename(ctx context.Context, from, to string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := fs.ErrClosed
	if s.arrays != nil {
		err = s.overlay.Rename(ctx, keyOf(from), keyOf(to))
	}
	if err != nil {
		return fmt.Errorf("renaming the array %q to %q: %w", from, to, err)
	}
	s.arrays[keyOf(to)] = s.arrays[keyOf(from)]
	delete(s.arrays, keyOf(from))
	return nil
}

// Remove removes a generated array. It cancels the calls of its function that
// are in progress, waits for them, and calls its Close.
func (s *Store) Remove(path string) error {
	s.mu.Lock()
	life := s.arrays[keyOf(path)]
	if life != nil {
		delete(s.arrays, keyOf(path))
		s.overlay.Remove(keyOf(path))
	}
	s.mu.Unlock()
	err := overlay.ErrNoArray
	if life != nil {
		err = life.end()
	}
	if err != nil {
		return fmt.Errorf("array %q: %w", path, err)
	}
	return nil
}

// Close ends every array as [Store.Remove] does, but keeps it in the tree, so that a
// chunk that can no longer be computed is an error and not absent.
func (s *Store) Close() error {
	s.mu.Lock()
	arrays := s.arrays
	s.arrays = nil
	s.mu.Unlock()
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(arrays)) {
		if err := arrays[key].end(); err != nil {
			errs = append(errs, fmt.Errorf("array %q: %w", key, err))
		}
	}
	if s.ownsCache && arrays != nil {
		s.options.Cache.Close()
	}
	return errors.Join(errs...)
}

// SetAttributes sets the attributes of the group at path, which is "" for the
// top, and makes the group if need be. Stored attributes of other names stay.
func (s *Store) SetAttributes(ctx context.Context, path string, attributes map[string]any) error {
	object, err := objectOf(attributes)
	if err == nil {
		err = s.overlay.SetAttributes(ctx, keyOf(path), object)
	}
	if err != nil {
		return fmt.Errorf("group %q: %w", path, err)
	}
	return nil
}

// Open returns the values of the stored or generated array at path, from which a
// function can derive another. If it reads them with the context that it gets, the
// read ends when the array is closed.
func (s *Store) Open(ctx context.Context, path string) (zarr.Array, error) {
	if open := s.overlay.Opener(keyOf(path)); open != nil {
		array, _ := open(ctx) // the opener that Add registered never fails
		// A function may read its own array, and must not wait for the memory that
		// its own chunk holds.
		return array.Values.Unreserved(), nil
	}
	return zarr.Open(ctx, s.root, keyOf(path), zarr.Options{Cache: s.options.Cache, TTL: s.options.TTL})
}

// Info implements [store.Node].
func (s *Store) Info() store.Info { return s.root.Info() }

// Lookup implements [store.Dir].
func (s *Store) Lookup(ctx context.Context, name string) (store.Node, error) {
	return s.root.Lookup(ctx, name)
}

// List implements [store.Dir].
func (s *Store) List(ctx context.Context) iter.Seq2[store.Entry, error] { return s.root.List(ctx) }

// Fetch implements [store.Fetcher].
func (s *Store) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	return store.Fetch(ctx, s.root, key, r)
}

// Describe implements [store.Describer].
func (s *Store) Describe(ctx context.Context) (store.Description, error) {
	return store.Describe(ctx, s.root)
}

// Route tells zarrfs which keys belong to generated arrays, whose values it then
// takes without making chunk files. It refuses every key, since none can be written.
func (s *Store) Route(ctx context.Context, key string) (store.Dir, string, error) {
	if _, _, err := vfs.Owner(ctx, s.root, key); err != nil {
		return nil, "", err
	}
	return nil, "", fmt.Errorf("%s: %w", key, store.ErrReadOnly)
}
