package main

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/mount"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/local"
)

// limits time the parts of the work that no filesystem could avoid.
func limits() []workload {
	decode := func(codec string) func(*rig) (trial, trial) {
		return func(r *rig) (trial, trial) { return directly(r.volume("large", codec), r.decodeAlone), nil }
	}
	return []workload{
		{name: "limit-zstd", oneProcess: true, prepare: decode("zstd")},
		{name: "limit-blosc", oneProcess: true, prepare: decode("blosc")},
		{name: "limit-fuse", prepare: func(r *rig) (trial, trial) { return r.transferAlone, nil }},
		{name: "limit-files", prepare: func(r *rig) (trial, trial) { return directly(r.smallChunkFiles(), r.readWithTensorStore), nil }},
	}
}

// decodeAlone reads and decodes every chunk on all cores, and drops the values.
func (r *rig) decodeAlone(root string, _ bool) sample {
	start, budget := time.Now(), cache.New(cache.Options{})
	defer budget.Close()
	dir, err := new(local.FS).Open(root + "/a")
	r.check(err)
	node, err := catalog.Read(r.ctx, dir.(store.Dir))
	r.check(err)
	array, err := engine.Open(dir.(store.Dir), node.Array, engine.Options{Cache: budget, TTL: time.Minute})
	r.check(err)
	for cell := range node.Array.Grid().Indices().Points() {
		r.check(array.VisitObject(r.ctx, cell, func(_ []int64, _ engine.Values, err error) { r.check(err) }))
	}
	return sample{Seconds: time.Since(start).Seconds()}
}

// transferAlone has dd read a file of the volume's size that costs nothing to make.
func (r *rig) transferAlone(bool) sample {
	m, err := mount.New(r.mountPoint(), blankDir{blankFile(volumeMiB * r.scale << 20)}, mount.Options{TTL: time.Minute})
	r.check(err)
	r.atClose(func() { _ = m.Close() })
	defer func() { r.check(m.Close()) }()
	return r.readWithDD(r.mountPoint(), false)
}

// A blankDir holds one file under every name.
type blankDir struct{ file blankFile }

func (blankDir) Info() store.Info { return store.Info{} }

func (d blankDir) Lookup(context.Context, string) (store.Node, error) { return d.file, nil }

func (blankDir) List(context.Context) iter.Seq2[store.Entry, error] {
	return func(func(store.Entry, error) bool) {}
}

// A blankFile of that size leaves the buffers that it is given as they are.
type blankFile int64

func (f blankFile) Info() store.Info { return store.Info{Size: int64(f), Version: "blank"} }

func (blankFile) PrefersStreaming() bool { return true }

func (f blankFile) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	p, end := store.Clamp(p, off, int64(f))
	return len(p), cmp.Or(ctx.Err(), end)
}
