package source

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source/layout"
	"github.com/zarrfs/zarrfs/internal/source/references"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/composite"
	"github.com/zarrfs/zarrfs/store/memory"
)

// An assembly turns one layout into a tree.
type assembly struct {
	*opener
	visit
	layout  *layout.Layout
	modTime time.Time
}

func (o *opener) compose(ctx context.Context, l *layout.Layout, modTime time.Time, v visit) (store.Dir, error) {
	v.layoutFollows = slices.Concat(l.Follow, v.layoutFollows)
	v.referrers.remote = v.referrers.remote || slices.ContainsFunc(l.Follow, references.Follow.IsRemote)
	if err := o.bill(l); err != nil {
		return nil, err
	}
	a := &assembly{o, v, l, modTime}
	base, err := a.base(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := a.join(ctx, base)
	if err == nil && len(l.Arrays) > 0 {
		dir, err = a.withArrays(ctx, base, dir)
	}
	if err == nil {
		dir, err = a.withAttrs(ctx, dir)
	}
	if err != nil || l.Select == nil {
		return dir, err
	}
	return a.withWindow(dir)
}

func (o *opener) bill(l *layout.Layout) error {
	if l.Billing == nil || !l.Billing.RequesterPays || o.Bill == nil {
		return nil
	}
	for _, at := range l.Billed() {
		if err := o.Bill(at, *l.Billing); err != nil {
			return err
		}
	}
	return nil
}

// join returns base with the layout's mounts and split arrays.
func (a *assembly) join(ctx context.Context, base store.Dir) (_ store.Dir, err error) {
	o, l := a.opener, a.layout
	tree := composite.Tree{Base: base, Mounts: map[string]store.Dir{}}
	for _, mount := range l.Mounts {
		// A part that was typed on the command line is opened now, so that a mistake in it is
		// reported at once.
		typed := mount.Origin.File == ""
		if tree.Mounts[mount.Path], err = a.part(ctx, mount.Part, typed); err != nil {
			return nil, err
		}
	}
	for _, shards := range l.ArrayShards {
		array, err := a.splitArray(ctx, store.Sub(base, shards.Path), shards)
		if err != nil || shards.Path == "" {
			return array, err
		}
		tree.Mounts[shards.Path] = array
	}
	tree.Above = newGroups(o.Cache, l, tree).above
	return composite.New(tree)
}

func (a *assembly) base(ctx context.Context) (store.Dir, error) {
	if a.layout.Concat != nil {
		return a.joinStores(ctx, a.layout.Concat)
	}
	if a.layout.Base != nil {
		return a.part(ctx, *a.layout.Base, a.strict)
	}
	return a.fixed(memory.New(nil), true), nil
}

func (a *assembly) fixed(dir store.Dir, readOnly bool) store.Dir {
	open := func(context.Context) (store.Dir, error) { return dir, nil }
	return (&composite.Part{Open: open, ModTime: a.modTime, ReadOnly: readOnly}).Dir()
}

// part returns a part's tree. Layout files are read now, so that their mistakes and
// cycles are refused at the start. Stores are opened on first use, unless strict is
// set.
func (a *assembly) part(ctx context.Context, p layout.Part, strict bool) (store.Dir, error) {
	v := a.visit
	v.strict, v.revision = strict, p.Revision
	if p.Inline != nil {
		return a.compose(ctx, p.Inline, a.modTime, v)
	}
	if file := a.likelyLayout(ctx, p.Location); file != nil {
		nested, err := a.interpret(ctx, p.Location, file, opened{}, v)
		if err != nil {
			return nil, p.Origin.Errorf("%w", err)
		}
		return a.fixed(nested.dir, a.layout.ShardedStore), nil
	}
	a.used[p.Location] = true
	lazy := &lazyPart{opener: a.opener, chain: a.chain, follows: a.layoutFollows, part: p, isShardedStore: a.layout.ShardedStore}
	if !a.layout.ShardedStore {
		a.referrers.parts = append(a.referrers.parts, lazy)
	}
	part := &composite.Part{Open: lazy.dir, ModTime: a.modTime, ReadOnly: a.layout.ShardedStore}
	if strict {
		dir, err := lazy.dir(ctx)
		if err != nil {
			return nil, err
		}
		part.ModTime = dir.Info().ModTime
	}
	return part.Dir(), nil
}

// likelyLayout returns the file at a location if that may be a layout. It does
// not look where the name says otherwise, since parts can be very many.
func (a *assembly) likelyLayout(ctx context.Context, at location.Location) store.File {
	if !at.IsLayout() && (at.IsURL() || NamesFile(at) || at.IsZarr() || a.layout.ShardedStore) {
		return nil
	}
	file, _ := a.findFile(ctx, at) // what is wrong is reported when the part is used
	if file != nil && isKerchunkJSON(ctx, file) {
		return nil
	}
	return file
}

// A lazyPart is opened on use, and kept in the cache.
type lazyPart struct {
	opener  *opener
	chain   []location.Location
	follows []references.Follow
	part    layout.Part
	// isShardedStore says that shardedstore wrote the part, and so put Zarr metadata into it. At a
	// URL it counts as missing without that, since on a server without listings nothing else tells
	// a part that is gone from one without chunks.
	isShardedStore bool
}

func (l *lazyPart) dir(ctx context.Context) (store.Dir, error) {
	current, err := l.open(ctx)
	return current.dir, err
}

func (l *lazyPart) open(ctx context.Context) (opened, error) {
	o := l.opener
	current, err := cache.Fresh(ctx, o.Cache, l, o.TTL, func(ctx context.Context, previous opened) (opened, int64, error) {
		v := newVisit(l.chain)
		v.layoutFollows, v.revision, v.knownPlain = l.follows, l.part.Revision, l.isShardedStore
		current, err := o.open(ctx, l.part.Location, previous, v)
		if current.referrers == nil { // it is not the previous one
			current.referrers = v.referrers
		}
		if err == nil && l.isShardedStore && l.part.Location.IsURL() {
			var name string
			if name, err = nodeDocument(ctx, current.dir); err == nil && name == "" {
				err = fmt.Errorf("there is no store at %s", l.part.Location)
			}
		}
		return current, current.cost(), err
	})
	if err != nil && l.part.Origin.Key != "" {
		err = l.part.Origin.Errorf("cannot open this part: %w", err)
	}
	return current, err
}
