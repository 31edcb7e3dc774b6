// Package copy writes a tree to a directory, a bucket, an archive or the
// parts of a composite.
//
// A copy has four steps: the tree is cut into pieces, one for each store to
// write; the pieces are surveyed; their data is written and verified; and then
// their metadata.
package copy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/zarrfs/zarrfs/internal/command/dest"
	"github.com/zarrfs/zarrfs/internal/command/progress"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/session"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
)

const (
	// How many files are in flight. Most of their time is spent waiting.
	filesPerCore = 8
	remoteFiles  = 64
	// directoriesAtOnce are listed, and piecesAtOnce written.
	directoriesAtOnce = 16
	piecesAtOnce      = 16
)

// mappings has the views whose files are each made from a known part of the source.
var mappings = map[string]dest.Mapping{session.StoreView: dest.SameKeys, session.ChunksView: dest.SameArrays, session.V2View: dest.SameArrays}

// Options describe a copy.
type Options struct {
	// Narrow says that the view selects arrays or slices, and so may be far smaller than
	// the source.
	Narrow bool
	Dest   dest.Options
	Parts  Parts
	Verify bool
	// Progress returns the bar for a step. It may be nil.
	Progress func(label string) *progress.Bar
}

// A Copy is planned, checked and ready to run.
type Copy struct {
	// Location is what to open as the result.
	Location location.Location
	// Objects and Bytes are to be written, apart from the headers in archives.
	Objects, Bytes int64

	source  *session.Tree
	options Options
	// units are in the order in which they are finished. The last one makes the
	// result whole.
	units []*unit
	// layouts are the layout files that were read to find the parts of DEST.
	layouts []location.Location
	// keep says that the survey identified the source's files, so a resumed run may keep
	// what an earlier attempt wrote.
	keep   bool
	remote bool
	probes probes
	// origins has the [store.Info.MadeFrom] trees whose permissions have been learned.
	origins sync.Map

	files, directories *semaphore.Weighted
	buffers            *bufferBudget
	bar                *progress.Bar
}

// A unit is a group of pieces that share one [dest.Dest], and so one marker.
type unit struct {
	target dest.Target
	pieces []*piece
	dest   *dest.Dest
}

// A piece is one store to write, or else one document.
type piece struct {
	unit     *unit
	tree     store.Dir
	document store.File
	// key is where it goes in its unit's directory.
	key      string
	location location.Location
	archive  bool
	// late is set for the base of a composite, which as an archive must not appear
	// before the other parts are whole.
	late bool

	size fileCount
	// metadata has the keys of the Zarr metadata, parents first.
	metadata []string
}

// Plan surveys the source and checks DEST, which is given as the user wrote it. It
// changes nothing in DEST.
func Plan(ctx context.Context, source *session.Tree, written string, options Options) (*Copy, error) {
	at, err := dest.Locate(written)
	if err != nil {
		return nil, err
	}
	c := &Copy{source: source, options: options, buffers: newBufferBudget(source.Cache), directories: semaphore.NewWeighted(directoriesAtOnce)}
	if err := c.arrange(ctx, at); err != nil {
		return nil, err
	}
	targets := make([]dest.Target, len(c.units))
	c.remote = source.Source.Remote
	for i, u := range c.units {
		targets[i], c.remote = u.target, c.remote || u.target.Location.IsURL()
		for _, p := range u.pieces {
			p.unit = u
		}
	}
	c.files = semaphore.NewWeighted(int64(c.width()))
	options.Dest.Source, options.Dest.Keep = source, c.layouts
	if !at.IsLayout() && options.Parts.IsZero() {
		options.Dest.Mapping = mappings[source.Options.View]
	}
	opened, err := dest.OpenAll(ctx, targets, options.Dest, c.survey)
	if err != nil {
		return nil, err
	}
	for i, u := range c.units {
		u.dest = opened[i]
	}
	return c, nil
}

func (c *Copy) width() int {
	if c.remote {
		return max(remoteFiles, filesPerCore*parallel.Cores())
	}
	return filesPerCore * parallel.Cores()
}

