package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/web"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// maxImages bounds the search for numbered images, in case a server answers for any
// name.
const maxImages = 1 << 16

// The notes on a group whose listing may lack something.
const (
	noteFromMetadata = "the server gives no complete listing, so only the members that metadata names or convention suggests are found; any others cannot be seen"
	noteNoneNamed    = "the server gives no complete listing, and no metadata names the members of this group; any that it has cannot be seen"
	noteStaticIndex  = "the index page is a stored file; members that neither it nor metadata names cannot be seen"
)

// members are the entries of a directory that is not inside an array.
type members struct {
	entries []store.Entry
	// note is empty if the entries are known to be all.
	note string
}

func (d *dir) findMembers(ctx context.Context, o *outline, listing *serverListing) (members, error) {
	named, err := d.unlistedMembers(ctx, o, listing)
	if err != nil {
		return members{}, err
	}
	if err := d.checkListsDocument(ctx, o, listing); err != nil {
		return members{}, err
	}
	entries, err := d.confirmedEntries(ctx, o, listing)
	if err != nil {
		return members{}, err
	}
	if listing.incomplete == nil {
		return members{entries: entries}, nil
	}
	suggested, err := d.conventionalMembers(ctx, o)
	if err != nil {
		return members{}, err
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(named, suggested)))) {
		if !listing.names[name] {
			entries = append(entries, store.Entry{Name: name, IsDir: true})
		}
	}
	hasMember := func(entry store.Entry) bool { return entry.IsDir && o.hasDir(entry.Name) }
	switch {
	case errors.Is(listing.incomplete, web.ErrStaticIndex):
		return members{entries, noteStaticIndex}, nil
	case o.inOptional && !o.consolidated && len(o.below)+len(suggested) == 0 && !slices.Contains(o.documents, catalog.OMEXML):
		return members{entries, noteNoneNamed}, nil
	case o.described || slices.ContainsFunc(entries, hasMember):
		return members{entries, noteFromMetadata}, nil
	}
	return members{}, fmt.Errorf("%w; known paths still open, and consolidated metadata would give a listing", listing.incomplete)
}

// unlistedMembers returns the children that metadata names and the server's
// listing lacks, without those that are absent.
func (d *dir) unlistedMembers(ctx context.Context, o *outline, listing *serverListing) ([]string, error) {
	unlisted := slices.DeleteFunc(o.namedChildren(), func(name string) bool { return listing.names[name] })
	found, err := filter(unlisted, func(name string) (bool, error) {
		if listing.incomplete == nil {
			return d.child(name).exists(ctx)
		}
		return d.hasNamedDir(ctx, o, name)
	})
	if len(found) > 0 {
		listing.omits(found[0])
	}
	return found, err
}

// checkListsDocument marks a page as incomplete if it lacks the directory's zarr.json.
// Servers do not hide that name, and it is the first to go when a sorted index is cut
// short.
func (d *dir) checkListsDocument(ctx context.Context, o *outline, listing *serverListing) error {
	if listing.incomplete != nil || listing.names[meta.V3Key] || !slices.Contains(o.documents, meta.V3Key) {
		return nil //nolint:nilerr // there is nothing left to find out
	}
	found, err := isPresent(store.Stat(ctx, d.Dir, meta.V3Key)) // the outline may be older than the page
	if found {
		listing.omits(meta.V3Key)
	}
	return err
}

// conventionalMembers returns the children that a convention allows here without
// naming them, and that exist.
func (d *dir) conventionalMembers(ctx context.Context, o *outline) ([]string, error) {
	hasMetadata := func(name string) (bool, error) {
		if !store.ValidName(name) {
			return false, nil
		}
		return d.child(name).hasMetadata(ctx)
	}
	var candidates []string
	if o.hasOptionalMembers() {
		candidates = catalog.OptionalOMEMembers()
	}
	if o.inOptional {
		candidates = slices.Concat(candidates, o.convention.TableParts)
	}
	found, err := filter(candidates, hasMetadata)
	if err != nil || !o.convention.NumbersImages {
		return found, err
	}
	for number := range maxImages {
		name := strconv.Itoa(number)
		present, err := hasMetadata(name)
		if err != nil || !present && !o.hasDir(name) {
			return found, err
		}
		if present {
			found = append(found, name)
		}
	}
	return nil, fmt.Errorf("there are more numbered images than the limit of %d", maxImages)
}

// warn logs each kind of note once, for the first group that it applies to.
func (d *dir) warn(note string) {
	if note == "" {
		return
	}
	if _, repeated := d.tree.warned.LoadOrStore(note, true); !repeated {
		d.tree.log.Warn(note, "url", store.Join(d.tree.name, d.key))
	}
}

type noteKey outlineKey

// Describe says if the directory may have members that its listing lacks.
func (d *dir) Describe(ctx context.Context) (store.Description, error) {
	if !d.tree.usesPages && !d.tree.unlistable.Load() {
		return store.Description{}, nil
	}
	note, err := cache.Fresh(ctx, d.tree.cache, noteKey{d.tree, d.key}, d.tree.ttl, func(ctx context.Context, _ string) (string, int64, error) {
		note, err := d.listingNote(ctx)
		return note, int64(len(d.key)), err
	})
	if note == "" {
		return store.Description{}, err
	}
	return store.Description{Notes: []string{note}}, err
}

func (d *dir) listingNote(ctx context.Context) (string, error) {
	o, err := d.outline(ctx)
	if err != nil || !o.isGroup {
		return "", err
	}
	listing, err := d.askServer(ctx)
	if err != nil {
		return "", err
	}
	found, err := d.findMembers(ctx, o, listing)
	if errors.Is(err, store.ErrUnlistable) {
		return "", nil // whoever lists it gets that error
	}
	return found.note, err
}
