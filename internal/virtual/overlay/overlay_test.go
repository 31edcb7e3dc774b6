package overlay_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/internal/virtual/overlay"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func vector(length int64) zarrtest.Array {
	return zarrtest.Array{Shape: []int64{length}, Chunks: []int64{length}, Size: 1, Dimensions: []string{"x"}}
}

// newOverlay returns an overlay on a consolidated group with the array "stored",
// whose dimension x has length 4.
func newOverlay(t *testing.T) *overlay.Overlay {
	files := vector(4).Files("stored")
	files["zarr.json"] = []byte(`{"zarr_format": 3, "node_type": "group", "attributes": {"title": "kept"},
		"consolidated_metadata": {"kind": "inline", "metadata": {"stored": ` + string(vector(4).Metadata()) + `}}}`)
	budget := cache.New(cache.Options{Size: 16 << 20})
	t.Cleanup(budget.Close)
	return overlay.New(zarrtest.NewStore(files), overlay.Options{Cache: budget, TTL: time.Hour})
}

// add adds an array of ones along x.
func add(t *testing.T, o *overlay.Overlay, key string, length int64) error {
	metadata := testenv.Must(meta.ParseV3(vector(length).Metadata())).Array
	ones := engine.Values{Bytes: slices.Repeat([]byte{1}, int(length))}
	values := testenv.Must(virtual.Static(metadata, engine.Options{Cache: o.Cache}, ones))
	array := testenv.Must(virtual.NewArray(virtual.Spec{Metadata: metadata, Values: values, Cache: o.Cache}))
	return o.Add(t.Context(), key, metadata, func(context.Context) (*virtual.Array, error) { return array, nil })
}

func wantConsolidated(t *testing.T, o *overlay.Overlay, want ...string) {
	t.Helper()
	root := testenv.Must(catalog.Read(t.Context(), o.Root()))
	got := slices.Sorted(maps.Keys(testenv.Must(catalog.Consolidated(t.Context(), o.Root(), root))))
	if !slices.Equal(got, want) || !root.Attributes().Has("title") {
		t.Errorf("the root lists %q and has the attributes %s, want %q and a title", got, root.Attributes().JSON(), want)
	}
}

func TestChangesShowInConsolidatedMetadataAtOnce(t *testing.T) {
	o := newOverlay(t)
	testenv.Check(t, add(t, o, "g/a", 2))
	wantConsolidated(t, o, "", "g", "g/a", "stored")
	if _, chunk, err := store.ReadFile(t.Context(), o.Root(), "g/a/c/0", 10); string(chunk) != "\x01\x01" {
		t.Errorf("the chunk is %v, %v", chunk, err)
	}

	testenv.Check(t, o.Rename(t.Context(), "g/a", "h/b"))
	wantConsolidated(t, o, "", "h", "h/b", "stored")

	o.Remove("h/b")
	wantConsolidated(t, o, "", "stored")
	if _, err := store.Resolve(t.Context(), o.Root(), "h"); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("the group of a removed array gave %v", err)
	}
}

func TestClashesAreRefused(t *testing.T) {
	o := newOverlay(t)
	testenv.Check(t, add(t, o, "g/a", 2))
	for key, want := range map[string]string{
		"stored": "already has", "stored/a": "not a group", "g": "already is a group", "g/a": "already is an array",
		"g/a/b": "not a group", "b": `but 4 in the array "stored"`, "g/b": `but 2 in the array "g/a"`,
		"g/zarr.json": "keeps for metadata", "../a": "a path is",
	} {
		length := int64(3)
		if key == "g" {
			length = 4 // so that only its path is at fault
		}
		if err := add(t, o, key, length); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("adding %s gave %v, want %q", key, err, want)
		}
	}
}

func TestAddedArraysAreReadOnly(t *testing.T) {
	o := newOverlay(t)
	testenv.Check(t, add(t, o, "a", 4))
	if err := store.PutBytes(t.Context(), o.Root(), "a/c/0", store.Condition{}, nil); !errors.Is(err, store.ErrReadOnly) {
		t.Errorf("writing to an added array gave %v", err)
	}
	if _, err := store.Stat(t.Context(), o.Root(), "stored/c/0"); err != nil {
		t.Errorf("a stored chunk gave %v", err)
	}
}
