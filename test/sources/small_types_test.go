//go:build integration

package sources_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestEveryPatternOfSmallTypesEqualsTensorStores(t *testing.T) {
	t.Parallel()
	source, out := t.TempDir(), t.TempDir()
	e2e.Python(t, "tensorstore", "-W", "ignore", "small_types.py", "make", source)
	moved, recoded, fromRows := filepath.Join(out, "moved3"), filepath.Join(out, "recoded2"), filepath.Join(out, "rows")
	e2e.Run(t, "convert", "--verify", source, moved)
	e2e.Run(t, "convert", "--verify", "--format", "2", "--chunks", "-1,9", source, recoded)
	for _, store := range []string{"v2", "v3"} {
		writeRows(t, filepath.Join(source, store), filepath.Join(fromRows, store))
	}
	e2e.Python(t, "tensorstore", "-W", "ignore", "small_types.py", "compare", source,
		e2e.Mount(t, source, "--view", "files"), e2e.Mount(t, source, "--view", "v2"), fromRows, moved, recoded)
	if digests := digestsOf(t, source); len(digests) < 20 || !slices.Equal(digests, digestsOf(t, recoded)) {
		t.Errorf("the digests %q are not those of the converted arrays", digests)
	}
}

// line returns the zarr.json of an array along the dimension x, in one chunk.
func line(length int, dtype, codec, attributes string) string {
	return fmt.Sprintf(`{"zarr_format": 3, "node_type": "array", "shape": [%[1]d], "data_type": %[2]q, "fill_value": 0, "dimension_names": ["x"],
		"chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [%[1]d]}}, "chunk_key_encoding": {"name": "default"},
		"codecs": [%[3]s], "attributes": {%[4]s}}`, length, dtype, codec, attributes)
}

const littleEndian = `{"name": "bytes", "configuration": {"endian": "little"}}`

func TestEqualSmallIntegersHaveOneDigest(t *testing.T) {
	t.Parallel()
	source := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"masked/zarr.json": line(3, "int4", `"bytes"`, ""), "masked/c/0": "\x0f\x0d\x02",
		"spare/zarr.json": line(3, "int4", `"bytes"`, ""), "spare/c/0": "\xff\x5d\xa2",
		"packed/zarr.json": line(3, "int4", `"packbits"`, ""), "packed/c/0": "\xdf\x02",
	})
	converted := filepath.Join(t.TempDir(), "out.zarr")
	e2e.Run(t, "convert", "--verify", source, converted)
	digests := slices.Concat(digestsOf(t, source), digestsOf(t, converted))
	if len(digests) != 6 || slices.ContainsFunc(digests, func(line string) bool { return line[:len("z1:")+16] != digests[0][:len("z1:")+16] }) {
		t.Errorf("the digests are %q", digests)
	}
	if stored := e2e.Run(t, "cat", converted, "packed/c/0"); stored != "\xdf\x02" {
		t.Errorf("the packed chunk became %x", stored)
	}
}

func TestMissingValuesAndJoinsOfSmallFloats(t *testing.T) {
	t.Parallel()
	source := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"a.zarr/v/zarr.json": line(2, "bfloat16", littleEndian, `"_FillValue": -9999`), "a.zarr/v/c/0": "\xc0\x3f\x1c\xc6",
		"b.zarr/v/zarr.json": line(2, "float8_e5m2", `"bytes"`, ""), "b.zarr/v/c/0": "\x40\xbc",
		"a.zarr/zarr.json": `{"zarr_format": 3, "node_type": "group"}`, "b.zarr/zarr.json": `{"zarr_format": 3, "node_type": "group"}`,
	})
	first := filepath.Join(source, "a.zarr")
	e2e.WantText(t, e2e.Tool(t, "ncdump", filepath.Join(e2e.Mount(t, first, "--view", "files"), "dataset.nc")), "float v(x)", "v = 1.5, _ ;")
	e2e.WantText(t, e2e.Run(t, "cat", "--view", "v2", first, "v/.zarray"), `"<f4"`, "-9984.0")

	joined := e2e.Run(t, "cat", "--concat", "x", source, "v/c/0") + e2e.Run(t, "cat", "--concat", "x", source, "v/c/1")
	want := testenv.Must(binary.Append(nil, binary.LittleEndian, []float32{1.5, math.Float32frombits(0x7fc00000), 2, -1}))
	if joined != string(want) {
		t.Errorf("joined, the values are %x", joined)
	}
}

func TestASmallCoordinateOrdersAndSelects(t *testing.T) {
	t.Parallel()
	files := map[string]string{}
	for name, values := range map[string]string{"a.zarr": "\x01\x02", "b.zarr": "\x0e\x0f"} {
		files[name+"/zarr.json"] = `{"zarr_format": 3, "node_type": "group"}`
		files[name+"/x/zarr.json"], files[name+"/x/c/0"] = line(2, "int4", `"bytes"`, ""), values
	}
	source := testenv.WriteFiles(t, t.TempDir(), files)
	if got := e2e.Run(t, "cat", "--concat", "x", "--select", "x=-1:1", "--view", "files", "--formats", "raw", source, "x.raw"); got != "\xff\x01" {
		t.Errorf("from -1 to 1, the joined coordinate has %x", got)
	}
}
