//go:build integration

package sources_test

import (
	"context"
	"encoding/json"
	"flag"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

var only = flag.String("cases", "", "read only the cases whose names contain this")

// flagsOf returns the flags that open a case, which are also the keys of a layout's part.
func flagsOf(opening testenv.Opening) map[string]string {
	flags := map[string]string{}
	if opening.Revision != "" {
		flags["revision"] = opening.Revision
	}
	if opening.Targets.Prefix != "" {
		flags["follow"] = opening.Targets.Prefix + "=" + opening.Targets.Folder
	}
	return flags
}

func argsOf(opening testenv.Opening, args ...string) []string {
	for name, value := range flagsOf(opening) {
		args = append(args, "--"+name, value)
	}
	return args
}

// pathOf returns where an array of the manifest is shown.
func pathOf(opening testenv.Opening, array string) string {
	if opening.Family == "tiff" {
		return "0"
	}
	return array
}

// needsPlugIn reports whether zarr-python by itself cannot read the case's stored chunks.
func needsPlugIn(c testenv.Case) bool {
	return c.Family == "types" || c.Family == "codecs" || c.Family == "rectilinear"
}

func writeJSON(t *testing.T, value any) string {
	return filepath.Join(testenv.WriteFiles(t, t.TempDir(), map[string][]byte{"a.json": testenv.Must(json.Marshal(value))}), "a.json")
}

func TestCasesInEveryViewAndConverted(t *testing.T) {
	t.Parallel()
	cases := slices.DeleteFunc(testenv.Sources(t).Cases, func(c testenv.Case) bool { return !strings.Contains(c.Name, *only) || c.Uses("zfpy") })
	if len(cases) == 0 {
		t.Skip("no case is chosen")
	}
	converted, parts := t.TempDir(), map[string]any{}
	for _, c := range cases {
		part := flagsOf(c.Opening)
		part["base"] = c.Source
		parts[c.Name] = part
	}
	testenv.Check(t, parallel.Slice(t.Context(), 4, cases, func(_ context.Context, c testenv.Case) error {
		if r := e2e.Try(t, argsOf(c.Opening, "convert", "--verify", c.Source, filepath.Join(converted, c.Name))...); r.Status != 0 {
			t.Errorf("converting %s: %s", c.Name, r.Stderr)
		}
		return nil
	}))
	layout := writeJSON(t, map[string]any{"zarrfs": 1, "mounts": parts})
	chunks, v2, files := e2e.Mount(t, layout), e2e.Mount(t, layout, "--view", "v2"), e2e.Mount(t, layout, "--view", "files")
	decodedChunks, decodedConverted := e2e.Mount(t, chunks, "--view", "v2"), e2e.Mount(t, converted, "--view", "v2")

	want := map[string]testenv.Array{}
	for _, c := range cases {
		for _, array := range c.Arrays {
			key := filepath.Join(c.Name, pathOf(c.Opening, array.Path))
			trees := []string{v2, chunks, converted}
			if needsPlugIn(c) {
				trees = []string{v2, decodedChunks, decodedConverted}
			}
			for _, tree := range trees {
				want[filepath.Join(tree, key)] = array
			}
			if array.Dtype != "str" { // a .npy has no strings of varying length
				want[filepath.Join(files, key+".npy")] = array
			}
		}
	}
	if wrong := e2e.Python(t, "readers", "read_cases.py", writeJSON(t, want)); wrong != "" {
		t.Error(wrong)
	}
}

func TestInvalidCasesFail(t *testing.T) {
	t.Parallel()
	for _, c := range testenv.Sources(t).Invalid {
		if !strings.Contains(c.Name, *only) {
			continue
		}
		commands := [][]string{{"convert", c.Source, filepath.Join(t.TempDir(), "out.zarr")}, {"check", c.Source}}
		for _, command := range commands {
			r := e2e.Try(t, argsOf(c.Opening, command...)...)
			if r.Status != 1 || strings.Contains(r.Stderr, "panic") || strings.Contains(r.Stderr, "is no source") {
				t.Errorf("%s of %s, where %s: status %d, %s", command[0], c.Name, c.Why, r.Status, r.Stderr)
			}
		}
	}
}

func TestZfpIsNamed(t *testing.T) {
	t.Parallel()
	source := testenv.CaseSource(t, "codecs-zfpy-reversible-1d")
	e2e.WantText(t, e2e.Run(t, "info", source), `unsupported codec "zfpy"`)
	refused := e2e.Try(t, "convert", source, filepath.Join(t.TempDir(), "out.zarr"))
	e2e.WantExit(t, refused, 1, `unsupported codec "zfpy"`, "rewrite the source")
}
