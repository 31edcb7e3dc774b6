package files

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/view/describe"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A file is one version of a built map, which spans many objects of the source. The
// version lasts until their metadata changes or the [engine.Generation] of an array
// ends. Checking it needs no walk over all chunks, because only those that were read can
// be out of date.
type file struct {
	view    *view
	path    string
	content *filemap.Map
	subject meta.Node // what it stands for
	inputs  *inputs
	access  store.Access    // of the inputs' directories and metadata
	arrays  []*watchedArray // of the inputs
	// byMetadata finds an array from any window on it.
	byMetadata map[*meta.Array]*watchedArray

	// digest covers the inputs and the map. Files with one digest have the same bytes.
	digest         string
	version        string
	built, modTime time.Time
	// sharesSecond says that modTime is in the same second as an earlier version's.
	sharesSecond bool
	// disturbed says that a value in the header may be old, or may have failed to load.
	disturbed atomic.Bool
	verified  atomic.Int64 // when the arrays' metadata was last confirmed, in nanoseconds since the view started
}

// A watchedArray is an array as a file was built from it.
type watchedArray struct {
	place
	node       *node
	generation engine.Generation
	grown      atomic.Bool
}

// file returns the file that a candidate stands for, built anew if an input changed.
func (v *view) file(ctx context.Context, groupPath string, c candidate) (*file, error) {
	path := store.Join(groupPath, c.name)
	return v.files.get(ctx, v.Cache, path+"\x00"+c.array, 0, func(ctx context.Context, previous *file) (*file, int64, error) {
		if previous != nil {
			if current, err := previous.current(ctx); err != nil || current {
				return previous, previous.cost(), err
			}
		}
		f := &file{view: v, path: path, built: time.Now()}
		if err := f.build(ctx, groupPath, c); err != nil {
			return nil, 0, fmt.Errorf("%s: %w", path, store.Required(err))
		}
		if previous != nil && previous.digest == f.digest && !previous.needsLaterTime() {
			previous.disturbed.Store(f.disturbed.Load())
			return previous, previous.cost(), nil
		}
		f.setVersion(previous)
		return f, f.cost(), nil
	})
}

func (f *file) build(ctx context.Context, groupPath string, c candidate) error {
	f.verified.Store(int64(time.Since(f.view.started)))
	g, err := f.view.group(ctx, groupPath)
	if err != nil {
		return err
	}
	if f.content, f.subject, err = c.build(ctx, g); err != nil {
		return err
	} else if err := f.content.Err(); err != nil {
		return err
	}
	for _, note := range f.content.Notes {
		f.view.notes.Note(f.path, note)
	}
	f.inputs = g.seen
	f.watchArrays(ctx)
	digest := sha256.New()
	f.content.Identify(digest)
	for _, at := range g.seen.places(func(*node) bool { return true }) {
		fmt.Fprintf(digest, "%q%q", at, g.seen.nodes[at].version())
		f.access = f.access.Intersect(g.seen.nodes[at].Access())
	}
	fmt.Fprint(digest, f.generations())
	f.digest = fmt.Sprintf("%x", digest.Sum(nil)[:16])
	return nil
}

// watchArrays notes the generation of each array among the inputs.
func (f *file) watchArrays(ctx context.Context) {
	f.byMetadata = map[*meta.Array]*watchedArray{}
	for _, at := range f.inputs.places(func(n *node) bool { return n.array != nil }) {
		n := f.inputs.nodes[at]
		watched := &watchedArray{place: at, node: n, generation: n.array.Generation()}
		f.arrays = append(f.arrays, watched)
		f.byMetadata[n.array.Metadata()] = watched
	}
	// Check now what other files have read of these arrays. Otherwise an earlier change
	// would end this version at its next lookup, and cp would report that the file was
	// replaced while it was being copied.
	engine.Recheck(ctx, f.generations())
	for _, watched := range f.arrays {
		watched.generation = watched.node.array.Generation()
		if watched.node.array.Disturbed(f.built) {
			f.disturbed.Store(true)
		}
	}
}

func (f *file) generations() []engine.Generation {
	generations := make([]engine.Generation, len(f.arrays))
	for i, array := range f.arrays {
		generations[i] = array.generation
	}
	return generations
}

// setVersion sets the file's version and modification time, which is later than that of the
// previous version. Without a previous version, the values may have changed at any time
// up to now, so the time is that of the build.
func (f *file) setVersion(previous *file) {
	f.modTime, f.version = f.built, fmt.Sprintf("files:%s:%s:%s", f.view.id, f.path, f.digest)
	if previous != nil {
		f.modTime = engine.NextTime(previous.modTime)
		f.sharesSecond = f.modTime.Unix() == previous.modTime.Unix()
		f.version += fmt.Sprint(":", f.modTime.UnixNano())
	}
}

// needsLaterTime reports whether the file shares its second with an earlier version, and
// the clock now allows a later one. Tools such as rsync compare whole seconds, and could
// otherwise take the file for unchanged.
func (f *file) needsLaterTime() bool {
	return f.sharesSecond && engine.NextTime(f.modTime).Unix() > f.modTime.Unix()
}

func (f *file) cost() int64 { return 1024 + f.content.Cost() + 256*int64(len(f.inputs.nodes)) }

// current reports whether the file still has the bytes that it has served, and
// whether building it again would give the same map.
func (f *file) current(ctx context.Context) (bool, error) {
	if unchanged, err := f.inputs.unchanged(ctx, f.view); err != nil || !unchanged {
		return false, err
	}
	generations := f.generations()
	engine.Recheck(ctx, generations)
	engine.RecheckUnread(ctx, generations)
	retry := f.disturbed.Load() && time.Since(f.built) >= f.view.TTL
	return !slices.ContainsFunc(generations, engine.Generation.Ended) && !retry && !f.needsLaterTime(), nil
}

func (f *file) Info() store.Info {
	return store.Info{Size: f.content.Size(), ModTime: f.modTime, Access: f.access, Version: f.version, Streaming: f.content.Streams, Computed: true}
}

// PrefersStreaming implements [store.Streamer].
func (f *file) PrefersStreaming() bool { return f.content.Streams }

func (f *file) Describe(context.Context) (store.Description, error) {
	return store.Description{Attributes: describe.Attributes(f.subject), Notes: f.content.Notes}, nil
}

// places returns, in order, where the nodes that satisfy keep were seen.
func (in *inputs) places(keep func(*node) bool) []place {
	var places []place
	for at, n := range in.nodes {
		if keep(n) {
			places = append(places, at)
		}
	}
	slices.SortFunc(places, func(a, b place) int { return cmp.Or(cmp.Compare(a.group, b.group), cmp.Compare(a.name, b.name)) })
	return places
}

var errDiffers = errors.New("differs")

// compare reports whether same holds for the nodes that are at places now.
func (v *view) compare(ctx context.Context, places []place, same func(place, *node) bool) (bool, error) {
	err := parallel.Slice(ctx, parallel.Requests, places, func(ctx context.Context, at place) error {
		now, err := v.nodeAt(ctx, at)
		if err == nil && !same(at, now) {
			return errDiffers
		}
		return err
	})
	if errors.Is(err, errDiffers) {
		return false, nil
	}
	return err == nil, err
}
