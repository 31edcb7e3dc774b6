package hdf5_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine"
	writer "github.com/zarrfs/zarrfs/internal/format/hdf5"
	"github.com/zarrfs/zarrfs/internal/source/hdf5"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/internal/virtual/hierarchy"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

func caseBytes(t testing.TB, name string) []byte {
	return testenv.Must(os.ReadFile(testenv.CaseSource(t, name)))
}

func fileOf(data []byte) store.File { return store.Bytes(data, time.Time{}) }

// values reads one array of the root group through the engine.
func values(ctx context.Context, file store.File, c *cache.Cache, name string) (engine.Values, error) {
	root, err := hdf5.Read(ctx, file, c)
	if err != nil {
		return engine.Values{}, err
	}
	dir, err := hierarchy.New(c, &hierarchy.Snapshot{Root: root}, nil).Lookup(ctx, name)
	if err != nil {
		return engine.Values{}, err
	}
	node, err := catalog.Read(ctx, dir.(store.Dir))
	if err != nil {
		return engine.Values{}, err
	}
	array, err := engine.OpenNode(dir.(store.Dir), node, engine.Options{Cache: c})
	if err != nil {
		return engine.Values{}, err
	}
	block, err := virtual.Read(ctx, array, grid.Whole(array.Shape()))
	return block.Values, err
}

func newCache() *cache.Cache { return cache.New(cache.Options{Size: 16 << 20}) }

func arrayIn(t *testing.T, file store.File, name string) *virtual.Array {
	root := testenv.Must(hdf5.Read(t.Context(), file, newCache()))
	return testenv.Must(root.Member(t.Context(), name)).Array
}

// allStored goes down the directories of an array's chunks, as a copy does.
func allStored(ctx context.Context, array *virtual.Array, leading []int64) iter.Seq2[[]int64, error] {
	return func(yield func([]int64, error) bool) {
		for first, err := range array.ListStored(ctx, leading) {
			if err != nil || len(first) <= len(leading)+1 {
				if !yield(first, err) {
					return
				}
				continue
			}
			for index, err := range allStored(ctx, array, first[:len(leading)+1]) {
				if !yield(index, err) {
					return
				}
			}
		}
	}
}

func TestStoredChunksPassThrough(t *testing.T) {
	for _, c := range []struct{ file, array, codecs string }{
		{"netcdf-4-filters", "deflate", "bytes numcodecs.zlib"},
		{"netcdf-4-filters", "all", "bytes numcodecs.fletcher32 numcodecs.shuffle numcodecs.zlib"},
		{"netcdf-4-zstd", "t", "bytes zstd"},
		{"hdf5-latest-single-implicit", "implicit", "bytes"},
	} {
		file := fileOf(caseBytes(t, c.file))
		array := arrayIn(t, file, c.array)
		var codecs []string
		for _, codec := range array.Metadata.Codecs {
			codecs = append(codecs, codec.Name)
		}
		ranges := 0
		for index, err := range allStored(t.Context(), array, nil) {
			testenv.Check(t, err)
			if whole, _ := vfs.WholeOf(testenv.Must(array.Stored(t.Context(), index))); whole.Info().Version != file.Info().Version {
				t.Errorf("the chunk %v of %s is no range of the file", index, c.array)
			}
			ranges++
		}
		if got := strings.Join(codecs, " "); got != c.codecs || ranges == 0 {
			t.Errorf("%s has the codecs %s, and %d chunks", c.array, got, ranges)
		}
	}
}

func TestListingsAgreeWithLookups(t *testing.T) {
	for file, arrays := range map[string][]string{
		"hdf5-earliest-btree1": {"deep"}, "hdf5-v110-btree2": {"deep"}, "hdf5-latest-extensible-array": {"filtered", "last_axis", "long"},
		"hdf5-v110-fixed-array": {"paged", "plain"}, "hdf5-v110-single-implicit": {"implicit", "single"}, "netcdf-4-unlimited": {"short", "unwritten"},
	} {
		for _, name := range arrays {
			array := arrayIn(t, fileOf(caseBytes(t, file)), name)
			var stored [][]int64
			prefixes := map[string][]int64{}
			for index := range array.Metadata.Grid().Indices().Cloned() {
				if _, err := array.Stored(t.Context(), index); !errors.Is(err, store.ErrNotFound) {
					stored = append(stored, index)
				}
				for n := range index {
					prefixes[fmt.Sprint(index[:n])] = index[:n]
				}
			}
			for _, leading := range prefixes {
				var listed [][]int64
				for index, err := range array.ListStored(t.Context(), leading) {
					testenv.Check(t, err)
					listed = append(listed, index)
				}
				want := slices.DeleteFunc(slices.Clone(stored), func(index []int64) bool { return !slices.Equal(index[:len(leading)], leading) })
				want = slices.CompactFunc(want, func(a, b []int64) bool { return a[len(leading)] == b[len(leading)] })
				if !slices.EqualFunc(listed, want, slices.Equal) {
					t.Errorf("%s of %s lists %v below %v, want %v", name, file, listed, leading, want)
				}
			}
		}
	}
}

