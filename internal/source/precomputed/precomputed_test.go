package precomputed

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/codec/compress"
	"github.com/zarrfs/zarrfs/internal/convention/ome"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/source/volume"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// scaleOf returns a scale that is a row of voxels, in chunks of four. Later keys replace earlier ones.
func scaleOf(key string, length int, more string) string {
	return fmt.Sprintf(`{"key": %q, "size": [%d, 1, 1], "chunk_sizes": [[4, 1, 1]], "resolution": [8, 8, 40], "encoding": "raw"%s}`, key, length, more)
}

func infoOf(scales ...string) []byte {
	return []byte(`{"type": "segmentation", "mesh": "m", "data_type": "UINT8", "num_channels": 1, "scales": [` + strings.Join(scales, ",") + `]}`)
}

// sharded puts four neighbours in a minishard, and two minishards in a shard.
const sharded = `, "sharding": {"@type": "neuroglancer_uint64_sharded_v1", "hash": "identity", "preshift_bits": 2, "minishard_bits": 1, "shard_bits": 12}`

// packShard returns a shard of that sharding which has these chunks, by id.
func packShard(chunks map[uint64]string) []byte {
	var slots, data []byte
	for minishard := range uint64(2) {
		var columns [3][]uint64
		var last uint64
		gap := uint64(len(data))
		for _, id := range slices.Sorted(maps.Keys(chunks)) {
			if id>>2&1 == minishard {
				columns = [3][]uint64{append(columns[0], id-last), append(columns[1], gap), append(columns[2], uint64(len(chunks[id])))}
				data, last, gap = append(data, chunks[id]...), id, 0
			}
		}
		slots = binary.LittleEndian.AppendUint64(slots, uint64(len(data)))
		data = testenv.Must(binary.Append(data, binary.LittleEndian, slices.Concat(columns[:]...)))
		slots = binary.LittleEndian.AppendUint64(slots, uint64(len(data)))
	}
	return append(slots, data...)
}

type fixture struct {
	*testing.T
	files   *zarrtest.Store
	root    store.Dir
	options engine.Options
}

func open(t *testing.T, ttl time.Duration, files map[string][]byte) *fixture {
	t.Helper()
	f := &fixture{T: t, files: zarrtest.NewStore(files), options: engine.Options{Cache: cache.New(cache.Options{}), TTL: ttl}}
	t.Cleanup(f.options.Cache.Close)
	options := Options{
		Options: volume.Options{Cache: f.options.Cache, TTL: ttl, CompleteListings: true},
		Outside: func(folder string) (store.Dir, error) {
			return store.Sub(f.files, strings.ReplaceAll(folder, "..", "up")), nil
		},
	}
	opened, err := Open(t.Context(), f.files, options)
	testenv.Check(t, err)
	f.root = opened.Root
	return f
}

func (f *fixture) array(path string) *engine.Array {
	f.Helper()
	array, err := engine.OpenPath(f.Context(), f.root, path, f.options)
	testenv.Check(f, err)
	return array
}

// read returns the voxels from start to stop, with a dot for each zero.
func (f *fixture) read(array *engine.Array, start, stop int64) (string, error) {
	values := make([]byte, stop-start)
	err := array.Read(f.Context(), values, grid.Box{Start: []int64{0, 0, 0, start}, Stop: []int64{1, 1, 1, stop}})
	return strings.ReplaceAll(string(values), "\x00", "."), err
}

func (f *fixture) want(array *engine.Array, start int64, want string) {
	f.Helper()
	if got, err := f.read(array, start, start+int64(len(want))); got != want || err != nil {
		f.Errorf("from %d: got %q and %v, want %q", start, got, err, want)
	}
}

func gzipped(text string) []byte { return testenv.Must(compress.AppendGzip(nil, []byte(text), 6)) }

func TestRequestsOfShardedChunks(t *testing.T) {
	shard := packShard(map[uint64]string{0: "aaaa", 1: "bbbb", 3: "dddd", 4: "eeee", 5: "ffff", 6: "gggg", 7: "hhhh"})
	f := open(t, time.Hour, map[string][]byte{"info": infoOf(scaleOf("a", 64, sharded)), "a/000.shard": shard})
	array := f.array("a")
	for _, step := range []struct {
		what            string
		start, requests int64
		want            string
	}{
		{"a cold chunk", 0, 3, "aaaa"},
		{"a chunk of a warm minishard", 4, 1, "bbbb"},
		{"an absent chunk of a warm minishard", 8, 0, "...."},
		{"four neighbours of a cold minishard", 16, 2, "eeeeffffgggghhhh"},
		{"an absent shard, in either version of the format", 32, 2, strings.Repeat(".", 32)},
	} {
		f.files.Requests.Store(0)
		f.want(array, step.start, step.want)
		if got := f.files.Requests.Load(); got != step.requests {
			t.Errorf("%s took %d requests, want %d", step.what, got, step.requests)
		}
	}
}

