//go:build integration

package release_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

// The examples of a page run in order, beside the demo's stores and an empty mnt.
//
//	sh, python            runs as it stands
//	any with title=NAME   is written to the file NAME
//	bash, console         needs a cloud, a cluster or a terminal, so only its flags are checked
//	py                    needs Ray or Spark, which python/tests covers
var (
	codeBlock  = regexp.MustCompile("(?ms)^```(\\w+)(?: title=(\\S+))?\n(.*?)^```$")
	invocation = regexp.MustCompile(`(?m)(?:^|[ "(:])zarrfs ([a-z]+)((?:\\\n|[^\n|;&#"])*)`)
	longFlag   = regexp.MustCompile(` (--[a-z][a-z-]*)`)
	localLink  = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
)

// guideSources has what the guides read besides the demo's stores: by page and name, a folder of testdata/sources/cases.
var guideSources = map[string]map[string]string{
	"climate.md":    {"forecast.icechunk": "icechunk-v2-history/repo"},
	"microscopy.md": {"em": "precomputed-raw/volume"},
}

func manualPages(t *testing.T) map[string]string {
	paths, err := filepath.Glob(filepath.Join(testenv.Root(), "docs/*.md"))
	testenv.Check(t, err)
	pages := map[string]string{}
	for _, path := range append(paths, filepath.Join(testenv.Root(), "README.md")) {
		pages[path] = string(e2e.ReadFile(t, path))
	}
	return pages
}

// examplesOf joins the blocks of a page that run into one shell script.
func examplesOf(page string) (script string) {
	for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		language, title, code := block[1], block[2], block[3]
		document := " <<'END_OF_BLOCK'\n" + code + "END_OF_BLOCK\n"
		switch {
		case title != "":
			script += "cat > " + title + document
		case language == "python":
			script += "python -" + document
		case language == "sh":
			script += code
		}
	}
	return script
}

// manualEnvironment has zarr-python 3 as python, and Debian's zarr-python 2 as python3.
func manualEnvironment(t *testing.T) []string {
	bin := t.TempDir()
	programs := map[string]string{"zarrfs": e2e.Binary(t), "python": testenv.Python(t, "readers"), "python3": testenv.Python(t, "zarr2")}
	for _, name := range strings.Fields("cdo gdal_translate gdalinfo getfattr h5dump jq ncdump ncks tiffinfo") {
		programs[name] = testenv.Program(t, name)
	}
	for name, path := range programs {
		testenv.Check(t, os.Symlink(path, filepath.Join(bin, name)))
	}
	return []string{
		"PATH=" + bin + ":" + os.Getenv("PATH"), "ZARRFS_BINARY=" + e2e.Binary(t),
		"PYTHONPATH=" + filepath.Join(testenv.Root(), "python/src"),
	}
}

func TestManualExamplesRun(t *testing.T) {
	t.Parallel()
	testenv.NeedFUSE(t)
	environment := manualEnvironment(t)
	for page, text := range manualPages(t) {
		script := examplesOf(text)
		if script == "" {
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			testenv.Check(t, os.CopyFS(dir, os.DirFS(filepath.Join(testenv.Root(), "cmd/zarrfs/internal/demo/data"))))
			for name, source := range guideSources[filepath.Base(page)] {
				testenv.Check(t, os.CopyFS(filepath.Join(dir, name), os.DirFS(filepath.Join(testenv.Root(), "testdata/sources/cases", source))))
			}
			testenv.Check(t, os.Mkdir(dir+"/mnt", 0o755))
			t.Cleanup(func() {
				if e2e.IsMounted(t, dir+"/mnt") {
					e2e.Run(t, "unmount", "--force", dir+"/mnt")
					t.Error("the page leaves mnt mounted")
				}
			})
			shell := e2e.Command(t, "bash", "-e", "-x", "-o", "pipefail", "-c", script)
			shell.Dir, shell.Env = dir, append(shell.Env, environment...)
			e2e.WantExit(t, e2e.Finish(t, shell), 0)
		})
	}
}

func TestManualNamesRealFlags(t *testing.T) {
	t.Parallel()
	help := map[string]string{}
	for page, text := range manualPages(t) {
		for _, block := range codeBlock.FindAllStringSubmatch(text, -1) {
			if block[1] != "bash" && block[1] != "console" {
				continue
			}
			for _, call := range invocation.FindAllStringSubmatch(block[3], -1) {
				if help[call[1]] == "" {
					help[call[1]] = e2e.Run(t, call[1], "--help")
				}
				own, _, _ := strings.Cut(call[2], " -- ")
				for _, flag := range longFlag.FindAllStringSubmatch(own, -1) {
					if !regexp.MustCompile(`(?m)^ +` + flag[1] + `[ ,]`).MatchString(help[call[1]]) {
						t.Errorf("%s: zarrfs %s has no %s", filepath.Base(page), call[1], flag[1])
					}
				}
			}
		}
	}
}

func TestManualLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	punctuation := regexp.MustCompile(`[^\w\n# -]`)
	for page, text := range manualPages(t) {
		for _, link := range localLink.FindAllStringSubmatch(codeBlock.ReplaceAllString(text, ""), -1) {
			target := filepath.Join(filepath.Dir(page), link[1])
			if link[1] == "" {
				target = page
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", filepath.Base(page), err)
			} else if link[2] != "" {
				slugs := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(string(e2e.ReadFile(t, target))), ""), " ", "-")
				if !strings.Contains(slugs, "#-"+link[2]+"\n") {
					t.Errorf("%s: %s has no heading %s", filepath.Base(page), link[1], link[2])
				}
			}
		}
	}
}
