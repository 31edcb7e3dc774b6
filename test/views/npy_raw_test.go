//go:build integration

package views_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

func readWithNumPy(t *testing.T, stems ...string) (digests map[string]string) {
	t.Helper()
	output := e2e.Python(t, "readers", append([]string{"files_read.py"}, stems...)...)
	testenv.Check(t, json.Unmarshal([]byte(output), &digests))
	return digests
}

func mountFiles(t *testing.T, files map[string][]byte, flags ...string) (source, dir string) {
	t.Helper()
	source = testenv.WriteFiles(t, t.TempDir(), files)
	return source, e2e.Mount(t, source, append(flags, "--view", "files")...)
}

func TestNumPyReadsTheCorpus(t *testing.T) {
	t.Parallel()
	flags, stems := []string{"--view", "files"}, map[string]string{}
	for _, c := range testenv.Corpus(t).Cases {
		flags = append(flags, "--attach", c.Name+"="+c.Source)
		for _, array := range c.Arrays {
			if array.Dtype != "str" && array.Dtype != "bytes" {
				stems[filepath.Join(c.Name, array.Path)] = fmt.Sprint(cmp.Or(array.RawSHA256, array.SHA256), " ", array.Dtype, " ", array.Shape)
			}
		}
	}
	for _, c := range testenv.Corpus(t).Invalid {
		if !strings.HasSuffix(c.Source, ".zip") { // which cannot be mounted
			flags = append(flags, "--attach", c.Name+"="+c.Source)
			stems[filepath.Join(c.Name, c.Array+".npy")] = "error"
		}
	}
	dir := e2e.Mount(t, t.TempDir(), flags...)
	var paths []string
	for stem := range maps.Keys(stems) {
		paths = append(paths, filepath.Join(dir, stem))
	}
	got := readWithNumPy(t, paths...)
	for stem, want := range stems {
		if got := got[filepath.Join(dir, stem)]; !strings.HasPrefix(got, want) {
			t.Errorf("%s: %s, want %s", stem, got, want)
		}
	}
	t.Logf("NumPy tried %d arrays", len(stems))
}

// typed returns the files of an array whose unsigned integers are taken for another type.
func typed(a zarrtest.Array, path, dtype string) map[string][]byte {
	files := a.Files(path)
	key := path + "/zarr.json"
	files[key] = bytes.Replace(files[key], fmt.Appendf(nil, "uint%d", 8*a.Size), []byte(dtype), 1)
	return files
}

