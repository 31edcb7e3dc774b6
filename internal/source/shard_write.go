package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/composite"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// makeLocal makes the folder if it is local and missing. What fails here is
// reported when the folder is used.
func (s *shardFolder) makeLocal() {
	folder := s.template.Folder
	if _, err := os.Lstat(string(folder)); !folder.IsURL() && errors.Is(err, fs.ErrNotExist) {
		if os.MkdirAll(string(folder), 0o777) == nil && s.opener.Log != nil {
			s.opener.Log.Info("made the missing folder of split stores", "path", folder)
		}
	}
}

func isEmpty(ctx context.Context, dir store.Dir) bool {
	for range dir.List(ctx) {
		return false
	}
	return true
}

// Create makes a split store, and writes metadata into it so that it can be opened as
// an array of its own.
func (s *shardFolder) Create(ctx context.Context, index composite.Index) (composite.Shard, error) {
	if NamesFile(location.Location(s.template.After)) {
		return composite.Shard{}, fmt.Errorf("only directories can be made, not %s: %w", s.key(index), store.ErrReadOnly)
	}
	folder, err := s.folder(ctx)
	if err != nil {
		return composite.Shard{}, err
	}
	node, err := catalog.Read(ctx, s.array.dir)
	if err == nil {
		err = cmp.Or(node.Invalid, s.array.check(node.Array))
	}
	if err != nil {
		return composite.Shard{}, err
	}
	defer s.opener.Cache.Forget(shardKey{s, s.key(index)})
	shard := composite.Shard{Dir: store.Sub(folder, s.key(index))}
	return shard, s.writeMetadata(ctx, shard, node.Array)
}

// check refuses an array whose chunks would not fit a store's own metadata.
func (b *baseArray) check(array *meta.Array) error {
	switch {
	case array == nil:
		return b.origin.Errorf("the array's metadata must be written before its chunks: %w", fs.ErrInvalid)
	case array.IsRectilinear():
		return b.origin.Errorf("an array that is split over stores needs a regular chunk grid: %w", fs.ErrInvalid)
	case len(array.Chunks) < b.dims || slices.ContainsFunc(array.Chunks[:b.dims], func(size int64) bool { return size != 1 }):
		return b.origin.Errorf("an array that is split over stores needs chunk size 1 along its first %d dimensions, not %v: %w",
			b.dims, array.Chunks, fs.ErrInvalid)
	}
	return nil
}

// writeMetadata writes the metadata of the part of the array that one store holds.
func (s *shardFolder) writeMetadata(ctx context.Context, shard composite.Shard, whole *meta.Array) error {
	documents, err := ShardDocuments(whole, s.array.dims, shard.Prefixed)
	for key, text := range documents {
		err = cmp.Or(err, store.PutBytes(ctx, shard.Dir, key, store.Condition{}, text))
	}
	return err
}

// splitBase is the base's directory of a split array, open for writing. It
// keeps the stores' metadata in step with the array's.
type splitBase struct {
	vfs.Forward
	stores *shardFolder
}

func (b *splitBase) Put(ctx context.Context, key string, c store.Condition, write func(io.Writer) error) (err error) {
	if key != meta.V3Key && key != meta.V2ArrayKey {
		return store.Put(ctx, b.Dir, key, c, write)
	}
	var text bytes.Buffer
	if err := write(&text); err != nil {
		return err
	}
	node, err := meta.ParseDocuments(map[string][]byte{key: text.Bytes()})
	array := b.stores.array
	if err != nil || node.Array == nil {
		return array.origin.Errorf("%s must describe an array, since it is split over stores: %w", key, errors.Join(err, fs.ErrInvalid))
	}
	if err := array.check(node.Array); err != nil {
		return err
	}
	before, err := catalog.Read(ctx, b.Dir)
	if err == nil {
		err = store.PutBytes(ctx, b.Dir, key, c, text.Bytes())
	}
	array.catalog.Forget(array, "")
	if err != nil || before.Array != nil && sameParts(before.Array, node.Array, array.dims) {
		return err
	}
	return b.stores.updateMetadata(ctx, nil, node.Array)
}

// sameParts reports whether the arrays differ only in attributes and along the
// split dimensions, so that an append need not visit every store.
func sameParts(a, b *meta.Array, dims int) bool {
	rest := func(array *meta.Array) meta.Object {
		document := array.Document.Clone()
		document.Delete("attributes")
		document.Set("shape", array.Shape[min(dims, len(array.Shape)):])
		return document
	}
	return rest(a).Equal(rest(b))
}

// updateMetadata rewrites the metadata of the stores whose index begins with leading.
// Stores that have no metadata are left alone.
func (s *shardFolder) updateMetadata(ctx context.Context, leading composite.Index, whole *meta.Array) error {
	if len(leading) == s.array.dims {
		shard, err := s.Open(ctx, leading)
		if err != nil {
			return err
		}
		if name, err := nodeDocument(ctx, shard.Dir); err != nil || name == "" {
			return err
		}
		return s.writeMetadata(ctx, shard, whole)
	}
	for next, err := range s.List(ctx, leading) {
		if err == nil {
			err = s.updateMetadata(ctx, append(slices.Clip(leading), next), whole)
		}
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	return nil
}
