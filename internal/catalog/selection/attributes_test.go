package selection_test

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A described is a node with its attributes before and after slicing. One with no shape is a group.
type described struct{ shape, dimensions, before, after string }

func storeOf(nodes map[string]described) *zarrtest.Store {
	files := map[string][]byte{}
	for path, node := range nodes {
		document := `{"zarr_format":3,"node_type":"group"`
		if node.shape != "" {
			document = fmt.Sprintf(`{"zarr_format":3,"node_type":"array","shape":%s,"dimension_names":%s,"data_type":"uint8","fill_value":0,
				"chunk_grid":{"name":"regular","configuration":{"chunk_shape":%[1]s}},"chunk_key_encoding":{"name":"default"},"codecs":[{"name":"bytes"}]`,
				node.shape, node.dimensions)
		}
		files[store.Join(path, meta.V3Key)] = []byte(document + `,"attributes":` + node.before + "}")
	}
	return zarrtest.NewStore(files)
}

func resolveSlices(t *testing.T, root store.Dir, slices string) *selection.Selection {
	t.Helper()
	request, err := selection.Parse(selection.Flags{Slices: []string{slices}})
	testenv.Check(t, err)
	chosen, err := request.Resolve(t.Context(), sourceOf(t, root))
	testenv.Check(t, err)
	return chosen
}

func TestAttributesMoveWithTheSlice(t *testing.T) {
	const (
		grid  = `"spatial:transform":[10,0,100,0,-20,900],"spatial:shape":[10,20],"spatial:bbox":[100,700,300,900]`
		moved = `"spatial:transform":[10.0,0.0,150.0,0.0,-20.0,860.0],"spatial:shape":[4,3],"spatial:bbox":[150.0,780.0,180.0,860.0]`
		axes  = `"axes":[{"name":"c","type":"channel"},{"name":"y"},{"name":"x"}]`
		steps = `{"type":"scale","scale":[1.0,2.0,0.5]},{"type":"translation","translation":[1.0,4.0,2.5]}`
	)
	plane := described{"[10,20]", `["y","x"]`, `{}`, ""}
	for name, nodes := range map[string]map[string]described{
		"own transform": {
			"":      {"", "", `{}`, ""},
			"a":     {"[10,20,3]", `["y","x","c"]`, `{` + grid + `}`, `{` + moved + `}`},
			"bands": {"[3,10,20]", `["c","v","u"]`, `{` + grid + `}`, ""},
		},
		"array at the root": {"": {"[3,10,20]", `["c","y","x"]`, `{` + grid + `}`, `{` + moved + `}`}},
		"grid mapping": {
			"":      {"", "", `{}`, ""},
			"a":     {"[5,5]", `["lat","lon"]`, `{}`, ""},
			"crs":   {"[]", "[]", `{"GeoTransform":"100 10 0 900 0 -20"}`, `{"GeoTransform":"150 10 0 860 0 -20"}`},
			"sub":   {"", "", `{}`, ""},
			"sub/b": {"[20,10]", `["x","y"]`, `{"grid_mapping":"crs"}`, ""},
			"x":     {"[20]", `["x"]`, `{"actual_range":[0,19],"units":"m"}`, `{"units":"m"}`},
			"lat":   {"[5]", `["lat"]`, `{"actual_range":[0,4]}`, ""},
		},
		"group": {"": {"", "", `{` + grid + `}`, `{` + moved + `}`}, "a_bounds": {"[20,2]", `["x","nv"]`, `{}`, ""}, "b": plane},
		"nodes": {"": {"[10,20]", `["y","x"]`, `{"spatial:registration":"node","spatial:transform":[1,0,0,0,1,0],"spatial:bbox":[0,0,19,9]}`,
			`{"spatial:registration":"node","spatial:transform":[1.0,0.0,5.0,0.0,1.0,2.0],"spatial:bbox":[5.0,2.0,7.0,5.0]}`}},
		"GeoZarr pyramid": {
			"": {"", "", `{` + grid + `,"multiscales":{"layout":[{"asset":"0"},{"asset":"1","spatial:transform":[20,0,100,0,-40,900],"spatial:shape":[5,10]}]}}`,
				`{` + moved + `,"multiscales":{"layout":[{"asset":"0"},{"asset":"1","spatial:transform":[20.0,0.0,140.0,0.0,-40.0,860.0],"spatial:shape":[2,2]}]}}`},
			"0/a": plane, "1/a": {"[5,10]", `["y","x"]`, `{}`, ""},
		},
		"OME 0.4": {
			"": {"", "", `{"multiscales":[{` + axes + `,"datasets":[{"path":"0","coordinateTransformations":[{"type":"scale","scale":[1,2,0.5]}]}]}],
				"omero":{"channels":[{"label":"a"},{"label":"b"},{"label":"c"}]}}`,
				`{"multiscales":[{` + axes + `,"datasets":[{"path":"0","coordinateTransformations":[` + steps + `]}]}],"omero":{"channels":[{"label":"b"}]}}`},
			"0": {"[3,10,20]", `["c","y","x"]`, `{}`, ""},
		},
		"OME 0.6": {
			"": {"", "", `{"ome":{"multiscales":[{"coordinateSystems":[{"name":"p",` + axes + `}],"datasets":[{"path":"0",
				"coordinateTransformations":[{"type":"scale","scale":[1,2,0.5],"input":{"path":"0"},"output":{"name":"p"}}]}]}]}}`,
				`{"ome":{"multiscales":[{"coordinateSystems":[{"name":"p",` + axes + `}],"datasets":[{"path":"0",
				"coordinateTransformations":[{"type":"sequence","input":{"path":"0"},"output":{"name":"p"},"transformations":[` + steps + `]}]}]}]}}`},
			"0": {"[3,10,20]", `["c","y","x"]`, `{}`, ""},
		},
		"malformed": {"": {"", "", `{"multiscales":[{}],"GeoTransform":"soon"}`, ""}, "a": plane},
	} {
		t.Run(name, func(t *testing.T) {
			// The flags must name dimensions that exist, whatever the case has.
			named := maps.Clone(nodes)
			if nodes[""].shape == "" {
				named["all"] = described{"[3,10,20]", `["c","y","x"]`, `{}`, ""}
			} else {
				named[""] = described{"[3,10,20]", `["c","y","x"]`, `{}`, ""}
			}
			chosen := resolveSlices(t, storeOf(named), "c=1:2,y=2:6,x=5:8")
			tree := catalog.TreeOf(storeOf(nodes))
			for path, want := range nodes {
				node, err := tree.Node(t.Context(), path)
				testenv.Check(t, err)
				got, err := chosen.Attributes(t.Context(), tree, path, node)
				testenv.Check(t, err)
				if want.after == "" {
					want.after = want.before
				}
				for text, object := range map[string]meta.Object{want.before: node.Attributes(), want.after: got} {
					if parsed, err := meta.ParseObject([]byte(text)); err != nil || !object.Equal(parsed) {
						t.Errorf("%q: got %s, want %s", path, meta.Marshal(object), text)
					}
				}
			}
		})
	}
}

