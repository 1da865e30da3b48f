// Package layout holds the repository to the structure that docs/architecture.md describes.
package layout

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/streamsql/streamsql"

// layers lists the top-level folders from the lowest up. A folder may import itself and those before it.
// The root package is ".".
var layers = []string{
	"internal", "state", "sql", "connector", "catalog", "planner", "exec", "engine", "flink", "server", ".", "cmd",
}

// forbidden has the imports that point down and still break the design: the planner runs nothing and
// stores nothing, and operators neither parse nor plan.
var forbidden = map[string][]string{
	"sql":     {"state"},
	"planner": {"state", "catalog"},
	"exec":    {"sql", "catalog", "planner"},
}

// confined has the libraries that only one folder may import.
var confined = map[string]string{
	"github.com/dgraph-io/badger": "state",
	"github.com/pingcap/":         "sql",
}

func TestImportsPointOneWay(t *testing.T) {
	imports := importsByFile(t)
	if len(imports) == 0 {
		t.Fatal("no source file was found")
	}
	for file, imported := range imports {
		from := topFolder(path.Dir(file))
		if !slices.Contains(layers, from) {
			t.Errorf("%s is in no layer; add its folder to the list", file)
		}
		for _, name := range imported {
			if !mayImport(from, name) {
				t.Errorf("%s must not import %s", file, name)
			}
		}
	}
}

func mayImport(from, name string) bool {
	for library, folder := range confined {
		if strings.HasPrefix(name, library) {
			return from == folder
		}
	}
	within, isOurs := strings.CutPrefix(name, module)
	if !isOurs {
		return true
	}
	to := topFolder(path.Clean("." + within))
	return slices.Contains(layers[:slices.Index(layers, from)+1], to) && !slices.Contains(forbidden[from], to)
}

func topFolder(folder string) string {
	top, _, _ := strings.Cut(folder, "/")
	return top
}

// importsByFile reads the product's source files, leaving out the tests and the benchmark.
func importsByFile(t *testing.T) map[string][]string {
	imports, repository := map[string][]string{}, os.DirFS("../..")
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{"tests", "bench", ".git"}, name):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go"), strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path.Join("../..", name), nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
			imports[name] = append(imports[name], imported)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return imports
}
