// Package store defines the tree that every part of zarrfs speaks.
//
// A backend, an archive, a composite and a view are each a [Dir], so whatever
// consumes one consumes them all. A name is one path element. A key is names
// joined by "/", with no empty, "." or ".." element.
//
// Nodes hold no resources that a caller must release, and are safe for
// concurrent use.
package store

import (
	"context"
	"errors"
	"iter"
	"time"
)

var (
	// ErrNotFound says for certain that a key is absent. Zarr readers turn it
	// into fill values, so it never stands for a failure. It is distinct from
	// [io/fs.ErrNotExist] so that a wrapped system error cannot pass for it.
	ErrNotFound = errors.New("no such key")
	// ErrChanged says that the version which a [File] stands for is gone.
	// Looking the key up again gives the current one.
	ErrChanged = errors.New("changed while it was being read")
	// ErrUnlistable is how [Dir.List] ends where only known keys can be read.
	ErrUnlistable = errors.New("this source cannot be listed")
	// ErrTooLarge is how [ReadFile] refuses a file above its limit.
	ErrTooLarge = errors.New("too large")
	// ErrReadOnly refuses a write.
	ErrReadOnly = errors.New("this source is read-only")
	// ErrConflict says that the [Condition] of a write did not hold.
	ErrConflict = errors.New("changed by another writer")
)

// Info describes a node. For a directory only the times and Access matter,
// and each may be zero. A file that wraps another starts from that one's Info, so
// that it loses no fact.
type Info struct {
	Size    int64
	ModTime time.Time
	// ChangeTime is when the node last changed in any way. Unlike ModTime, no
	// writer can put it back. It is zero where the source keeps no such time.
	ChangeTime time.Time
	// Access is who may read the node, by its own permissions. Those of the
	// directories above it count as well, and are not included.
	Access Access
	// MadeFrom is set in the directories of a view whose files are computed from
	// another tree. Whoever may not read that tree may not read those files either.
	// All directories of one view have the same pointer.
	MadeFrom *Dir
	// Version identifies a file's content among all files of all stores: two
	// files with one version hold the same bytes, so it alone can key a cache.
	// It is never empty and holds no secret. Only the backend that made it may look
	// inside it.
	Version string
	// ETag is the entity tag that a server gave the object which holds the file's
	// bytes, if any. It is for comparing with a tag that was recorded elsewhere.
	ETag string
	// Local says that the file's bytes are on one of this machine's own disks,
	// so that many reads at once are no faster than a few. A file that does
	// not say so is taken to be distant.
	Local bool
	// TrustedFrom is set while Version comes from a timestamp whose clock may not
	// have ticked since, and says when it will have. Within this process such a
	// version is as good as any, because the backend watches the file. What
	// outlives the process may rely only on a version for which this is zero.
	TrustedFrom time.Time
	// Streaming says that the file is best read once, in order and in long runs,
	// past the kernel's page cache.
	Streaming bool
	// Computed says that the file's bytes are made on demand, so that several
	// ranges of it can be made at once. A stored file is best read in order.
	Computed bool
	// Imported, for the metadata of an array, says that the array is not stored as Zarr. Its
	// chunks and codecs follow from another format, and a conversion need not keep them.
	Imported bool
	// Inputs, for some computed files, tells apart the values that they were made
	// from. Unlike their Version, it means the same to another process.
	Inputs string
}

// A Node is a [Dir] or a [File].
type Node interface {
	// Info does no I/O.
	Info() Info
}

// A Dir is a live directory: each call answers for the present, however long
// the Dir has been kept.
type Dir interface {
	Node
	// Lookup returns the child of that name, or [ErrNotFound].
	Lookup(ctx context.Context, name string) (Node, error)
	// List streams the children, each once, in an order that is the same from
	// call to call while nothing changes. An error ends the listing.
	List(ctx context.Context) iter.Seq2[Entry, error]
}

// An Entry is a child in a listing.
type Entry struct {
	Name  string
	IsDir bool
}

// A File is one version of a key.
type File interface {
	Node
	// ReadAt is like [io.ReaderAt]: it fills p, or returns fewer bytes and an
	// error, which is [io.EOF] itself only at the size that Info gives. It
	// returns bytes of its own version or [ErrChanged], never [ErrNotFound].
	ReadAt(ctx context.Context, p []byte, off int64) (int, error)
}

// A Description is what a node has to say about itself beside its content.
type Description struct {
	// Attributes are shown as extended attributes, under "user.".
	Attributes map[string]string
	// Notes explain, a sentence each, what is hidden or unreadable here and why.
	Notes []string
}

// A Describer is a node with a [Description].
type Describer interface {
	Describe(ctx context.Context) (Description, error)
}

// Describe returns the node's description, which is empty for most nodes.
func Describe(ctx context.Context, node Node) (Description, error) {
	if describer, ok := node.(Describer); ok {
		return describer.Describe(ctx)
	}
	return Description{}, nil
}
