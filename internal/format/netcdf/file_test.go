package netcdf

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/internal/format/hdf5"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A source is the documents of a store without chunks, by key.
type source map[string][]byte

// array adds a v3 array. Its dimensions are given as in "time=2 lat=3".
func (s source) array(path, dtype, fill, dimensions, attributes string) source {
	names, shape := []string{}, []string{}
	for dimension := range strings.FieldsSeq(dimensions) {
		name, length, _ := strings.Cut(dimension, "=")
		names, shape = append(names, name), append(shape, length)
	}
	s[path+"/zarr.json"] = fmt.Appendf(nil, `{"zarr_format":3,"node_type":"array","shape":[%s],"data_type":%q,"fill_value":%s,
		"chunk_grid":{"name":"regular","configuration":{"chunk_shape":%s}},"chunk_key_encoding":{"name":"default"},
		"codecs":[{"name":"bytes","configuration":{"endian":"little"}}],"dimension_names":%s,"attributes":{%s}}`,
		strings.Join(shape, ","), dtype, fill, meta.Marshal(slices.Repeat([]int{4}, len(shape))), meta.Marshal(names), attributes)
	return s
}

// floats is array for the cases in which the type does not matter.
func (s source) floats(path, dimensions, attributes string) source {
	return s.array(path, "float32", "0", dimensions, attributes)
}

// plan returns the file of the group at path, under the patterns of --array.
func (s source) plan(t *testing.T, path string, patterns ...string) *file {
	t.Helper()
	f, err := planHDF5(t.Context(), groupOf(t, zarrtest.NewStore(s), path, patterns...))
	testenv.Check(t, err)
	return f
}

func groupOf(t *testing.T, root store.Dir, path string, patterns ...string) filemap.Group {
	t.Helper()
	chosen, err := selection.Resolve(t.Context(), selection.Source{Root: root}, selection.Flags{Arrays: patterns})
	testenv.Check(t, err)
	tree := &testTree{Tree: catalog.TreeOf(root), root: root, chosen: chosen, cache: cache.New(cache.Options{Size: 4 << 20})}
	return testGroup{tree, path}
}

// A testTree and its testGroups stand in for the view.
type testTree struct {
	catalog.Tree
	root   store.Dir
	chosen *selection.Selection
	cache  *cache.Cache
}

func (t *testTree) File(context.Context, string) (store.File, error) { return nil, nil }

func (t *testTree) Open(ctx context.Context, path string) (*engine.Array, error) {
	node, err := t.Node(ctx, path)
	if node.Array == nil {
		return nil, err
	}
	return engine.Open(store.Sub(t.root, path), node.Array, engine.Options{Cache: t.cache, TTL: time.Hour})
}

func (t *testTree) Sliced(_ context.Context, _ string, node meta.Node) (meta.Object, error) {
	return node.Attributes(), nil
}

type testGroup struct {
	tree *testTree
	path string
}

func (g testGroup) Path() string            { return g.path }
func (g testGroup) Tree() filemap.Tree      { return g.tree }
func (g testGroup) Attributes() meta.Object { return meta.Object{} }

func (g testGroup) Parent() filemap.Group {
	if g.path == "" {
		return nil
	}
	return testGroup{g.tree, catalog.Parent(g.path)}
}

func (g testGroup) Member(ctx context.Context, key string) (filemap.Member, error) {
	at, name := store.Join(g.path, key), path.Base(key)
	if _, err := store.ResolveDir(ctx, g.tree.root, at); err != nil {
		return filemap.Member{}, err
	}
	array, err := g.tree.Open(ctx, at)
	if array == nil {
		return filemap.Member{Name: name, Group: testGroup{g.tree, at}}, err
	}
	return filemap.Member{Name: name, Array: &filemap.Array{
		Array: array, Name: name, Path: at, Parent: testGroup{g.tree, catalog.Parent(at)},
		Selected: g.tree.chosen.Includes(at), Rank: g.tree.chosen.Rank(at), Chunks: array.ChunkShape(),
	}}, nil
}

func (g testGroup) Members(ctx context.Context) ([]filemap.Member, error) {
	names, err := g.tree.Children(ctx, g.path)
	members := make([]filemap.Member, len(names))
	for i := 0; i < len(names) && err == nil; i++ {
		members[i], err = g.Member(ctx, names[i])
	}
	return members, err
}

