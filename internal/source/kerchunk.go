package source

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"path"
	"strings"

	"github.com/zarrfs/zarrfs/internal/source/kerchunk"
	"github.com/zarrfs/zarrfs/internal/virtual/hierarchy"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func (c candidate) newKerchunkReader() *kerchunk.Reader {
	return kerchunk.NewReader(kerchunk.Options{NewTargets: c.newTargets, Cache: c.Cache, TTL: c.TTL, Log: cmp.Or(c.Log, slog.Default())})
}

func openKerchunkJSON(ctx context.Context, c candidate, file store.File) (opened, error) {
	o, at := c.opener, c.at
	return c.openJSONReferences(ctx, file, func(ctx context.Context) (store.File, error) { return o.findFile(ctx, at) })
}

// openZippedReferences opens an archive that holds nothing but one file of references in JSON.
func (c candidate) openZippedReferences(ctx context.Context, top store.Dir) (opened, error) {
	var name string
	for entry, err := range top.List(ctx) {
		if err != nil || name != "" || entry.IsDir || meta.IsDocument(entry.Name) || !strings.EqualFold(path.Ext(entry.Name), ".json") {
			return opened{}, errOtherKind
		}
		name = entry.Name
	}
	if name == "" {
		return opened{}, errOtherKind
	}
	find := func(ctx context.Context) (store.File, error) {
		file, err := store.Stat(ctx, top, name)
		return file, store.Required(err)
	}
	file, err := find(ctx)
	if err != nil {
		return opened{}, errOtherKind // a damaged entry fails when it is read
	}
	return c.openJSONReferences(ctx, file, find)
}

func (c candidate) openJSONReferences(ctx context.Context, file store.File, find func(context.Context) (store.File, error)) (opened, error) {
	if isReferences, err := kerchunk.IsJSON(ctx, file); err != nil || !isReferences {
		return opened{}, cmp.Or(err, errOtherKind)
	}
	reader := c.newKerchunkReader()
	result, err := c.openFoundAs(ctx, file, find, reader.ReadJSON)
	result.isKerchunk = true
	if err == nil && c.strict {
		reader.WarnOfRefused(ctx)
	}
	return result, err
}

func isKerchunkJSON(ctx context.Context, file store.File) bool {
	isReferences, _ := kerchunk.IsJSON(ctx, file) // whoever reads the file next reports a failure
	return isReferences
}

func openKerchunkParquet(ctx context.Context, c candidate, dir store.Dir) (opened, error) {
	at := c.at
	find := func(ctx context.Context) (store.File, error) {
		file, err := store.Stat(ctx, dir, kerchunk.ParquetKey)
		return file, store.Required(err)
	}
	file, err := find(ctx)
	if err != nil {
		return opened{}, err
	}
	if isReferences, err := kerchunk.IsParquet(ctx, file); err != nil {
		return opened{}, fmt.Errorf("%s: %w", at, err)
	} else if !isReferences {
		return opened{}, errOtherKind
	}
	c.used[at] = true
	reader := c.newKerchunkReader()
	read := func(ctx context.Context, file store.File) (*hierarchy.Node, error) {
		root, err := reader.ReadParquet(ctx, dir, file)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", at, err)
		}
		return root, nil
	}
	tree, root, err := hierarchy.OfFile(ctx, hierarchy.File{Find: find, Read: read, Cache: c.Cache, TTL: c.TTL}, file)
	if err != nil {
		return opened{}, err
	}
	return opened{dir: tree, held: root.Size(), isKerchunk: true}, nil
}
