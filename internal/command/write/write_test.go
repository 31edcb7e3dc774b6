package write

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/engine/strided"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// stream encodes rows, each in a batch of its own.
func stream(t testing.TB, rows ...row) []byte {
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "array", Type: arrow.BinaryTypes.LargeString}, {Name: "dtype", Type: arrow.BinaryTypes.String},
		{Name: "chunk_slices", Type: arrow.ListOf(arrow.FixedSizeListOf(2, arrow.PrimitiveTypes.Int32))},
		{Name: "chunk", Type: arrow.BinaryTypes.Binary},
	}, nil)
	var encoded bytes.Buffer
	writer, builder := ipc.NewWriter(&encoded, ipc.WithSchema(schema)), array.NewRecordBuilder(arrowmemory.DefaultAllocator, schema)
	for _, r := range rows {
		var pairs []string
		for i, start := range r.box.Start {
			pairs = append(pairs, fmt.Sprintf("[%d,%d]", start, r.box.Stop[i]))
		}
		for i, text := range []string{r.path, r.dtype, "[" + strings.Join(pairs, ",") + "]"} {
			testenv.Check(t, builder.Field(i).AppendValueFromString(text))
		}
		builder.Field(3).(*array.BinaryBuilder).Append(r.data)
		testenv.Check(t, writer.Write(builder.NewRecordBatch()))
	}
	testenv.Check(t, writer.Close())
	return encoded.Bytes()
}

func write(t testing.TB, root store.Dir, input []byte, options Options) error {
	if options.Cache == nil {
		options.Cache = cache.New(cache.Options{})
	}
	destination, ok := root.(Destination)
	if !ok {
		destination = testDestination{Forward: vfs.Forward{Dir: root}}
	}
	_, err := Run(t.Context(), destination, bytes.NewReader(input), options)
	if stats := options.Cache.Stats(); err == nil && (stats.Reserved != 0 || stats.Spilled != 0) {
		t.Errorf("left behind: %+v", stats)
	}
	return err
}

// values returns nil if there is no array.
func values(t testing.TB, root store.Dir, path string) []byte {
	node, err := catalog.Read(t.Context(), store.Sub(root, path))
	testenv.Check(t, err)
	if node.Array == nil {
		return nil
	}
	opened, err := engine.Open(store.Sub(root, path), node.Array, engine.Options{Cache: cache.New(cache.Options{})})
	testenv.Check(t, err)
	data := make([]byte, grid.Product(opened.Shape()...)*int64(opened.Type().Size))
	testenv.Check(t, opened.Read(t.Context(), data, grid.Whole(opened.Shape())))
	return data
}

func randomRow(random *rand.Rand, a zarrtest.Array) row {
	box := grid.Whole(a.Shape)
	for i, length := range a.Shape {
		if random.IntN(3) > 0 {
			box.Start[i] = random.Int64N(length + 1)
			box.Stop[i] = box.Start[i] + random.Int64N(length-box.Start[i]+1)
		}
	}
	a.Seed, a.Absent = random.Uint64(), float64(random.IntN(3))/2
	return row{"a", box, fmt.Sprint("uint", 8*a.Size), a.Values(box)}
}

func TestLaterRowsWinAndNeighboursStay(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 3))
		a := zarrtest.Random(random, 12)
		root, whole := memory.New(a.Files("a")), grid.Whole(a.Shape)
		want, rows := a.Values(whole), make([]row, random.IntN(8))
		for i := range rows {
			rows[i] = randomRow(random, a)
			strided.Copy(strided.Dense(want, whole, a.Size), strided.Dense(rows[i].data, rows[i].box, a.Size), rows[i].box, a.Size)
		}
		cut := random.IntN(len(rows) + 1)
		input := slices.Concat(stream(t, rows[:cut]...), stream(t, rows[cut:]...))
		for _, budget := range []int64{1 << 10, 1 << 20} {
			options := Options{Cache: cache.New(cache.Options{Size: budget, Dir: t.TempDir()}), ScratchSize: int64(seed % 2 * 64)}
			if err := write(t, root, input, options); err != nil || !bytes.Equal(values(t, root, "a"), want) {
				t.Fatalf("seed %d, budget %d: wrong values, %v", seed, budget, err)
			}
		}
	}
}

// gated lets a test act just before each put.
type gated struct {
	store.Dir
	store.Writer
	before func()
}

func (g gated) Put(ctx context.Context, key string, c store.Condition, write func(io.Writer) error) error {
	g.before()
	return g.Writer.Put(ctx, key, c, write)
}

func TestWritersOfOneObjectAllSurvive(t *testing.T) {
	for _, a := range []zarrtest.Array{
		{Shape: []int64{16}, Chunks: []int64{2}, Shards: []int64{16}, Size: 1, Absent: 1},
		{Shape: []int64{16}, Chunks: []int64{16}, Size: 1, Absent: 1},
	} {
		root, next := memory.New(a.Files("")), int64(0)
		one := func(i int64) []byte {
			return stream(t, row{"", grid.Cell([]int64{i}, []int64{1}), "uint8", []byte{byte('a' + i)}})
		}
		rival := gated{root, root.(store.Writer), func() {
			next++
			if next < 4 {
				testenv.Check(t, write(t, root, one(next), Options{}))
			}
		}}
		testenv.Check(t, write(t, rival, one(0), Options{}))
		testenv.Check(t, parallel.Each(t.Context(), 12, grid.Box{Start: []int64{4}, Stop: []int64{16}}.Cloned(), func(_ context.Context, i []int64) error {
			return write(t, root, one(i[0]), Options{})
		}))
		if got := string(values(t, root, "")); got != "abcdefghijklmnop" {
			t.Errorf("shards %v: %q", a.Shards, got)
		}
	}
}

