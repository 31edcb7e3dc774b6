package hierarchy_test

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/internal/virtual/hierarchy"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
	"github.com/zarrfs/zarrfs/store/storetest"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

type members = map[string]func(context.Context) (*hierarchy.Node, error)

// toy is a file of a made-up format. Its first byte is the length of a chunk, and the
// rest are the chunks of the array "a", which has three rows. The second row is absent.
type toy struct {
	files store.Dir
	reads atomic.Int64
	root  store.Dir
	cache *cache.Cache
}

// A countedFile also fails once it is replaced, as a file on a server does.
type countedFile struct {
	store.File
	*toy
}

func (f countedFile) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	f.reads.Add(1)
	if current, err := store.Stat(ctx, f.files, "toy"); err != nil || current.Info().Version != f.Info().Version {
		return 0, store.ErrChanged
	}
	return f.File.ReadAt(ctx, p, off)
}

func rowsOf(width int64) *meta.Array {
	return &meta.Array{
		Format: 3, Shape: []int64{3, width}, Chunks: []int64{1, width}, Keys: grid.Keys{Prefixed: true, Separator: "/"},
		Type: meta.DataType{Kind: meta.Uint, Size: 1}, Fill: []byte{'.'}, Codecs: []meta.Codec{{Name: "bytes"}},
	}
}

func readToy(ctx context.Context, file store.File) (*hierarchy.Node, error) {
	header, err := store.ReadRange(ctx, file, store.Range{Length: 1})
	if err != nil {
		return nil, err
	}
	width := int64(header[0])
	return hierarchy.NewGroup(meta.Object{}, time.Time{}, members{"a": func(context.Context) (*hierarchy.Node, error) {
		array, err := virtual.NewArray(virtual.Spec{
			Metadata:      rowsOf(width),
			StoredVersion: file.Info().Version,
			Stored: func(_ context.Context, index []int64) (store.File, error) {
				if index[0] == 1 {
					return nil, store.ErrNotFound
				}
				return store.Section(file, 1+index[0]/2*width, width), nil
			},
		})
		return &hierarchy.Node{Array: array}, err
	}})
}

func openToy(t *testing.T, ttl time.Duration) *toy {
	f := &toy{files: memory.New(map[string][]byte{"toy": []byte("\x02abcd")}), cache: cache.New(cache.Options{})}
	t.Cleanup(f.cache.Close)
	find := func(ctx context.Context) (store.File, error) {
		file, err := store.Stat(ctx, f.files, "toy")
		return countedFile{file, f}, err
	}
	var err error
	f.root, _, err = hierarchy.OfFile(t.Context(), hierarchy.File{Find: find, Read: readToy, Cache: f.cache, TTL: ttl}, testenv.Must(find(t.Context())))
	testenv.Check(t, err)
	return f
}

func (f *toy) replace(t *testing.T, content string) {
	testenv.Check(t, store.PutBytes(t.Context(), f.files, "toy", store.Condition{}, []byte(content)))
}

func (f *toy) array(t *testing.T) *engine.Array {
	return testenv.Must(engine.OpenPath(t.Context(), f.root, "a", engine.Options{Cache: f.cache}))
}

func values(t *testing.T, array *engine.Array) (string, error) {
	block, err := virtual.Read(t.Context(), array, grid.Box{Start: []int64{0, 0}, Stop: array.Shape()})
	return string(block.Bytes), err
}

func TestTheTreeHasTheStoredChunks(t *testing.T) {
	root := openToy(t, time.Hour).root
	want := map[string][]byte{"a/c/0/0": []byte("ab"), "a/c/2/0": []byte("cd")}
	for _, key := range []string{"zarr.json", "a/zarr.json"} {
		_, text, err := store.ReadFile(t.Context(), root, key, 1<<20)
		testenv.Check(t, err)
		testenv.Must(meta.ParseV3(text))
		want[key] = text
	}
	storetest.Run(t, root, want)
}

func TestNeighboursAreReadTogether(t *testing.T) {
	f := openToy(t, time.Hour)
	f.reads.Store(0)
	if got, err := values(t, f.array(t)); got != "ab..cd" || f.reads.Load() != 1 {
		t.Errorf("got %q and %v in %d reads, want one", got, err, f.reads.Load())
	}
}

func TestAReplacedFileShowsBeforeTheTTLEnds(t *testing.T) {
	f := openToy(t, time.Hour)
	array := f.array(t)
	f.replace(t, "\x02efgh")
	if got, err := values(t, array); got != "ef..gh" {
		t.Errorf("got %q and %v", got, err)
	}
}

