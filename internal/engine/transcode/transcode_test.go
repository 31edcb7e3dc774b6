package transcode_test

import (
	"bytes"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/engine/transcode"
	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/shardcodec"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/local"
	"github.com/zarrfs/zarrfs/store/memory"
	"github.com/zarrfs/zarrfs/store/storetest"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// A target is a store that counts how often each key is written.
type target struct {
	store.Dir
	mu   sync.Mutex
	puts map[string]int
	// room, if positive, is how many more puts succeed, plus one.
	room int
}

var errKilled = errors.New("killed")

func newTarget() *target { return &target{Dir: memory.New(nil), puts: map[string]int{}} }

func (d *target) Put(ctx context.Context, key string, c store.Condition, write func(io.Writer) error) error {
	d.mu.Lock()
	killed := d.room == 1
	if d.room > 1 {
		d.room--
	}
	d.mu.Unlock()
	if killed {
		return errKilled
	}
	err := store.Put(ctx, d.Dir, key, c, write)
	d.mu.Lock()
	defer d.mu.Unlock()
	if err == nil {
		d.puts[key]++
	}
	return err
}

func (d *target) Delete(ctx context.Context, key string, c store.Condition) error {
	return store.Delete(ctx, d.Dir, key, c)
}

func budget(t testing.TB, size int64) *cache.Cache {
	c := cache.New(cache.Options{Size: size, Dir: t.TempDir()})
	t.Cleanup(c.Close)
	return c
}

func plan(t testing.TB, source store.Dir, options transcode.Options) *transcode.Plan {
	t.Helper()
	p, err := transcode.NewPlan(t.Context(), source, options)
	if err != nil {
		t.Fatalf("%+v: %v", options, err)
	}
	return p
}

// converted does a whole conversion, and says how its first array was done.
func converted(t testing.TB, source store.Dir, options transcode.Options, size int64) (*target, transcode.Estimate) {
	t.Helper()
	p, dest := plan(t, source, options), newTarget()
	run := transcode.Run{Dest: dest, Cache: budget(t, size)}
	testenv.Check(t, p.Write(t.Context(), run))
	testenv.Check(t, p.Finish(t.Context(), dest))
	estimates, err := p.Estimate(run)
	testenv.Check(t, err)
	return dest, estimates[0]
}

func open(t testing.TB, root store.Dir, path string) *engine.Array {
	t.Helper()
	node, err := catalog.Read(t.Context(), store.Sub(root, path))
	testenv.Check(t, errors.Join(err, node.Invalid))
	array, err := engine.Open(store.Sub(root, path), node.Array, engine.Options{Cache: budget(t, 0)})
	testenv.Check(t, err)
	return array
}

func values(t testing.TB, root store.Dir, path string) []byte {
	t.Helper()
	array := open(t, root, path)
	all := grid.Whole(array.Shape())
	data := make([]byte, all.Len()*int64(array.Type().Size))
	testenv.Check(t, array.Read(t.Context(), data, all))
	return data
}

func chunkKeys(t *testing.T, dir store.Dir) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(storetest.Contents(t, dir))), func(key string) bool { return strings.Contains(key, "z") })
}

func list(shape []int64) []string {
	return []string{strings.ReplaceAll(strings.Trim(fmt.Sprint(shape), "[]"), " ", ",")}
}

