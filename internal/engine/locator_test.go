package engine_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// references is a locator with a location for each chunk of one dimension.
type references []engine.Location

func (r references) Locate(_ context.Context, indices [][]int64) (locations []engine.Location) {
	for _, index := range indices {
		locations = append(locations, r[index[0]])
	}
	return locations
}

func (r references) Version(_ context.Context, index []int64) (string, error) {
	return r[index[0]].Version, nil
}

func (references) Contents(_ context.Context, cell []int64) ([][]int64, error) {
	return [][]int64{cell}, nil
}

func (references) Object(index []int64) int64 { return index[0] }
func (references) Forget([]int64)             {}
func (references) Name(index []int64) string  { return fmt.Sprint("reference ", index[0]) }

func TestAnyLocatorGetsItsRangesMerged(t *testing.T) {
	files := zarrtest.NewStore(map[string][]byte{"a": []byte("..CDAB.EF"), "b": []byte("GH"), "whole": []byte("IJ")})
	rangeOf := func(key string, offset, length int64) engine.Location {
		file := testenv.Must(store.Stat(t.Context(), files, key))
		return engine.Location{Extent: shards.Extent{File: file, Offset: offset, Length: length}}
	}
	locator := references{
		rangeOf("a", 4, 2), rangeOf("b", 0, 2), rangeOf("a", 2, 2), {}, rangeOf("a", 7, 2), {Dir: files, Key: "whole"}, {Dir: files, Key: "absent"},
		rangeOf("a", 8, 2), rangeOf("a", 0, 3), {Err: fmt.Errorf("reference 9: %w", store.ErrNotFound)},
	}
	metadata := parse(t, zarrtest.Array{Shape: []int64{20}, Chunks: []int64{2}, Size: 1})
	spec := codec.Spec{Format: 3, Codecs: metadata.Codecs, Type: metadata.Type, Shape: metadata.Chunks, Fill: metadata.Fill}
	array := testenv.Must(engine.OpenLocated(metadata, spec, locator, engine.Options{Cache: cache.New(cache.Options{}), TTL: ttl}))

	files.Requests.Store(0)
	got, fill := make([]byte, 14), slices.Repeat(metadata.Fill, 2)
	testenv.Check(t, array.Read(t.Context(), got, box(0, 14)))
	if want := fmt.Sprintf("ABGHCD%sEFIJ%s", fill, fill); string(got) != want || files.Requests.Load() != 4 {
		t.Errorf("got %q in %d requests, want %q in one for each file", got, files.Requests.Load(), want)
	}

	// These lie beyond their file, are too long, and have lost their target.
	for i := int64(7); i < 10; i++ {
		err := array.Read(t.Context(), got[:2], grid.Cell([]int64{i}, metadata.Chunks))
		if err == nil || errors.Is(err, store.ErrNotFound) || !strings.Contains(err.Error(), fmt.Sprint("reference ", i)) {
			t.Errorf("chunk %d: %v", i, err)
		}
	}
}

// shortChunks decodes chunks that may be cut short, and pads them with their index.
type shortChunks struct{}

func (shortChunks) MaxEncodedSize() int64 { return 2 }

func (shortChunks) Decode(dst []byte, index []int64, encoded []byte, _ store.File) error {
	copy(dst, fmt.Sprint(string(encoded), index[0]))
	return nil
}

// shownAs is the metadata file of an array that only shows another.
type shownAs struct {
	store.File
	values *engine.Array
}

func (s shownAs) CurrentValues(context.Context) (*engine.Array, string, error) {
	return s.values, "id", nil
}
func (shownAs) Arrangement() string   { return "" }
func (shownAs) MadeFrom() *meta.Array { return nil }

func TestDecodedChunksAreMergedAlsoBehindAComputedArray(t *testing.T) {
	files := zarrtest.NewStore(map[string][]byte{"a": []byte("ABCDE")})
	file := testenv.Must(store.Stat(t.Context(), files, "a"))
	rangeOf := func(offset, length int64) engine.Location {
		return engine.Location{Extent: shards.Extent{File: file, Offset: offset, Length: length}, Version: "1"}
	}
	locator := references{rangeOf(0, 2), rangeOf(2, 1), {}, rangeOf(3, 2), rangeOf(0, 3)}
	metadata := parse(t, zarrtest.Array{Shape: []int64{10}, Chunks: []int64{2}, Size: 1})
	options := engine.Options{Cache: cache.New(cache.Options{})}
	stored := testenv.Must(engine.OpenDecoded(metadata, shortChunks{}, locator, options))
	node := &catalog.Node{Node: meta.Node{Array: metadata}, File: shownAs{file, stored}}
	array := testenv.Must(engine.OpenNode(files, node, options))

	read := func(want string, requests int64) {
		t.Helper()
		files.Requests.Store(0)
		got := make([]byte, 8)
		testenv.Check(t, array.Read(t.Context(), got, box(0, 8)))
		if want := fmt.Sprintf(want, slices.Repeat(metadata.Fill, 2)); string(got) != want || files.Requests.Load() != requests {
			t.Errorf("got %q in %d requests, want %q in %d", got, files.Requests.Load(), want, requests)
		}
	}
	read("ABC1%sDE", 1)
	read("ABC1%sDE", 0)
	locator[1] = rangeOf(3, 2)
	locator[1].Version = "2"
	read("ABDE%sDE", 1)
	testenv.WantFailure(t, array.Read(t.Context(), make([]byte, 2), box(8, 10)), "reference 4", "at most 2")
}
