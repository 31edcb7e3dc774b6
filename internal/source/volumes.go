package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source/n5"
	"github.com/zarrfs/zarrfs/internal/source/precomputed"
	"github.com/zarrfs/zarrfs/internal/source/references"
	"github.com/zarrfs/zarrfs/internal/source/volume"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/local"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const n5Extension = ".n5"

func (c candidate) volumeOptions() volume.Options {
	return volume.Options{Cache: c.Cache, TTL: c.TTL, Log: c.Log, CompleteListings: !c.at.IsWeb()}
}

// isLabelled reports whether the user has said that the candidate has that format.
func (c candidate) isLabelled(format string) bool { return c.Format == format && c.at == c.top }

func isLabelledPrecomputed(_ context.Context, c candidate) bool {
	return c.isLabelled(location.Precomputed)
}

// openPrecomputed takes the scales that lie outside the volume's folder for references.
func openPrecomputed(ctx context.Context, c candidate, dir store.Dir) (opened, error) {
	at := c.at
	var targets *references.Targets // set before any scale is opened
	outside := func(folder string) (store.Dir, error) {
		if risesAboveTop(at, folder) {
			return nil, fmt.Errorf("%s has no folder %s", at, folder)
		}
		return targets.Folder(asReference(folder)), nil
	}
	found, err := precomputed.Open(ctx, dir, precomputed.Options{Options: c.volumeOptions(), Outside: outside})
	if errors.Is(err, precomputed.ErrNoVolume) && !c.isLabelled(location.Precomputed) {
		return opened{}, errOtherKind
	}
	if err != nil {
		return opened{}, fmt.Errorf("%s: %w", at, err)
	}
	listing := func(ctx context.Context) iter.Seq2[string, error] {
		folders := found.Outside()
		for i, folder := range folders {
			folders[i] = asReference(folder)
		}
		return references.ListOf(folders)(ctx)
	}
	targets = c.newTargets(references.Format{All: listing, Sample: listing})
	c.used[at] = true
	for _, folder := range found.Outside() {
		if there, permitted := targets.Permitted(ctx, asReference(folder)); permitted {
			c.used[there] = true
		}
	}
	return opened{dir: found.Root, held: found.Cost, isVolume: true}, nil
}

// asReference turns a path from a volume's folder that starts with ".." into one from the
// folder that holds the volume. The final "/" says that it names a folder.
func asReference(folder string) string { return "." + strings.TrimPrefix(folder, "..") + "/" }

// risesAboveTop reports whether a relative path leads from at to above the top of its bucket or server.
func risesAboveTop(at location.Location, relative string) bool {
	_, folder, _ := at.Split()
	joined := path.Join(strings.TrimLeft(folder, "/"), relative)
	return joined == ".." || strings.HasPrefix(joined, "../")
}

func (o *opener) findDir(ctx context.Context, at location.Location) (store.Dir, error) {
	node, err := o.find(ctx, at.AsFolder())
	dir, ok := node.(store.Dir)
	if err == nil && !ok {
		err = fmt.Errorf("%s is no directory", at)
	}
	return dir, err
}

// pathInN5 returns the locations from the root of an N5 container down to the candidate, or
// nil if it is not known to be in one. A root is named *.n5, or else has the attribute "n5".
// That is looked for only on this machine, so that a server gets no requests outside the source.
func (c candidate) pathInN5(ctx context.Context) []location.Location {
	var folders []location.Location
	for at := c.at.Join("."); !slices.Contains(folders, at); at = at.Join("..") {
		folders = slices.Insert(folders, 0, at)
		if at.Ext() == n5Extension {
			return folders
		}
		if at.IsURL() {
			continue
		}
		// The opener's own files would report these folders as parts of the source.
		if dir, err := new(local.FS).OpenDir(string(at)); err == nil && n5.IsRoot(ctx, dir) {
			return folders
		}
	}
	return nil
}

func isInN5(ctx context.Context, c candidate) bool {
	return c.isLabelled(location.N5) || c.pathInN5(ctx) != nil
}

func openN5(ctx context.Context, c candidate, dir store.Dir) (opened, error) {
	folders := c.pathInN5(ctx)
	options := n5.Options{Options: c.volumeOptions(), Certain: c.isLabelled(location.N5)}
	if len(folders) > 0 && folders[0].Ext() == n5Extension {
		options.Certain = true
	}
	for _, folder := range folders[:max(len(folders)-1, 0)] {
		above, err := c.findDir(ctx, folder)
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) { // access may be to the source alone
			continue
		}
		if err != nil {
			return opened{}, err
		}
		options.Above = append(options.Above, above)
	}
	tree, err := n5.Open(ctx, dir, options)
	if errors.Is(err, n5.ErrNoContainer) {
		return opened{}, errOtherKind
	}
	if err != nil {
		return opened{}, fmt.Errorf("%s: %w", c.at, err)
	}
	c.used[c.at] = true
	return opened{dir: tree, isVolume: true}, nil
}

// stillOpens reports whether a volume or Parquet references that were opened earlier can go on
// showing node. They follow changes by themselves, and keep their indexes, unless their folder
// has been replaced by something else.
func (p opened) stillOpens(ctx context.Context, node store.Node) bool {
	if p.isKerchunk && p.version == "" {
		_, err := store.Describe(ctx, p.dir)
		return err == nil
	}
	dir, isDir := node.(store.Dir)
	if !p.isVolume || !isDir {
		return false
	}
	if isZarr, err := catalog.HasMetadata(ctx, dir); isZarr || err != nil {
		return false
	}
	_, err := p.dir.Lookup(ctx, meta.V3Key)
	return err == nil
}