func TestShardsInTwoFiles(t *testing.T) {
	shard := packShard(map[uint64]string{0: "aaaa", 4: "ee"})
	f := open(t, 0, map[string][]byte{"info": infoOf(scaleOf("a", 18, sharded)), "a/000.index": shard[:32], "a/000.data": shard[32:]})
	array := f.array("a")
	f.want(array, 0, "aaaa............ee")
	f.files.Write(t, map[string][]byte{"a/000.index": nil})
	_, err := f.read(array, 0, 4)
	testenv.WantFailure(t, err, "000.index")
}

func TestDamagedShardsAreErrors(t *testing.T) {
	sound := packShard(map[uint64]string{0: "aaaa", 1: "bbbb"})
	const slotsAt, idsAt, gapsAt, lengthsAt = 0, 40, 56, 72
	with := func(offset int, value uint64) []byte {
		shard := slices.Clone(sound)
		binary.LittleEndian.PutUint64(shard[offset:], value)
		return shard
	}
	for want, shard := range map[string][]byte{
		"its index alone":       sound[:20],
		"it has 0 bytes, and":   {},
		"has 28 bytes of data":  sound[:60],
		"all zeros":             append(make([]byte, 32), sound[32:]...),
		"not whole entries":     with(slotsAt, 9),
		"from offset 1000":      with(slotsAt, 1000),
		"another minishard":     with(idsAt, 64),
		"twice":                 with(idsAt+8, 0),
		"names 4 from offset 5": with(gapsAt, 53),
		"names 0 from":          with(lengthsAt, 0),
		"found 3 bytes":         with(lengthsAt, 3),
	} {
		f := open(t, 0, map[string][]byte{"info": infoOf(scaleOf("a", 8, sharded)), "a/000.shard": shard})
		_, err := f.read(f.array("a"), 0, 4)
		testenv.WantFailure(t, err, "a/000.shard", want)
	}
}

func TestChunksAsCloudVolumeLeavesThem(t *testing.T) {
	f := open(t, 0, map[string][]byte{
		"info":            gzipped(string(infoOf(scaleOf("a", 22, `, "voxel_offset": [-6, 0, 7]`)))),
		"a/-6--2_0-1_7-8": []byte("aaaa"), "a/-2-2_0-1_7-8.gz": gzipped("bbbb"), "a/2-6_0-1_7-8": gzipped("cccc"),
		"a/10-14_0-1_7-8": []byte(gzipSignature + "e"), "a/14-16_0-1_7-8.zstd": testenv.Must(compress.AppendZstd(nil, []byte("ff"), 3, false)),
	})
	array := f.array("a")
	f.want(array, 0, "aaaabbbbcccc...."+gzipSignature+"eff")

	for suffix, c := range map[string]struct {
		stored []byte
		want   string
	}{
		".br": {[]byte("dddd"), "Brotli"}, ".gz": {[]byte(gzipSignature + "d"), "gzip"}, ".xz": {[]byte{}, "xz"}, "": {gzipped("dddd")[:15], "gzip"},
	} {
		f.files.Write(t, map[string][]byte{"a/6-10_0-1_7-8" + suffix: c.stored})
		_, err := f.read(array, 12, 16)
		testenv.WantFailure(t, err, "a/6-10_0-1_7-8", c.want)
		f.files.Write(t, map[string][]byte{"a/6-10_0-1_7-8" + suffix: nil})
	}
	f.files.Before = func(key string) error {
		return map[bool]error{true: errors.New("refused")}[strings.HasSuffix(key, ".bz2")]
	}
	_, err := f.read(array, 12, 16)
	testenv.WantFailure(t, err, "refused")
}

func TestChangesShow(t *testing.T) {
	scales := []string{scaleOf("a", 8, sharded), scaleOf("b", 8, "")}
	f := open(t, 0, map[string][]byte{"info": infoOf(scales...), "a/000.shard": packShard(map[uint64]string{0: "aaaa"}), "b/0-4_0-1_0-1": []byte("aaaa")})
	arrays := []*engine.Array{f.array("a"), f.array("b")}
	want := func(values string) {
		t.Helper()
		for i, array := range arrays {
			f.want(array, 0, values)
			_, chunk, err := store.ReadFile(t.Context(), f.root, "ab"[i:i+1]+"/c/0/0/0/1", 4)
			if string(chunk) != strings.ReplaceAll(values[4:], ".", "\x00") {
				t.Errorf("the chunk file has %q and %v, want the end of %q", chunk, err, values)
			}
		}
	}
	want("aaaa....")
	f.files.Write(t, map[string][]byte{"a/000.shard": packShard(map[uint64]string{1: "bbbb"}), "b/0-4_0-1_0-1": nil, "b/4-8_0-1_0-1.gz": gzipped("bbbb")})
	want("....bbbb")
	f.files.Write(t, map[string][]byte{"info": infoOf(append(scales, scaleOf("c", 1, ""))...)})
	f.want(f.array("c"), 0, ".")
	f.files.Write(t, map[string][]byte{"info": nil})
	_, err := f.read(arrays[0], 0, 4)
	testenv.WantFailure(t, err, "info")
}

