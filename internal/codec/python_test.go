//go:build integration

package codec_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func TestReadsWhatPythonWrites(t *testing.T) {
	for _, environment := range []string{"readers", "zarr2"} {
		t.Run(environment, func(t *testing.T) {
			t.Parallel()
			output, count := filepath.Join(t.TempDir(), "cases"), 0
			testenv.Run(t, testenv.Python(t, environment), "testdata/write_chunks.py", output)
			for line := range bytes.Lines(testenv.Must(os.ReadFile(output))) {
				var c struct {
					Document      json.RawMessage
					Chunk, Values []byte
				}
				if err := json.Unmarshal(line, &c); err != nil {
					t.Fatal(err)
				}
				var array *meta.Array
				if bytes.Contains(c.Document, []byte("node_type")) {
					array = testenv.Must(meta.ParseV3(c.Document)).Array
				} else {
					array = testenv.Must(meta.ParseV2Array(c.Document, nil))
				}
				checkDecodes(t, specOf(array), c.Chunk, c.Values)
				if len(c.Chunk) < 700 && len(array.Codecs) == 1 && !array.Type.Variable() {
					checkRefusesWrongLengths(t, specOf(array), c.Chunk)
				}
				count++
			}
			if count < 900 {
				t.Errorf("there were only %d cases", count)
			}
		})
	}
}

func TestReadsSnappy(t *testing.T) {
	dir := t.TempDir()
	testenv.Run(t, testenv.Python(t, "tensorstore"), "testdata/write_snappy.py", dir)
	var want []byte
	for i := range uint32(50_000) {
		want = binary.LittleEndian.AppendUint32(want, i/9)
	}
	for _, shuffle := range []string{"0", "1", "2"} {
		if got, err := readArray(filepath.Join(dir, shuffle)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("shuffle %s: wrong values, or %v", shuffle, err)
		}
	}
}

func bloscSpecs(format int, compressors ...string) []codec.Spec {
	var specs []codec.Spec
	for _, compressor := range compressors {
		for shuffle, name := range []string{"noshuffle", "shuffle", "bitshuffle"} {
			for i, dtype := range []string{"uint8", "int16", "uint64"} {
				length, blockSize := []int64{90, 140_003, 1000}[(i+shuffle)%3], []int{0, 0, 700}[(i+shuffle)%3]
				config := fmt.Sprintf(`"cname": %q, "clevel": 3, "blocksize": %d, "shuffle": `, compressor, blockSize)
				list := named("blosc", config+fmt.Sprint(shuffle))
				if format == 3 {
					list = little + "," + named("blosc", config+fmt.Sprintf(`%q, "typesize": %d`, name, 1+3*i))
				}
				specs = append(specs, newSpec(format, dtype, list, length))
			}
		}
	}
	return specs
}

func TestPythonReadsWhatWeWrite(t *testing.T) {
	level := `"level": 4`
	v2 := append(bloscSpecs(2, "lz4", "lz4hc", "blosclz", "zlib", "zstd"),
		newSpec(2, ">i4", named("transpose", `"order": [2, 1, 0]`)+","+named("zlib", level), 4, 5, 6),
		newSpec(2, ">i4", named("delta", `"dtype": ">i4"`)+","+named("shuffle", "")+","+named("gzip", level), 900),
		newSpec(2, "<u2", named("delta", `"dtype": "<u2", "astype": ">i4"`)+","+named("zstd", level), 900),
		newSpec(2, "uint8", named("zstd", level), 3),
		newSpec(2, "S300", named("blosc", ""), 40),
		newSpec(2, "str", named("vlen-utf8", "")+","+named("blosc", ""), 20, 30),
		newSpec(2, "bytes", named("vlen-bytes", ""), 7),
	)
	v3 := append(bloscSpecs(3, "lz4", "zstd"),
		newSpec(3, "complex64", named("transpose", `"order": [1, 2, 0]`)+","+named("bytes", `"endian": "big"`), 4, 5, 6),
		newSpec(3, "int16", little+","+named("zstd", `"level": 19, "checksum": true`)+`,{"name": "crc32c"}`, 5000),
		newSpec(3, "int16", little+","+named("gzip", `"level": 0`)),
	)
	v3Python := []codec.Spec{
		newSpec(3, "str", named("transpose", `"order": [1, 0]`)+","+named("vlen-utf8", ""), 3, 4),
		newSpec(3, "int64", named("numcodecs.delta", `"dtype": "<i8"`)+","+little+","+named("numcodecs.shuffle", ""), 99),
	}
	for _, reader := range []struct {
		environment, library string
		specs                [][]codec.Spec
	}{
		{"zarr2", "zarr", [][]codec.Spec{v2}},
		{"readers", "zarr", [][]codec.Spec{v2, v3, v3Python}},
		{"tensorstore", "tensorstore", [][]codec.Spec{v3, bloscSpecs(3, "snappy")}},
	} {
		t.Run(reader.environment, func(t *testing.T) {
			t.Parallel()
			dir, want := t.TempDir(), ""
			for i, specs := range reader.specs {
				for j, spec := range specs {
					name := fmt.Sprintf("%d-%03d", i, j)
					want += fmt.Sprintf("%s %x\n", name, sha256.Sum256(writeArray(t, filepath.Join(dir, name), spec)))
				}
			}
			got := testenv.Run(t, testenv.Python(t, reader.environment), "testdata/read_arrays.py", reader.library, dir)
			for line := range strings.Lines(want) {
				if !strings.Contains(got, line) {
					t.Errorf("array %s reads differently", strings.Fields(line)[0])
				}
			}
		})
	}
}

// writeArray writes an array of one random chunk, and returns its values.
func writeArray(t *testing.T, dir string, spec codec.Spec) []byte {
	t.Helper()
	array := &meta.Array{
		Format: spec.Format, Shape: spec.Shape, Chunks: spec.Shape, Type: spec.Type,
		Keys: grid.Keys{Separator: "."}, Codecs: spec.Codecs,
	}
	elements := randomElements(rand.New(rand.NewPCG(1, 2)), spec)
	files := testenv.Must(meta.Node{Array: array}.Documents())
	files[array.Keys.Format(make([]int64, len(spec.Shape)))] = testenv.Must(encodeElements(testenv.Must(codec.NewChain(spec)), spec.Type, elements))
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return flatten(spec.Type, elements)
}