func TestAttributesReadOnlyWhatTheyNeedAndReportFailures(t *testing.T) {
	root := storeOf(map[string]described{
		"a":   {"[10,20]", `["y","x"]`, `{"grid_mapping":"crs"}`, ""},
		"crs": {"[]", "[]", `{"GeoTransform":"100 10 0 900 0 -20"}`, ""},
	})
	chosen, tree, broken := resolveSlices(t, root, "x=5:"), catalog.TreeOf(root), errors.New("broken")
	for path, want := range map[string]error{"a": nil, "crs": broken} {
		root.Before = nil
		node, err := tree.Node(t.Context(), path)
		testenv.Check(t, err)
		root.Before = func(string) error { return broken }
		if _, err := chosen.Attributes(t.Context(), tree, path, node); !errors.Is(err, want) {
			t.Errorf("%s: %v, want %v", path, err, want)
		}
	}
}

func TestSlicesNameTheAxesOfAnImage(t *testing.T) {
	image := func(axes string) described {
		return described{before: `{"multiscales":[{"axes":` + axes + `,"datasets":[{"path":"0"}]}]}`}
	}
	root := storeOf(map[string]described{
		"a": image(`["c","y","x"]`), "a/0": {"[3,10,20]", "null", "{}", ""},
		"b": image(`["y","x"]`), "b/0": {"[10,20]", "null", "{}", ""},
		"c": image(`["z","y","x"]`), "c/0": {"[3,10,20]", "null", "{}", ""},
	})
	chosen := resolveSlices(t, root, "y=2:6")
	for want, shape := range map[string][]int64{"[3 4 20]": {3, 10, 20}, "[4 20]": {10, 20}, "[10]": {10}} {
		window, err := chosen.Window(t.Context(), "other", &meta.Array{Shape: shape})
		testenv.Check(t, err)
		if got := fmt.Sprint(window.Shape()); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	for slices, want := range map[string]string{"z=:1": "differ in their axes", "y=:1,1=:2": "both cut", "t=:1": "c, x, y, z"} {
		request, err := selection.Parse(selection.Flags{Slices: []string{slices}})
		testenv.Check(t, err)
		if _, err := request.Resolve(t.Context(), sourceOf(t, root)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", slices, err, want)
		}
	}
}
