//go:build integration

package soak_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

// importedLayout is a composite of the other kinds of source, in the top of the soak's store.
const importedLayout = "imported.json"

// importedCases are small stores that other programs wrote, each with one of its arrays.
var importedCases = map[string]string{
	"icechunk-v2-split": "grid", "n5-gzip": "", "precomputed-sharded-murmur": "8_8_30", "rectilinear-shards": "",
}

// writeImported writes the values of "still/a" in other formats, and a layout of those.
func (m *soakModel) writeImported(t *testing.T, root string) {
	parts := map[string]string{"hdf5": "still.nc", "tiff": "still.tif", "references": "still.json", "classic": "live.nc"}
	references := map[string]any{"zarr.json": string(soakDocument)}
	for shard := range soakShards {
		references[soakShardKey(shard)] = []string{"still/a/" + soakShardKey(shard)}
	}
	for name := range importedCases {
		testenv.Check(t, os.CopyFS(filepath.Join(root, name), os.DirFS(testenv.CaseSource(t, name))))
		parts[name] = name
	}
	testenv.WriteFiles(t, root, map[string]string{
		"still.nc":     e2e.Run(t, "cat", "--view", "files", root, "still/dataset.nc"),
		"still.tif":    e2e.Run(t, "cat", "--view", "files", root, "still/a.tif"),
		"still.json":   string(testenv.Must(json.Marshal(references))),
		importedLayout: string(testenv.Must(json.Marshal(map[string]any{"zarrfs": 1, "mounts": parts}))),
	})
	testenv.Check(t, m.replaceClassicFile(1))
}

// importedReaders read a mount of importedLayout. Their names start with where.
func (m *soakModel) importedReaders(t *testing.T, where, dir, calmDir string) map[string]actor {
	actors := map[string]actor{
		where + "classic":          m.readValues(dir+"/classic/a.raw", 0, readInSteps),
		where + "still hdf5":       m.readValues(dir+"/hdf5/a.raw", 0, readMapped),
		where + "still tiff":       m.readValues(dir+"/tiff/0.raw", 0, readInSteps),
		where + "still references": m.readValues(dir+"/references.raw", 0, readInSteps),
	}
	var small []actor
	for name, array := range importedCases {
		key := filepath.Join(name, array) + ".raw"
		small = append(small, readUnchanging(filepath.Join(dir, key), e2e.ReadFile(t, calmDir, key), readInSteps))
	}
	actors[where+"still small stores"] = func(random *rand.Rand) error {
		time.Sleep(20 * time.Millisecond) // or it would take a core for itself
		return testenv.Pick(random, small...)(random)
	}
	return actors
}

// replaceFiles replaces the netCDF-3 file with a generation that every shard has reached.
func (m *soakModel) replaceFiles(random *rand.Rand) error {
	time.Sleep(5 * time.Second)
	reached := m.newest[0].Load()
	for shard := range soakShards {
		reached = min(reached, m.newest[shard].Load())
	}
	return m.replaceClassicFile(1 + random.Uint32N(reached))
}

// replaceClassicFile writes the array as the variable "a" of a netCDF-3 file. Its header grows
// and shrinks with the generation, so that a reader with an old one would misplace every value.
func (m *soakModel) replaceClassicFile(generation uint32) error {
	const dimensionList, variableList, intType = 10, 11, 4
	file := []byte("CDF\x01")
	add := func(numbers ...uint32) { file, _ = binary.Append(file, binary.BigEndian, numbers) } // they have a fixed size
	addName := func(letter byte) { add(1, uint32(letter)<<24) }
	add(0, dimensionList, 3)
	for i, length := range []uint32{soakDepth, soakSide, soakSide} {
		addName("zyx"[i])
		add(length)
	}
	add(0, 0, variableList, 1)
	addName('a')
	begin := 256 + 4*generation%1024
	add(3, 0, 1, 2, 0, 0, intType, soakBytes, begin)
	file = append(file, make([]byte, int(begin)-len(file))...)
	for position := range soakBytes / 4 {
		value := uint32(soakFill)
		if !soakChunkAt(position).absent() {
			value = soakValue(generation, position)
		}
		file = binary.BigEndian.AppendUint32(file, value)
	}
	if err := e2e.ReplaceFile(filepath.Join(m.dir, "../live.nc"), file); err != nil {
		return fmt.Errorf("replacing the netCDF file: %w", err)
	}
	return nil
}
