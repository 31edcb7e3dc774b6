//go:build integration

package commands_test

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

// valuesIn returns what zarr-python reads from each array of the groups, a line for each group.
func valuesIn(t *testing.T, groups ...string) []string {
	t.Helper()
	const script = `
import sys, zarr
for path in sys.argv[1:]:
    arrays = sorted(zarr.open_group(path, mode="r").arrays())
    print(*(f"{name}={array[...].ravel().astype('U').tolist()}".replace("'", "") for name, array in arrays))`
	output := e2e.Python(t, "readers", append([]string{"-W", "ignore", "-c", script}, groups...)...)
	return strings.Split(strings.TrimSpace(output), "\n")
}

func wantValues(t *testing.T, want string, groups ...string) {
	t.Helper()
	for i, got := range valuesIn(t, groups...) {
		if got != want {
			t.Errorf("%s has %s, want %s", groups[i], got, want)
		}
	}
}

// rewritten returns what convert, to both formats, and the v2 view make of source.
func rewritten(t *testing.T, source string) []string {
	t.Helper()
	return rewrittenBy(t, source, "convert --format 2", "convert --format 3", "copy --view v2")
}

// rewrittenBy returns the store that each command makes of source.
func rewrittenBy(t *testing.T, source string, commands ...string) []string {
	t.Helper()
	var results []string
	for _, command := range commands {
		result := filepath.Join(t.TempDir(), strings.ReplaceAll(command, " ", ""))
		e2e.Run(t, append(strings.Fields(command), "--verify", source, result)...)
		results = append(results, result)
	}
	return results
}

func ncgen(t *testing.T, program, mode, cdl string) string {
	t.Helper()
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{"s.cdl": "netcdf s { dimensions: y = 2; x = 2; variables: " + cdl + " }"})
	e2e.Output(t, program, "-4", "-o", fmt.Sprintf("file://%s/s.zarr#mode=%s,file", dir, mode), filepath.Join(dir, "s.cdl"))
	return filepath.Join(dir, "s.zarr")
}

// Debian's netCDF-C is 4.9.0, which mislabels char. That of conda-forge has the filters.
func TestStoresWrittenByNetCDF(t *testing.T) {
	t.Parallel()
	debian, conda := testenv.Program(t, "ncgen"), filepath.Join(filepath.Dir(testenv.Python(t, "readers")), "ncgen")
	var plain, filled []string
	for _, writer := range []struct{ program, mode string }{{debian, "nczarr"}, {debian, "zarr"}, {conda, "nczarr"}} {
		plain = append(plain, rewritten(t, ncgen(t, writer.program, writer.mode, `char c(y, x); data: c = "ab", "cd";`))...)

		source := ncgen(t, writer.program, writer.mode, `char f(y, x); f:_FillValue = "z"; data: f = "e", "fg";`)
		if writer.mode == "zarr" { // without NCZarr's own metadata it is text, as it is labelled
			filled = append(filled, rewritten(t, source)...)
			continue
		}
		// Zarr v3 cannot say that a byte string is missing.
		e2e.WantExit(t, e2e.Try(t, "convert", "--format", "3", source, t.TempDir()), 1, "missing byte strings")
		filled = append(filled, rewrittenBy(t, source, "convert --format 2", "copy --view v2")...)
	}
	wantValues(t, "c=[a, b, c, d]", plain...)
	wantValues(t, "f=[e, z, f, g]", filled...)

	shuffled := ncgen(t, conda, "nczarr", `short s(y, x); s:_Shuffle = "true"; s:_DeflateLevel = 4;
		double d(y, x); d:_Shuffle = "true"; d:_DeflateLevel = 1; d:_Fletcher32 = "true"; data: s = 1, 2, 300, 4; d = 0.1, 2.5, 3.5, 4.5;`)
	const want = "d=[0.1, 2.5, 3.5, 4.5] s=[1, 2, 300, 4]"
	asNumber := rewritten(t, shuffled)
	quoted := strings.NewReplacer(`"elementsize": 0`, `"elementsize": "0"`, `"level": 4`, `"level": "4"`).Replace(string(e2e.ReadFile(t, shuffled, "s/.zarray")))
	e2e.WantText(t, quoted, `"elementsize": "0"`)
	testenv.WriteFiles(t, shuffled, map[string]string{"s/.zarray": quoted})
	wantValues(t, want, slices.Concat(asNumber, rewritten(t, shuffled))...)
}

func nestedStore(t *testing.T) string {
	return testenv.WriteFiles(t, filepath.Join(t.TempDir(), "s.zarr"), map[string]string{
		".zgroup": `{"zarr_format": 2}`, ".zattrs": `{"multiscales": [{"version": "0.2", "datasets": [{"path": "a"}]}]}`,
		"a/.zarray": `{"zarr_format": 2, "shape": [2, 4], "chunks": [1, 2], "dtype": "|u1", "fill_value": 0, "order": "C", "compressor": null, "filters": null}`,
		"a/0/1":     "\x01\x02", "a/1/0": "\x03\x04", "a/1/1": "\x05\x06",
	})
}