// paths returns those of the file's arrays, in the file's order.
func (f *file) paths() string {
	var paths []string
	for _, v := range f.variables() {
		paths = append(paths, v.source.Path)
	}
	return strings.Join(paths, " ")
}

// wantAttribute checks an attribute of the variable at path, which has one value or none.
func wantAttribute(t *testing.T, f *file, path, name string, want ...hdf5.Value) {
	t.Helper()
	got := slices.DeleteFunc(f.datasetAttributes(f.variablesByPath()[path]), func(a hdf5.Attribute) bool { return a.Name != name })
	var wanted []hdf5.Attribute
	for _, value := range want {
		wanted = append(wanted, hdf5.Attribute{Name: name, Value: value})
	}
	encode := func(attributes []hdf5.Attribute) []byte {
		header := hdf5.NewHeader(&hdf5.Group{Attributes: attributes})
		return header.Encode(header.Size())
	}
	if !bytes.Equal(encode(got), encode(wanted)) {
		t.Errorf("%s with the attributes %s: %s is not as wanted", path, f.variablesByPath()[path].attributes.JSON(), name)
	}
}

func list(t hdf5.Type, values any) hdf5.Value {
	return hdf5.List(t, testenv.Must(binary.Append(nil, binary.LittleEndian, values)))
}

const days = `"units":"days since 2020-01-01"`

func TestGroupHasTheCoordinatesThatItInherits(t *testing.T) {
	s := source{}.floats("time", "time=2", days).floats("lat", "lat=3", `"bounds":"lat_bounds"`).floats("lat_bounds", "lat=3 side=2", "").
		floats("crs", "", "").floats("unrelated", "lat=3", "").floats("grid/area", "lat=3", "").
		floats("a/t", "time=2 lat=3", `"grid_mapping":"crs"`).
		floats("own/lat", "lat=3", "").floats("own/t", "time=2 lat=3", "").floats("own/deep/t", "lat=3", "").
		floats("longer/t", "lat=4", "").
		floats("far/t", "side=2", `"cell_measures":"area: ../grid/area"`).
		floats("clash/t", "time=2", "").floats("clash/time/u", "", "")
	for group, want := range map[string]string{
		"a":        "a/t crs time lat lat_bounds",
		"own":      "own/lat own/t time own/deep/t",
		"own/deep": "own/deep/t own/lat",
		"longer":   "longer/t",
		"far":      "far/t grid/area lat lat_bounds",
		"clash":    "clash/t clash/time/u",
	} {
		if got := s.plan(t, group).paths(); got != want {
			t.Errorf("%s has %q, want %q", group, got, want)
		}
	}
	f := s.plan(t, "a", "a/t")
	if d := f.variablesByPath()["a/t"].dimensions[0]; d.coordinate == nil || !d.scale.Unlimited {
		t.Errorf("the inherited time is no unlimited coordinate: %+v", d)
	}
	wantAttribute(t, s.plan(t, "far"), "far/t", "cell_measures", hdf5.Text("area: area"))
}

func TestOrderOfVariables(t *testing.T) {
	s := source{}.floats("area", "x=2", "").floats("pr", "x=2", `"ancillary_variables":"area"`).floats("tas", "x=2", "").floats("uas", "x=2", "")
	for patterns, want := range map[string]string{
		"":         "area pr tas uas",
		"tas pr":   "tas pr area",
		"uas *":    "uas area pr tas",
		"{uas,pr}": "uas pr area",
	} {
		if got := s.plan(t, "", strings.Fields(patterns)...).paths(); got != want {
			t.Errorf("--array %q gives %q, want %q", patterns, got, want)
		}
	}
	for _, documents := range [][2]string{
		{`{"zarr_format":2,"_NCZARR_GROUP":{"vars":["uas","tas","pr"]}}`, `{}`},
		{`{"zarr_format":2}`, `{"_nczarr_group":{"arrays":["uas","tas","pr"]}}`},
	} {
		s[".zgroup"], s[".zattrs"] = []byte(documents[0]), []byte(documents[1])
		if got, asked := s.plan(t, "").paths(), s.plan(t, "", "tas", "uas").paths(); got != "uas tas pr area" || asked != "tas uas" {
			t.Errorf("%s gives %q, and with --array %q", documents, got, asked)
		}
	}
}