func TestAShardThatIsReplacedWithinTheTTLIsLookedUpAgain(t *testing.T) {
	f := open(t, time.Hour, map[string][]byte{"info": infoOf(scaleOf("a", 8, sharded)), "a/000.shard": packShard(map[uint64]string{0: "aaaa", 1: "bbbb"})})
	array := f.array("a")
	f.want(array, 0, "aaaa")
	f.files.Write(t, map[string][]byte{"a/000.shard": packShard(map[uint64]string{1: "BBBB"})})
	f.want(array, 4, "BBBB")
}

func TestScalesBecomeAnImage(t *testing.T) {
	chunk := []byte("abcd")
	f := open(t, 0, map[string][]byte{
		"info": infoOf(
			scaleOf("./em//fine/", 4, `, "voxel_offset": [-4, 0, 0]`), scaleOf("../other/16", 4, `, "resolution": [32, 32, 40]`),
			scaleOf("em", 4, `, "resolution": [16, 16, 40]`), scaleOf("new", 4, `, "encoding": "crackle"`),
			scaleOf("/etc", 4, `, "resolution": [64, 64, 40]`), scaleOf("bad", 4, `, "resolution": [64, 64, 40], "sharding": {}`),
		),
		"em/fine/-4-0_0-1_0-1": chunk, "up/other/16/0-4_0-1_0-1": chunk, "em/0-4_0-1_0-1": chunk,
	})
	for _, path := range []string{"em/fine", "other/16", "s2"} {
		f.want(f.array(path), 0, "abcd")
	}
	for path, want := range map[string]string{"new": `"crackle"`, "s4": "no relative path", "bad": `"sharding": "@type" is missing`} {
		_, err := engine.OpenPath(t.Context(), f.root, path, f.options)
		testenv.WantFailure(t, err, want)
	}
	image := testenv.Must(ome.Parse(testenv.Must(catalog.Read(t.Context(), f.root)).Attributes()))[0]
	const levels = "[{em/fine [1 40 8 8] [0 0 0 -32]} {s2 [1 40 16 16] [0 0 4 4]} {other/16 [1 40 32 32] [0 0 12 12]}]"
	if got := fmt.Sprint(image.Levels[:3]); got != levels || fmt.Sprint(image.Axes[:2]) != "[{c channel } {z space nanometer}]" {
		t.Errorf("the image is %v", image)
	}
	notes := strings.Join(testenv.Must(store.Describe(t.Context(), f.root)).Notes, "\n")
	for _, want := range []string{`meshes in "m"`, `"../other/16" is shown as "other/16"`, `"em" is shown as "s2"`, `encoding "crackle"`} {
		if !strings.Contains(notes, want) {
			t.Errorf("the notes lack %q:\n%s", want, notes)
		}
	}
}

func TestWholeNumbersMayHaveAFraction(t *testing.T) {
	f := open(t, 0, map[string][]byte{
		"info":             infoOf(scaleOf("a", 4, `, "size": [4.0, 1.00, 1], "voxel_offset": [-10.0, 0.0, 0], "chunk_sizes": [[4.0, 1, 1]]`)),
		"a/-10--6_0-1_0-1": []byte("abcd"),
	})
	f.want(f.array("a"), 0, "abcd")
	for _, size := range []string{"4.05", "4.5"} {
		_, err := parseInfo(infoOf(scaleOf("a", 4, `, "size": [`+size+`, 1, 1]`)))
		testenv.WantFailure(t, err, size)
	}
}

