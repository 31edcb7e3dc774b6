package transcode_test

import (
	"bytes"
	"context"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/engine/transcode"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/internal/virtual/hierarchy"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A countingFile holds its own offsets as bytes, modulo a prime.
type countingFile struct{ size int64 }

func (f countingFile) Info() store.Info { return store.Info{Size: f.size, Version: "counting"} }

func (f countingFile) ReadAt(_ context.Context, p []byte, off int64) (int, error) {
	p, end := store.Clamp(p, off, f.size)
	for i := range p {
		p[i] = byte((off + int64(i)) % 251)
	}
	return len(p), end
}

func TestEnormousPlainChunksAreReadInSlabs(t *testing.T) {
	// There are two chunks of 200 GB, and the second is absent. The window lies across their border.
	const rows, columns = 100_000_007, 1000
	ctx, budget := t.Context(), cache.New(cache.Options{Size: 16 << 20})
	defer budget.Close()
	metadata := testenv.Must(meta.ParseV2Array([]byte(`{"zarr_format":2,"shape":[200000014,1000],"chunks":[100000007,1000],`+
		`"dtype":">u2","compressor":null,"filters":null,"fill_value":257,"order":"C"}`), nil))
	array := testenv.Must(virtual.NewArray(virtual.Spec{Metadata: metadata, Stored: func(_ context.Context, index []int64) (store.File, error) {
		if index[0] > 0 {
			return nil, store.ErrNotFound
		}
		return countingFile{rows * columns * 2}, nil
	}}))
	source := hierarchy.New(budget, &hierarchy.Snapshot{Root: &hierarchy.Node{Array: array}, ModTime: time.Unix(1, 0)}, nil)
	plan := testenv.Must(transcode.NewPlan(ctx, source, transcode.Options{Slices: []string{"0=99999007:100000010"}}))
	run := transcode.Run{Dest: memory.New(nil), Cache: budget}
	testenv.Check(t, plan.Write(ctx, run))
	testenv.Check(t, plan.Finish(ctx, run.Dest))

	written := testenv.Must(engine.OpenNode(run.Dest, testenv.Must(catalog.Read(ctx, run.Dest)), engine.Options{Cache: budget}))
	got, want := make([]byte, 1003*columns*2), bytes.Repeat([]byte{1}, 1003*columns*2)
	testenv.Check(t, written.Read(ctx, got, grid.Whole(written.Shape())))
	testenv.Must(countingFile{rows * columns * 2}.ReadAt(ctx, want[:1000*columns*2], (rows-1000)*columns*2))
	metadata.Type.Swap(want)
	if !bytes.Equal(got, want) {
		t.Error("the values differ")
	}
}