func TestOldMetadataNeverDecodesNewChunks(t *testing.T) {
	f := openToy(t, 0)
	array := f.array(t)
	f.replace(t, "\x03abcdef")
	if got, err := values(t, array); !errors.Is(err, store.ErrChanged) {
		t.Errorf("got %q and %v", got, err)
	}
	if got, err := values(t, f.array(t)); got != "abc...def" {
		t.Errorf("opened again, got %q and %v", got, err)
	}
}

func TestADeletedFileIsAFailure(t *testing.T) {
	f := openToy(t, 0)
	array := f.array(t)
	testenv.Check(t, store.Delete(t.Context(), f.files, "toy", store.Condition{}))
	_, err := values(t, array)
	testenv.WantFailure(t, err, "toy")
	_, _, err = store.ReadFile(t.Context(), f.root, "a/c/0/0", 1<<20)
	testenv.WantFailure(t, err, "toy")
}

func TestACheapRootLivesInTheCache(t *testing.T) {
	budget, file := cache.New(cache.Options{Size: 1 << 20}), store.Bytes([]byte("\x02abcd"), time.Time{})
	defer budget.Close()
	reads := 0
	described := hierarchy.File{
		Find: func(context.Context) (store.File, error) { return file, nil },
		Read: func(ctx context.Context, file store.File) (*hierarchy.Node, error) {
			reads++
			return readToy(ctx, file)
		},
		ReadIsCheap: true, Cache: budget, TTL: time.Hour,
	}
	root, _, err := hierarchy.OfFile(t.Context(), described, file)
	testenv.Check(t, err)
	for want := 1; want <= 2; want++ {
		_, chunk, err := store.ReadFile(t.Context(), root, "a/c/2/0", 2)
		if string(chunk) != "cd" || reads != want {
			t.Errorf("got %q and %v after %d reads of the header, want %d", chunk, err, reads, want)
		}
		release := testenv.Must(budget.Reserve(t.Context(), budget.Size()))
		release()
	}
}

func treeOf(t *testing.T, root *hierarchy.Node) (store.Dir, *cache.Cache) {
	c := cache.New(cache.Options{})
	t.Cleanup(c.Close)
	return hierarchy.New(c, &hierarchy.Snapshot{Root: root, Version: "1"}, nil), c
}

func TestASparseArrayIsListedFromItsIndex(t *testing.T) {
	stored := [][]int64{{0, 5}, {0, 7}, {1 << 30, 0}, {1 << 31, 0}}
	for keys, want := range map[grid.Keys][]string{
		{Prefixed: true, Separator: "/"}: {"zarr.json", "c/0/5", "c/0/7", "c/1073741824/0"},
		{Prefixed: true, Separator: "."}: {"zarr.json", "c.0.5", "c.0.7", "c.1073741824.0"},
		{Separator: "/"}:                 {"zarr.json", "0/5", "0/7", "1073741824/0"},
	} {
		metadata := rowsOf(1)
		metadata.Shape, metadata.Keys = []int64{1 << 31, 1 << 30}, keys
		root, _ := treeOf(t, &hierarchy.Node{Array: testenv.Must(virtual.NewArray(virtual.Spec{
			Metadata: metadata,
			Stored:   func(context.Context, []int64) (store.File, error) { return store.Bytes([]byte{1}, time.Time{}), nil },
			ListStored: func(_ context.Context, leading []int64) iter.Seq2[[]int64, error] {
				return func(yield func([]int64, error) bool) {
					for _, index := range stored {
						if slices.Equal(index[:len(leading)], leading) && !yield(index, nil) {
							return
						}
					}
				}
			},
		}))})
		var got []string
		for key, err := range store.Walk(t.Context(), root) {
			testenv.Check(t, err)
			got = append(got, key)
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAnUnsupportedArrayIsNamed(t *testing.T) {
	root, c := treeOf(t, testenv.Must(hierarchy.NewUnsupported(meta.Array{Shape: []int64{4, 0}}, "szip", time.Time{})))
	_, err := engine.OpenPath(t.Context(), root, "", engine.Options{Cache: c})
	testenv.WantFailure(t, err, "szip")
}

func TestAMemberWithoutAZarrNameFailsTheListing(t *testing.T) {
	root, _ := treeOf(t, testenv.Must(hierarchy.NewGroup(meta.Object{}, time.Time{}, members{"..": nil})))
	var last error
	for _, err := range root.List(t.Context()) {
		last = err
	}
	testenv.WantFailure(t, last, `".."`)
}