func randomOptions(random *rand.Rand, model zarrtest.Array) (o transcode.Options, window grid.Box) {
	window, chunks := grid.Whole(model.Shape), slices.Clone(model.Chunks)
	times := func(shape []int64) []int64 {
		shape = slices.Clone(shape)
		for axis := range shape {
			shape[axis] *= 1 + random.Int64N(3)
		}
		return shape
	}
	if len(chunks) > 0 && random.IntN(2) == 0 {
		for axis := range chunks {
			chunks[axis] = testenv.Pick(random, 1, 1+random.Int64N(5), 1+model.Shape[axis])
		}
		o.Chunks = list(chunks)
	}
	if !window.Empty() && len(chunks) > 0 && random.IntN(3) == 0 {
		axis := random.IntN(len(chunks))
		window.Start[axis] = testenv.Pick(random, random.Int64N(model.Shape[axis]), model.Chunks[axis]%model.Shape[axis])
		window.Stop[axis] -= testenv.Pick(random, 0, random.Int64N(model.Shape[axis]-window.Start[axis]))
		o.Slices = []string{fmt.Sprintf("%d=%d:%d", axis, window.Start[axis], window.Stop[axis])}
	}
	o.Codec = testenv.Pick(random, "", "", "", "", "none", "zstd:1", "gzip:1", "blosc:bitshuffle")
	switch kind := random.IntN(6); {
	case kind == 0:
		o.Format = 2
	case kind == 1 || len(chunks) == 0:
		o.NoShards = true
	default:
		o.IndexLocation = testenv.Pick(random, "start", "end")
		o.ChunkOrder = testenv.Pick(random, shardcodec.Morton, shardcodec.Lexicographic, shardcodec.Colexicographic, shardcodec.Unordered)
		if kind == 2 {
			chunks = times(chunks)
			o.Nested = map[string][][]int64{"g/a": {chunks}}
		}
		o.ShardSize = 1 << random.IntN(14)
		if kind > 3 {
			o.Shards = list(times(chunks))
		}
	}
	return o, window
}

// randomModel returns an array whose Chunks are those that a conversion keeps.
func randomModel(t *testing.T, random *rand.Rand, rectilinear bool) zarrtest.Array {
	if !rectilinear {
		return zarrtest.Random(random, 14)
	}
	model := zarrtest.RandomRectilinear(random, 14)
	model.Chunks = open(t, memory.New(model.Files("a")), "a").ChunkShape()
	return model
}

func TestRandomConversionsInPartsWithKills(t *testing.T) {
	random, methods := rand.New(rand.NewPCG(8, 8)), map[string]int{}
	for round := range 360 {
		model := randomModel(t, random, round >= 300)
		size, scratch := int64(1)<<(8+random.IntN(14)), int64(1)<<(9+random.IntN(5))
		if round%5 == 0 { // rows, for a budget that cannot turn them into columns
			model = zarrtest.Array{Shape: []int64{20 + random.Int64N(9), 24}, Chunks: []int64{1 + random.Int64N(2), 24}, Size: 8, Absent: 0.2, Seed: uint64(round)}
			size = 2 << 10
		}
		options, window := randomOptions(random, model)
		source, dest, begun := memory.New(model.Files("g/a")), newTarget(), time.Now()
		p, parts := plan(t, source, options), 1+random.IntN(5)
		for _, part := range random.Perm(parts) {
			run := transcode.Run{Dest: dest, Cache: budget(t, size), ScratchSize: scratch, Part: part, Parts: parts}
			dest.room = random.IntN(4)
			if err := p.Write(t.Context(), run); errors.Is(err, errKilled) {
				dest.room, run.Begun = 0, begun
				err = p.Write(t.Context(), run)
				testenv.Check(t, err)
			} else if err != nil {
				t.Fatalf("%+v with %+v: %v", model, options, err)
			}
			estimates, _ := p.Estimate(run)
			for _, e := range estimates {
				methods[fmt.Sprint(e.Moved, min(e.Rounds, 2))]++
			}
			if stats := run.Cache.Stats(); stats.Reserved != 0 || stats.Spilled != 0 {
				t.Fatalf("%+v with %+v: left behind: %+v", model, options, stats)
			}
		}
		for key, count := range dest.puts {
			if count > 1 {
				t.Fatalf("%+v with %+v: %s was written %d times", model, options, key, count)
			}
		}
		dest.room = 0
		testenv.Check(t, p.Finish(t.Context(), dest))
		if !bytes.Equal(values(t, dest, "g/a"), model.Values(window)) {
			t.Fatalf("%+v with %+v: the values differ", model, options)
		}
		var progress atomic.Int64
		testenv.Check(t, p.Verify(t.Context(), transcode.Run{Dest: dest, Cache: budget(t, 1<<14), Progress: func(n int64) { progress.Add(n) }}))
		if want := window.Len() * int64(model.Size); progress.Load() != want {
			t.Fatalf("%+v with %+v: progress ends at %d of %d", model, options, progress.Load(), want)
		}
	}
	if len(methods) != 4 {
		t.Errorf("moving, encoding, and staging once or more were done %v times", methods)
	}
}

