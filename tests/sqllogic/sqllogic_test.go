// Package sqllogic runs every .slt file below this folder. Relative paths in them start here.
package sqllogic

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/cmd/streamsql/slt"
	"github.com/streamsql/streamsql/internal/settings"
)

// variant is a way to run a file that must not change its results.
type variant map[string]string

var schedules = map[string]variant{
	"default":     {},
	"single-rows": {settings.WorkersKey: "1", "debug.step-rows": "1"},
	"short-steps": {settings.WorkersKey: "4", "debug.step-rows": "3"},
	"odd-buckets": {"state.key-buckets": "1", "state.time-bucket": "1 ms", "debug.step-rows": "2"},
}

var joinAlgorithms = []string{
	"HashJoin", "HybridHashJoin", "GraceHashJoin", "SortMergeJoin",
	"IndexNestedLoopJoin", "BlockNestedLoopJoin", "NestedLoopJoin",
}

func TestFiles(t *testing.T) {
	for _, path := range findFiles(t, ".", ".slt") {
		for name, schedule := range schedules {
			t.Run(path+"/"+name, func(t *testing.T) { runFile(t, path, schedule) })
		}
		if !strings.HasPrefix(path, "joins/") {
			continue
		}
		for _, algorithm := range joinAlgorithms {
			t.Run(path+"/"+algorithm, func(t *testing.T) { runFile(t, path, variant{"join.algorithm": algorithm}) })
		}
	}
}

func TestSQLiteCorpus(t *testing.T) {
	corpus := os.Getenv("STREAMSQL_CORPUS")
	if corpus == "" {
		t.Skip("set STREAMSQL_CORPUS to a folder whose sqllogictest/ holds files of SQLite's corpus")
	}
	root := filepath.Join(corpus, "sqllogictest")
	for _, path := range findFiles(t, root, ".test") {
		t.Run(path, func(t *testing.T) { runFile(t, filepath.Join(root, path), nil) })
	}
}

func findFiles(t *testing.T, root, ending string) (paths []string) {
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ending) {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil || len(paths) == 0 {
		t.Fatalf("no %s files in %s: %v", ending, root, err)
	}
	return paths
}

func runFile(t *testing.T, path string, changes variant) {
	const mostShown = 5
	t.Parallel()
	initial := settings.Default()
	initial.CheckChangelogs = true
	for key, value := range changes {
		if err := initial.Set(key, value); err != nil {
			t.Fatal(err)
		}
	}
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	report, err := slt.Run(t.Context(), string(content), initial)
	if err != nil {
		t.Fatal(err)
	}
	for _, failure := range report.Failures[:min(mostShown, len(report.Failures))] {
		t.Errorf("%s:%s", path, failure)
	}
	if t.Failed() || report.Passed == 0 {
		t.Errorf("%d records passed and %d failed", report.Passed, len(report.Failures))
	}
}
