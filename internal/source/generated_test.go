package source_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/source/layout"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/storetest"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

func npyFile(descr, shape, data string) string {
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': %s, }\n", descr, shape)
	return "\x93NUMPY\x01\x00" + string(binary.LittleEndian.AppendUint16(nil, uint16(len(header)))) + header + data
}

func packed(values any) string {
	data, _ := binary.Append(nil, binary.LittleEndian, values)
	return string(data)
}

func seriesFiles(name, dtype, fill, attributes, data string) []string {
	return []string{
		name + "/.zarray", `{"zarr_format": 2, "shape": [2], "chunks": [2], "dtype": "` + dtype + `", "fill_value": ` + fill + `}`,
		name + "/.zattrs", `{"_ARRAY_DIMENSIONS": ["t"]` + attributes + `}`, name + "/0", data,
	}
}

// arraySources are what the layouts of these tests name.
func arraySources() []string {
	return slices.Concat(
		[]string{"ok.npy", npyFile(">u2", "(2L,)", "\x00\x01\x00\x02"), "short.npy", npyFile("<u2", "(2,)", "ab"), "objects.npy", npyFile("|O", "(2,)", "")},
		seriesFiles("base/stored", "|u1", "null", "", "ab"), seriesFiles("wide", "<u2", "null", "", "abcd"),
		seriesFiles("wider", "<u2", "null", "", "efgh"),
		seriesFiles("marked", "|u1", "9", "", "cd"), seriesFiles("scaled", "|u1", "null", `, "scale_factor": 2`, "ab"),
		seriesFiles("jan", "<i4", "-1", `, "units": "hours since 2020-1-1"`, packed([]int32{0, 1})),
		seriesFiles("feb", "<i4", "-1", `, "units": "hours since 2020-02-01T00:00:00Z"`, packed([]int32{0, -1})),
		seriesFiles("half", "<i4", "-1", `, "units": "hours since 2020-01-01 00:30"`, packed([]int32{0, 1})),
	)
}

func withArray(t *testing.T, text string) string {
	t.Helper()
	return filepath.Join(write(t, append(arraySources(), "l.yaml", "zarrfs: 1\nbase: base\narrays:\n  "+text)...), "l.yaml")
}

func TestArraysOfALayout(t *testing.T) {
	for text, want := range map[string]string{
		"{values: [08, 010, 0x10, 1_000]}":                                      packed([]int64{8, 10, 16, 1000}),
		"{values: [1, 2.5, -.inf, 1e3], dtype: '>f4'}":                          "\x00\x00\x80\x3f\x00\x00\x20\x40\x00\x00\x80\xff\x00\x00\x7a\x44",
		"{values: [18446744073709551615], dtype: uint64}":                       strings.Repeat("\xff", 8),
		"{values: [true, False]}":                                               "\x01\x00",
		"{values: [1.10, no], dtype: S4}":                                       "1.10no\x00\x00",
		"{values: [1970-01-02, 1970-01-01T00:01:00]  , dtype: 'datetime64[m]'}": packed([]int64{1440, 1}),
		"{values: [1971-02], dtype: 'datetime64[M]'}":                           packed([]int64{13}),
		"{range: {start: 9007199254740993, step: -2, count: 2}}":                packed([]int64{9007199254740993, 9007199254740991}),
		"{range: {step: 0.5, count: 2}, dtype: float16}":                        packed([]uint16{0, 0x3800}),
		"{constant: 0, shape: [2.0], dtype: uint8}":                             "\x00\x00",
		`{constant: ""}`: packed([]uint32{1, 0}),
		"{concat: {dim: t, sources: [jan, half]}, dims: u, chunks: -1}":           packed([]int64{0, 60, 30, 90}),
		"{concat: {dim: t, sources: [base/stored, scaled]}, dims: u, chunks: -1}": packed([]float64{97, 98, 194, 196}),
		"{concat: {dim: t, sources: [base/stored, wide]}, dims: u, chunks: -1}":   "a\x00b\x00abcd",
		"{concat: {dim: t, sources: [wid*]}, dims: u, chunks: -1}":                "abcdefgh",
		"{npy: ok.npy}": packed([]uint16{1, 2}),
		"{concat: {dim: t, sources: [jan, feb]}, dims: u, chunks: -1}":                                            packed([]int32{0, 1, 744, -1}),
		"{concat: {dim: 0, sources: [{source: base, array: stored}, marked]}, dims: u, chunks: 4, fill_value: 9}": "abcd",
	} {
		loaded, err := load(t, withArray(t, "a: "+text), source.Options{})
		testenv.Check(t, err)
		root, files := loaded.Root, storetest.Contents(t, loaded.Root)
		printed, err := loaded.Layout.Format("", false)
		testenv.Check(t, err)
		storetest.Run(t, open(t, filepath.Join(write(t, "printed.yaml", string(printed)), "printed.yaml"), source.Options{}), files)
		storetest.Run(t, root, files)
		if string(files["a/0"]) != want || !strings.Contains(string(files[".zmetadata"]), "a/.zarray") {
			t.Errorf("%s: %q, want %q", text, files["a/0"], want)
		}
	}
}

