package meta_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// rectilinear returns the members of an array with that grid.
func rectilinear(shape, chunkShapes string) string {
	return fmt.Sprintf(`"shape": %s, "chunk_grid": {"name": "rectilinear", "configuration": {"kind": "inline", "chunk_shapes": %s}}`, shape, chunkShapes)
}

func TestRectilinearGrids(t *testing.T) {
	for _, c := range []struct{ shape, given, spelled, chunks, counts string }{
		{"[6, 6, 6, 6, 6]", "[4, [1, 2, 3], [[4, 2]], [[1, 3], 3], [4, 4, 4]]", "[4,[1,2,3],4,[[1,3],3],4]", "[]", "[2 3 2 4 2]"},
		{"[52, 100]", "[[50, 2], [[50, 2]]]", "[[50,2],50]", "[]", "[2 2]"},
		{"[25]", "[[10, 3, 20, 30]]", "[[10,3,20]]", "[]", "[3]"},
		{"[3000000000001]", "[[1, 3, [ 3, 9223372036854775807 ]]]", "[[1,[3,1000000000000]]]", "[]", "[1000000000001]"},
		{"[20, 5]", "[[10, 10, 7], 8]", "[10,8]", "[10 8]", "[2 1]"},
		{"[0, 0, 0, 3]", "[[4, 2], [], 0, [1, 2]]", "[4,1,1,[1,2]]", "[]", "[0 0 0 2]"},
		{"[]", "[]", "[]", "[]", "[]"},
	} {
		array := testenv.Must(parseEdited(v3Array, rectilinear(c.shape, c.given)))
		again := testenv.Must(meta.ParseDocuments(testenv.Must(meta.Node{Array: array}.Documents()))).Array
		for _, a := range []*meta.Array{array, again} {
			if got, want := fmt.Sprintf("%s %v %v", a.ChunkShapes(), a.Chunks, a.Grid().Counts()), c.spelled+" "+c.chunks+" "+c.counts; got != want {
				t.Errorf("%s: got %s, want %s", c.given, got, want)
			}
		}
	}
}

func TestInvalidRectilinearGrids(t *testing.T) {
	for chunkShapes, want := range map[string]string{
		"[[2, 2], 4]":                   "cover 4 of 5",
		"[[], 4]":                       "cover 0 of 5",
		"[5]":                           "has 1",
		"[5, 4, 3]":                     "more entries",
		"5":                             "want a list",
		"[0, 4]":                        "found 0",
		"[[5, -1], 4]":                  "found -1",
		"[[[5, 0]], 4]":                 "found [5,0]",
		"[[[5]], 4]":                    "found [5]",
		"[[[5, 1, 1]], 4]":              "found [5,1,1]",
		"[[[[5, 1]]], 4]":               "found [[5,1]]",
		"[[2.5, 3], null]":              "found 2.5",
		"[[1, 4], null]":                "found null",
		"[[1, 4611686018427387904], 4]": "8 EiB",
		"[[" + strings.Repeat("1,2,", meta.MaxRuns/2) + "3], 4]": "more runs",
	} {
		_, err := parseEdited(v3Array, rectilinear("[5, 4]", chunkShapes))
		checkError(t, err, want)
	}
	_, err := parseEdited(v3Array, strings.Replace(rectilinear("[5, 4]", "[5, 4]"), "inline", "stored", 1))
	checkError(t, err, `"kind" is "stored"`)
}

func TestACopyOfARectilinearArrayNeedsChunksForAnotherShapeOrFormat(t *testing.T) {
	array := *testenv.Must(parseEdited(v3Array, rectilinear("[5]", "[[2, 3]]")))
	array.Format, array.Keys.Prefixed = 2, false
	_, err := meta.Node{Array: &array}.Documents()
	checkError(t, err, "only in Zarr v3")
	array.Shape = []int64{9}
	checkError(t, array.CheckShape(), "is for the shape [5]")
	array.Chunks = []int64{4}
	if _, err := (meta.Node{Array: &array}).Documents(); err != nil || array.Grid().Counts()[0] != 3 {
		t.Errorf("with chunks it has %v of them, and the error %v", array.Grid().Counts(), err)
	}
}

func TestEqualLengthsStillCoverAnArrayThatGrows(t *testing.T) {
	stored := testenv.Must(parseEdited(v3Array, rectilinear("[4]", "[[2, 2]]")))
	grown := testenv.Must(parseEdited(v3Array, rectilinear("[9]", "[1]")))
	node, err := meta.ParseV3(grown.DocumentStoredLike(stored).JSON())
	if err != nil || fmt.Sprint(node.Array.Chunks) != "[2]" {
		t.Errorf("got %+v, %v", node.Array, err)
	}
}
