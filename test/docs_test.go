//go:build integration

package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
)

// The examples of a page run in order, beside the demo's stores and an empty mnt.
//
//	sh, python            runs as it stands
//	yaml title=NAME       is written to the file NAME
//	bash, console         needs a cloud, a cluster or a terminal, so only its flags are checked
//	py                    needs Ray or Spark, which python/tests covers
var (
	codeBlock  = regexp.MustCompile("(?ms)^```(\\w+)(?: title=(\\S+))?\n(.*?)^```$")
	invocation = regexp.MustCompile(`(?m)(?:^|[ "(:])zarrfs ([a-z]+)((?:\\\n|[^\n|;&#"])*)`)
	longFlag   = regexp.MustCompile(` (--[a-z][a-z-]*)`)
	localLink  = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
)

func manualPages(t *testing.T) map[string]string {
	paths, err := filepath.Glob(filepath.Join(testenv.Root(), "docs/*.md"))
	testenv.Check(t, err)
	pages := map[string]string{}
	for _, path := range append(paths, filepath.Join(testenv.Root(), "README.md")) {
		pages[path] = string(readFile(t, path))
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
	programs := map[string]string{"zarrfs": binary, "python": testenv.Python(t, "readers"), "python3": testenv.Python(t, "zarr2")}
	for _, name := range strings.Fields("cdo gdalinfo getfattr h5dump jq ncdump ncks tiffinfo") {
		programs[name] = testenv.Program(t, name)
	}
	for name, path := range programs {
		testenv.Check(t, os.Symlink(path, filepath.Join(bin, name)))
	}
	return append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"), "ZARRFS_BINARY="+binary,
		"PYTHONPATH="+filepath.Join(testenv.Root(), "python/src"), "PYTHONDONTWRITEBYTECODE=1")
}

func TestManualExamplesRun(t *testing.T) {
	useReleaseBuild(t)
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
			testenv.Check(t, os.Mkdir(dir+"/mnt", 0o755))
			t.Cleanup(func() {
				if isMounted(t, dir+"/mnt") {
					zarrfs(t, "unmount", "--force", dir+"/mnt")
					t.Error("the page leaves mnt mounted")
				}
			})
			shell := exec.Command("bash", "-e", "-x", "-o", "pipefail", "-c", script)
			shell.Dir, shell.Env = dir, environment
			wantFailure(t, finish(t, shell), 0)
		})
	}
}

func TestManualNamesRealFlags(t *testing.T) {
	help := map[string]string{}
	for page, text := range manualPages(t) {
		for _, block := range codeBlock.FindAllStringSubmatch(text, -1) {
			if block[1] != "bash" && block[1] != "console" {
				continue
			}
			for _, call := range invocation.FindAllStringSubmatch(block[3], -1) {
				if help[call[1]] == "" {
					help[call[1]] = zarrfs(t, call[1], "--help")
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
				slugs := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(string(readFile(t, target))), ""), " ", "-")
				if !strings.Contains(slugs, "#-"+link[2]+"\n") {
					t.Errorf("%s: %s has no heading %s", filepath.Base(page), link[1], link[2])
				}
			}
		}
	}
}