func TestMistakesInArraysNameTheLineAndKey(t *testing.T) {
	bomb := "a: {constant: 1, attrs: {b0: &b0 [1, 1, 1, 1, 1, 1, 1, 1, 1, 1]"
	for i := range 9 {
		bomb += fmt.Sprintf(", b%d: &b%[1]d [%s]", i+1, strings.Repeat(fmt.Sprintf("*b%d,", i), 10))
	}
	for text, want := range map[string]string{
		"a: {dims: x}":                                       "line 4: arrays.a: this needs one of",
		"a: {constant: 1,\n values: [1]}":                    "line 5: arrays.a.values: an array has only one",
		"a: {python: 'print(1)'}":                            "arrays.a.python: unknown key",
		"a: {values: [1,\n 300], dtype: int8}":               `line 5: arrays.a.values: "300" is not a value of type int8`,
		"a: {values: [1, x]}":                                `"x" is not of type int64`,
		"a: {values: [1, null]}":                             "the value is missing; give the array a fill_value",
		"a: {values: [[1, 2], [3]]}":                         "uneven",
		"a: {values: &v [*v]}":                               "nest deeper",
		bomb + "}}":                                          "more than the limit",
		"a: {values: [1, 2], shape: [3]}":                    "arrays.a.values: there are 2 values",
		"a: {values: [1, 2], dims: [x, y]}":                  "arrays.a.dims: there are 2 names",
		"a: {values: [1], chunks: [1, 1]}":                   "arrays.a.chunks: there are 2 lengths",
		"a: {values: [1], fill_value: .nan}":                 "arrays.a.fill_value",
		"a: {values: [1], dtype: real}":                      "arrays.a.dtype",
		"a: {values: [2020-01-01 12:00:00], dtype: 'M8[D]'}": "is not a value of type datetime64[D]",
		"a: {range: {start: 1}}":                             "needs a count",
		"a: {range: {count: 257}, dtype: uint8}":             "ends at 256",
		"a: {range: {count: 2, step: 0.5}, dtype: int8}":     "arrays.a.range.step",
		"a: {constant: 1, dims: [x]}":                        "needs a shape",
		"a: {constant: 1, shape: [1e10, 1]}":                 "arrays.a.shape",
		"a: {constant: 1, shape: [9999999999, 9999999999]}":  "larger than the limit",
		"a: {values: [1], dims: t}":                          `arrays.a: the dimension "t" has length 1 here, but 2 in the array "stored"`,
		"stored: {values: [1, 2]}":                           "arrays.stored: the store already has",
		"a: {constant: 1}\n  /a/: {constant: 1}":             "line 5",
		"a: {npy: none.npy}":                                 "arrays.a.npy",
		"a: {npy: l.yaml}":                                   "not a .npy file",
		"a: {npy: short.npy}":                                "2 bytes of values, but its header promises 4",
		"a: {npy: objects.npy}":                              "pickled",
		"a: {npy: ok.npy, dtype: int8}":                      "arrays.a.dtype: the values are of type uint16",
		"a: {concat: [jan, feb]}":                            "needs both dim and sources",
		"a: {concat: {dim: 1, sources: [jan]}}":              "arrays.a.concat.dim: the first source has no axis 1",
		"a: {concat: {dim: t, sources: [jan, wide]}}":        `its attribute "units"`,
		"a: {concat: {dim: t, sources: [none*]}}":            "nothing matches",
		"a: {concat: {dim: t, sources: [base]}}":             "there is no such array",
		"a: {concat: {dim: t, sources: [jan,\n none]}}":      "line 5: arrays.a.concat.sources",
		"a: {concat: {dim: t, sources: [l.yaml]}}":           "cycle",
	} {
		_, err := load(t, withArray(t, text), source.Options{})
		testenv.WantFailure(t, err, "l.yaml, line ", want)
	}
	for _, text := range []string{"npy: /etc/a.npy", "concat: {dim: t, sources: ['file:///a']}", "concat: {dim: t, sources: [{source: ~/a}]}"} {
		_, err := layout.Parse("https://example.org/l.yaml", []byte("zarrfs: 1\narrays: {a: {"+text+"}}"))
		testenv.WantFailure(t, err, "may not name a local path")
	}
}

