// Package source turns a SOURCE, as users write it, into a tree: a directory,
// a zip, a layout file or a shardedstore configuration, here or at a URL.
package source

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source/backend"
	"github.com/zarrfs/zarrfs/internal/source/icechunk"
	"github.com/zarrfs/zarrfs/internal/source/joined"
	"github.com/zarrfs/zarrfs/internal/source/layout"
	"github.com/zarrfs/zarrfs/internal/source/references"
	"github.com/zarrfs/zarrfs/internal/source/windowed"
	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/local"
	"github.com/zarrfs/zarrfs/store/zipfs"
)

// Options say how a SOURCE is opened.
type Options struct {
	// Cache, if nil, is one of the default size.
	Cache *cache.Cache
	// TTL is how stale an answer may be, all layers of the source together.
	TTL time.Duration
	// Format is that of a label which has been cut from the SOURCE: see [location.CutFormat].
	Format string
	// Attach lists further sources to mount, each as PATH=SOURCE.
	Attach []string
	// Concat, unless empty, is the dimension along which the stores that the SOURCE matches
	// are joined. ConcatArrays then chooses among their arrays.
	Concat       string
	ConcatArrays []string
	// Revision, unless empty, chooses the commit of the SOURCE, or of each store that is joined.
	// Pins say which snapshots revisions stand for, where that was decided earlier.
	Revision string
	Pins     Pins
	// Follow lists where references may lead, each as PREFIX[=LOCATION].
	Follow []string
	// OpenArchives shows x.zarr.zip and x.ozx in a folder as the directory x.zarr.
	OpenArchives bool
	// Remote returns the directory or file at a URL, or an error matching
	// [store.ErrNotFound]. If it is nil, URLs are refused.
	Remote func(ctx context.Context, url string) (store.Node, error)
	// RemoteTargets returns the directory at a URL that the references at from lead to. It
	// follows the redirects that mayRedirect accepts. If it is nil, such URLs are refused.
	RemoteTargets func(at, from location.Location, mayRedirect func(to location.Location) error) (store.Dir, error)
	// Bill, unless nil, is told of each location for which a layout says that the user pays,
	// before that is opened.
	Bill func(location.Location, backend.Billing) error
	// WrapLocal, unless nil, replaces the directory or file at each local path.
	WrapLocal func(node store.Node, path string) store.Node
	// Observe is [local.FS.Observe] for all local parts.
	Observe func(root, path string, access store.Access)
	// Create, unless nil, says that the source is opened for writing, and returns the
	// directory at a URL where nothing is yet. A split array, and the folder
	// of those, then need not exist yet.
	Create func(url string) (store.Dir, error)
	// Log may be nil.
	Log *slog.Logger
}

// A Source is an opened SOURCE.
type Source struct {
	Root store.Dir
	// Layout describes Root if that is a composite, and is nil otherwise.
	Layout *layout.Layout
	// IsVolume says that Root is made from a directory of precomputed or N5, and has other keys than that.
	IsVolume bool
	// IsTIFF says that Root is made from one TIFF.
	IsTIFF bool
	// LocalRoots are the absolute paths of the local directories and archives
	// that Root shows.
	LocalRoots []string
	// Locations are where all parts and layout files are, here or at URLs.
	Locations []location.Location
	// Beside are the templates of split stores that share a folder with their
	// layout file. That folder is not among the roots.
	Beside []layout.Template
	// Remote says whether any part is reached by a URL, or references may lead to one.
	Remote bool
	// Patterns name parts, and so whatever comes to match one becomes part of the source.
	Patterns []location.Pattern
	// Joined is how many stores are joined, which must all be asked whether they have changed.
	Joined int
	Flags  Flags

	opener   *opener
	datasets []*joined.Dataset
	windows  []*windowed.Tree
	// referrers is nil in a Source that was not loaded.
	referrers *referrers
}

