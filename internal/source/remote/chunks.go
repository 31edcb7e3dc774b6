package remote

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// maxProbes is the most chunks of one directory that a listing asks for.
// Beyond it, the whole grid is listed, stored or not.
const maxProbes = 4096

// A chunkDir is an array's directory, or one on the way to its chunks.
type chunkDir struct {
	keys grid.Keys
	// counts are those of the axes that the path so far leaves open.
	counts []int64
	// nested is the same directory with its chunks in folders, if the array's
	// metadata leaves that open.
	nested *chunkDir
}

var nestedKeys = grid.Keys{Separator: "/"}

func newChunkDir(array *meta.Array) *chunkDir {
	c := &chunkDir{keys: array.Keys, counts: grid.Count(array.Shape, array.Chunks)}
	if array.MayBeNested() {
		c.nested = &chunkDir{keys: nestedKeys, counts: c.counts}
	}
	return c
}

func (c *chunkDir) holdsDirs() bool {
	return c.keys.Separator == "/" && (len(c.counts) > 1 || c.keys.Prefixed && len(c.counts) > 0)
}

// child returns the directory of that name, or nil if the keys allow none. Any
// index will do, because the array may have grown since it was read.
func (c *chunkDir) child(name string) *chunkDir {
	if c.nested != nil {
		return c.nested.child(name)
	}
	if !c.holdsDirs() {
		return nil
	}
	if c.keys.Prefixed {
		if name == "c" {
			return &chunkDir{keys: nestedKeys, counts: c.counts}
		}
	} else if _, ok := grid.ParseIndex(name); ok {
		return &chunkDir{keys: nestedKeys, counts: c.counts[1:]}
	}
	return nil
}

// entryCounts returns the lengths of the axes that the names here run over.
func (c *chunkDir) entryCounts() []int64 {
	switch {
	case !c.holdsDirs():
		return c.counts
	case c.keys.Prefixed:
		return nil // there is only "c"
	}
	return c.counts[:1]
}

// size returns how many entries the grid allows here.
func (c *chunkDir) size() int64 {
	if grid.Product(c.counts...) == 0 {
		return 0
	}
	return grid.Product(c.entryCounts()...)
}

// entry returns one of those entries, by its position in C order.
func (c *chunkDir) entry(position int64) store.Entry {
	counts := c.entryCounts()
	index := make([]int64, len(counts))
	for axis, count := range slices.Backward(counts) {
		index[axis], position = position%count, position/count
	}
	return store.Entry{Name: c.keys.Format(index), IsDir: c.holdsDirs()}
}

// position is the inverse of [chunkDir.entry].
func (c *chunkDir) position(entry store.Entry) (int64, bool) {
	counts := c.entryCounts()
	index, ok := c.keys.Parse(entry.Name, len(counts))
	if !ok || entry.IsDir != c.holdsDirs() || !grid.Within(index, counts) {
		return 0, false
	}
	return grid.Ravel(index, counts), true
}

// allows reports whether the entry is a chunk of the grid, or a directory of them.
func (c *chunkDir) allows(entry store.Entry) bool {
	_, ok := c.position(entry)
	return ok || c.nested != nil && c.nested.allows(entry)
}

// unlisted yields the entries that the grid allows and the server's listing lacks.
func (c *chunkDir) unlisted(listing *serverListing) iter.Seq[store.Entry] {
	return func(yield func(store.Entry) bool) {
		for position := range c.size() {
			if entry := c.entry(position); !listing.names[entry.Name] && !yield(entry) {
				return
			}
		}
	}
}

// sample returns up to probeWidth of the entries that the grid allows and listed
// lacks, evenly spread from the first to the last.
func (c *chunkDir) sample(listed []store.Entry) []store.Entry {
	var taken []int64
	for _, entry := range listed {
		if position, ok := c.position(entry); ok {
			taken = append(taken, position)
		}
	}
	slices.Sort(taken)
	missing := c.size() - int64(len(taken))
	count := min(missing, probeWidth)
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
		return nil
	}
	if c.nested != nil && slices.ContainsFunc(listing.entries, c.nested.allows) {
		c = c.nested
	}
	found, err := filter(c.sample(listing.entries), func(entry store.Entry) (bool, error) {
		if !entry.IsDir {
			return isPresent(store.Stat(ctx, d.backendDir, entry.Name))
		}
		node, err := d.backendDir.Lookup(ctx, entry.Name)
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
			index, _ := c.keys.Parse(entry.Name, len(c.counts))
			return isPresent(store.Stat(ctx, d.backendDir, layout.keys.Format(index)))
		})
		return len(found) > 0, err
	})
	if len(inUse) == 0 || inUse[0] == c.nested && c.size() <= maxProbes {
		return layouts, err
	}
	return inUse, err
}

// listGrid yields what the grid allows beyond the server's listing, and reports
// whether the listing goes on.
func (d *dir) listGrid(ctx context.Context, c *chunkDir, listing *serverListing, yield yielder) (bool, error) {
	entries := c.unlisted(listing)
	if !c.holdsDirs() && c.size() <= maxProbes {
		stored, err := filter(slices.Collect(entries), func(entry store.Entry) (bool, error) {
			return isPresent(store.Stat(ctx, d.backendDir, entry.Name))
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