func TestTimeIsUnlimitedOnlyAsNetCDF3Allows(t *testing.T) {
	for dimensions, want := range map[string]bool{
		"time=2 station=3": true, "station=3": true, "station=3 time=2": false, "time=2 time=2": false, "none=0": false,
	} {
		f := source{}.floats("time", "time=2", days).floats("first", "time=2", "").floats("v", dimensions, "").plan(t, "")
		if got := f.variablesByPath()["time"].dataset.Unlimited; got != want {
			t.Errorf("beside v(%s), unlimited is %t", dimensions, got)
		}
	}
}

func TestFillValue(t *testing.T) {
	nan := []hdf5.Value{list(hdf5.Float(4), math.Float32frombits(0x7fc00000))}
	five := []hdf5.Value{list(hdf5.Float(4), float32(5))}
	for _, c := range []struct {
		dtype, fill, attributes string
		want                    []hdf5.Value
	}{
		{"float32", `"NaN"`, ``, nan},
		{"float16", `"NaN"`, ``, nan},
		{"float32", `0`, ``, nil},
		{"float32", `0`, `"missing_value":5`, nil},
		{"float32", `"NaN"`, `"_FillValue":5`, five},
		{"float32", `"NaN"`, `"_FillValue":"NaN","missing_value":5`, five},
		{"int16", `7`, ``, nil},
		{"int16", `0`, `"_FillValue":65535,"_Unsigned":"true"`, []hdf5.Value{list(hdf5.Int(2), int16(-1))}},
	} {
		wantAttribute(t, source{}.array("v", c.dtype, c.fill, "x=2", c.attributes).plan(t, ""), "v", "_FillValue", c.want...)
	}
}

func TestBlackIsNotMissing(t *testing.T) {
	zarray := []byte(`{"zarr_format":2,"shape":[2,2],"chunks":[2,2],"dtype":"|u1","fill_value":0}`)
	f := source{
		".zgroup": []byte(`{"zarr_format":2}`), ".zattrs": []byte(`{"multiscales":[{"axes":["y","x"],"datasets":[{"path":"0"}]}]}`),
		"0/.zarray": zarray, "other/.zarray": zarray,
	}.plan(t, "")
	wantAttribute(t, f, "0", "_FillValue")
	wantAttribute(t, f, "other", "_FillValue", list(hdf5.Uint(1), uint8(0)))
}

func TestTypesOfAttributes(t *testing.T) {
	for attribute, want := range map[string]hdf5.Value{
		`"a":-2147483648`:          list(hdf5.Int(4), int32(math.MinInt32)),
		`"a":[1,2147483648]`:       list(hdf5.Int(8), []int64{1, 1 << 31}),
		`"a":18446744073709551615`: list(hdf5.Uint(8), uint64(math.MaxUint64)),
		`"a":[1,2.5]`:              list(hdf5.Float(8), []float64{1, 2.5}),
		`"a":true`:                 list(hdf5.Int(1), int8(1)),
		`"a":["one"]`:              hdf5.Text("one"),
		`"a":["one","two"]`:        hdf5.Strings([]string{"one", "two"}),
		`"a":{"b":1}`:              hdf5.Text(`{"b":1}`),
		`"valid_range":[0,9]`:      list(hdf5.Int(2), []int16{0, 9}),
		`"scale_factor":1000`:      list(hdf5.Float(8), 1000.0),
		`"_Unsigned":true`:         hdf5.Text("true"),
	} {
		name := strings.Split(attribute, `"`)[1]
		wantAttribute(t, source{}.array("v", "int16", "0", "x=2", attribute).plan(t, ""), "v", name, want)
	}
}

func TestAttributesBeyondTheLimitsAreExplained(t *testing.T) {
	long := "[" + strings.Repeat("1,", maxListItems) + "1]"
	huge := `"` + strings.Repeat("x", maxAttributeBytes) + `"`
	f := source{}.floats("v", "x=2", `"long":`+long+`,"huge":`+huge+`,"short":[1,2]`).plan(t, "")
	wantAttribute(t, f, "v", "long", hdf5.Text(long))
	wantAttribute(t, f, "v", "huge")
	wantAttribute(t, f, "v", "short", list(hdf5.Int(4), []int32{1, 2}))
	for _, want := range []string{`"long" is shown as text`, `"huge" is left out`} {
		if notes := strings.Join(f.notes, "\n"); !strings.Contains(notes, want) {
			t.Errorf("no %q in:\n%s", want, notes)
		}
	}
}