// Check reads the stores that are to be joined or cut, and says why if they cannot be.
func (s *Source) Check(ctx context.Context) error {
	for _, dataset := range s.datasets {
		if err := dataset.Check(ctx); err != nil {
			return err
		}
	}
	for _, window := range s.windows {
		if err := window.Check(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Open returns the tree of a SOURCE. Its error never matches [store.ErrNotFound].
func Open(ctx context.Context, written string, options Options) (store.Dir, error) {
	opened, err := Load(ctx, written, options)
	if err != nil {
		return nil, err
	}
	return opened.Root, opened.Check(ctx)
}

// Load is [Open] for callers that also ask where the parts are. It leaves [Source.Check] to them.
func Load(ctx context.Context, written string, options Options) (*Source, error) {
	if written == "" {
		return nil, fmt.Errorf("the source is empty; give %s", Kinds())
	}
	written, format := location.CutFormat(written)
	options.Format = cmp.Or(format, options.Format)
	at, err := location.Parse(written)
	if err != nil {
		return nil, err
	}
	if options.Cache == nil {
		options.Cache = cache.New(cache.Options{})
	}
	o := &opener{Options: options, top: at, mountPoint: new(atomic.Pointer[string]), zips: &zipfs.FS{Cache: options.Cache, TTL: options.TTL, Log: options.Log}}
	o.files = &local.FS{Observe: options.Observe}
	if o.follows, err = parseFollows(options.Follow); err != nil {
		return nil, err
	}
	o.pins = &pinTable{top: at, given: options.Pins, known: map[pinKey]*pinned{}}
	v := newVisit(nil)
	if options.Revision != "" {
		if v.revision, err = icechunk.ParseRevision(options.Revision); err != nil {
			return nil, option.Errorf("--revision: %w", err)
		}
	}
	v.strict = true
	top, err := o.openTop(ctx, at, v)
	if err != nil {
		return nil, store.Required(err)
	}
	if top.isPinned && options.Create != nil {
		return nil, fmt.Errorf("%s is an Icechunk repository, which is read-only; `zarrfs copy` makes a store of it that can be written", at)
	}
	if top.isKerchunk && options.Create != nil {
		return nil, fmt.Errorf("%s holds Kerchunk references, which are read-only; `zarrfs convert` makes a store of them that can be written", at)
	}
	if top.isVolume && options.Create != nil {
		return nil, option.Errorf("--rw: %s cannot be written, since it is not Zarr; `zarrfs convert` makes a Zarr store of it", at)
	}
	loaded := &Source{Root: top.dir, Layout: top.layout, IsVolume: top.isVolume, IsTIFF: top.isTIFF, Patterns: v.joins.patterns, Joined: v.joins.inputs}
	loaded.opener, loaded.datasets, loaded.windows = o, v.joins.datasets, v.joins.windows
	loaded.referrers, loaded.Flags = v.referrers, o.flags()
	loaded.Remote = v.referrers.remote || slices.ContainsFunc(o.follows, references.Follow.IsRemote)
	loaded.Locations = slices.AppendSeq(slices.Collect(maps.Keys(v.used)), maps.Keys(v.layouts))
	slices.Sort(loaded.Locations)
	loaded.Beside = slices.Collect(maps.Keys(v.beside))
	for _, used := range slices.Sorted(maps.Keys(v.used)) {
		if used.IsURL() {
			loaded.Remote = true
		} else {
			loaded.LocalRoots = append(loaded.LocalRoots, string(used))
		}
	}
	return loaded, nil
}

func (o *opener) openTop(ctx context.Context, at location.Location, v visit) (opened, error) {
	if len(o.Attach) == 0 && o.Concat == "" {
		return o.open(ctx, at, opened{}, v)
	}
	attached, err := layout.Attach(&layout.Part{Location: at, Revision: v.revision}, o.Attach)
	if err != nil {
		return opened{}, err
	}
	if o.Concat != "" {
		attached.Concat = &layout.Concat{Dimension: o.Concat, Pieces: []layout.Piece{{Part: *attached.Base}}, Arrays: o.ConcatArrays}
		attached.Base = nil
	}
	dir, err := o.compose(ctx, attached, time.Now(), v)
	return opened{dir: dir, layout: attached}, err
}
