package catalog_test

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/store"
)

var groupDocument = []byte(`{"zarr_format": 3, "node_type": "group"}`)

func arrayDocument(length int64) []byte {
	return zarrtest.Array{Shape: []int64{length}, Chunks: []int64{2}, Size: 1}.Metadata()
}

func newCache(t *testing.T) *cache.Cache {
	c := cache.New(cache.Options{Size: 16 << 20})
	t.Cleanup(c.Close)
	return c
}

func kindOf(entry catalog.Entry) string {
	switch {
	case !entry.Exists():
		return "absent"
	case entry.Array != nil:
		return "array"
	case entry.IsGroup:
		return "group"
	}
	return "invalid"
}

func TestEntries(t *testing.T) {
	nodes := catalog.New(zarrtest.NewStore(map[string][]byte{
		"zarr.json": groupDocument, "plain/a/zarr.json": arrayDocument(4), "plain/a/c/0": {1}, "notes.txt": {1},
		"broken/zarr.json": []byte("{"), "broken/c/0": {1},
		"hiding/zarr.json": []byte("{"), "hiding/c/0": {1}, "hiding/a/zarr.json": arrayDocument(4),
	}), newCache(t), time.Hour)
	for path, want := range map[string]string{
		"": "group", "plain": "group", "plain/a": "array", "plain/a/c": "absent", "notes.txt": "absent", "other/a": "absent",
		"broken": "invalid", "broken/c": "absent", "hiding": "group", "hiding/a": "array", "hiding/c": "absent",
		"plain/../plain": "absent", "plain//a": "absent",
	} {
		if got := kindOf(testenv.Must(nodes.Entry(t.Context(), path))); got != want {
			t.Errorf("%q is %s, want %s", path, got, want)
		}
	}
	if names := testenv.Must(nodes.Tree().Children(t.Context(), "hiding")); !slices.Equal(names, []string{"a"}) {
		t.Errorf("an invalid group has the members %q", names)
	}
}

func TestCatalogsOfOneTreeShareTheirWorkForOneTTL(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, budget := zarrtest.NewStore(map[string][]byte{"g/a/zarr.json": arrayDocument(4)}), newCache(t)
		read := func() *catalog.Node {
			return testenv.Must(catalog.New(source, budget, time.Minute).Entry(t.Context(), "g/a")).Node
		}
		first := read()
		requests := source.Requests.Load()
		if read() != first || source.Requests.Load() != requests {
			t.Error("a second catalog read the metadata again")
		}
		time.Sleep(time.Minute)
		if read() != first || source.Requests.Load() == requests {
			t.Error("after the TTL the node should be checked, and kept")
		}
		source.Write(t, map[string][]byte{"g/a/zarr.json": arrayDocument(6)})
		time.Sleep(time.Minute)
		if length := read().Array.Shape[0]; length != 6 {
			t.Errorf("a TTL after it grew, the array has length %d", length)
		}
	})
}

func TestAWriterSeesItsChangesAtOnce(t *testing.T) {
	source := zarrtest.NewStore(map[string][]byte{"a/zarr.json": arrayDocument(4)})
	nodes := catalog.New(source, newCache(t), time.Hour).ForWriter(func(path string) store.Dir { return store.Sub(source, path) })
	derivations := 0
	expect := func(nodes *catalog.Catalog, wantLength int64, wantDerivations int) {
		t.Helper()
		length := testenv.Must(catalog.Derive(t.Context(), nodes, t, "a", func(node *catalog.Node) (int64, int64, error) {
			derivations++
			return node.Array.Shape[0], 0, nil
		}))
		if length != wantLength || derivations != wantDerivations {
			t.Errorf("length %d after %d derivations, want %d after %d", length, derivations, wantLength, wantDerivations)
		}
	}
	expect(nodes, 4, 1)
	expect(nodes.Current(), 4, 1)
	source.Write(t, map[string][]byte{"a/zarr.json": arrayDocument(6)})
	expect(nodes, 4, 1)
	expect(nodes.Current(), 6, 2)
	expect(nodes, 6, 2)
	source.Write(t, map[string][]byte{"a/zarr.json": arrayDocument(8)})
	nodes.Forget(t, "a")
	expect(nodes, 8, 3)
}