func creating(shape ...int64) Options {
	return Options{Start: true, Finish: true, New: Template{Shape: shape, ShardSize: 4}}
}

func TestACutStreamFailsAndShowsNoNewArray(t *testing.T) {
	var rows []row
	for i := range int64(3) {
		rows = append(rows, row{"g/a", grid.Cell([]int64{i}, []int64{2}), "uint8", []byte{1, 2}})
	}
	root, whole := memory.New(nil), stream(t, rows...)
	for length := 1; length < len(whole); length++ {
		if err := write(t, root, whole[:length], creating(6)); !strings.Contains(fmt.Sprint(err), "cut short") || values(t, root, "g/a") != nil {
			t.Fatalf("%d of %d bytes: %v", length, len(whole), err)
		}
	}
	if err := write(t, root, whole, creating(8)); !strings.Contains(fmt.Sprint(err), "other metadata") {
		t.Errorf("continuing with another shape: %v", err)
	}
	for range 2 {
		testenv.Check(t, write(t, root, whole, creating(6)))
	}
	var keys []string
	for key := range store.Walk(t.Context(), root) {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	if fmt.Sprintf("%v %v", keys, values(t, root, "g/a")) != "[g/a/c/0 g/a/c/1 g/a/zarr.json g/zarr.json zarr.json] [1 2 1 2 1 2]" {
		t.Errorf("%v holds %v", keys, values(t, root, "g/a"))
	}
}

func TestBadRowsChangeNothing(t *testing.T) {
	a := zarrtest.Array{Shape: []int64{4}, Chunks: []int64{2}, Shards: []int64{4}, Size: 1}
	files := a.Files("a")
	files["other/notes.txt"], files["damaged/zarr.json"], files["damaged/c/0"] = []byte("mine"), a.Metadata(), []byte("short")
	root, two, data := memory.New(files), grid.Whole([]int64{2}), []byte{1, 2}
	for want, r := range map[string]row{
		"does not lie in": {"a", two.Shift([]int64{3}), "uint8", data}, "whose shape is": {"a", grid.Whole([]int64{1, 2}), "uint8", data},
		"dtype is int8": {"a", two, "int8", data}, "has 1 bytes": {"a", two, "uint8", data[:1]},
		"[start, stop]": {"a", two.Shift([]int64{-1}), "uint8", data}, "cannot be the path": {"../b", two, "uint8", data},
		"holds files": {"other", two, "uint8", data}, "no group": {"a/b", two, "uint8", data}, "damaged": {"damaged", two, "uint8", data},
	} {
		if err := write(t, root, stream(t, r), creating(4)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%v, want %q", err, want)
		}
	}
	untrusted := testDestination{vfs.Forward{Dir: root}, io.ErrNoProgress}
	for want, err := range map[string]error{
		"--create":               write(t, root, stream(t, row{"b", two, "uint8", data}), Options{}),
		"--shape":                write(t, root, stream(t, row{"b", two, "uint8", data}), creating()),
		errOther.Error():         write(t, root, []byte("array,chunk\n"), Options{}),
		errEmpty.Error():         write(t, root, nil, creating(4)),
		errFile.Error():          write(t, root, []byte("ARROW1\x00\x00"), Options{}),
		io.ErrNoProgress.Error(): write(t, untrusted, stream(t, row{"a", two, "uint8", data}), Options{}),
	} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%v, want %q", err, want)
		}
	}
	for key := range store.Walk(t.Context(), root) {
		if _, data, _ := store.ReadFile(t.Context(), root, key, 1<<20); !bytes.Equal(data, files[key]) {
			t.Errorf("%s has changed", key)
		}
	}
}

func BenchmarkWholeShards(b *testing.B) {
	a := zarrtest.Array{Shape: []int64{64, 256, 256}, Chunks: []int64{32, 64, 64}, Shards: []int64{32, 256, 256}, Size: 2}
	root, whole := memory.New(a.Files("")), grid.Whole(a.Shape)
	input := stream(b, row{"", whole, "uint16", a.Values(whole)})
	b.SetBytes(int64(len(input)))
	b.ReportAllocs()
	for b.Loop() {
		testenv.Check(b, write(b, root, input, Options{}))
	}
}

// A testDestination is a store whose conditional writes are as good as it says.
type testDestination struct {
	vfs.Forward
	whyUntrusted error
}

func (d testDestination) Root() store.Dir                        { return d.Dir }
func (d testDestination) CheckConditions() error                 { return d.whyUntrusted }
func (testDestination) CheckArray(context.Context, string) error { return nil }
