package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source/icechunk"
	"github.com/zarrfs/zarrfs/internal/source/layout"
	"github.com/zarrfs/zarrfs/internal/source/references"
	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/local"
	"github.com/zarrfs/zarrfs/store/zipfs"
)

// An opener holds what all parts of one source share.
type opener struct {
	Options
	files *local.FS
	zips  *zipfs.FS
	// top is the location of the SOURCE itself.
	top location.Location
	// follows is Options.Follow, parsed.
	follows []references.Follow
	// mountPoint holds nil unless the source is mounted.
	mountPoint *atomic.Pointer[string]
	pins       *pinTable
	// joinedAlong is the dimension along which what is opened will be joined, or "".
	joinedAlong string
}

// A visit is the state of opening one source and the layouts that it names.
type visit struct {
	// chain is the layout files that led here, outermost first.
	chain []location.Location
	// strict makes a part be opened at once. It is set where nothing could be shown if the
	// part failed.
	strict bool
	// knownPlain says that a directory is plain keys, which saves the requests to recognise it.
	knownPlain bool
	// revision, unless empty, is the one that the user wants of the part that is being opened.
	revision icechunk.Revision
	used     map[location.Location]bool
	beside   map[layout.Template]bool
	// layouts keeps a file that is named many times from being read many times.
	layouts map[location.Location]opened
	joins   *joins
	// layoutFollows are those of the composites around the part, within one layout file.
	layoutFollows []references.Follow
	referrers     *referrers
}

func newVisit(chain []location.Location) visit {
	return visit{
		chain: chain, used: map[location.Location]bool{}, beside: map[layout.Template]bool{},
		layouts: map[location.Location]opened{}, joins: new(joins), referrers: new(referrers),
	}
}

// opened is the tree at a location.
type opened struct {
	dir     store.Dir
	layout  *layout.Layout // if it is a composite
	version string         // of its file, if it is one
	size    int64          // of its layout file
	held    int64          // the memory that any other kind holds
	// referrers is set for a part that is opened on use.
	referrers  *referrers
	isPlain    bool // it is a directory, shown as it is
	isTIFF     bool // it is a TIFF, shown as Zarr
	isVolume   bool // it is a directory of precomputed or N5, shown as Zarr
	isKerchunk bool // it is Kerchunk references
	isPinned   bool // it is a snapshot, which never changes
}

// cost estimates the memory that it holds.
func (p opened) cost() int64 { return 512 + 8*p.size + p.held }

func (o *opener) find(ctx context.Context, at location.Location) (store.Node, error) {
	if !at.IsURL() {
		node, err := o.files.Open(string(at))
		if errors.Is(err, fs.ErrNotExist) {
			err = errAbsent(at)
		} else if err == nil && o.WrapLocal != nil {
			node = o.WrapLocal(node, string(at))
		}
		return node, err
	}
	if o.Remote == nil {
		return nil, fmt.Errorf("%s: URLs cannot be read here; give a local path", at)
	}
	node, err := o.Remote(ctx, string(at))
	if errors.Is(err, store.ErrNotFound) {
		err = errAbsent(at)
	}
	return node, err
}

func errAbsent(at location.Location) error {
	if strings.Contains(at.Base(), "*") {
		return option.Errorf("%s: %w; to join all that a pattern matches, give --concat", at, fs.ErrNotExist)
	}
	return fmt.Errorf("%s: %w", at, fs.ErrNotExist)
}

// open returns the tree at a location. It returns previous if that was opened from the
// same version of a file, or is a snapshot.
func (o *opener) open(ctx context.Context, at location.Location, previous opened, v visit) (opened, error) {
	if previous.isPinned && previous.version == "" {
		return previous, nil
	}
	node, err := o.find(ctx, at)
	if err != nil {
		return opened{}, err
	}
	if dir, ok := node.(store.Dir); ok && o.OpenArchives {
		node = o.zips.Expand(dir)
	}
	return o.interpret(ctx, at, node, previous, v)
}

// interpret is open for a node that has been found.
func (o *opener) interpret(ctx context.Context, at location.Location, node store.Node, previous opened, v visit) (opened, error) {
	if _, isFile := node.(store.File); isFile && node.Info().Version == previous.version {
		return previous, nil
	}
	if previous.stillOpens(ctx, node) {
		return previous, nil
	}
	v.knownPlain = v.knownPlain || previous.isPlain
	result, err := candidate{o, v, at}.openAsItsKind(ctx, node)
	if err == nil && v.revision != "" && !result.isPinned {
		return opened{}, errNoRevisions(at, v.revision)
	}
	return result, err
}

func (o *opener) findFile(ctx context.Context, at location.Location) (store.File, error) {
	node, err := o.find(ctx, at)
	file, ok := node.(store.File)
	if err == nil && !ok {
		err = fmt.Errorf("%s is no longer a file", at)
	}
	return file, err
}

// openLayout accepts any file, so that a faulty layout gets an error with its line
// number instead of being called no source.
func openLayout(ctx context.Context, c candidate, file store.File) (opened, error) {
	at, v := c.at, c.visit
	if at.IsURL() {
		v.used[at] = true
	}
	at = at.InRealFolder()
	if known, ok := v.layouts[at]; ok {
		return known, nil
	}
	info, outer := file.Info(), v.chain
	v.chain, v.layoutFollows = append(slices.Clip(outer), at), nil
	switch {
	case slices.Contains(outer, at):
		return opened{}, fmt.Errorf("a layout cannot contain itself, but this is a cycle: %s", arrows(v.chain))
	case len(v.chain) > layout.MaxDepth:
		return opened{}, fmt.Errorf("layouts are nested more than %d deep", layout.MaxDepth)
	case info.Size > layout.MaxFileSize:
		return opened{}, cmp.Or(refuseForeign(ctx, at, file),
			fmt.Errorf("%s is in no known format, and its %d bytes are above the limit of %d for a layout file; %s", at, info.Size, layout.MaxFileSize, whatIsRead))
	}
	text, err := store.ReadRange(ctx, file, store.Range{Length: info.Size})
	if err != nil {
		return opened{}, err
	}
	result := opened{version: info.Version, size: info.Size}
	if result.layout, err = layout.Parse(at, text); err != nil {
		if !at.IsLayout() && !bytes.Contains(text, []byte("zarrfs")) {
			err = fmt.Errorf("%w (%s)", err, whatIsRead)
		}
		return opened{}, cmp.Or(refuseForeign(ctx, at, file), err)
	}
	if result.dir, err = c.compose(ctx, result.layout, info.ModTime, v); err != nil {
		return opened{}, err
	}
	v.layouts[at] = result
	return result, nil
}

func arrows(chain []location.Location) string {
	names := make([]string, len(chain))
	for i, at := range chain {
		names[i] = at.String()
	}
	return strings.Join(names, " -> ")
}