// Run copies.
func (c *Copy) Run(ctx context.Context) error {
	var finished, pending []*unit
	for _, u := range c.units {
		if u.dest.Finished {
			finished = append(finished, u)
		} else {
			pending = append(pending, u)
		}
	}
	defer func() {
		for _, u := range pending {
			u.dest.Close()
		}
	}()
	// A run may have been interrupted after it finished some units, or all.
	if err := c.step(ctx, "comparing", piecesOf(finished...), c.verify); errors.Is(err, errDiffers) {
		return fmt.Errorf("there is no interrupted run to resume, and %w; replace it with --overwrite", err)
	} else if err != nil {
		return err
	}
	for _, u := range slices.Backward(pending) {
		mustVerify, err := u.dest.NeedsVerification(ctx)
		if err == nil {
			err = u.dest.Begin(ctx)
		}
		if err != nil {
			return err
		}
		c.options.Verify = c.options.Verify || mustVerify
	}
	if err := c.writeData(ctx, slices.DeleteFunc(piecesOf(pending...), (*piece).isLast)); err != nil {
		return err
	}
	for _, u := range pending {
		if err := u.dest.Finish(ctx, func(ctx context.Context) error { return c.writeLast(ctx, u) }); err != nil {
			return err
		}
	}
	return nil
}

// Memory returns the most that the copy will use for buffers and caches.
func (c *Copy) Memory() int64 {
	if session.Decodes(c.source.Options.View) {
		return c.source.Cache.Size()
	}
	const forMetadata = 1 << 20
	return min(min(c.buffers.limit, 2*c.Bytes)+c.Bytes+forMetadata, c.source.Cache.Size())
}

func piecesOf(units ...*unit) (pieces []*piece) {
	for _, u := range units {
		pieces = append(pieces, u.pieces...)
	}
	return pieces
}

// isLast reports whether a piece must be written last, because readers take the result
// for complete once it exists.
func (p *piece) isLast() bool { return p.document != nil || p.archive && p.late }

// step calls do for each piece, in parallel, and shows a progress bar for their bytes.
func (c *Copy) step(ctx context.Context, label string, pieces []*piece, do func(context.Context, *dest.Dest, *piece) error) error {
	if c.options.Progress != nil && len(pieces) > 0 {
		c.bar = c.options.Progress(label)
		defer func() { c.bar.Close(); c.bar = nil }()
	}
	var total int64
	for _, p := range pieces {
		total += p.size.bytes.Load()
	}
	c.bar.SetTotal(total)
	return parallel.Slice(ctx, piecesAtOnce, pieces, func(ctx context.Context, p *piece) error { return do(ctx, p.unit.dest, p) })
}

// writeData writes the pieces, and verifies them if that is required. It leaves out
// the metadata of pieces that are directories.
func (c *Copy) writeData(ctx context.Context, pieces []*piece) error {
	if err := c.step(ctx, "copying", pieces, c.writePiece); err != nil || !c.options.Verify {
		return err
	}
	return c.step(ctx, "verifying", pieces, func(ctx context.Context, d *dest.Dest, p *piece) error {
		err := c.verify(ctx, d, p)
		if err != nil && (p.archive || p.document != nil) {
			return reject(ctx, d, p.key, err)
		} else if err != nil {
			return d.FailVerification(ctx, err)
		}
		return nil
	})
}

func (c *Copy) writePiece(ctx context.Context, d *dest.Dest, p *piece) error {
	switch {
	case p.document != nil:
		return c.writeFile(ctx, d, p.key, p.document)
	case p.archive:
		return c.writeArchive(ctx, d, p)
	}
	return c.writeDirectory(ctx, d, p)
}

// writeLast writes the files by which readers take a unit for complete: its last
// pieces, and then the metadata of its directories.
func (c *Copy) writeLast(ctx context.Context, u *unit) error {
	if err := c.writeData(ctx, slices.DeleteFunc(piecesOf(u), func(p *piece) bool { return !p.isLast() })); err != nil {
		return err
	}
	return parallel.Slice(ctx, piecesAtOnce, u.pieces, func(ctx context.Context, p *piece) error {
		if p.archive {
			return nil
		}
		return c.writeMetadata(ctx, u.dest, p)
	})
}