// A B-tree of version 1 has no checksums, and a listing seeks by its keys.
func TestADamagedKeyHidesNoChunkFromAWalk(t *testing.T) {
	sound := caseBytes(t, "hdf5-earliest-btree1")
	count := func(data []byte) (chunks int, _ error) {
		for _, err := range allStored(t.Context(), arrayIn(t, fileOf(data), "deep"), nil) {
			if err != nil {
				return 0, err
			}
			chunks++
		}
		return chunks, nil
	}
	want, m := testenv.Must(count(sound)), arrayIn(t, fileOf(sound), "deep").Metadata
	const headerSize, offsetsAt = 24, 8
	le, entrySize := binary.LittleEndian, offsetsAt+8*(len(m.Chunks)+1)+8
	node := bytes.Index(sound, []byte("TREE\x01\x01")) // of chunks, and above the leaves
	refused := 0
	for key := range int(le.Uint16(sound[node+6:])) {
		for axis, length := range m.Chunks {
			for _, shift := range []int64{-2, -1, 1, 2, 1000} {
				data := slices.Clone(sound)
				offset := data[node+headerSize+key*entrySize+offsetsAt+8*axis:]
				le.PutUint64(offset, le.Uint64(offset)+uint64(shift*length))
				if got, err := count(data); err != nil {
					refused++
				} else if got != want {
					t.Errorf("with key %d moved by %d along axis %d, a walk finds %d chunks of %d", key, shift, axis, got, want)
				}
			}
		}
	}
	if refused == 0 {
		t.Error("no damage was met")
	}
}

func TestCutFilesDoNotOpen(t *testing.T) {
	for _, name := range []string{"hdf5-earliest-layouts", "netcdf-4-dense"} {
		data := caseBytes(t, name)
		for _, size := range []int{bytes.Index(data, []byte("HDF")) + 20, len(data) / 2, len(data) - 1} {
			_, err := hdf5.Read(t.Context(), fileOf(data[:size]), newCache())
			testenv.WantFailure(t, err, "cut short")
		}
	}
}

// In the newer format all metadata has checksums, and so has deflated data.
func TestDamageNeverChangesValues(t *testing.T) {
	random, c := rand.New(rand.NewPCG(1, 2)), newCache()
	for _, name := range []string{"hdf5-v110-btree2", "hdf5-latest-extensible-array", "hdf5-latest-fixed-array"} {
		data := caseBytes(t, name)
		want, failures := testenv.Must(values(t.Context(), fileOf(data), c, "filtered")), 0
		for range 150 {
			damaged, at := bytes.Clone(data), random.IntN(len(data))
			damaged[at] ^= 1 << random.IntN(8)
			got, err := values(t.Context(), fileOf(damaged), c, "filtered")
			if errors.Is(err, store.ErrNotFound) || err == nil && !reflect.DeepEqual(got, want) {
				t.Errorf("with byte %d of %s damaged, the array is gone or differs: %v", at, name, err)
			}
			if err != nil {
				failures++
			}
		}
		if failures == 0 {
			t.Errorf("no damage to %s was noticed", name)
		}
	}
}

func TestDamagedOldChunkIndexIsNoFill(t *testing.T) {
	data := caseBytes(t, "hdf5-earliest-btree1")
	const headerSize, entrySize = 24, 40
	root := bytes.Index(data, []byte("TREE\x01\x01"))
	leaf := bytes.Index(data, []byte("TREE\x01\x00"))
	for damage, edit := range map[string]func([]byte){
		"a cycle":             func(d []byte) { copy(d[root+headerSize+entrySize-8:], []byte{byte(root), byte(root >> 8), 0, 0}) },
		"a zeroed node":       func(d []byte) { clear(d[leaf:][:500]) },
		"an emptied node":     func(d []byte) { clear(d[leaf+6:][:2]) },
		"a key out of order":  func(d []byte) { copy(d[leaf+headerSize+8:][:16], d[leaf+headerSize+5*entrySize+8:]) },
		"a key out of bounds": func(d []byte) { d[root+headerSize+8+3] = 1 },
	} {
		damaged := bytes.Clone(data)
		edit(damaged)
		if _, err := values(t.Context(), fileOf(damaged), newCache(), "deep"); err == nil || !strings.Contains(err.Error(), "damaged") {
			t.Errorf("%s gives %v", damage, err)
		}
		if _, err := values(t.Context(), fileOf(damaged), newCache(), "filtered"); err != nil {
			t.Errorf("%s costs another array: %v", damage, err)
		}
	}
}

