package vfs

import (
	"context"
	"syscall"
	"time"

	"github.com/zarrfs/zarrfs/store"
)

// A MutableNode is a [MutableDir] or a [MutableFile] of a tree that is mounted for
// writing. Unlike other nodes, these keep their identity when they are changed
// or renamed, and so must be told when they are no longer needed.
type MutableNode interface {
	store.Node
	// Forget undoes that many of the calls that returned the node.
	Forget(count uint64)
}

// A MutableDir is a directory whose Lookup returns a [MutableNode].
type MutableDir interface {
	MutableNode
	store.Dir
	// Create returns a new file that is open for writing.
	Create(ctx context.Context, name string, mode uint32) (MutableFile, error)
	MakeDir(ctx context.Context, name string) (MutableDir, error)
	Link(ctx context.Context, name string, file MutableFile) error
	Remove(ctx context.Context, name string) error
	RemoveDir(ctx context.Context, name string) error
	Rename(ctx context.Context, name string, to MutableDir, newName string) error
	// Sync makes the changes so far survive a crash.
	Sync(ctx context.Context) error
}

// A MutableFile is read and changed only between Open and Close.
type MutableFile interface {
	MutableNode
	store.File
	Open(ctx context.Context, writing bool) error
	Close(ctx context.Context, writing bool) error
	WriteAt(ctx context.Context, p []byte, off int64) error
	Truncate(ctx context.Context, size int64) error
	// Flush says that a writer has finished, and Sync is Flush that survives a crash.
	Flush(ctx context.Context) error
	Sync(ctx context.Context) error
	// Refresh looks whether someone else has changed the file.
	Refresh(ctx context.Context)
	// Status returns the number of names, and the permissions or 0 for the usual.
	Status() (links, mode uint32)
	SetMode(mode uint32)
	SetModTime(at time.Time)
}

// A MutableRoot is the top of a tree.
type MutableRoot interface {
	MutableDir
	// Publish returns once all that has been written is in the store.
	Publish(ctx context.Context, conflicts Resolution) error
	// Close publishes, and ends the tree.
	Close() error
	// Journal returns a path that is gone once Close has succeeded.
	Journal() string
}

// A Stager is a [MutableRoot] that keeps changes for a while before it stores them.
type Stager interface {
	// WatchStaged calls watcher now, and whenever the first change is staged or the
	// last one has been stored. The call comes before the writer gets its answer.
	WatchStaged(watcher func(staged bool))
}

// A Resolution says what becomes of staged changes to keys that someone else
// has changed in the store.
type Resolution string

// The resolutions. Without one, conflicts stay as they are.
const (
	Unresolved Resolution = ""
	KeepStore  Resolution = "store"
	KeepStaged Resolution = "staged"
)

// A Refusal is an error that reaches the client as Errno. It is logged if it
// has a Reason.
type Refusal struct {
	Errno  syscall.Errno
	Reason string
}

func (r Refusal) Error() string {
	if r.Reason == "" {
		return r.Errno.Error()
	}
	return r.Reason
}

// A Conflicts error says that nothing but conflicts is still staged.
type Conflicts struct{ error }

// OnlyConflicts marks err as a [Conflicts].
func OnlyConflicts(err error) error { return Conflicts{err} }