func TestConcatJoinsAnyChunks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 4))
	for range 20 {
		folder, names, rows := t.TempDir(), []string{}, make([][]byte, 5)
		for i := range 4 {
			length := func() int64 { return 1 + random.Int64N(6) }
			piece := zarrtest.Array{Shape: []int64{5, length() - 1}, Chunks: []int64{length(), length()}, Size: 2, Absent: 0.3, Seed: random.Uint64()}
			names = append(names, fmt.Sprint(i))
			testenv.WriteFiles(t, folder, piece.Files(names[i]))
			for row := range int64(5) {
				rows[row] = append(rows[row], piece.Values(grid.Box{Start: []int64{row, 0}, Stop: []int64{row + 1, piece.Shape[1]}})...)
			}
		}
		testenv.WriteFiles(t, folder, contents("l.yaml", "zarrfs: 1\narrays: {a: {chunks: [1, -1], concat: {dim: 1, sources: ["+strings.Join(names, ", ")+"]}}}"))
		files := storetest.Contents(t, open(t, filepath.Join(folder, "l.yaml"), source.Options{}))
		for row, want := range rows {
			if got := files[fmt.Sprintf("a/%d.0", row)]; !slices.Equal(got, want) {
				t.Fatalf("row %d is %v, want %v", row, got, want)
			}
		}
	}
}

func TestArraysFollowTheirSources(t *testing.T) {
	file := withArray(t, "a: {npy: ok.npy}\n  b: {concat: {dim: t, sources: [wider, wide]}, dims: u}")
	folder, root := filepath.Dir(file), open(t, file, source.Options{})
	storetest.Contents(t, root)
	testenv.Check(t, errors.Join(os.Remove(filepath.Join(folder, "ok.npy")), os.Remove(filepath.Join(folder, "wide/0"))))
	testenv.WriteFiles(t, folder, contents("ok.npy", npyFile("|u1", "(3,)", "new")))
	if files := storetest.Contents(t, root); string(files["a/0"]) != "new" || string(files["b/1"]) != "\x00\x00\x00\x00" {
		t.Errorf("after the change: %q", files)
	}
	testenv.Check(t, errors.Join(os.Remove(filepath.Join(folder, "ok.npy")), os.RemoveAll(filepath.Join(folder, "wide"))))
	for _, key := range []string{"a/0", "a/.zarray", "b/1"} {
		_, _, err := store.ReadFile(t.Context(), root, key, 1<<20)
		testenv.WantFailure(t, err, "does not exist")
	}
	wantAbsent(t, root, ".zmetadata")
	testenv.Check(t, store.PutBytes(t.Context(), root, "stored/0", store.Condition{}, []byte("cd")))
	if err := store.PutBytes(t.Context(), root, "a/0", store.Condition{}, nil); !errors.Is(err, store.ErrReadOnly) {
		t.Errorf("writing to a generated array: %v", err)
	}
}
