//go:build integration

package commands_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

// A limitCase is a source at or past a limit that the manual states.
type limitCase struct {
	files map[string]string
	// sparse names a file whose content comes after size bytes of zeros.
	sparse string
	size   int64
	// source is what to check, if not the whole folder.
	source string
	// want is part of the refusal, or empty if the source must be accepted.
	want string
}

func repeated(item string, n int) string { return strings.Repeat(item+",", n-1) + item }

func arrayOf(dataType, shape, chunks, codecs, attributes string) map[string]string {
	fill := map[bool]string{true: `""`, false: "0"}[dataType == "string"]
	return map[string]string{"zarr.json": fmt.Sprintf(`{"zarr_format": 3, "node_type": "array", "data_type": %q, "fill_value": %s,
		"shape": [%s], "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [%s]}},
		"chunk_key_encoding": {"name": "default"}, "codecs": [%s], "attributes": {%s}}`, dataType, fill, shape, chunks, codecs, attributes)}
}

func bytesOf(length int64, codecs, chunk string) map[string]string {
	files := arrayOf("uint8", fmt.Sprint(length), fmt.Sprint(length), codecs, "")
	if chunk != "" {
		files["c/0"] = chunk
	}
	return files
}

func nestedShards(levels int) string {
	if levels == 0 {
		return `"bytes"`
	}
	return fmt.Sprintf(`{"name": "sharding_indexed", "configuration": {"chunk_shape": [1], "codecs": [%s],
		"index_codecs": [{"name": "bytes", "configuration": {"endian": "little"}}]}}`, nestedShards(levels-1))
}

func nestedLayouts(levels int) map[string]string {
	files := map[string]string{"0.yaml/zarr.json": `{"zarr_format": 3, "node_type": "group"}`}
	for level := range levels {
		files[fmt.Sprint(level+1, ".yaml")] = fmt.Sprintf("zarrfs: 1\nbase: %d.yaml", level)
	}
	return files
}

// zipOf returns a ZIP64 archive whose directory has that many entries and bytes.
func zipOf(entries, size uint64) limitCase {
	var end []byte
	for _, field := range []any{
		[]byte("PK\x06\x06"), uint64(44), uint16(45), uint16(45), uint64(0), entries, entries, size, uint64(0),
		[]byte("PK\x06\x07"), uint32(0), size, uint32(1),
		[]byte("PK\x05\x06"), uint32(0), ^uint32(0), ^uint64(0), uint16(0),
	} {
		end, _ = binary.Append(end, binary.LittleEndian, field)
	}
	return limitCase{files: map[string]string{"a.zip": string(end)}, sparse: "a.zip", size: int64(size), source: "a.zip", want: "above the limit"}
}

// zstdZeros returns frames that decode to that many GiB.
func zstdZeros(t *testing.T, gibibytes int) string {
	encoder, err := zstd.NewWriter(nil)
	testenv.Check(t, err)
	return string(bytes.Repeat(encoder.EncodeAll(make([]byte, 1<<20), nil), gibibytes<<10))
}

