package testenv

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// A Case is a store written by another program, with its expected values.
type Case struct {
	Name   string
	Source string // an absolute path
	Needs  []string
	ReadBy []string `json:"read_by"`
	Arrays []Array
	Opening
}

// An Opening says how a case of [Sources] is opened.
type Opening struct {
	Family   string
	Revision string `json:"ref"`
	// Targets says that references which start with Prefix lead to Folder, an absolute path.
	Targets struct{ Prefix, Folder string } `json:"refs"`
}

// Uses reports whether the case needs a feature, such as "zip" or "sharding".
func (c Case) Uses(feature string) bool { return slices.Contains(c.Needs, feature) }

// An Array is what one array of a [Case] must contain.
type Array struct {
	Path      string
	Shape     []int64
	Dtype     string
	SHA256    string
	RawSHA256 string `json:"raw_sha256"`
	// Axes, for an image, names the axes in the order of the digest.
	Axes []string
}

// An InvalidCase is a store whose Array must fail to open or to read.
type InvalidCase struct {
	Name, Source, Array, Why string
	Opening
}

// A Manifest lists the corpus.
type Manifest struct {
	Cases   []Case
	Invalid []InvalidCase
}

// CorpusDir returns the folder that holds manifest.json and cases/.
func CorpusDir() string {
	return cmp.Or(os.Getenv("ZARRFS_CORPUS"), filepath.Join(Root(), "testdata", "corpus"))
}

// Corpus lists the Zarr stores.
func Corpus(t testing.TB) Manifest {
	t.Helper()
	return readManifest(t, CorpusDir())
}

// Sources lists the files and stores of other formats.
func Sources(t testing.TB) Manifest {
	t.Helper()
	return readManifest(t, cmp.Or(os.Getenv("ZARRFS_SOURCES"), filepath.Join(Root(), "testdata", "sources")))
}

func readManifest(t testing.TB, dir string) Manifest {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, "manifest.json"))
	if err != nil {
		t.Fatal(err)
	}
	var manifest Manifest
	if err := json.Unmarshal(text, &manifest); err != nil {
		t.Fatal(err)
	}
	makeAbsolute := func(source *string, opening *Opening) {
		*source, opening.Targets.Folder = filepath.Join(dir, *source), filepath.Join(dir, opening.Targets.Folder)
	}
	for i := range manifest.Cases {
		makeAbsolute(&manifest.Cases[i].Source, &manifest.Cases[i].Opening)
	}
	for i := range manifest.Invalid {
		makeAbsolute(&manifest.Invalid[i].Source, &manifest.Invalid[i].Opening)
	}
	return manifest
}

// CaseSource returns the path of the named case of [Corpus] or [Sources], valid or invalid.
func CaseSource(t testing.TB, name string) string {
	t.Helper()
	for _, list := range []func(testing.TB) Manifest{Corpus, Sources} {
		manifest := list(t)
		for _, c := range manifest.Cases {
			if c.Name == name {
				return c.Source
			}
		}
		for _, c := range manifest.Invalid {
			if c.Name == name {
				return c.Source
			}
		}
	}
	t.Fatalf("there is no case %q", name)
	return ""
}
