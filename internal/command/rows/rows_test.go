package rows

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

func tryOpen(t testing.TB, root store.Dir, flags selection.Flags, form Form) (*Table, error) {
	flags.StrictRank = true
	request, err := selection.Parse(flags)
	testenv.Check(t, err)
	return Open(t.Context(), root, cache.New(cache.Options{Size: 256 << 10}), request, form)
}

func open(t testing.TB, root store.Dir, flags selection.Flags, form Form) *Table {
	table, err := tryOpen(t, root, flags, form)
	testenv.Check(t, err)
	return table
}

// A row has the JSON of the columns that describe it, and the binary ones.
type row struct {
	columns map[string]string
	values  map[string][]byte
}

func read(t testing.TB, table *Table) (rows []row, size int64) {
	var stream bytes.Buffer
	testenv.Check(t, table.Stream(t.Context(), &stream, StreamOptions{}))
	reader, err := ipc.NewReader(&stream)
	testenv.Check(t, err)
	for reader.Next() {
		batch := reader.RecordBatch()
		for i := range int(batch.NumRows()) {
			r := row{map[string]string{}, map[string][]byte{}}
			for n, column := range batch.Columns() {
				if binary, ok := column.(*array.Binary); ok {
					r.values[batch.ColumnName(n)], size = bytes.Clone(binary.Value(i)), size+int64(binary.ValueLen(i))
				} else {
					r.columns[batch.ColumnName(n)] = encode(column.GetOneForMarshal(i))
				}
			}
			rows = append(rows, r)
		}
	}
	testenv.Check(t, reader.Err())
	return rows, size
}

// wantTasksToMatch checks that a plan's tasks give the table's rows and their own sizes.
func wantTasksToMatch(t *testing.T, root store.Dir, table *Table, n int64, want []row) {
	var got []row
	for _, planned := range table.Plan(n).Tasks {
		task, err := ParseTask(encode(planned))
		testenv.Check(t, err)
		part, err := task.Open(t.Context(), root, table.cache)
		testenv.Check(t, err)
		rows, size := read(t, part)
		got = append(got, rows...)
		if int64(len(rows)) != task.Rows || size != task.Bytes || task.Rows == 0 {
			t.Fatalf("%d rows of %d bytes from %s", len(rows), size, encode(task))
		}
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("the tasks gave %d rows that differ from the table's %d", len(got), len(want))
	}
}

func TestLongRowsCoverEachArrayOnce(t *testing.T) {
	for seed := range uint64(120) {
		random := rand.New(rand.NewPCG(seed, 1))
		arrays := map[string]zarrtest.Array{"a": zarrtest.Random(random, 14), "g/b": zarrtest.Random(random, 9)}
		var flags selection.Flags
		if shape := arrays["a"].Shape; len(shape) > 0 && shape[0] > 1 {
			flags.Slices = []string{fmt.Sprintf("0=%d:", random.Int64N(shape[0]))}[:random.IntN(2)]
			flags.Chunks = []string{fmt.Sprintf("a=%d", 1+random.IntN(7))}[:random.IntN(2)]
		}
		root := zarrtest.NewStore(zarrtest.Files(arrays))
		table := open(t, root, flags, Form{})
		rows, _ := read(t, table)
		for _, a := range table.Plan(1).Arrays {
			want := map[string]row{}
			for index := range grid.Whole(grid.Count(a.Shape, a.Chunks)).Points() {
				box, bounds := grid.Cell(index, a.Chunks).Intersect(grid.Whole(a.Shape)), [][]int64{}
				for i := range index {
					bounds = append(bounds, []int64{box.Start[i], box.Stop[i]})
				}
				want[encode(listed(index))] = row{map[string]string{
					ArrayColumn: encode(a.Path), IndexColumn: encode(listed(index)), SlicesColumn: encode(bounds),
					TypeColumn: fmt.Sprintf(`"uint%d"`, 8*arrays[a.Path].Size), ShapeColumn: encode(listed(box.Shape())),
				}, map[string][]byte{ValuesColumn: arrays[a.Path].Values(box.Shift(a.Origin))}}
			}
			got := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return r.columns[ArrayColumn] != encode(a.Path) })
			for _, r := range got {
				if index := r.columns[IndexColumn]; fmt.Sprint(r) != fmt.Sprint(want[index]) {
					t.Fatalf("seed %d: got %v, want %v", seed, r, want[index])
				}
				delete(want, r.columns[IndexColumn])
			}
			if len(want) > 0 {
				t.Fatalf("seed %d: %d rows are missing", seed, len(want))
			}
		}
		limit := random.IntN(len(rows) + 2)
		wantTasksToMatch(t, root, table, 1+random.Int64N(9), rows)
		table.Limit(int64(limit))
		wantTasksToMatch(t, root, table, 3, rows[:min(limit, len(rows))])
	}
}

