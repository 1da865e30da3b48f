// Package docs runs the examples, and the code blocks of the README and the manual.
//
// The sql blocks of a page run in one session, and the text block after one is its CSV output. A
// block marked "sql fragment" is not run. A sh block that starts streamsql is run if a text block follows it.
package docs

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const root = "../.."

var binary string

func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "streamsql-docs")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(folder)
	binary = filepath.Join(folder, "streamsql")
	if output, err := exec.Command("go", "build", "-o", binary, root+"/cmd/streamsql").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, output))
	}
	m.Run()
}

// run starts streamsql in a scratch folder that has a copy of the examples and of the manual's data.
func run(t *testing.T, args ...string) string {
	t.Helper()
	command := exec.Command(binary, args...)
	command.Dir = t.TempDir()
	for _, folder := range []string{"examples", "docs/data"} {
		if err := os.CopyFS(filepath.Join(command.Dir, folder), os.DirFS(filepath.Join(root, folder))); err != nil {
			t.Fatal(err)
		}
	}
	var stderr bytes.Buffer
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	return string(output)
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func each(t *testing.T, pattern string, test func(t *testing.T, path string)) {
	paths, _ := filepath.Glob(filepath.Join(root, pattern))
	if len(paths) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { test(t, path) })
	}
}

func eachPage(t *testing.T, test func(t *testing.T, path string)) {
	each(t, "README.md", test)
	each(t, "docs/*.md", test)
}

func expect(t *testing.T, code, want, got string) {
	t.Helper()
	if difference := cmp.Diff(want, got); difference != "" {
		t.Errorf("%s\ngives (-want +got):\n%s", code, difference)
	}
}

func TestExamples(t *testing.T) {
	each(t, "examples/*.sql", func(t *testing.T, path string) {
		want := read(t, strings.TrimSuffix(path, ".sql")+".out")
		expect(t, path, want, run(t, "--format=csv", filepath.Join("examples", filepath.Base(path))))
	})
}

var (
	codeBlock = regexp.MustCompile("(?ms)^```(sql|sh)\n(.*?)^```\n(?:\n?```text\n(.*?)^```\n)?")
	start     = regexp.MustCompile(`^(?:go run \./cmd/)?streamsql (.*)\n$`)
	link      = regexp.MustCompile(`\]\(([^):#]+)[)#]`)
)

func TestCodeBlocks(t *testing.T) {
	const separator = "end_of_block"
	eachPage(t, func(t *testing.T, path string) {
		args := []string{"--format=csv", "-c", ""}
		var scripts [][]string
		for _, block := range codeBlock.FindAllStringSubmatch(read(t, path), -1) {
			language, code, want := block[1], block[2], block[3]
			if language == "sql" {
				args, scripts = append(args, "-c", code, "-c", "SELECT 0 AS "+separator), append(scripts, block)
			} else if command := start.FindStringSubmatch(code); command != nil && want != "" {
				expect(t, code, want, run(t, strings.Fields(command[1])...))
			}
		}
		outputs := strings.Split(run(t, args...), separator+"\n0\n")
		for i, block := range scripts {
			if code, want := block[2], block[3]; want != "" {
				expect(t, code, want, outputs[i])
			}
		}
	})
}

func TestLinks(t *testing.T) {
	eachPage(t, func(t *testing.T, path string) {
		for _, match := range link.FindAllStringSubmatch(read(t, path), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), match[1])); err != nil {
				t.Error(err)
			}
		}
	})
}
