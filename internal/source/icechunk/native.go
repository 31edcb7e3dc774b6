package icechunk

import (
	"context"
	"errors"
	"fmt"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
)

const (
	chunksKey = "chunks"
	// maxWholeChunk is the size up to which a chunk that is read in steps is fetched at once.
	maxWholeChunk = 4 << 20
	// maxFirstRead is the most that is fetched along with a file's version. A longer read is
	// worth a request more, after which the block cache makes it in parallel.
	maxFirstRead = 16 << 20
)

// nativeChunk returns a chunk that is in one of the repository's own files.
func (a *array) nativeChunk(ctx context.Context, ref *chunkRef) (store.File, error) {
	r := a.snapshot.repository
	f := &remoteChunk{repository: r, ref: ref, key: chunksKey + "/" + ref.id.String()}
	if !r.at.IsURL() {
		file, _, err := f.fetch(ctx, store.Range{})
		if err != nil || file.Info().Size == ref.length {
			return file, err
		}
		return store.Section(file, ref.offset, ref.length), nil
	}
	f.info = store.Info{Size: ref.length, ModTime: a.snapshot.Time, Version: fmt.Sprint(r.versionOf(f.key), "@", ref.offset, "+", ref.length)}
	f.isReadWhole = !a.isSharded && ref.length <= min(maxWholeChunk, r.cache.Size()/64)
	return f, nil
}

// A remoteChunk is a native chunk on a server. Its size is in the manifest and its bytes never
// change, so no request is made before the first read, which finds the file as well.
type remoteChunk struct {
	repository *Repository
	ref        *chunkRef
	key        string
	info       store.Info
	// isReadWhole says that whoever reads a part will read all.
	isReadWhole bool
	// hint, unless nil, passes a reader's hint on to the stored file.
	hint func(store.File) store.File
}

// The keys in the cache of the stored file of a chunk, and of its bytes, by the chunk's version.
type (
	storedFileKey string
	wholeChunkKey string
)

func (f *remoteChunk) Info() store.Info { return f.info }

// WithHint implements [vfs.Hinter].
func (f *remoteChunk) WithHint(offset, length int64, readsAhead bool) store.File {
	hinted := *f
	hinted.hint = func(file store.File) store.File { return vfs.WithHint(file, f.ref.offset+offset, length, readsAhead) }
	return &hinted
}

func (f *remoteChunk) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	p, end := store.Clamp(p, off, f.info.Size)
	var err error
	switch {
	case len(p) == 0:
	case f.isReadWhole && int64(len(p)) < f.info.Size:
		err = f.readFromWhole(ctx, p, off)
	default:
		// The file may have been uploaded again, with the same bytes.
		err = store.RetryRead(ctx, func() error { return f.read(ctx, p, f.ref.offset+off) })
	}
	if err != nil {
		return 0, err
	}
	return len(p), end
}

func (f *remoteChunk) readFromWhole(ctx context.Context, p []byte, off int64) error {
	whole, err := cache.Load(ctx, f.repository.cache, cache.Data, wholeChunkKey(f.info.Version), func(ctx context.Context) ([]byte, int64, error) {
		_, data, err := f.fetch(ctx, store.Range{Offset: f.ref.offset, Length: f.ref.length})
		return data, int64(len(data)), err
	})
	if err == nil {
		copy(p, whole[off:])
	}
	return err
}

// read fills p from an offset in the stored file.
func (f *remoteChunk) read(ctx context.Context, p []byte, off int64) error {
	const fileCost = 1 << 10
	c, key := f.repository.cache, storedFileKey(f.info.Version)
	file, known := cache.Get[store.File](c, key)
	if !known {
		first := store.Range{Offset: off, Length: int64(len(p))}
		if len(p) > maxFirstRead {
			first = store.Range{}
		}
		found, data, err := f.fetch(ctx, first)
		if err != nil {
			return err
		}
		file = found
		c.Put(cache.Data, key, file, fileCost)
		if copy(p, data) == len(p) {
			return nil
		}
	}
	if f.hint != nil {
		file = f.hint(file)
	}
	err := store.ReadFull(ctx, file, p, off)
	if errors.Is(err, store.ErrChanged) {
		c.Forget(key)
	}
	return err
}

// fetch is [store.Fetch] of the chunk's file, which must have all of the chunk.
func (f *remoteChunk) fetch(ctx context.Context, r store.Range) (store.File, []byte, error) {
	file, data, err := store.Fetch(ctx, f.repository.dir, f.key, r)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil, fmt.Errorf("the file %s: %w", f.key, errMissing)
	} else if err != nil {
		return nil, nil, err
	}
	if size := file.Info().Size; size < f.ref.offset+f.ref.length {
		return nil, nil, fmt.Errorf("the file %s is too short: it has %d bytes, and a manifest names %d at offset %d", f.key, size, f.ref.length, f.ref.offset)
	}
	return file, data, nil
}