func TestWideRowsOverlap(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 2))
		length, step, overlap := 1+random.Int64N(30), 1+random.Int64N(6), random.Int64N(12)
		arrays := map[string]zarrtest.Array{
			"image": {Shape: []int64{length, 5}, Chunks: []int64{2, 2}, Shards: []int64{6, 4}, Size: 2, Absent: 0.2},
			"label": {Shape: []int64{length}, Chunks: []int64{4}, Size: 8},
		}
		root := zarrtest.NewStore(zarrtest.Files(arrays))
		table := open(t, root, selection.Flags{Chunks: []string{fmt.Sprint(step)}}, Form{true, overlap})
		var want []row
		for start := int64(0); start < length; start += step {
			r := row{map[string]string{startColumn: fmt.Sprint(start), stopColumn: fmt.Sprint(min(start+step, length))}, map[string][]byte{}}
			for path, a := range arrays {
				box := grid.Whole(slices.Clone(a.Shape))
				box.Start[0], box.Stop[0] = start, min(start+step+overlap, length)
				r.values[path] = a.Values(box)
			}
			want = append(want, r)
		}
		wantTasksToMatch(t, root, table, 1, want)
		wantTasksToMatch(t, root, table, 4, want)
	}
}

func TestTasksShareNoShardAndLimitsReadLittle(t *testing.T) {
	a := zarrtest.Array{Shape: []int64{30, 30}, Chunks: []int64{2, 2}, Shards: []int64{8, 12}, Size: 1}
	root, owners, current := zarrtest.NewStore(a.Files("")), sync.Map{}, 0
	root.Before = func(key string) error {
		if owner, _ := owners.LoadOrStore(key, current); owner != current && strings.HasPrefix(key, "c/") {
			return errors.New("another task has read this shard")
		}
		return nil
	}
	table := open(t, root, selection.Flags{Slices: []string{"0=2:"}}, Form{})
	tasks := table.Plan(5).Tasks
	for i, task := range tasks {
		current = i
		part, err := task.Open(t.Context(), root, table.cache)
		testenv.Check(t, err)
		read(t, part)
	}
	root.Before = nil
	table.Limit(1)
	before := root.Requests.Load()
	read(t, table)
	if len(tasks) != 5 || root.Requests.Load()-before != 2 {
		t.Errorf("%d tasks, and %d requests for one row", len(tasks), root.Requests.Load()-before)
	}
}

func TestATrillionChunksArePlanned(t *testing.T) {
	a := zarrtest.Array{Shape: []int64{1e5, 1e5, 1e5}, Chunks: []int64{10, 10, 10}, Shards: []int64{100, 100, 100}, Size: 2}
	root := zarrtest.NewStore(map[string][]byte{"zarr.json": a.Metadata()})
	table := open(t, root, selection.Flags{}, Form{})
	plan := table.Plan(100)
	last := plan.Tasks[len(plan.Tasks)-1]
	if len(plan.Tasks) != 100 || plan.Bytes != 2e15 || last.Rows != 1e10 || last.Skip != 99e10 {
		t.Fatalf("%d tasks of %d bytes, the last %+v", len(plan.Tasks), plan.Bytes, last)
	}
	part, err := last.Open(t.Context(), root, table.cache)
	testenv.Check(t, err)
	part.Limit(1)
	if rows, _ := read(t, part); rows[0].columns[IndexColumn] != "[9900,0,0]" {
		t.Errorf("the last task starts with %v", rows[0].columns)
	}
}

func TestConsolidatedMetadataIsOneRequest(t *testing.T) {
	a := zarrtest.Array{Shape: []int64{4}, Chunks: []int64{2}, Size: 1, Dimensions: []string{"x"}}
	files := zarrtest.Files(map[string]zarrtest.Array{"a": a, "g/b": a, "newer": a})
	files["zarr.json"] = fmt.Appendf(nil, `{"zarr_format": 3, "node_type": "group",
		"consolidated_metadata": {"kind": "inline", "metadata": {"a": %s, "g/b": %[1]s}}}`, a.Metadata())
	root := zarrtest.NewStore(files)
	if plan := open(t, root, selection.Flags{Slices: []string{"x=1:"}}, Form{}).Plan(1); plan.Bytes != 6 || root.Requests.Load() != 1 {
		t.Errorf("%d requests for %+v", root.Requests.Load(), plan)
	}
	table := open(t, root, selection.Flags{Arrays: []string{"newer"}}, Form{})
	rows, _ := read(t, table)
	wantTasksToMatch(t, root, table, 2, rows)
}

