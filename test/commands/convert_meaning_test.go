//go:build integration

package commands_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestConvertKeepsTheMeaningForZarrPython(t *testing.T) {
	t.Parallel()
	output := e2e.Python(t, "readers", "convert_meaning.py", e2e.Binary(t), t.TempDir())
	if strings.Contains(output, "DIFFERS") {
		t.Error(output)
	}
}

func TestConvertLeavesZstdChecksumOutOfV2(t *testing.T) {
	t.Parallel()
	source := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		".zarray": `{"zarr_format":2,"shape":[1],"chunks":[1],"dtype":"|u1","compressor":{"id":"zstd","level":1,"checksum":false},"filters":null,"fill_value":0,"order":"C"}`,
	})
	dest := filepath.Join(t.TempDir(), "out")
	e2e.Run(t, "convert", "--format", "2", source, dest)
	if document := string(e2e.ReadFile(t, dest, ".zarray")); strings.Contains(document, "checksum") {
		t.Error(document)
	}
}

func TestConvertRefusesWhatCannotKeepItsMeaning(t *testing.T) {
	t.Parallel()
	missingBytes := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		".zarray": `{"zarr_format":2,"shape":[1],"chunks":[1],"dtype":"|S2","compressor":null,"filters":null,"fill_value":"TkE=","order":"C"}`,
		".zattrs": `{"_ARRAY_DIMENSIONS":["x"]}`,
	})
	e2e.WantExit(t, e2e.Try(t, "convert", missingBytes, filepath.Join(t.TempDir(), "out")), 1, "missing byte strings")
	bigEndianDelta := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"zarr.json": `{"zarr_format":3,"node_type":"array","shape":[1],"data_type":"int32","fill_value":0,
			"chunk_grid":{"name":"regular","configuration":{"chunk_shape":[1]}},"chunk_key_encoding":{"name":"default"},
			"codecs":[{"name":"numcodecs.delta","configuration":{"dtype":">i4"}},{"name":"bytes","configuration":{"endian":"little"}}]}`,
	})
	e2e.WantExit(t, e2e.Try(t, "convert", "--format", "2", bigEndianDelta, filepath.Join(t.TempDir(), "out")), 1, "different values")
}
