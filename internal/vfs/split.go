package vfs

import (
	"context"
	"strings"

	"github.com/zarrfs/zarrfs/store"
)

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