func TestSparseScalesListOnlyTheirChunks(t *testing.T) {
	const length = 4 << 14
	f := open(t, 0, map[string][]byte{
		"info":        infoOf(scaleOf("a", length, sharded), scaleOf("b", length, `, "voxel_offset": [-8, 0, 0]`), scaleOf("damaged", length, sharded)),
		"a/000.shard": packShard(map[uint64]string{5: "aaaa"}), "a/010.shard": packShard(map[uint64]string{128: "bbbb"}),
		"b/12-16_0-1_0-1": {}, "b/504-508_0-1_0-1.gz": {}, "b/notes.txt": {}, "damaged/000.shard": {},
	})
	keys := func(path string) (keys []string) {
		for key, err := range store.Walk(t.Context(), store.Sub(f.root, path)) {
			testenv.Check(t, err)
			keys = append(keys, key)
		}
		return keys
	}
	for _, path := range []string{"a", "b"} {
		if got := keys(path); !slices.Equal(got, []string{"zarr.json", "c/0/0/0/5", "c/0/0/0/128"}) {
			t.Errorf("%s has %q", path, got)
		}
	}
	if got := len(keys("damaged")); got != 1+length/4 {
		t.Errorf("a scale that cannot be surveyed has %d keys, want the whole grid", got)
	}
}

func TestBadInfo(t *testing.T) {
	for text, want := range map[string]string{
		"notes":                               ErrNoVolume.Error(),
		`{"version": 1}`:                      ErrNoVolume.Error(),
		`{"scales": [`:                        "info: ",
		`{"@type": "neuroglancer_skeletons"}`: "it describes neuroglancer_skeletons",
		string(infoOf()):                      "0 scales",
		string(infoOf(scaleOf("a", -1, ""))):  `"size"`,
		string(infoOf(scaleOf("a", 1, `, "chunk_sizes": [[1, 0, 1]]`))): `"chunk_sizes"`,
		string(infoOf(scaleOf("a", 1, `, "resolution": [1, 1]`))):       `"resolution"`,
	} {
		_, err := Open(t.Context(), zarrtest.NewStore(map[string][]byte{"info": []byte(text)}), Options{})
		testenv.WantFailure(t, err, want)
		if errors.Is(err, ErrNoVolume) != (want == ErrNoVolume.Error()) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestDamagedSegmentationsAreErrors(t *testing.T) {
	// One block of four voxels with indices of one bit, and a table of two labels.
	s, shape := segmentation{block: []int64{1, 1, 4}, labelSize: 4}, []int64{1, 1, 1, 3}
	decode := func(words ...uint32) ([]byte, error) {
		values := make([]byte, 12)
		return values, s.decode(values, testenv.Must(binary.Append(nil, binary.LittleEndian, words)), shape)
	}
	if got, err := decode(1, 1<<24|3, 2, 0b110, 7, 9); err != nil || !bytes.Equal(got, []byte{7, 0, 0, 0, 9, 0, 0, 0, 9, 0, 0, 0}) {
		t.Errorf("got %v and %v", got, err)
	}
	for _, words := range [][]uint32{{}, {2, 1<<24 | 3, 2, 6, 7, 9}, {1, 1<<24 | 3}, {1, 1<<24 | 3, 2, 6, 7}, {1, 3<<24 | 3, 2, 6, 7, 9}, {1, 1<<24 | 9, 2, 6, 7, 9}, {1, 1<<24 | 3, 5, 6, 7, 9}} {
		if _, err := decode(words...); err == nil {
			t.Errorf("%x was decoded", words)
		}
	}
}

// FuzzVolume reads the first chunk of any volume, which has the same bytes as a shard and as a file.
func FuzzVolume(f *testing.F) {
	labels := bytes.Replace(infoOf(scaleOf("a", 4, `, "encoding": "compressed_segmentation", "compressed_segmentation_block_size": [4, 1, 1]`)), []byte("UINT8"), []byte("uint32"), 1)
	f.Add(labels, testenv.Must(binary.Append(nil, binary.LittleEndian, []uint32{1, 1<<24 | 3, 2, 6, 7, 9})))
	f.Add(infoOf(scaleOf("a", 8, sharded)), packShard(map[uint64]string{0: "aaaa", 1: "bbbb"}))
	f.Add(infoOf(scaleOf("a", 4, "")), gzipped("aaaa"))
	f.Fuzz(func(t *testing.T, text, stored []byte) {
		options := volume.Options{Cache: cache.New(cache.Options{})}
		defer options.Cache.Close()
		files := zarrtest.NewStore(map[string][]byte{"info": text, "a/000.shard": stored, "a/0-4_0-1_0-1": stored})
		opened, err := Open(t.Context(), files, Options{Options: options, Outside: func(string) (store.Dir, error) { return files, nil }})
		var array *engine.Array
		if err == nil {
			array, err = engine.OpenPath(t.Context(), opened.Root, "a", engine.Options{Cache: options.Cache})
		}
		if err == nil && grid.Product(array.ChunkShape()...) < 1<<16 {
			err = array.Read(t.Context(), make([]byte, array.Type().Size), grid.Single(make([]int64, 4)))
		}
		if err != nil && (errors.Is(err, store.ErrNotFound) || strings.Contains(err.Error(), "panic: ")) {
			t.Fatal(err)
		}
	})
}
