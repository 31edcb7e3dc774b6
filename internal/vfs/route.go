package vfs

import (
	"context"
	"errors"
	"strings"

	"github.com/zarrfs/zarrfs/store"
)

// A DirWriter is a [store.Writer] whose directories can exist without a key below
// them, unlike those of object storage.
type DirWriter interface {
	// MakeDir makes the directory at key, and those above it, unless it exists.
	MakeDir(ctx context.Context, key string) error
	// RemoveDir removes an empty directory. One that is absent is no error.
	RemoveDir(ctx context.Context, key string) error
	// RenameDir moves a directory in one step. At to there may be an empty one.
	RenameDir(ctx context.Context, from, to string) error
	// Tidy removes what interrupted writes left in the directory at key, which may
	// be empty, if their processes are seen to have died or are named in dead.
	Tidy(ctx context.Context, key string, dead []string)
}

// A Router is a [store.Dir] that leaves its keys to others.
type Router interface {
	// Route returns the directory that owns key, and what that calls it. The
	// directory is nil if nothing is stored for key.
	Route(ctx context.Context, key string) (store.Dir, string, error)
}

// A Splitter is a [Router] that keeps the chunks of one array in several stores.
type Splitter interface {
	// StoreOf returns the store for the chunk at key, or nil if that has not been made,
	// and the key of the first chunk that it can hold. Both are zero for any other key.
	StoreOf(ctx context.Context, key string) (_ store.Dir, firstKey string, _ error)
}

// SplitStoreOf follows routers to the [Splitter] that owns key, and asks that. It returns
// zeros if there is none.
func SplitStoreOf(ctx context.Context, dir store.Dir, key string) (_ store.Dir, firstKey string, err error) {
	for inner := key; err == nil; {
		if splitter, ok := dir.(Splitter); ok {
			dir, firstKey, err = splitter.StoreOf(ctx, inner)
			if firstKey == "" {
				return nil, "", err
			}
			return dir, strings.TrimSuffix(key, inner) + firstKey, err
		}
		router, ok := dir.(Router)
		if !ok {
			break
		}
		dir, inner, err = router.Route(ctx, inner)
	}
	return nil, "", err
}

// DirWriterFor follows routers to the store that owns key. It returns nil if
// that keeps no directory there.
func DirWriterFor(ctx context.Context, dir store.Dir, key string) (_ DirWriter, inner string, err error) {
	dir, key, err = Owner(ctx, dir, key)
	if writer, ok := dir.(DirWriter); ok && err == nil {
		return writer, key, nil
	}
	return nil, "", err
}

// A MarkerRemover is a bucket, in which other tools may have marked a directory
// with an object of its own.
type MarkerRemover interface {
	// RemoveMarkers deletes the markers of the directory at key, if there are any.
	RemoveMarkers(ctx context.Context, key string) error
}

// RemoveMarkers does [MarkerRemover.RemoveMarkers] in the store that owns key, if
// that is a bucket. Whoever has emptied a directory calls it to remove that too.
func RemoveMarkers(ctx context.Context, dir store.Dir, key string) error {
	dir, key, err := Owner(ctx, dir, key)
	// The top of a store stays, as it does on a filesystem.
	if remover, ok := dir.(MarkerRemover); ok && err == nil && key != "" {
		return remover.RemoveMarkers(ctx, key)
	}
	return err
}

// Owner follows routers to the store that owns key.
func Owner(ctx context.Context, dir store.Dir, key string) (_ store.Dir, inner string, err error) {
	for router, ok := dir.(Router); ok && err == nil; router, ok = dir.(Router) {
		dir, key, err = router.Route(ctx, key)
	}
	return dir, key, err
}

// CheckWritable returns [store.ErrReadOnly] if the store that owns key takes no
// writes. It changes nothing, since no key can meet its condition.
func CheckWritable(ctx context.Context, dir store.Dir, key string) error {
	if err := store.Delete(ctx, dir, key, store.Condition{Absent: true, Version: "none"}); !errors.Is(err, store.ErrConflict) {
		return err
	}
	return nil
}
