package zarrfs_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
)

// public is every package that other modules can import. Each is a promise for
// ever: announce a new one in docs/architecture.md, and never take one away.
const public = `. cache fsnode mount shardcodec
	store store/azure store/composite store/gcs store/local store/memory store/request store/s3 store/storetest store/web store/zipfs
	view/chunks view/files view/stored view/v2 zarr zarr/convert zarr/generate zarr/grid zarr/meta`

// layers lists the packages from the bottom up. A package belongs to the first row
// that matches it. It may import its own row and the rows before it, except for
// what the row excludes.
var layers = []struct{ packages, excluded string }{
	{"internal/sys/... internal/location/... zarr/grid internal/vfs/chunkname", ""},
	{"zarr/meta shardcodec internal/codec/... internal/engine/strided", ""},
	{"store/... cache internal/vfs/...", "shardcodec internal/codec/..."},
	{"fsnode mount internal/writeback/journal", "shardcodec internal/codec/..."},
	{"internal/catalog internal/engine internal/engine/shards", "fsnode mount"},
	{"internal/convention/... internal/catalog/... internal/virtual/...", "fsnode mount"},
	{"zarr/... internal/engine/... internal/format/... internal/view/... view/...", "fsnode mount store/s3 store/gcs store/azure store/web"},
	{"internal/source/... internal/writeback/... internal/session/...", ""},
	{"internal/command/...", ""},
	{". cmd/... examples/... internal/testenv/... test/...", ""},
}

// forTests may be imported only by tests, and by each other.
const forTests = "internal/testenv/... store/storetest test/..."

func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(l struct{ packages, excluded string }) bool { return matches(l.packages, pkg) })
}

// mayImport applies the layers, and the rules for tests, views and examples.
func mayImport(pkg, imported string) bool {
	switch {
	case matches(forTests, imported):
		return matches(forTests, pkg)
	case matches("examples/...", pkg):
		return matches(public, imported)
	case matches("view/...", pkg) && matches(public, imported) && matches("view/...", imported):
		return false
	}
	return layerOf(imported) <= layerOf(pkg) && !matches(layers[layerOf(pkg)].excluded, imported)
}

func matches(patterns, pkg string) bool {
	return slices.ContainsFunc(strings.Fields(patterns), func(pattern string) bool {
		top, tree := strings.CutSuffix(pattern, "/...")
		return pkg == top || tree && strings.HasPrefix(pkg, top+"/")
	})
}

// sources parses the Go files that are not tests, whatever system they are for, by package.
func sources(t *testing.T) map[string][]*ast.File {
	packages := map[string][]*ast.File{}
	testenv.Check(t, filepath.WalkDir(".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		packages[path.Dir(name)] = append(packages[path.Dir(name)], file)
		return err
	}))
	return packages
}

// ourImports returns the packages of this module that a file imports, by its names for them.
func ourImports(file *ast.File) map[string]string {
	imports := map[string]string{}
	for _, spec := range file.Imports {
		if rest, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "github.com/zarrfs/zarrfs"); ours {
			name := path.Base(rest)
			if spec.Name != nil {
				name = spec.Name.Name
			}
			imports[name] = path.Clean("." + rest)
		}
	}
	return imports
}

func isInternal(pkg string) bool { return slices.Contains(strings.Split(pkg, "/"), "internal") }

func TestImportsPointDownwards(t *testing.T) {
	for pkg, files := range sources(t) {
		if layerOf(pkg) < 0 {
			t.Errorf("%s is in no layer", pkg)
			continue
		}
		for _, file := range files {
			for _, imported := range ourImports(file) {
				if !mayImport(pkg, imported) {
					t.Errorf("%s may not import %s", pkg, imported)
				}
			}
		}
	}
}

func TestPublicPackagesAreAnnounced(t *testing.T) {
	packages := sources(t)
	maps.DeleteFunc(packages, func(pkg string, files []*ast.File) bool { return isInternal(pkg) || files[0].Name.Name == "main" })
	if got, want := slices.Sorted(maps.Keys(packages)), slices.Sorted(strings.FieldsSeq(public)); !slices.Equal(got, want) {
		t.Errorf("the public packages are\n%v, but those announced are\n%v", got, want)
	}
}

func TestPublicDeclarationsNameNothingInternal(t *testing.T) {
	packages := sources(t)
	for pkg := range strings.FieldsSeq(public) {
		for _, file := range packages[pkg] {
			imports := ourImports(file)
			ast.FileExports(file)
			ast.Inspect(file, func(node ast.Node) bool {
				switch node := node.(type) {
				case *ast.BlockStmt:
					return false
				case *ast.FuncDecl:
					return node.Recv == nil || ast.IsExported(strings.TrimPrefix(types.ExprString(node.Recv.List[0].Type), "*"))
				case *ast.SelectorExpr:
					if isInternal(imports[types.ExprString(node.X)]) {
						t.Errorf("%s exposes %s", pkg, types.ExprString(node))
					}
				}
				return true
			})
		}
	}
}