func TestAHardRechunkReadsTheSourceOnce(t *testing.T) {
	model := zarrtest.Array{Shape: []int64{128, 96, 96}, Chunks: []int64{1, 96, 96}, Size: 2}
	for name, options := range map[string]transcode.Options{
		"one shard above the budget": {Chunks: []string{"-1,4,4"}, IndexLocation: "start", ChunkOrder: shardcodec.Morton},
		"no shards":                  {Chunks: []string{"-1,4,4"}, NoShards: true},
		"askew":                      {Chunks: []string{"50,7,9"}, Shards: []string{"100,21,27"}},
	} {
		source := zarrtest.NewStore(model.Files("a"))
		dest, estimate := converted(t, source, options, 256<<10)
		if read := source.Bytes.Load(); read > estimate.Bytes*11/10 || estimate.Scratch == 0 || estimate.Memory > 256<<10 {
			t.Errorf("%s: read %d bytes for %+v", name, read, estimate)
		}
		if !bytes.Equal(values(t, dest, "a"), model.Values(grid.Whole(model.Shape))) {
			t.Errorf("%s: the values differ", name)
		}
	}
}

func TestARectilinearSourceIsNotReadManyTimesOver(t *testing.T) {
	for name, lengths := range map[string][][]int64{
		"one long chunk among short ones": {append(slices.Repeat([]int64{1}, 700), 300), {50, 14}},
		"months":                          {slices.Repeat([]int64{31, 28, 31, 30}, 9), {9, 20, 11, 24}},
	} {
		model := zarrtest.Array{Shape: []int64{1000, 64}, Chunks: []int64{1, 1}, Lengths: lengths, Size: 2}
		for _, options := range []transcode.Options{{}, {NoShards: true}, {Chunks: []string{"-1,2"}}} {
			source := zarrtest.NewStore(model.Files("a"))
			dest, estimate := converted(t, source, options, 512<<10)
			if read := source.Bytes.Load(); read > 2*estimate.Bytes {
				t.Errorf("%s: read %d bytes for %+v", name, read, estimate)
			}
			if !bytes.Equal(values(t, dest, "a"), model.Values(grid.Whole(model.Shape))) {
				t.Errorf("%s: the values differ", name)
			}
		}
	}
}

func TestMovingReadsLongRuns(t *testing.T) {
	model := zarrtest.Array{Shape: []int64{64, 64}, Chunks: []int64{2, 2}, Shards: []int64{32, 64}, Size: 4, Compressor: "crc32c"}
	source := zarrtest.NewStore(model.Files(""))
	dest, estimate := converted(t, source, transcode.Options{Shards: []string{"64,64"}, ChunkOrder: shardcodec.Morton}, 0)
	if requests := source.Requests.Load(); !estimate.Moved || requests > 12 {
		t.Errorf("%d requests for %+v", requests, estimate)
	}
	plain, _ := converted(t, dest, transcode.Options{NoShards: true}, 0)
	shard := model.Files("")["c/1/0"]
	if chunk := storetest.Contents(t, plain)["c/20/7"]; len(chunk) == 0 || !bytes.Contains(shard, chunk) {
		t.Error("the stored bytes of a chunk changed")
	}
}

const v3Array = `{"zarr_format": 3, "node_type": "array", "shape": [%d], "data_type": "uint8", "fill_value": 5,
	"chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [2]}}, "chunk_key_encoding": "default", "codecs": ["bytes"], %s}`

