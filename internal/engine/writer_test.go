package engine_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/engine/strided"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/shardcodec"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
	"github.com/zarrfs/zarrfs/store/storetest"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func ExampleCreate() {
	ctx, dir, budget := context.Background(), memory.New(nil), cache.New(cache.Options{})
	metadata := &meta.Array{
		Format: 2, Shape: []int64{5}, Chunks: []int64{2}, Keys: grid.Keys{Separator: "."},
		Type: meta.DataType{Kind: meta.Uint, Size: 1}, Fill: []byte{0},
	}
	writer, err := engine.Create(ctx, dir, metadata, engine.WriteOptions{Cache: budget})
	if err == nil {
		err = writer.Write(ctx, grid.Whole(metadata.Shape), engine.Values{Bytes: []byte{1, 2, 0, 0, 5}})
	}
	_, allFill := store.Stat(ctx, dir, "1")
	_, edge, _ := store.ReadFile(ctx, dir, "2", 2)
	fmt.Println(err, errors.Is(allFill, store.ErrNotFound), edge[0], edge[1])
	// Output: <nil> true 5 0
}

func createModel(t testing.TB, dir store.Dir, model zarrtest.Array, options engine.WriteOptions) (*meta.Array, *engine.Writer) {
	node, err := meta.ParseV3(model.Metadata())
	testenv.Check(t, err)
	writer, err := engine.Create(t.Context(), dir, node.Array, options)
	testenv.Check(t, err)
	return node.Array, writer
}

func TestChunksMayComeInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 1))
	orders := []shardcodec.Order{shardcodec.Morton, shardcodec.Lexicographic, shardcodec.Colexicographic, shardcodec.Unordered}
	for round := range 200 {
		model, whole, piecemeal := zarrtest.Random(random, 12), memory.New(nil), memory.New(nil)
		budget := cache.New(cache.Options{Size: 1 << (10 * (1 + round%3)), Dir: t.TempDir()})
		options, all := engine.WriteOptions{Cache: budget, Order: orders[round%4]}, grid.Whole(model.Shape)
		metadata, writer := createModel(t, whole, model, options)
		testenv.Check(t, writer.Write(t.Context(), all, engine.Values{Bytes: model.Values(all)}))

		_, writer = createModel(t, piecemeal, model, options)
		for cell := range all.Chunks(metadata.Chunks).Points() {
			object := writer.Begin(t.Context(), cell)
			chunks := slices.Collect(grid.Cell(cell, metadata.Chunks).Intersect(all).Chunks(model.Chunks).Cloned())
			for _, i := range random.Perm(len(chunks)) {
				box := grid.Cell(chunks[i], model.Chunks)
				testenv.Check(t, object.Write(box, engine.Values{Bytes: model.Values(box)}))
			}
			testenv.Check(t, object.Commit())
		}
		if options.Order != shardcodec.Unordered && !maps.EqualFunc(storetest.Contents(t, whole), storetest.Contents(t, piecemeal), bytes.Equal) {
			t.Fatalf("%+v: the order of writing shows in the store", model)
		}
		if stats := budget.Stats(); stats.Reserved != 0 || stats.Spilled != 0 {
			t.Fatalf("%+v: left behind: %+v", model, stats)
		}
		array, err := engine.Open(piecemeal, metadata, engine.Options{Cache: budget})
		testenv.Check(t, err)
		got := make([]byte, all.Len()*int64(model.Size))
		testenv.Check(t, array.Read(t.Context(), got, all))
		if !bytes.Equal(got, model.Values(all)) {
			t.Fatalf("%+v reads back wrong", model)
		}
		strided.Repeat(got, metadata.Fill)
		testenv.Check(t, writer.Write(t.Context(), all, engine.Values{Bytes: got}))
		if left := storetest.Contents(t, piecemeal); len(left) != 1 {
			t.Fatalf("%+v: fill left %d keys", model, len(left))
		}
	}
}

type fullDisk struct{ store.Dir }

func (fullDisk) Put(context.Context, string, store.Condition, func(io.Writer) error) error {
	return io.ErrShortWrite
}

func (fullDisk) Delete(context.Context, string, store.Condition) error { return nil }

func TestAFailedObjectStoresNothing(t *testing.T) {
	model := zarrtest.Array{Shape: []int64{8}, Chunks: []int64{2}, Shards: []int64{8}, Size: 1}
	dir, options, first := memory.New(nil), engine.WriteOptions{Cache: cache.New(cache.Options{})}, grid.Whole([]int64{2})
	metadata, writer := createModel(t, dir, model, options)
	values := engine.Values{Bytes: []byte{1, 2}}
	for name, spoil := range map[string]func(*engine.Object){
		"aborted":     (*engine.Object).Abort,
		"given twice": func(o *engine.Object) { _ = o.Write(first, values) },
		"unaligned":   func(o *engine.Object) { _ = o.Write(first.Shift([]int64{3}), values) },
		"too short":   func(o *engine.Object) { _ = o.Write(first.Shift([]int64{2}), engine.Values{}) },
	} {
		object := writer.Begin(t.Context(), []int64{0})
		testenv.Check(t, object.Write(first, values))
		spoil(object)
		if object.Commit() == nil || len(storetest.Contents(t, dir)) != 1 {
			t.Errorf("%s: the shard was stored", name)
		}
	}
	if _, err := engine.Create(t.Context(), dir, metadata, options); !errors.Is(err, store.ErrConflict) {
		t.Errorf("creating it again: %v", err)
	}
	writer, err := engine.NewWriter(fullDisk{dir}, metadata, options)
	testenv.Check(t, err)
	if err := writer.Write(t.Context(), grid.Whole(model.Shape), engine.Values{Bytes: make([]byte, 8)}); !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("on a full disk: %v", err)
	}
}

func BenchmarkWrite(b *testing.B) {
	model := zarrtest.Array{Shape: []int64{64, 256, 256}, Chunks: []int64{16, 32, 32}, Shards: []int64{64, 256, 256}, Size: 2, Compressor: "zstd", Mask: 0xff}
	_, writer := createModel(b, memory.New(nil), model, engine.WriteOptions{Cache: cache.New(cache.Options{})})
	values := engine.Values{Bytes: model.Values(grid.Whole(model.Shape))}
	b.SetBytes(int64(len(values.Bytes)))
	b.ReportAllocs()
	for b.Loop() {
		testenv.Check(b, writer.Write(b.Context(), grid.Whole(model.Shape), values))
	}
}
