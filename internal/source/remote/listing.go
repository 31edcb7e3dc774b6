package remote

// A listing has up to two sources: the server and the metadata.
//
// A bucket's listing is complete, and is passed on as it comes. A web server's
// index page is believed only if it looks whole and no request for a name that
// it leaves out proves it wrong. In every other case the metadata decides: an
// array has the chunks of its grid, and a group has the members that metadata
// names. A listing that neither can complete ends with [store.ErrUnlistable].

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
)

type yielder = func(store.Entry, error) bool

// A serverListing is what the server said when asked for a directory.
type serverListing struct {
	entries []store.Entry
	names   map[string]bool
	// incomplete is nil, or an [store.ErrUnlistable] that says why there may be more.
	incomplete error
}

func (d *dir) List(ctx context.Context) iter.Seq2[store.Entry, error] {
	return func(yield yielder) {
		show := func(entry store.Entry, err error) bool { return d.tree.hides(entry.Name) || yield(entry, err) }
		var err error
		if d.tree.usesPages {
			err = d.listSite(ctx, show)
		} else {
			err = d.listBucket(ctx, show)
		}
		if err != nil {
			yield(store.Entry{}, err)
		}
	}
}

func (d *dir) listBucket(ctx context.Context, yield yielder) error {
	begun := false
	for entry, err := range d.Dir.List(ctx) {
		if errors.Is(err, store.ErrUnlistable) && !begun {
			d.tree.unlistable.Store(true)
			return d.listWithMetadata(ctx, &serverListing{incomplete: err}, yield)
		}
		if err != nil || !yield(entry, nil) {
			return err
		}
		begun = true
	}
	return nil
}

func (d *dir) listSite(ctx context.Context, yield yielder) error {
	listing, err := d.askServer(ctx)
	if err != nil {
		return err
	}
	if listing.incomplete != nil && len(listing.entries) == 0 {
		d.tree.unlistable.Store(true)
	}
	return d.listWithMetadata(ctx, listing, yield)
}

func (d *dir) askServer(ctx context.Context) (*serverListing, error) {
	listing := &serverListing{names: map[string]bool{}}
	for entry, err := range d.Dir.List(ctx) {
		switch {
		case errors.Is(err, store.ErrUnlistable):
			listing.incomplete = err
		case err != nil:
			return nil, err
		default:
			listing.entries = append(listing.entries, entry)
			listing.names[entry.Name] = true
		}
	}
	return listing, nil
}

func (d *dir) listWithMetadata(ctx context.Context, listing *serverListing, yield yielder) error {
	o, err := d.outline(ctx)
	if err != nil {
		return err
	}
	if o.chunks != nil {
		return d.listChunks(ctx, o, listing, yield)
	}
	members, err := d.findMembers(ctx, o, listing)
	if err != nil {
		return err
	}
	d.warn(members.note)
	yieldAll(members.entries, yield)
	return nil
}

// omits records that the page has left out something that exists.
func (l *serverListing) omits(name string) {
	if l.incomplete == nil {
		l.incomplete = fmt.Errorf("its index page leaves out %q: %w", name, store.ErrUnlistable)
	}
}

// confirmedEntries returns the server's entries and the metadata files that it
// has left out, as most index pages do with .zarray. The links of a page that is
// no whole index may be dead, so they are tried.
func (d *dir) confirmedEntries(ctx context.Context, o *outline, listing *serverListing) ([]store.Entry, error) {
	entries := slices.Clone(listing.entries)
	if listing.incomplete != nil {
		var err error
		entries, err = filter(entries, func(entry store.Entry) (bool, error) {
			if o.chunks != nil && o.chunks.allows(entry) {
				return true, nil
			}
			return d.leadsSomewhere(ctx, entry)
		})
		if err != nil {
			return nil, err
		}
	}
	unlisted := func(name string) bool { return !listing.names[name] }
	others, err := filter(o.unasked, func(name string) (bool, error) {
		if !unlisted(name) {
			return false, nil
		}
		return d.hasDocument(ctx, name)
	})
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Concat(o.documents, others) {
		if unlisted(name) {
			entries = append(entries, store.Entry{Name: name})
		}
	}
	return entries, nil
}

func (d *dir) leadsSomewhere(ctx context.Context, link store.Entry) (bool, error) {
	if !link.IsDir {
		return isPresent(store.Stat(ctx, d.Dir, link.Name))
	}
	child := d.child(link.Name)
	if found, err := child.exists(ctx); found || err != nil {
		return found, err
	}
	listing, err := child.askServer(ctx)
	return err == nil && listing.incomplete == nil, err
}

func isPresent(_ store.Node, err error) (bool, error) {
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

func yieldAll(entries []store.Entry, yield yielder) bool {
	for _, entry := range entries {
		if !yield(entry, nil) {
			return false
		}
	}
	return true
}

// filter returns the items that keep accepts, in order. It asks about many at once.
func filter[T any](items []T, keep func(T) (bool, error)) ([]T, error) {
	var kept []T
	for batch := range slices.Chunk(items, parallel.Requests) {
		accepted := make([]bool, len(batch))
		failures := parallel.All(batch, func(i int, item T) (err error) {
			accepted[i], err = keep(item)
			return err
		})
		for i, err := range failures {
			if err != nil {
				return nil, err
			}
			if accepted[i] {
				kept = append(kept, batch[i])
			}
		}
	}
	return kept, nil
}