func TestFillIsStoredOnlyWhereItMustBe(t *testing.T) {
	for name, test := range map[string]struct {
		rest    string
		options transcode.Options
		keys    string
	}{
		"the same fill":            {`"attributes": {}`, transcode.Options{Format: 2, Codec: "zstd"}, "[0 3]"},
		"empty shards":             {`"attributes": {}`, transcode.Options{Shards: []string{"2"}, Codec: "zstd"}, "[c/0 c/3]"},
		"a null fill":              {`"dimension_names": ["x"]`, transcode.Options{Format: 2}, "[0 1 2 3]"},
		"a null fill, encoded":     {`"dimension_names": ["x"]`, transcode.Options{Format: 2, Codec: "gzip"}, "[0 1 2 3]"},
		"the missing value":        {`"attributes": {"_FillValue": 0}`, transcode.Options{Format: 2, Codec: "zstd"}, "[0 1 2]"},
		"the missing value, moved": {`"attributes": {"_FillValue": 0}`, transcode.Options{Format: 2}, "[0 1 2]"},
		"moved":                    {`"attributes": {}`, transcode.Options{NoShards: true}, "[c/0 c/3]"},
		"moved to shards":          {`"attributes": {}`, transcode.Options{Shards: []string{"2"}, IndexLocation: "start"}, "[c/0 c/3]"},
	} {
		source := memory.New(map[string][]byte{"zarr.json": fmt.Appendf(nil, v3Array, 8, test.rest), "c/0": {1, 2}, "c/2": {5, 5}, "c/3": {0, 0}})
		dest, _ := converted(t, source, test.options, 0)
		if keys, got := fmt.Sprint(chunkKeys(t, dest)), values(t, dest, ""); keys != test.keys || !bytes.Equal(got, []byte{1, 2, 5, 5, 5, 5, 0, 0}) {
			t.Errorf("%s: %s hold %v", name, keys, got)
		}
	}
}

func TestMovingLeavesOutFillFromAnotherEncoder(t *testing.T) {
	const length = 1 << 16
	files := map[string][]byte{".zarray": fmt.Appendf(nil, `{"zarr_format": 2, "shape": [%d], "chunks": [%d], "dtype": ">u2",
		"fill_value": 1, "order": "C", "filters": null, "compressor": {"id": "zlib", "level": 1}}`, 4*length, length)}
	fill := bytes.Repeat([]byte{0, 1}, length)
	for key, chunk := range map[string][]byte{"0": fill, "1": append(fill[2:], 0, 2), "2": bytes.Repeat([]byte{1, 0}, length), "3": fill} {
		var stored bytes.Buffer
		w := zlib.NewWriter(&stored)
		_, err := w.Write(chunk)
		testenv.Check(t, errors.Join(err, w.Close()))
		files[key] = stored.Bytes()
	}
	source := memory.New(files)
	if notes := fmt.Sprint(plan(t, source, transcode.Options{}).Notes); !strings.Contains(notes, "numcodecs.zlib") {
		t.Errorf("no warning of a codec that few can read: %s", notes)
	}
	dest, estimate := converted(t, source, transcode.Options{IndexLocation: "start"}, 0)
	if !estimate.Moved || !bytes.Equal(values(t, dest, ""), values(t, source, "")) {
		t.Errorf("the values differ after %+v", estimate)
	}
	if got, want := len(storetest.Contents(t, dest)["c/0"]), len(files["1"])+len(files["2"])+4*16+4; got != want {
		t.Errorf("the shard has %d bytes, want %d", got, want)
	}
}

func TestASparseArrayCostsWhatItHolds(t *testing.T) {
	files := map[string][]byte{"zarr.json": fmt.Appendf(nil, v3Array, int64(1)<<50, `"attributes": {}`), "c/4000000000000": {1, 2}}
	for _, options := range []transcode.Options{{ShardSize: 1000}, {NoShards: true}, {Chunks: []string{"300"}, ShardSize: 1000}, {Format: 2, Chunks: []string{"3"}}} {
		dest, _ := converted(t, memory.New(files), options, 0)
		got, box := make([]byte, 4), grid.Whole([]int64{4}).Shift([]int64{8000000000000 - 1})
		testenv.Check(t, open(t, dest, "").Read(t.Context(), got, box))
		if !bytes.Equal(got, []byte{5, 1, 2, 5}) || len(chunkKeys(t, dest)) > 2 {
			t.Errorf("%+v: %v in %v", options, got, chunkKeys(t, dest))
		}
	}
}