// A cutShort directory lists one member, and then fails.
type cutShort struct {
	store.Dir
	cause error
}

func (d cutShort) List(context.Context) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		if yield(store.Entry{Name: "a", IsDir: true}, nil) {
			yield(store.Entry{}, d.cause)
		}
	}
}

func TestAListingSaysThatItIsIncomplete(t *testing.T) {
	source := zarrtest.NewStore(map[string][]byte{"zarr.json": []byte("{")})
	names, err := catalog.New(cutShort{source, store.ErrUnlistable}, newCache(t), time.Hour).Tree().Children(t.Context(), "")
	if !slices.Equal(names, []string{"a"}) || !errors.Is(err, store.ErrUnlistable) {
		t.Errorf("got %q, %v", names, err)
	}

	// Whether invalid metadata hides a group is not known, so its members are not absent.
	outage := errors.New("the server is down")
	if _, err := catalog.New(cutShort{source, outage}, newCache(t), time.Hour).Entry(t.Context(), "a"); !errors.Is(err, outage) {
		t.Errorf("a listing that failed gave %v", err)
	}
}

// A remembering directory is a store whose metadata goes through RecentDocuments.
type remembering struct {
	store.Dir
	documents *catalog.RecentDocuments
}

func (d remembering) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	return d.documents.Fetch(ctx, key, r)
}

func TestRecentDocumentsAreOnlyForThoseWhoAcceptThem(t *testing.T) {
	source := zarrtest.NewStore(map[string][]byte{"zarr.json": []byte("old")})
	dir := remembering{source, &catalog.RecentDocuments{Root: source, Cache: newCache(t)}}
	accepting := catalog.AcceptRecent(t.Context(), time.Now())
	expect := func(ctx context.Context, want string) {
		t.Helper()
		if _, text, err := catalog.ReadDocument(ctx, dir, "zarr.json"); string(text) != want || err != nil {
			t.Errorf("got %.10q, %v, want %.10q", text, err, want)
		}
	}
	expect(accepting, "old")
	source.Write(t, map[string][]byte{"zarr.json": []byte("new")})
	expect(accepting, "old")
	expect(t.Context(), "new")
	dir.documents.Forget("zarr.json")
	expect(accepting, "new")

	// Only the start of a large document is kept, which must not be joined to a newer end.
	dir.documents.Forget("zarr.json")
	for _, letter := range []string{"a", "b"} {
		large := strings.Repeat(letter, 1<<20+1)
		source.Write(t, map[string][]byte{"zarr.json": []byte(large)})
		_, text, err := catalog.ReadDocument(accepting, dir, "zarr.json")
		if err != nil || len(text) != len(large) || text[0] != text[len(text)-1] {
			t.Errorf("a large document has %d bytes, or two versions: %v", len(text), err)
		}
	}
}

func TestContentsNameWhatAGroupMustHave(t *testing.T) {
	for name, c := range map[string]struct {
		documents map[string]string
		want      []string
	}{
		"plate": {map[string]string{
			".zgroup": `{"zarr_format": 2}`, ".zattrs": `{"plate": {"wells": [{"path": "A/1"}, {"path": "../out"}]}}`,
		}, []string{"A", "A/1"}},
		"only consolidated": {map[string]string{
			".zmetadata": `{"zarr_consolidated_format": 1, "metadata": {"g/h/.zgroup": {"zarr_format": 2}}}`,
		}, []string{"g", "g/h"}},
		"damaged": {map[string]string{"zarr.json": "{"}, nil},
	} {
		documents := map[string][]byte{}
		for key, text := range c.documents {
			documents[key] = []byte(text)
		}
		if got := catalog.ContentsOf(documents).Below; !slices.Equal(got, c.want) {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}