func limitCases(t *testing.T) map[string]limitCase {
	const plain, compressed = `"bytes"`, `"bytes", {"name": "zstd", "configuration": {"level": 1}}`
	ofRank := func(rank int) map[string]string {
		return arrayOf("uint8", repeated("1", rank), repeated("1", rank), plain, "")
	}
	nestedJSON := func(levels int) map[string]string {
		return arrayOf("uint8", "1", "1", plain, `"a": `+strings.Repeat("[", levels-2)+strings.Repeat("]", levels-2))
	}
	v2 := func(dataType, compressor, chunk string) map[string]string {
		return map[string]string{"0": chunk, ".zarray": fmt.Sprintf(`{"zarr_format": 2, "shape": [1], "chunks": [1], "dtype": %q,
			"fill_value": null, "order": "C", "filters": null, "compressor": %s}`, dataType, compressor)}
	}
	const hugeDictionary = "\x5d\x00\x00\x00\x40" + "\xff\xff\xff\xff\xff\xff\xff\xff" + "\x00\x00\x00\x00\x00\x00"
	mountAt := func(path string) map[string]string {
		return map[string]string{"l.yaml": "zarrfs: 1\nmounts:\n  ? " + path + "\n  : x"}
	}
	return map[string]limitCase{
		"rank 32":              {files: ofRank(32)},
		"rank 33":              {files: ofRank(33), want: "limit of 32"},
		"JSON 128 deep":        {files: nestedJSON(128)},
		"JSON 1000000 deep":    {files: nestedJSON(1_000_000), want: "limit of 128"},
		"document of 1 TiB":    {files: ofRank(1), sparse: "zarr.json", size: 1 << 40, want: "limit"},
		"array of 4 EiB":       {files: arrayOf("uint8", "2147483648, 2147483648", "64, 64", plain, "")},
		"array of 16 EiB":      {files: arrayOf("uint8", "4294967296, 4294967296", "64, 64", plain, ""), want: "8 EiB"},
		"element of 1 GB":      {files: v2("|S1000000000", "null", "x"), want: "16 MiB"},
		"chunk of 8 GiB":       {files: bytesOf(8<<30, plain, "x"), want: "limit of 4 GiB"},
		"strings of 1 TiB":     {files: arrayOf("string", "1099511627776", "1099511627776", `"vlen-utf8"`, ""), want: "limit of 1 GiB"},
		"chunk file of 1 TiB":  {files: bytesOf(16, compressed, "x"), sparse: "c/0", size: 1 << 40, want: "c/0"},
		"chunk that inflates":  {files: bytesOf(1<<20, compressed, zstdZeros(t, 8)), want: "c/0"},
		"64 codecs":            {files: bytesOf(1, plain+","+repeated(`"crc32c"`, 63), "")},
		"65 codecs":            {files: bytesOf(1, plain+","+repeated(`"crc32c"`, 64), ""), want: "limit of 64"},
		"index of 2^30 chunks": {files: bytesOf(1<<30, nestedShards(1), "x"), sparse: "c/0", size: 1 << 40, want: "limit"},
		"shards 8 deep":        {files: bytesOf(1, nestedShards(8), "")},
		"shards 9 deep":        {files: bytesOf(1, nestedShards(9), ""), want: "limit of 8"},
		"LZMA dictionary":      {files: v2("|u1", `{"id": "lzma", "format": 2}`, hugeDictionary), want: "FAILED: 0"},
		"layouts 16 deep":      {files: nestedLayouts(16), source: "16.yaml"},
		"layouts 17 deep":      {files: nestedLayouts(17), source: "17.yaml", want: "more than 16 deep"},
		"layout of 1 TiB":      {files: mountAt("a"), sparse: "l.yaml", size: 1 << 40, source: "l.yaml", want: "limit"},
		"path of 5000 bytes":   {files: mountAt(strings.Repeat("abcd/", 1000)), source: "l.yaml", want: "4096"},
		"zip of 65M entries":   zipOf(65_000_000, 3_900_000_000),
		"zip directory, 1 TiB": zipOf(1, 1<<40),
	}
}

func TestLimitsUnderACapOnMemoryAndTime(t *testing.T) {
	t.Parallel()
	caps := []string{"--cpu=20", fmt.Sprint("--data=", 256<<20)}
	for name, c := range limitCases(t) {
		t.Run(name, func(t *testing.T) {
			dir := testenv.WriteFiles(t, t.TempDir(), c.files)
			if c.sparse != "" {
				file, err := os.Create(filepath.Join(dir, c.sparse))
				testenv.Check(t, err)
				_, err = file.WriteAt([]byte(c.files[c.sparse]), c.size)
				testenv.Check(t, errors.Join(err, file.Close()))
			}
			r := e2e.Finish(t, e2e.Command(t, testenv.Program(t, "prlimit"), append(caps, e2e.Binary(e2e.WithReleaseBuild(t)), "check", filepath.Join(dir, c.source))...))
			output := strings.ReplaceAll(r.Stdout+r.Stderr, dir, "")
			if refused := c.want != ""; r.Status != map[bool]int{true: 1, false: 0}[refused] {
				t.Errorf("status %d: %.300s", r.Status, output)
			}
			e2e.WantText(t, output, c.want)
		})
	}
}