func TestDamageStopsTheRun(t *testing.T) {
	for _, compressor := range []string{"", "gzip", "zstd", "crc32c"} {
		for _, shards := range [][]int64{nil, {8, 8}} {
			for _, options := range []transcode.Options{{}, {NoShards: true}, {Chunks: []string{"16,1"}}} {
				files := zarrtest.Array{Shape: []int64{16, 16}, Chunks: []int64{4, 4}, Shards: shards, Size: 2, Compressor: compressor}.Files("g/a")
				files["g/a/c/1/0"] = files["g/a/c/1/0"][:len(files["g/a/c/1/0"])-3]
				err := plan(t, memory.New(files), options).Write(t.Context(), transcode.Run{Dest: newTarget(), Cache: budget(t, 1<<10)})
				if err == nil || !strings.Contains(err.Error(), "g/a/c/1/0") {
					t.Errorf("%q in shards %v with %+v: %v", compressor, shards, options, err)
				}
			}
		}
	}
}

func TestALargeChunkThatIsCutShortIsNotMoved(t *testing.T) {
	metadata := bytes.Replace(fmt.Appendf(nil, v3Array, 5<<20, `"attributes": {}`), []byte("[2]"), []byte("[5242880]"), 1)
	source := memory.New(map[string][]byte{"zarr.json": metadata, "c/0": make([]byte, 5<<20-1)})
	for _, options := range []transcode.Options{{}, {NoShards: true}} {
		if err := plan(t, source, options).Write(t.Context(), transcode.Run{Dest: newTarget(), Cache: budget(t, 0)}); err == nil {
			t.Errorf("%+v: it was moved", options)
		}
	}
}

func TestVerifyFindsWhatDiffers(t *testing.T) {
	model := zarrtest.Array{Shape: []int64{8, 8}, Chunks: []int64{4, 4}, Size: 1}
	source, options := memory.New(model.Files("a")), transcode.Options{NoShards: true}
	for _, content := range [][]byte{nil, {1}, make([]byte, 16)} {
		dest, _ := converted(t, source, options, 0)
		testenv.Check(t, store.Delete(t.Context(), dest, "a/c/1/0", store.Condition{}))
		if content != nil {
			testenv.Check(t, store.PutBytes(t.Context(), dest, "a/c/1/0", store.Condition{}, content))
		}
		err := plan(t, source, options).Verify(t.Context(), transcode.Run{Dest: dest, Cache: budget(t, 0)})
		if err == nil || !strings.Contains(err.Error(), "a/c/1/0") {
			t.Errorf("with %v: %v", content, err)
		}
	}
}

func TestResumingRewritesAnArrayThatHasChanged(t *testing.T) {
	source := memory.New(map[string][]byte{"zarr.json": fmt.Appendf(nil, v3Array, 4, `"attributes": {}`), "c/0": {1, 2}, "c/1": {3, 4}})
	options, begun := transcode.Options{NoShards: true, Codec: "gzip"}, time.Now()
	dest, _ := converted(t, source, options, 0)
	testenv.Check(t, store.PutBytes(t.Context(), source, "c/0", store.Condition{}, []byte{5, 5}))
	testenv.Check(t, plan(t, source, options).Write(t.Context(), transcode.Run{Dest: dest, Cache: budget(t, 0), Begun: begun}))
	if got := values(t, dest, ""); !bytes.Equal(got, []byte{5, 5, 3, 4}) {
		t.Errorf("got %v", got)
	}
}