func TestChunksInFoldersWithoutASeparator(t *testing.T) {
	t.Parallel()
	local := nestedStore(t)
	archive := filepath.Join(t.TempDir(), "s.zip")
	e2e.Run(t, "copy", local, archive)
	var results []string
	for _, source := range []string{local, archive, servers.Web(t, servers.Files(local, true)), servers.Web(t, servers.Files(local, false))} {
		e2e.WantText(t, e2e.Run(t, "check", source), "3 sound chunks, 0 problems, 0 stray keys")
		if got := e2e.Run(t, "cat", "--view", "files", source, "a.raw"); got != "\x00\x00\x01\x02\x03\x04\x05\x06" {
			t.Errorf("%s: a.raw is %q", source, got)
		}
		copied := filepath.Join(t.TempDir(), "copy")
		e2e.Run(t, "copy", "--verify", source, copied)
		if !maps.EqualFunc(e2e.ReadTree(t, copied), e2e.ReadTree(t, local), bytes.Equal) {
			t.Errorf("%s: the copy has %q", source, e2e.ReadTree(t, copied))
		}
		results = slices.Concat(results, rewritten(t, source), []string{e2e.Mount(t, source)})
	}
	wantValues(t, "a=[0, 0, 1, 2, 3, 4, 5, 6]", results...)
}

func TestAChunkInAFolderStaysDeleted(t *testing.T) {
	t.Parallel()
	source := nestedStore(t)
	mounted := e2e.Mount(t, source, "--rw")
	testenv.Check(t, os.Remove(filepath.Join(mounted, "a/0.1")))
	testenv.Check(t, os.WriteFile(filepath.Join(mounted, "a/1.0"), []byte{7, 8}, 0o666))
	e2e.Run(t, "sync", mounted)
	if got := e2e.Run(t, "cat", "--view", "files", source, "a.raw"); got != "\x00\x00\x00\x00\x07\x08\x05\x06" {
		t.Errorf("a.raw is %q", got)
	}
	e2e.WantText(t, e2e.Run(t, "check", source), "2 sound chunks, 0 problems, 0 stray keys")
}

func TestDeflate64From7Zip(t *testing.T) {
	t.Parallel()
	// Only the larger window finds the repeats, and the zeros need the long matches.
	far := bytes.Repeat(testenv.Noise(1, 60_000), 5)
	files := map[string][]byte{"far": far, "zeros": make([]byte, 1<<20), "text": e2e.ReadFile(t, testenv.Root(), "README.md")}
	archive := filepath.Join(t.TempDir(), "s.zip")
	command := e2e.Command(t, testenv.Program(t, "7zz"), "a", "-mm=Deflate64", archive, ".")
	command.Dir = testenv.WriteFiles(t, t.TempDir(), files)
	if r := e2e.Finish(t, command); r.Status != 0 || len(e2e.ReadFile(t, archive)) > len(far)/3 {
		t.Fatalf("7-Zip wrote no Deflate64: %v", r)
	}
	for name, want := range files {
		if e2e.Run(t, "cat", archive, name) != string(want) {
			t.Errorf("%s differs", name)
		}
	}
}

func TestBioformats2rawWithoutListings(t *testing.T) {
	t.Parallel()
	image := e2e.ReadTree(t, nestedStore(t))
	for _, omeGroup := range []map[string][]byte{{"OME/.zgroup": image[".zgroup"], "OME/.zattrs": []byte(`{"series": ["0", "1"]}`)}, {}} {
		files := map[string][]byte{".zgroup": image[".zgroup"], ".zattrs": []byte(`{"bioformats2raw.layout": 3}`), "OME/METADATA.ome.xml": []byte("<OME/>")}
		maps.Copy(files, omeGroup)
		for key, content := range image {
			files["0/"+key] = content
		}
		local := testenv.WriteFiles(t, t.TempDir(), files)
		url := servers.Web(t, servers.Files(local, false))
		checked := e2e.Try(t, "check", url)
		e2e.WantExit(t, checked, 0, "others cannot be seen")
		e2e.WantText(t, checked.Stdout, e2e.Run(t, "check", local), "0 stray keys")
		e2e.WantText(t, e2e.Run(t, "info", url), "others cannot be seen")
		for _, result := range append(rewritten(t, url), e2e.Mount(t, url)) {
			if got := e2e.ReadTree(t, result)["OME/METADATA.ome.xml"]; string(got) != "<OME/>" {
				t.Errorf("%s has the XML %q", result, got)
			}
		}
	}
}
