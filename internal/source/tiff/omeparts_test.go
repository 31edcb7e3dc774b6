package tiff_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/source/joined"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// splitImage returns the files of an image with one plane for each name, along the axis Z, C or T.
// The pixels of a plane are its file's name twice.
func splitImage(axis string, names ...string) map[string][]byte {
	sizes := strings.Replace(`SizeZ="1" SizeC="1" SizeT="1"`, axis+`="1"`, fmt.Sprintf(`%s="%d"`, axis, len(names)), 1)
	var content string
	for i, name := range names {
		content += fmt.Sprintf(`<Channel Name="dye %s"/><TiffData First%s="%d" IFD="0"><UUID FileName="%[1]s.tif">urn:uuid:%[1]s</UUID></TiffData>`, name, axis, i)
	}
	files := map[string][]byte{}
	for _, name := range names {
		description := strings.Replace(omeXML(sizes, content), "urn:uuid:a", "urn:uuid:"+name, 1)
		files[name] = build(directory{name + name, described(description)})
	}
	return files
}

type joinResult struct{ values, metadata, warnings string }

func join(t *testing.T, dimension string, files map[string][]byte) (joinResult, error) {
	folder, budget := t.TempDir(), cache.New(cache.Options{Size: 16 << 20})
	t.Cleanup(budget.Close)
	for name, file := range files {
		testenv.Check(t, os.WriteFile(filepath.Join(folder, name+".tif"), file, 0o600))
	}
	var warnings bytes.Buffer
	loaded, err := source.Load(t.Context(), folder, source.Options{Cache: budget, Concat: dimension, Log: slog.New(slog.NewTextHandler(&warnings, nil))})
	if err == nil {
		err = loaded.Check(t.Context())
	}
	if err != nil {
		return joinResult{}, err
	}
	array := testenv.Must(engine.OpenPath(t.Context(), loaded.Root, "0", engine.Options{Cache: budget}))
	block := testenv.Must(virtual.Read(t.Context(), array, grid.Whole(array.Shape())))
	// The root's document has those of the arrays in it.
	_, metadata, err := store.ReadFile(t.Context(), loaded.Root, "zarr.json", 1<<20)
	return joinResult{string(block.Bytes), string(metadata), warnings.String()}, err
}

func TestFilesOfOneImageFollowItsOMEXML(t *testing.T) {
	for dimension, axis := range map[string]string{"z": "Z", "c": "C", "t": "T", "time": "T"} {
		got := testenv.Must(join(t, dimension, splitImage(axis, "c", "a", "b")))
		if got.values != "ccaabb" || got.warnings != "" || strings.Contains(got.metadata, joined.PartKey) {
			t.Errorf("along %s: got %+v", dimension, got)
		}
		labels := regexp.MustCompile(`"dye \w"`).FindAllString(got.metadata, -1)
		if axis == "C" && fmt.Sprint(labels) != `["dye c" "dye a" "dye b"]` {
			t.Errorf("the channels are %q", labels)
		}
	}
}

func TestSeveralSplitImagesAreEachKeptTogether(t *testing.T) {
	files := splitImage("T", "c", "a")
	maps.Copy(files, splitImage("T", "d", "b"))
	if got := testenv.Must(join(t, "t", files)); got.values != "ccaaddbb" {
		t.Errorf("got %q", got.values)
	}

	files = splitImage("T", "a", "c")
	maps.Copy(files, splitImage("T", "d", "b"))
	delete(files, "c")
	_, err := join(t, "t", files)
	testenv.WantFailure(t, err, "a.tif", "lack the indices 1:2")
}

func TestAMissingOrRepeatedFileNeverMovesPlanes(t *testing.T) {
	for missing, want := range map[string]string{"c": "lack the indices 0:1", "a": "lack the indices 1:2"} {
		files := splitImage("Z", "c", "a", "b")
		delete(files, missing)
		_, err := join(t, "z", files)
		testenv.WantFailure(t, err, want)
	}

	files := splitImage("Z", "c", "a", "b")
	delete(files, "b")
	if got := testenv.Must(join(t, "z", files)); got.values != "ccaa" || !strings.Contains(got.warnings, "only the first 2") {
		t.Errorf("without the last file: got %+v", got)
	}

	files["copy"] = files["a"]
	_, err := join(t, "z", files)
	testenv.WantFailure(t, err, "copy.tif", "leave one of them out")
}

func TestFilesThatShareAUUIDAreToldApartByName(t *testing.T) {
	files := splitImage("Z", "b", "a")
	for name, file := range files {
		files[name] = bytes.ReplaceAll(file, []byte("uuid:b"), []byte("uuid:a"))
	}
	if got := testenv.Must(join(t, "z", files)); got.values != "bbaa" {
		t.Errorf("got %q", got.values)
	}
	files["renamed"] = files["a"]
	_, err := join(t, "z", files)
	testenv.WantFailure(t, err, "renamed.tif", "no telling")
}

func TestFilesOfACompanionAreJoinedOnlyByName(t *testing.T) {
	binaryOnly := described(`<OME><BinaryOnly MetadataFile="a.companion.ome"/></OME>`)
	files := map[string][]byte{"a": build(directory{"aa", binaryOnly}), "b": build(directory{"bb", binaryOnly})}
	_, err := join(t, "z", files)
	testenv.WantFailure(t, err, "a.companion.ome", "no telling")
	if got := testenv.Must(join(t, "file", files)); got.values != "aabb" {
		t.Errorf("got %q", got.values)
	}
}
