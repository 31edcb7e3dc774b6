package vfs

import (
	"context"

	"github.com/zarrfs/zarrfs/store"
)

// A Bucket is a directory of object storage or of a web server. It is only a
// prefix of keys, which need not exist.
type Bucket interface {
	// Sub returns the directory at key without looking for it.
	Sub(key string) store.Dir
	// Server returns the endpoint, without any secret. Buckets of one name on two
	// servers differ in it.
	Server() string
	// EnforcesConditions reports whether the server refuses a write whose
	// [store.Condition] fails. It writes and deletes a small object.
	EnforcesConditions(ctx context.Context) (bool, error)
	// RemoveMarkers deletes the objects by which other tools have marked the
	// directory at key, if there are any.
	RemoveMarkers(ctx context.Context, key string) error
}

// Sub is [store.Sub], but lets a [Bucket] make the directory. That lists its keys
// without first asking whether there are any, and even if an object hides them.
func Sub(dir store.Dir, key string) store.Dir {
	if bucket, ok := dir.(Bucket); ok && key != "" {
		return bucket.Sub(key)
	}
	return store.Sub(dir, key)
}
