package meta_test

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const listedArray = `{"zarr_format":3,"node_type":"array","shape":[8],"data_type":"uint8","fill_value":0,"codecs":[{"name":"bytes"}],` +
	`"chunk_grid":{"name":"regular","configuration":{"chunk_shape":[4]}},"chunk_key_encoding":{"name":"default"}}`

func groupListing(entries string) string {
	return `{"zarr_format":3,"node_type":"group","consolidated_metadata":{"kind":"inline","metadata":{` + entries + `}},"attributes":{"x":NaN}}`
}

func TestEditingReachesNestedListsAndKeepsTheRest(t *testing.T) {
	listing := func(array string) string {
		return groupListing(`"bad":{"shape":1},"a":` + listedArray + `,"g":` + groupListing(`"b":`+array))
	}
	document := testenv.Must(meta.ParseObject([]byte(listing(listedArray))))
	var seen []string
	edited, changed, err := meta.EditConsolidated(document, func(at string, array *meta.Array) (meta.Object, error) {
		seen = append(seen, at)
		if at == "a" {
			return meta.Object{}, nil
		}
		return array.DocumentWith([]int64{2}, array.Codecs), nil
	})
	want := listing(strings.Replace(listedArray, "[4]", "[2]", 1))
	if got := string(meta.Marshal(edited)); err != nil || !changed || got != want || !slices.Equal(seen, []string{"a", "g/b"}) {
		t.Errorf("after editing %q: %t, %v\n got %s\nwant %s", seen, changed, err, got, want)
	}
	if got := string(meta.Marshal(document)); got != listing(listedArray) {
		t.Errorf("the original became %s", got)
	}
}

func TestAddingKeepsListedGroupsAndSiblingsTogether(t *testing.T) {
	document := testenv.Must(meta.ParseObject([]byte(groupListing(
		`"g":{"zarr_format":3,"node_type":"group","attributes":{"kept":1}},"g/a":` + listedArray))))
	array, group := testenv.Must(meta.ParseV3([]byte(listedArray))), meta.Node{Group: &meta.Group{Format: 3}}
	added, changed, err := meta.AddConsolidated(document, 3, map[string]meta.Node{"g": group, "g/b": array, "h": group})
	if err != nil || !changed {
		t.Fatal(changed, err)
	}
	entries := testenv.Must(testenv.Must(meta.ParseV3(added.JSON())).Group.Consolidated())
	if got := slices.Sorted(maps.Keys(entries)); !slices.Equal(got, []string{"", "g", "g/a", "g/b", "h"}) || !entries["g"].Attributes().Has("kept") {
		t.Errorf("got %s", added.JSON())
	}
	if text := string(added.JSON()); strings.Index(text, `"h"`) > strings.Index(text, `"g/a"`) {
		t.Errorf("the children of the root are apart: %s", text)
	}

	plain, _ := meta.WithoutConsolidated(document)
	if _, changed, err := meta.AddConsolidated(plain, 3, map[string]meta.Node{"b": array}); changed || err != nil {
		t.Errorf("a group without a list: %t, %v", changed, err)
	}
}

func TestHugeAttributesAreNotEncoded(t *testing.T) {
	var attributes meta.Object
	text := meta.Marshal(strings.Repeat("x", 1<<20))
	for i := range meta.MaxAttributesSize >> 20 {
		attributes.Set(strconv.Itoa(i), text)
	}
	_, err := meta.Node{Group: &meta.Group{Format: 3, Attributes: attributes}}.Documents()
	testenv.WantFailure(t, err, "more than the limit of 64")
}