func TestRefusals(t *testing.T) {
	huge := zarrtest.Array{Shape: []int64{8, 1 << 31}, Chunks: []int64{2, 64}, Size: 1}
	files := zarrtest.Files(map[string]zarrtest.Array{
		"a": {Shape: []int64{8, 2}, Chunks: []int64{2, 2}, Size: 1}, "coarse": {Shape: []int64{8}, Chunks: []int64{4}, Size: 1},
		"short": {Shape: []int64{6}, Chunks: []int64{2}, Size: 1}, "scalar": {Shape: []int64{}, Chunks: []int64{}, Size: 1}, "t_stop": {Shape: []int64{8}, Chunks: []int64{2}, Size: 1},
	})
	files["huge/zarr.json"] = huge.Metadata()
	root := zarrtest.NewStore(files)
	for other, want := range map[string]string{
		"coarse": `2 ("a"), 4 ("coarse"); give all the same with --chunks`, "short": `8 ("a"), 6 ("short"); choose`,
		"scalar": `0-D arrays "scalar"`, "t_stop": "a column", "huge": "limit is 2 GiB", "absent": "matches no array",
	} {
		if _, err := tryOpen(t, root, selection.Flags{Arrays: []string{"a", other}}, Form{Align: true}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("with %s: %v, want %s", other, err, want)
		}
	}
	table := open(t, root, selection.Flags{Arrays: []string{"a"}}, Form{})
	task := table.Plan(1).Tasks[0]
	root.Write(t, map[string][]byte{"a/zarr.json": zarrtest.Array{Shape: []int64{7, 2}, Chunks: []int64{2, 2}, Size: 1}.Metadata()})
	if _, err := task.Open(t.Context(), root, table.cache); !strings.Contains(fmt.Sprint(err), "plan again") {
		t.Errorf("a task of a shrunk array: %v", err)
	}
	for _, text := range []string{"", "3", `{"version": 1}`, strings.Replace(encode(task), `"version":1`, `"version":2`, 1)} {
		if _, err := ParseTask(text); err == nil {
			t.Errorf("the task %q was accepted", text)
		}
	}
}

// cuts calls a function with all that has been written, after each write.
type cuts struct {
	bytes.Buffer
	each func([]byte)
}

func (c *cuts) Write(p []byte) (int, error) {
	defer func() { c.each(c.Bytes()) }()
	return c.Buffer.Write(p)
}

func TestNoPartOfAStreamPassesForAllOfIt(t *testing.T) {
	for _, chunk := range []int64{1 << 10, 1 << 16} {
		a := zarrtest.Array{Shape: []int64{1 << 19}, Chunks: []int64{chunk}, Size: 1}
		var outcomes []bool
		output := &cuts{each: func(stream []byte) {
			reader, err := ipc.NewReader(bytes.NewReader(stream))
			for err == nil {
				_, err = reader.Read()
			}
			outcomes = append(outcomes, errors.Is(err, io.EOF))
		}}
		testenv.Check(t, open(t, zarrtest.NewStore(a.Files("")), selection.Flags{}, Form{}).Stream(t.Context(), output, StreamOptions{}))
		if len(outcomes) < 5 || slices.Index(outcomes, true) != len(outcomes)-1 {
			t.Errorf("after each write, a reader found the stream whole: %v", outcomes)
		}
	}
}

func TestPlanOfManyArraysKeepsTasksShort(t *testing.T) {
	arrays := map[string]zarrtest.Array{}
	for i := range 3 * maxArraysInTask {
		arrays[fmt.Sprint("a", i)] = zarrtest.Array{Shape: []int64{int64(i / maxArraysInTask % 2 * 2)}, Chunks: []int64{1}, Size: 1}
	}
	root := zarrtest.NewStore(zarrtest.Files(arrays))
	table := open(t, root, selection.Flags{}, Form{})
	rows, _ := read(t, table)
	wantTasksToMatch(t, root, table, 1, rows)
	if text, _ := json.Marshal(table.Plan(1).Tasks[0]); len(text) > 16<<10 {
		t.Errorf("a task has %d bytes", len(text))
	}
}

func BenchmarkStream(b *testing.B) {
	a := zarrtest.Array{Shape: []int64{64, 512, 512}, Chunks: []int64{16, 32, 32}, Shards: []int64{64, 256, 256}, Size: 2}
	table, err := Open(b.Context(), zarrtest.NewStore(a.Files("")), cache.New(cache.Options{}), selection.Request{}, Form{})
	testenv.Check(b, err)
	b.SetBytes(table.Plan(1).Bytes)
	b.ReportAllocs()
	for b.Loop() {
		testenv.Check(b, table.Stream(b.Context(), io.Discard, StreamOptions{}))
	}
}
