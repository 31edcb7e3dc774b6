//go:build integration

package test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
)

func TestConvertKeepsTheMeaningForZarrPython(t *testing.T) {
	output := testenv.Run(t, testenv.Python(t, "readers"), "-B", "convert_meaning.py", binary, t.TempDir())
	if strings.Contains(output, "DIFFERS") {
		t.Error(output)
	}
}

func TestConvertLeavesZstdChecksumOutOfV2(t *testing.T) {
	source := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		".zarray": `{"zarr_format":2,"shape":[1],"chunks":[1],"dtype":"|u1","compressor":{"id":"zstd","level":1,"checksum":false},"filters":null,"fill_value":0,"order":"C"}`,
	})
	dest := filepath.Join(t.TempDir(), "out")
	zarrfs(t, "convert", "--format", "2", source, dest)
	if document := string(readFile(t, dest, ".zarray")); strings.Contains(document, "checksum") {
		t.Error(document)
	}
}

func TestConvertRefusesWhatCannotKeepItsMeaning(t *testing.T) {
	missingBytes := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		".zarray": `{"zarr_format":2,"shape":[1],"chunks":[1],"dtype":"|S2","compressor":null,"filters":null,"fill_value":"TkE=","order":"C"}`,
		".zattrs": `{"_ARRAY_DIMENSIONS":["x"]}`,
	})
	wantFailure(t, tryZarrfs(t, "convert", missingBytes, filepath.Join(t.TempDir(), "out")), 1, "missing byte strings")
	bigEndianDelta := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"zarr.json": `{"zarr_format":3,"node_type":"array","shape":[1],"data_type":"int32","fill_value":0,
			"chunk_grid":{"name":"regular","configuration":{"chunk_shape":[1]}},"chunk_key_encoding":{"name":"default"},
			"codecs":[{"name":"numcodecs.delta","configuration":{"dtype":">i4"}},{"name":"bytes","configuration":{"endian":"little"}}]}`,
	})
	wantFailure(t, tryZarrfs(t, "convert", "--format", "2", bigEndianDelta, filepath.Join(t.TempDir(), "out")), 1, "different values")
}
