package engine_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// line describes an array of bytes with fill value 0. Its shards are as long as
// object, unless that is the length of a chunk.
func line(length, chunk, object int) *meta.Array {
	codecs := `"bytes"`
	if object != chunk {
		codecs = fmt.Sprintf(`{"name": "sharding_indexed", "configuration": {"chunk_shape": [%d], "codecs": ["bytes"],
			"index_codecs": [{"name": "bytes", "configuration": {"endian": "little"}}]}}`, chunk)
	}
	return testenv.Must(meta.ParseV3(fmt.Appendf(nil, `{"zarr_format": 3, "node_type": "array", "shape": [%d], "data_type": "uint8",
		"fill_value": 0, "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [%d]}},
		"chunk_key_encoding": {"name": "default"}, "codecs": [%s]}`, length, object, codecs))).Array
}

func writeLine(t *testing.T, dir store.Dir, array *meta.Array, start int64, values ...byte) {
	t.Helper()
	budget := cache.New(cache.Options{})
	defer budget.Close()
	writer := testenv.Must(engine.NewWriter(dir, array, engine.WriteOptions{Cache: budget}))
	box := grid.Box{Start: []int64{start}, Stop: []int64{start + int64(len(values))}}
	if err := writer.Update(t.Context(), box, engine.Values{Bytes: values}); err != nil {
		t.Error(err)
	}
}

func wantLine(t *testing.T, dir store.Dir, array *meta.Array, want ...byte) {
	t.Helper()
	budget := cache.New(cache.Options{})
	defer budget.Close()
	got := make([]byte, array.Shape[0])
	testenv.Check(t, testenv.Must(engine.Open(dir, array, engine.Options{Cache: budget})).Read(t.Context(), got, grid.Whole(array.Shape)))
	if !bytes.Equal(got, want) {
		t.Errorf("chunks of %v hold %v, want %v", array.Chunks, got, want)
	}
}

func TestAWriterWithAnOldShapeKeepsWhatWasAppended(t *testing.T) {
	for _, sizes := range [][2]int{{1, 8}, {2, 8}, {4, 8}, {2, 4}, {2, 2}, {8, 8}} {
		for _, written := range [][]byte{{1}, {1, 2}, {1, 2, 3}, {0, 0, 0}} {
			dir, before, after := memory.New(nil), line(3, sizes[0], sizes[1]), line(8, sizes[0], sizes[1])
			want := []byte{9, 9, 9, 4, 5, 6, 7, 8}
			writeLine(t, dir, after, 0, want...)
			writeLine(t, dir, before, 0, written...)
			copy(want, written)
			wantLine(t, dir, after, want...)
		}
	}
}

func TestWritingAllOfAnArrayMendsItsEdge(t *testing.T) {
	for _, array := range []*meta.Array{line(3, 2, 8), line(3, 8, 8)} {
		dir := memory.New(map[string][]byte{"c/0": []byte("bad")})
		writeLine(t, dir, array, 0, 1, 2, 3)
		wantLine(t, dir, array, 1, 2, 3)
	}
}

// slowDeletes ignores the condition of a delete, as many servers do.
type slowDeletes struct{ store.Dir }

func (s slowDeletes) Put(ctx context.Context, key string, c store.Condition, write func(io.Writer) error) error {
	return store.Put(ctx, s.Dir, key, c, write)
}

func (s slowDeletes) Delete(ctx context.Context, key string, _ store.Condition) error {
	time.Sleep(time.Second)
	return store.Delete(ctx, s.Dir, key, store.Condition{})
}

func TestEmptyingAShardSparesAnotherWritersChunks(t *testing.T) {
	for _, emptying := range [][]byte{{0, 0}, {0, 0, 0, 0}} {
		for _, other := range [][]byte{{3, 4}, {1, 2, 3, 4}} {
			synctest.Test(t, func(t *testing.T) {
				dir, array := slowDeletes{memory.New(nil)}, line(4, 2, 4)
				writeLine(t, dir, array, 0, 7, 7)
				go writeLine(t, dir, array, 0, emptying...)
				synctest.Wait() // until the delete is on its way
				writeLine(t, dir, array, int64(4-len(other)), other...)
				time.Sleep(time.Minute)
				wantLine(t, dir, array, append(make([]byte, 4-len(other)), other...)...)
			})
		}
	}
}

func TestAShardWithoutChunksIsRemoved(t *testing.T) {
	dir, array := memory.New(nil), line(4, 2, 4)
	writeLine(t, dir, array, 0, 7)
	writeLine(t, dir, array, 0, 0)
	for key := range store.Walk(t.Context(), dir) {
		t.Errorf("%s is left", key)
	}
}
