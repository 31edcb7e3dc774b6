package remote

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// maxProbes is the most chunks of one directory that a listing asks for.
// Beyond it, the whole grid is listed, stored or not.
const maxProbes = 4096

// A chunkDir is an array's directory, or one on the way to its chunks.
type chunkDir struct {
	chunkname.Dir
	// nested is the same directory with its chunks in folders, if the array's
	// metadata leaves that open.
	nested *chunkDir
}

func newChunkDir(array *meta.Array) *chunkDir {
	counts := array.Grid().Counts()
	c := &chunkDir{Dir: chunkname.Top(array.Keys, counts)}
	if array.MayBeNested() {
		c.nested = &chunkDir{Dir: chunkname.Top(grid.Keys{Separator: "/"}, counts)}
	}
	return c
}

// child returns the directory of that name, or nil if the keys allow none.
func (c *chunkDir) child(name string) *chunkDir {
	if c.nested != nil {
		return c.nested.child(name)
	}
	dir, ok := c.Child(name)
	if !ok {
		return nil
	}
	return &chunkDir{Dir: dir}
}

// entry returns one of the entries that the grid allows, by its position in C order.
func (c *chunkDir) entry(position int64) store.Entry {
	return store.Entry{Name: c.Name(position), IsDir: c.HoldsDirs()}
}

// position is the inverse of [chunkDir.entry].
func (c *chunkDir) position(entry store.Entry) (int64, bool) {
	position, ok := c.Position(entry.Name)
	return position, ok && entry.IsDir == c.HoldsDirs()
}

// allows reports whether the entry is a chunk of the grid, or a directory of them.
func (c *chunkDir) allows(entry store.Entry) bool {
	_, ok := c.position(entry)
	return ok || c.nested != nil && c.nested.allows(entry)
}

// unlisted yields the entries that the grid allows and the server's listing lacks.
func (c *chunkDir) unlisted(listing *serverListing) iter.Seq[store.Entry] {
	return func(yield func(store.Entry) bool) {
		for name := range c.Names() {
			if !listing.names[name] && !yield(store.Entry{Name: name, IsDir: c.HoldsDirs()}) {
				return
			}
		}
	}
}

// sampleSize is how many entries are asked for to see whether a listing is complete.
const sampleSize = 32

// sample returns up to sampleSize of the entries that the grid allows and listed
// lacks, evenly spread from the first to the last.
func (c *chunkDir) sample(listed []store.Entry) []store.Entry {
	var taken []int64
	for _, entry := range listed {
		if position, ok := c.position(entry); ok {
			taken = append(taken, position)
		}
	}
	slices.Sort(taken)
	missing := c.Len() - int64(len(taken))
	count := min(missing, sampleSize)
	var sample []store.Entry
	var skipped int64
	for i := range count {
		// This is i*(missing-1)/steps, written so that it cannot overflow.
		steps := max(count-1, 1)
		rank := (missing-1)/steps*i + (missing-1)%steps*i/steps
		for skipped < int64(len(taken)) && taken[skipped] <= rank+skipped {
			skipped++
		}
		sample = append(sample, c.entry(rank+skipped))
	}
	return sample
}

// listChunks lists a directory of an array. Unless the server's listing is
// complete, it adds what the grid allows.
func (d *dir) listChunks(ctx context.Context, o *outline, listing *serverListing, yield yielder) error {
	if err := d.checkListsDocument(ctx, o, listing); err != nil {
		return err
	}
	if err := d.checkListsChunks(ctx, o.chunks, listing); err != nil {
		return err
	}
	entries, err := d.confirmedEntries(ctx, o, listing)
	if err != nil || !yieldAll(entries, yield) || listing.incomplete == nil {
		return err
	}
	layouts, err := d.layoutsInUse(ctx, o.chunks)
	if err != nil {
		return err
	}
	for _, c := range layouts {
		if more, err := d.listGrid(ctx, c, listing, yield); !more {
			return err
		}
	}
	return nil
}

// checkListsChunks asks for some of the entries that a page leaves out, because
// a server may cut an index short without saying so.
func (d *dir) checkListsChunks(ctx context.Context, c *chunkDir, listing *serverListing) error {
	if listing.incomplete != nil {
		return nil //nolint:nilerr // there is nothing left to find out
	}
	if c.nested != nil && slices.ContainsFunc(listing.entries, c.nested.allows) {
		c = c.nested
	}
	found, err := filter(c.sample(listing.entries), func(entry store.Entry) (bool, error) {
		if !entry.IsDir {
			return isPresent(store.Stat(ctx, d.Dir, entry.Name))
		}
		node, err := d.Dir.Lookup(ctx, entry.Name)
		if errors.Is(err, store.ErrUnlistable) {
			return true, nil // the server will not say, so it may be there
		}
		return isPresent(node, err)
	})
	if len(found) > 0 {
		listing.omits(found[0].Name)
	}
	return err
}

// layoutsInUse returns the ways in which the chunks here may be named. Where the
// metadata allows two, a sample of the grid picks one, and both stay if it finds
// nothing or both. Flat names also stay if they are few enough to be tried.
func (d *dir) layoutsInUse(ctx context.Context, c *chunkDir) ([]*chunkDir, error) {
	if c.nested == nil {
		return []*chunkDir{c}, nil
	}
	layouts, sample := []*chunkDir{c, c.nested}, c.sample(nil)
	inUse, err := filter(layouts, func(layout *chunkDir) (bool, error) {
		found, err := filter(sample, func(entry store.Entry) (bool, error) {
			key := entry.Name
			if layout == c.nested {
				key = strings.ReplaceAll(key, ".", "/")
			}
			return isPresent(store.Stat(ctx, d.Dir, key))
		})
		return len(found) > 0, err
	})
	if len(inUse) == 0 || inUse[0] == c.nested && c.Len() <= maxProbes {
		return layouts, err
	}
	return inUse, err
}

// listGrid yields what the grid allows beyond the server's listing, and reports
// whether the listing goes on.
func (d *dir) listGrid(ctx context.Context, c *chunkDir, listing *serverListing, yield yielder) (bool, error) {
	entries := c.unlisted(listing)
	if !c.HoldsDirs() && c.Len() <= maxProbes {
		stored, err := filter(slices.Collect(entries), func(entry store.Entry) (bool, error) {
			return isPresent(store.Stat(ctx, d.Dir, entry.Name))
		})
		return err == nil && yieldAll(stored, yield), err
	}
	for entry := range entries {
		if !yield(entry, nil) {
			return false, nil
		}
	}
	return true, nil
}