func TestGDALAndTeemReadTheRawFile(t *testing.T) {
	t.Parallel()
	files, want := map[string][]byte{}, map[string][]byte{}
	for dtype, size := range map[string]int{"uint8": 1, "int16": 2, "uint16": 2, "float32": 4, "int32": 4, "float64": 8} {
		a := zarrtest.Array{Shape: []int64{3, 9, 11}, Chunks: []int64{2, 4, 4}, Shards: []int64{2, 8, 8}, Size: size, Compressor: "zstd", Mask: 0x3fffffff3fffffff}
		a.Dimensions = []string{"band\n", `say "y"`, `x\`}
		if size == 2 {
			a.Shape, a.Chunks, a.Shards, a.Dimensions = a.Shape[1:], a.Chunks[1:], nil, nil
		}
		name := "é " + dtype
		maps.Copy(files, typed(a, name, dtype))
		want[name] = a.Values(grid.Whole(a.Shape))
	}
	_, dir := mountFiles(t, files)
	for name, values := range want {
		out, stem := filepath.Join(t.TempDir(), "out"), filepath.Join(dir, name)
		e2e.Tool(t, "gdal_translate", "-q", "-of", "ENVI", "-co", "INTERLEAVE=BSQ", stem+".raw", out)
		if !bytes.Equal(e2e.ReadFile(t, out), values) {
			t.Errorf("%s: GDAL read other values", name)
		}
		dtype := strings.TrimPrefix(name, "é ")
		info := strings.ToLower(e2e.Tool(t, "gdalinfo", stem+".raw"))
		e2e.WantText(t, info, "driver: envi", "size is 11, 9", "type="+strings.Replace(dtype, "uint8", "byte", 1))
		nrrd := e2e.Tool(t, "teem-unu", "save", "-f", "nrrd", "-e", "raw", "-i", stem+".nhdr")
		header, data, _ := strings.Cut(nrrd, "\n\n")
		teemType := map[string]string{"uint8": "unsigned char", "int16": "short", "uint16": "unsigned short", "float32": "float", "int32": "int", "float64": "double"}
		e2e.WantText(t, header, "sizes: 11 9", "type: "+teemType[dtype]+"\n")
		if data != string(values) {
			t.Errorf("%s: teem read other values", name)
		}
	}
}

// largeVolume is large enough for direct I/O, and half of it is absent.
func largeVolume() zarrtest.Array {
	return zarrtest.Array{Shape: []int64{32, 256, 256}, Chunks: []int64{16, 64, 64}, Shards: []int64{16, 128, 128}, Size: 8, Compressor: "crc32c", Absent: 0.5}
}

func TestCopyingProgramsGetWholeFiles(t *testing.T) {
	t.Parallel()
	volume, spill := largeVolume(), t.TempDir()
	_, dir := mountFiles(t, volume.Files("a"), "--cache-size", "8MiB", "--cache-dir", spill)
	want := volume.Values(grid.Whole(volume.Shape))
	for program, script := range map[string]string{
		"cp": `cp --sparse=always "$0/a.raw" "$1"`, "tar": `tar -C "$0" -cSf - a.raw | tar -C "$1" -xf -`,
		"rsync": `rsync -S "$0/a.raw" "$1"`, "dd": `dd if="$0/a.npy" of="$1/a.raw" bs=1M skip=4096 iflag=skip_bytes`,
	} {
		t.Run(program, func(t *testing.T) {
			testenv.Program(t, program)
			out := t.TempDir()
			e2e.Output(t, "bash", "-o", "pipefail", "-c", script, dir, out)
			if !bytes.Equal(e2e.ReadFile(t, out, "a.raw"), want) {
				t.Error("the copy differs")
			}
		})
	}
	if got := readWithNumPy(t, filepath.Join(dir, "a")); strings.Contains(fmt.Sprint(got), "error") {
		t.Errorf("mapping a streamed file: %v", got)
	}
}

func TestDamagedChunkFailsOnlyItsBytes(t *testing.T) {
	t.Parallel()
	const chunk = 64 << 10
	for _, count := range []int64{8, 256} { // through the page cache, and past it
		line := zarrtest.Array{Shape: []int64{count * chunk / 8}, Chunks: []int64{chunk / 8}, Size: 8, Compressor: "crc32c"}
		files := line.Files("a")
		files["a/c/1"], files["a/c/3"] = []byte{}, files["a/c/3"][:100]
		files["a/c/5"][9] ^= 1
		_, dir := mountFiles(t, files)
		raw, err := os.Open(filepath.Join(dir, "a.raw"))
		testenv.Check(t, err)
		p := make([]byte, chunk)
		for i := range count {
			_, err := raw.ReadAt(p, i*chunk)
			if slices.Contains([]int64{1, 3, 5}, i) != errors.Is(err, syscall.EIO) || err == nil && !bytes.Equal(p, line.Values(grid.Cell([]int64{i}, line.Chunks))) {
				t.Errorf("chunk %d of %d: wrong values, or error %v", i, count, err)
			}
		}
		testenv.Check(t, raw.Close())
		e2e.WantText(t, e2e.Log(t, dir), "c/1", "c/3", "c/5")
	}
}

func TestSliceMovesCoordinatesAndInfoExplains(t *testing.T) {
	t.Parallel()
	source := testenv.CaseSource(t, "xarray-cf-v3")
	whole := e2e.Run(t, "cat", "--view", "files", source, "lat.raw")
	var about struct{ Shape, Origin []int }
	testenv.Check(t, json.Unmarshal([]byte(e2e.Run(t, "cat", "--view", "files", "--slice", "lat=2:5", source, "lat.json")), &about))
	if cut := e2e.Run(t, "cat", "--view", "files", "--slice", "1=2:5", source, "lat.raw"); strings.Index(whole, cut) != 2*len(cut)/3 || fmt.Sprint(about) != "{[3] [2]}" {
		t.Errorf("got %x of %x, described as %v", cut, whole, about)
	}
	e2e.WantExit(t, e2e.Try(t, "ls", "--view", "files", "--slice", "depth=0:1", source), 1, "depth", "lat, lon, time")
	e2e.WantText(t, e2e.Run(t, "info", testenv.CaseSource(t, "v3-strings-vlen")), "no fixed layout")
	e2e.WantText(t, e2e.Try(t, "info", testenv.CaseSource(t, "invalid-unknown-codec")).Stdout, "a has no files", "codec")
}
