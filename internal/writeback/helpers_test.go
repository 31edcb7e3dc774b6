package writeback_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/view/chunkview"
	"github.com/zarrfs/zarrfs/internal/writeback"
	"github.com/zarrfs/zarrfs/internal/writeback/journal"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/view/chunks"
	"github.com/zarrfs/zarrfs/view/stored"
	v2 "github.com/zarrfs/zarrfs/view/v2"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

var errInjected = errors.New("injected fault")

// faulty fails writes while failing is set, before or after they have happened.
type faulty struct {
	*zarrtest.Store
	failing atomic.Bool
	faults  atomic.Int64
	// failingKey, unless nil, is a key that cannot be put.
	failingKey atomic.Pointer[string]
	// beforeChange, unless nil, is called before each put and delete.
	beforeChange atomic.Pointer[func()]
	// beforeDelete, unless nil, is called by a delete that then ignores its condition.
	beforeDelete func()
}

func (f *faulty) change(do func() error) error {
	if before := f.beforeChange.Load(); before != nil {
		(*before)()
	}
	if !f.failing.Load() {
		return do()
	}
	if f.faults.Add(1)%3 == 0 {
		_ = do()
	}
	return errInjected
}

func (f *faulty) Put(ctx context.Context, key string, c store.Condition, write func(io.Writer) error) error {
	if failing := f.failingKey.Load(); failing != nil && *failing == key {
		return errInjected
	}
	return f.change(func() error { return store.Put(ctx, f.Dir, key, c, write) })
}

func (f *faulty) Delete(ctx context.Context, key string, c store.Condition) error {
	if c.Absent && c.Version != "" {
		return store.ErrConflict
	}
	if f.beforeDelete != nil {
		f.beforeDelete()
		c = store.Condition{}
	}
	return f.change(func() error { return store.Delete(ctx, f.Dir, key, c) })
}

// A rig is a writable chunks view of a store in memory, in which "a" is an
// array of 4 by 4 chunks in 2 by 2 shards.
type rig struct {
	testing.TB
	*writeback.Tree
	source *faulty
	dir    string
	size   int64
	grace  time.Duration
	// The fields below count from the next open.
	storeView, v2View bool
	origin            journal.Key
	shardShape        func(string, *meta.Array) ([]int64, error)
}

func sample() zarrtest.Array {
	return zarrtest.Array{Shape: []int64{4, 4}, Chunks: []int64{1, 1}, Shards: []int64{2, 2}, Size: 1}
}

func newRig(t testing.TB, size int64) *rig {
	source := &faulty{Store: zarrtest.NewStore(map[string][]byte{"a/zarr.json": sample().Metadata()})}
	r := &rig{TB: t, source: source, dir: filepath.Join(t.TempDir(), writeback.Folder), size: size}
	r.open()
	t.Cleanup(func() { r.Kill() })
	return r
}

func (r *rig) view() store.Dir {
	return chunks.New(r.source, chunks.Options{Cache: cache.New(cache.Options{}), TTL: time.Hour})
}

func (r *rig) tryOpen() (*writeback.Tree, error) {
	options := writeback.Options{
		Source: r.source, Place: writeback.Place{Dir: r.dir, Source: "."}, Size: r.size, DeleteGrace: r.grace,
		Cache: cache.New(cache.Options{}), Log: slog.New(slog.DiscardHandler), ShardShape: r.shardShape,
	}
	options.Origin.Source = r.origin
	if r.storeView {
		options.Stored = stored.New(r.source)
	} else {
		options.Chunks = chunkview.New(r.source, chunkview.Options{Cache: cache.New(cache.Options{}), TTL: time.Hour})
	}
	if r.v2View {
		options.Decoded = testenv.Must(v2.New(r.Context(), r.source, v2.Options{Cache: options.Cache, Log: options.Log}))
	}
	return writeback.Open(r.Context(), options)
}

func (r *rig) open() {
	r.Helper()
	var err error
	r.Tree, err = r.tryOpen()
	testenv.Check(r, err)
}

// die kills the tree, and returns its journal, which now seems a dead process's.
func (r *rig) die() string {
	r.Kill()
	at := strings.LastIndexByte(r.Journal(), '-')
	dead := r.Journal()[:at] + "9" + r.Journal()[at:]
	testenv.Check(r, os.Rename(r.Journal(), dead))
	return dead
}

func (r *rig) parent(key string) (vfs.MutableDir, string) {
	r.Helper()
	node, err := store.Resolve(r.Context(), r.Tree, strings.TrimSuffix(path.Dir(key), "."))
	testenv.Check(r, err)
	return node.(vfs.MutableDir), path.Base(key)
}

// use opens a file, which it creates for a writer, as the kernel would.
func (r *rig) use(key string, writing bool, do func(vfs.MutableFile) error) error {
	ctx := r.Context()
	dir, name := r.parent(key)
	node, err := dir.Lookup(ctx, name)
	file, _ := node.(vfs.MutableFile)
	if err == nil {
		err = file.Open(ctx, writing)
	} else if writing && errors.Is(err, store.ErrNotFound) {
		file, err = dir.Create(ctx, name, 0)
	}
	if err != nil {
		return err
	}
	defer file.Forget(1)
	if err = do(file); writing && err == nil {
		err = file.Flush(ctx)
	}
	return errors.Join(err, file.Close(ctx, writing))
}

func (r *rig) write(key, data string) error {
	return r.use(key, true, func(file vfs.MutableFile) error {
		return errors.Join(file.Truncate(r.Context(), 0), file.WriteAt(r.Context(), []byte(data), 0))
	})
}

// read returns "" for an absent key.
func (r *rig) read(key string) string {
	r.Helper()
	var data []byte
	err := r.use(key, false, func(file vfs.MutableFile) (err error) {
		data, err = store.ReadRange(r.Context(), file, store.Range{Length: 1 << 30})
		return err
	})
	if !errors.Is(err, store.ErrNotFound) {
		testenv.Check(r, err)
	}
	return string(data)
}

// stored is read for what is in the store.
func (r *rig) stored(key string) string {
	r.Helper()
	_, data, err := store.ReadFile(r.Context(), r.view(), key, 1<<30)
	if !errors.Is(err, store.ErrNotFound) {
		testenv.Check(r, err)
	}
	return string(data)
}