func TestDamagedCoordinateKeepsItsDimension(t *testing.T) {
	data := caseBytes(t, "netcdf-4-filters")
	root := bytes.Index(data, []byte("OHDR"))
	data[root+1+bytes.Index(data[root+1:], []byte("OHDR"))+30] ^= 1 // of the next object
	_, err := values(t.Context(), fileOf(data), newCache(), "time")
	testenv.WantFailure(t, err, "wrong checksum", "/time")
	if arrayIn(t, fileOf(data), "time") == nil {
		t.Error("the damaged array is not listed, so its group would fail as a whole")
	}
	if got := arrayIn(t, fileOf(data), "deflate").Metadata.DimensionNames; !slices.Equal(got, []string{"time", "y", "x"}) {
		t.Errorf("the dimensions are %q", got)
	}
}

// A watchedFile counts its reads, and can fail one of them.
type watchedFile struct {
	store.File
	reads, bytes atomic.Int64
	failing      int64
}

var errNetwork = errors.New("the network failed")

func (f *watchedFile) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	f.bytes.Add(int64(len(p)))
	if f.reads.Add(1) == f.failing {
		return 0, errNetwork
	}
	return f.File.ReadAt(ctx, p, off)
}

// manyVariables returns a file of our own writer, in which variable i holds the byte i.
func manyVariables(count, length int) []byte {
	root := &writer.Group{}
	for i := range count {
		attributes := []writer.Attribute{{Name: "history", Value: writer.Text(strings.Repeat("x", 500))}}
		dataset := &writer.Dataset{Type: writer.Uint(1), Shape: []int64{int64(length)}, Chunk: []int64{int64(length / 2)}, Attributes: attributes}
		root.Links = append(root.Links, writer.Link{Name: fmt.Sprint("v", i), Object: dataset})
	}
	header := writer.NewHeader(root)
	var data []byte
	for i, link := range root.Links {
		link.Object.(*writer.Dataset).Address = header.Size() + int64(len(data))
		data = append(data, bytes.Repeat([]byte{byte(i)}, length)...)
	}
	return append(header.Encode(header.Size()+int64(len(data))), data...)
}

func TestOpeningReadsOnlyMetadata(t *testing.T) {
	file := &watchedFile{File: fileOf(manyVariables(200, 20_000))}
	testenv.Must(hdf5.Read(t.Context(), file, newCache()))
	if file.reads.Load() > 3 || file.bytes.Load() > 200<<10 {
		t.Errorf("opening took %d reads of %d bytes", file.reads.Load(), file.bytes.Load())
	}
}

func TestFailedReadsAreNotTakenForDamage(t *testing.T) {
	stored := fileOf(manyVariables(200, 1000))
	for failing := range int64(4) {
		file, c := &watchedFile{File: stored, failing: failing + 1}, newCache()
		got, err := values(t.Context(), file, c, "v150")
		if !errors.Is(err, errNetwork) {
			t.Errorf("with read %d failing, got %d bytes and %v", file.failing, len(got.Bytes), err)
		}
		if got := testenv.Must(values(t.Context(), file, c, "v150")); !bytes.Equal(got.Bytes, bytes.Repeat([]byte{150}, 1000)) {
			t.Errorf("after read %d failed, the values differ", file.failing)
		}
	}
}

// visit reads some members of a group, and the first chunks of its small arrays.
func visit(ctx context.Context, t *testing.T, node *hierarchy.Node, left *int) {
	if node.Array != nil {
		readFirstChunks(ctx, t, node.Array)
		return
	}
	for name := range node.Names(ctx) {
		*left--
		if *left < 0 {
			return
		}
		member, err := node.Member(ctx, name)
		checkFailure(t, err)
		if err == nil {
			visit(ctx, t, member, left)
		}
	}
}

func readFirstChunks(ctx context.Context, t *testing.T, array *virtual.Array) {
	m := array.Metadata
	if grid.Product(m.Chunks...) > 1<<16 || m.Type.Size > 256 {
		return
	}
	left := 16
	if array.ListStored != nil && grid.Product(m.Grid().Counts()...) < 1<<16 {
		for _, err := range allStored(ctx, array, nil) {
			checkFailure(t, err)
		}
	}
	for index := range m.Grid().Indices().Points() {
		left--
		if left < 0 {
			return
		}
		chunk, err := array.Stored(ctx, index)
		if err == nil {
			_, err = store.ReadRange(ctx, chunk, store.Range{Length: 1})
		}
		checkFailure(t, err)
	}
}

// checkFailure finds the panics that the cache has turned into errors.
func checkFailure(t *testing.T, err error) {
	if err != nil && strings.Contains(err.Error(), "goroutine ") {
		t.Fatal(err)
	}
}

func FuzzRead(f *testing.F) {
	for _, name := range []string{"hdf5-earliest-btree1", "hdf5-earliest-layouts", "hdf5-v110-extensible-array", "netcdf-4-groups-strings", "netcdf-cdo-zip"} {
		f.Add(caseBytes(f, name))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		root, err := hdf5.Read(t.Context(), fileOf(data), newCache())
		checkFailure(t, err)
		if err == nil {
			left := 100
			visit(t.Context(), t, root, &left)
		}
	})
}
