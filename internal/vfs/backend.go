package vfs

import (
	"context"

	"github.com/zarrfs/zarrfs/store"
)

// UploadMemory is the most that one put to a [Bucket] holds: the part that fills, and
// those being sent.
const UploadMemory = 40 << 20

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

// RemoveMarkers does [Bucket.RemoveMarkers] in the backend that owns key, if that
// is a bucket. Whoever has emptied a directory calls it to remove that too.
func RemoveMarkers(ctx context.Context, dir store.Dir, key string) error {
	backend, inner, err := Owner(ctx, dir, key)
	bucket, isBucket := backend.(Bucket)
	if !isBucket || inner == "" { // the top of a store stays, as it does on a filesystem
		return err
	}
	return bucket.RemoveMarkers(ctx, inner)
}

// MayBeMarker reports whether file can be the empty object by which some tools
// mark a directory in a bucket. Only a filesystem's files have a ChangeTime.
func MayBeMarker(file store.File) bool {
	info := file.Info()
	return info.Size == 0 && info.ChangeTime.IsZero()
}

// A DirWriter is a directory of a filesystem. Unlike those of a [Bucket], its
// directories can exist without a key below them.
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
	// LocalPath returns where the directory is.
	LocalPath() string
}

// DirWriterFor returns the backend that owns key, and what that calls it. It
// returns nil if the backend is no [DirWriter].
func DirWriterFor(ctx context.Context, dir store.Dir, key string) (_ DirWriter, inner string, err error) {
	backend, inner, err := Owner(ctx, dir, key)
	if writer, ok := backend.(DirWriter); ok {
		return writer, inner, nil
	}
	return nil, "", err
}
