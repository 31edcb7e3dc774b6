// Package references reads chunks that a source does not hold itself, but names as ranges
// of other files, its targets. Kerchunk and Icechunk rest on it, and so does a precomputed
// volume whose scales lie outside its folder.
//
// A source makes one [Targets], and asks [Targets.File] for each chunk. The answer is a
// [store.Section] of the target, so the engine merges neighbours. A target is looked up once
// in a TTL, and again after a read has met [store.ErrChanged]. One that is missing, short or
// changed is a failure, never [store.ErrNotFound].
//
// # Where references may lead
//
// References may come from a stranger, and could name any file or host that the user can
// read. So they may lead only below the folder that holds the source, and to nothing hidden
// there, or else below a prefix that the user has given as a [Follow]. A location takes
// these steps:
//
//  1. It is decoded and cleaned into an address, which has no ".." and no escapes. Only that
//     address is used from here on, so what is checked is what is opened.
//  2. The Follow with the longest prefix that holds it may move it elsewhere.
//  3. The symbolic links in a local path are resolved, and the result must be permitted.
//  4. Each redirect of a web server must lead to a permitted address too.
//
// The user and query of a URL, which may be secrets, go only with the addresses below that URL.
package references

import (
	"context"
	"iter"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/store"
)

// A Reference says where the bytes of a chunk are.
type Reference struct {
	// Location is a URL or a path, as the source has it. A relative path starts at the
	// folder that holds the source.
	Location       string
	Offset, Length int64
	// Whole selects all of the target instead of a range.
	Whole bool
	// ETag, unless empty, is the one that the target must have. Quotes make no difference.
	ETag string
	// NotAfter, unless zero, is the last second in which the target may have been modified.
	NotAfter time.Time
}

// A Listing yields locations as a source has them. It may repeat them. An error ends it.
type Listing func(ctx context.Context) iter.Seq2[string, error]

// ListOf returns a listing of items.
func ListOf(items []string) Listing {
	return func(context.Context) iter.Seq2[string, error] {
		return func(yield func(string, error) bool) {
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
		}
	}
}

// A Format is what a kind of source says about its references.
type Format struct {
	// Escaped says that every URL is percent-encoded. Otherwise only those of the web are.
	Escaped bool
	// All lists the location of every reference, however long that takes. A command calls it
	// before it deletes anything.
	All Listing
	// Sample quickly lists locations that stand for all, or prefixes of them that end with
	// "/". They tell which prefixes are in use, and which one an error should suggest. If it is
	// nil or lists nothing, [Targets.Prefixes] uses All.
	Sample Listing
	// SampleSuffices keeps an empty Sample from leading to All, where most sources have no references.
	SampleSuffices bool
}

// Options configure [Targets]. Package source fills in all but the Format.
type Options struct {
	Format
	// Source is the file or directory that has the references.
	Source location.Location
	// Follow is what the user permits. Of two with one prefix, the first counts.
	Follow []Follow
	// Dir returns the directory at a location, and makes no request for a URL. A server that
	// redirects is followed only where mayRedirect returns nil.
	Dir func(at location.Location, mayRedirect func(to location.Location) error) (store.Dir, error)
	// IsInMount, unless nil, reports whether a local path, or a link in it, leads into the source's
	// own mount. Nothing may look at such a path, since the mount would wait for itself.
	IsInMount func(at location.Location) bool
	Cache     *cache.Cache
	// TTL is how long a target is taken to be as it was found.
	TTL time.Duration
}

// Targets are the files that the references of one source lead to. They are safe for
// concurrent use.
type Targets struct {
	options Options
	policy  *policy
}

// New returns the targets of a source. It opens none of them.
func New(options Options) *Targets {
	t := &Targets{options: options}
	t.policy = newPolicy(options.Source, options.Follow, t.isInMount)
	return t
}

// File returns the bytes that a reference names. Its error never matches [store.ErrNotFound].
func (t *Targets) File(ctx context.Context, r Reference) (store.File, error) {
	found, err := t.lookup(ctx, r.Location)
	if err != nil {
		return nil, store.Required(err)
	}
	if r.Whole {
		r.Offset, r.Length = 0, found.file.Info().Size
	}
	if err := found.check(r); err != nil {
		return nil, err
	}
	return store.Section(found.file, r.Offset, r.Length), nil
}
