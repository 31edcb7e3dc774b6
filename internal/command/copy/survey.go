package copy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/zarrfs/zarrfs/internal/command/dest"
	"github.com/zarrfs/zarrfs/internal/format/zipwrite"
	"github.com/zarrfs/zarrfs/internal/session"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A fileCount counts files and their bytes, from any goroutine.
type fileCount struct{ files, bytes atomic.Int64 }

func (t *fileCount) add(file store.File) {
	t.files.Add(1)
	t.bytes.Add(file.Info().Size)
}

// checkSame returns an error if a later walk counted other totals than the survey did.
func (t *fileCount) checkSame(later *fileCount) error {
	if t.files.Load() != later.files.Load() || t.bytes.Load() != later.bytes.Load() {
		return dest.Advised{Cause: errors.New("the source changed while it was being copied"), Advice: "start again with --overwrite"}
	}
	return nil
}

// survey measures the pieces, and returns a digest by which a resumed run can tell
// that the source is unchanged.
func (c *Copy) survey(ctx context.Context) (string, error) {
	if len(c.source.Source.Locations) == 0 {
		c.probes = probes{}
		defer c.probes.remove()
		for _, u := range c.units {
			c.probes.plant(u.target.Location)
		}
	}
	var state dest.Digest
	if err := c.step(ctx, "listing", piecesOf(c.units...), func(ctx context.Context, _ *dest.Dest, p *piece) error {
		return c.measure(ctx, p, &state)
	}); err != nil {
		return "", err
	}
	for _, p := range piecesOf(c.units...) {
		c.Bytes += p.size.bytes.Load()
		if p.archive {
			c.Objects++
		} else {
			c.Objects += p.size.files.Load()
		}
	}
	var origins dest.Digest
	err := c.describeOrigins(ctx, &origins)
	// A failure here only means that a resumed run keeps nothing. If it affects the view,
	// it is reported when the file is copied.
	c.keep = err == nil
	if !c.keep {
		return state.String(), ctx.Err()
	}
	return state.String() + origins.String(), nil
}

func (c *Copy) measure(ctx context.Context, p *piece, state *dest.Digest) error {
	if p.document != nil {
		p.size.add(p.document)
		return nil
	}
	var mu sync.Mutex
	err := c.walk(ctx, p.tree, func(_ context.Context, l listedFile, file store.File) error {
		if probe, found := c.probes[l.name]; found {
			return fmt.Errorf("the destination %s lies inside the source; choose one outside it", probe.target)
		} else if p.archive && isMacOSFile(l.key) {
			return nil
		}
		if len(c.source.Source.Locations) == 0 {
			if err := c.learnAccess(ctx, l.dir, file); err != nil {
				return err
			}
		}
		p.size.add(file)
		c.bar.Add(file.Info().Size)
		key := p.key + "\x00" + l.key
		if c.source.Options.View == session.StoreView {
			state.Add(describe(key, l.name, file))
		} else {
			state.Add(fmt.Sprint(key, "\x00", file.Info().Size))
		}
		if meta.IsDocument(l.name) {
			mu.Lock()
			defer mu.Unlock()
			p.metadata = append(p.metadata, l.key)
		}
		if p.archive {
			return zipwrite.CheckName(l.key)
		}
		return nil
	})
	// Backwards by name puts zarr.json first, and .zgroup before .zattrs.
	slices.SortFunc(p.metadata, func(a, b string) int { return cmp.Or(depth(a)-depth(b), strings.Compare(b, a)) })
	return err
}

// learnAccess records who may read a file. It is for a source whose locations are
// unknown, which [dest.Privacy] cannot observe, so that the permissions must come from
// the nodes themselves.
func (c *Copy) learnAccess(ctx context.Context, dir store.Dir, file store.File) error {
	privacy := c.options.Dest.Privacy
	privacy.Restrict(file.Info().Access)
	origin := dir.Info().MadeFrom
	if origin == nil {
		return nil
	}
	if _, seen := c.origins.LoadOrStore(origin, true); seen {
		return nil
	}
	access, err := vfs.AccessBelow(ctx, *origin)
	privacy.Restrict(access)
	return err
}

func depth(key string) int { return strings.Count(key, "/") }

// describe returns a text that identifies this version of a file in any process.
// Info.Version does not always do, since it may hold a device number or a generated
// array's identity.
func describe(key, name string, file store.File) string {
	info := file.Info()
	onFilesystem := !info.ChangeTime.IsZero()
	isComputedChunk := info.Computed && !meta.IsDocument(name) // a document's version is a hash of its text
	if onFilesystem || isComputedChunk {
		return fmt.Sprint(key, "\x00", info.Size, info.ModTime.UnixNano(), info.Inputs)
	}
	return key + "\x00" + info.Version
}

// describeOrigins adds to state the stored files from which the view is computed. For
// a narrow view it gives up once listing them would cost more than copying the view
// again.
func (c *Copy) describeOrigins(ctx context.Context, state *dest.Digest) error {
	if c.source.Options.View == session.StoreView {
		return nil
	}
	const free, bytesPerFile = 20_000, 64 << 10
	var seen atomic.Int64
	return c.walk(ctx, c.source.Source.Root, func(_ context.Context, l listedFile, file store.File) error {
		if c.options.Narrow && seen.Add(1) > free+c.Objects+c.Bytes/bytesPerFile {
			return errors.New("too many files")
		}
		state.Add(describe(l.key, l.name, file))
		return nil
	})
}