func TestResumingNoticesWhatLeavesNoNewerTime(t *testing.T) {
	for name, change := range map[string]func(path string) error{
		"deleted": os.Remove,
		"replaced by an older file": func(path string) error {
			return errors.Join(os.WriteFile(path, []byte{8, 9}, 0o666), os.Chtimes(path, time.Time{}, time.Unix(1e9, 0)))
		},
	} {
		for _, options := range []transcode.Options{{}, {Chunks: []string{"5"}, Slices: []string{"0=1:8"}}} {
			top := t.TempDir()
			source, err := new(local.FS).OpenDir(top)
			testenv.Check(t, err)
			for key, data := range map[string][]byte{"zarr.json": fmt.Appendf(nil, v3Array, 8, `"attributes": {}`), "c/0": {1, 2}, "c/2": {3, 4}} {
				testenv.Check(t, store.PutBytes(t.Context(), source, key, store.Condition{}, data))
			}
			dest, _ := converted(t, source, options, 0)
			run := transcode.Run{Dest: dest, Cache: budget(t, 0), Begun: time.Now()}
			testenv.Check(t, plan(t, source, options).Write(t.Context(), run))
			if dest.puts["c/0"] != 1 {
				t.Errorf("%+v: a shard with gaps was not kept", options)
			}
			time.Sleep(20 * time.Millisecond) // the kernel's clock is coarse
			testenv.Check(t, change(filepath.Join(top, "c/2")))
			testenv.Check(t, plan(t, source, options).Write(t.Context(), run))
			if got, want := values(t, dest, ""), values(t, source, ""); !bytes.HasSuffix(want, got) {
				t.Errorf("%s, %+v: got %v, want %v", name, options, got, want)
			}
		}
	}
}

func TestStringsAreStaged(t *testing.T) {
	source, all := memory.New(map[string][]byte{".zarray": []byte(`{"zarr_format": 2, "shape": [20, 20], "chunks": [1, 20], "dtype": "|O",
		"fill_value": "", "order": "C", "filters": [{"id": "vlen-utf8"}], "compressor": null}`)}), grid.Whole([]int64{20, 20})
	want := make([][]byte, all.Len())
	for i := range want {
		want[i] = bytes.Repeat([]byte("é"), i%150)
	}
	writer, err := engine.NewWriter(source, open(t, source, "").Metadata(), engine.WriteOptions{Cache: budget(t, 0)})
	testenv.Check(t, err)
	testenv.Check(t, writer.Write(t.Context(), all, engine.Values{Elements: want}))
	dest, estimate := converted(t, source, transcode.Options{Chunks: []string{"20,1"}}, 16<<10)
	got, err := open(t, dest, "").ReadElements(t.Context(), all)
	if err != nil || estimate.Scratch == 0 || !slices.EqualFunc(got, want, bytes.Equal) {
		t.Errorf("%+v: %v", estimate, err)
	}
}

func TestMistakesAreExplained(t *testing.T) {
	files := zarrtest.Array{Shape: []int64{8, 8}, Chunks: []int64{4, 4}, Size: 1}.Files("a")
	maps.Copy(files, zarrtest.Array{Shape: []int64{1}, Chunks: []int64{1}, Size: 1}.Files("b/.zattrs"))
	for want, options := range map[string]transcode.Options{
		"choose zstd, gzip":     {Codec: "lzma"},
		"from 0 to 9":           {Codec: "gzip:10"},
		"takes no settings":     {Codec: "none:1"},
		"no shards in Zarr v2":  {Format: 2, ShardSize: 1},
		"--no-shards cannot":    {NoShards: true, IndexLocation: "start"},
		"not a multiple":        {Shards: []string{"6,8"}},
		"does not divide":       {Nested: map[string][][]int64{"a": {{6, 4}}}},
		"no chosen array":       {Arrays: []string{"a"}, Nested: map[string][][]int64{"c": nil}},
		"larger than the limit": {Chunks: []string{"100000,100000"}},
		"cannot have that name": {},
	} {
		if _, err := transcode.NewPlan(t.Context(), memory.New(files), options); err == nil || !strings.Contains(option.FlagText(err), want) {
			t.Errorf("%+v: %v, want %q", options, err, want)
		}
	}
}
