//go:build unix

package crash

import (
	"archive/zip"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// A stored folder is a zip file, testdata/formatN/CASE.zip. It has a database as a release left it,
// with the scripts of testdata/stored/CASE, their inputs, and the output published so far. Once its
// format has been released it is never written again, since it stands for users' folders.
//
// setup.sql ran to its end, and each job of jobs.sql was stopped by an unreadable line. A test runs
// jobs.sql again and then later.sql. Any of the three may be missing.
const storedFolders = "testdata/format*/*.zip"

var (
	record   = flag.Bool("record", false, "write the stored folders of the present storage format")
	recorder = flag.String("recorder", "", "with -record, the streamsql to run in place of this one")
)

// script returns the arguments that run one of a stored folder's scripts, after the shared tables.
func (f folder) script(name string, flags ...string) []string {
	args := append([]string{"--db=db", "--memory=64MiB", "--format=csv", "tables.sql"}, flags...)
	if f.read(name) != nil {
		args = append(args, name)
	}
	return args
}

func (f folder) jobCount() int {
	script := string(f.read("jobs.sql"))
	return strings.Count(script, "\nINSERT INTO") + strings.Count(script, "\nEXECUTE")
}

func TestRecordStoredFolders(t *testing.T) {
	if !*record {
		t.Skip("-record is not given")
	}
	if *recorder != "" {
		defer func(own string) { binary = own }(binary)
		binary = *recorder
	}
	cases, err := os.ReadDir("testdata/stored")
	must(t, err)
	for _, entry := range cases {
		if entry.IsDir() {
			t.Run(entry.Name(), func(t *testing.T) { recordFolder(t, entry.Name()) })
		}
	}
}

func recordFolder(t *testing.T, name string) {
	f := newFolder(t)
	must(t, os.CopyFS(f.dir, os.DirFS("testdata/stored/"+name)))
	tables, err := os.ReadFile("testdata/stored/tables.sql")
	must(t, err)
	f.write("tables.sql", tables)
	f.writeStoredInputs()
	f.succeed(f.script("setup.sql")...)
	if name == "followed" {
		f.awaitLogged("25,300")
	}
	if f.jobCount() > 0 {
		repair := f.breakInputs()
		often := []string{"--keep-going", "--set=execution.checkpointing.interval=1ns", "--set=debug.step-rows=5"}
		stopped := f.expect(1, "", f.script("jobs.sql", often...)...).stderr.String()
		if strings.Count(stopped, ", line ") < f.jobCount() {
			t.Fatalf("not every job was stopped by its input:\n%s", stopped)
		}
		repair()
	}
	dir := fmt.Sprint("testdata/format", f.format())
	must(t, os.MkdirAll(dir, 0o755))
	file, err := os.Create(filepath.Join(dir, name+".zip"))
	must(t, err)
	archive := zip.NewWriter(file)
	must(t, archive.AddFS(os.DirFS(f.dir)))
	must(t, archive.Close())
	must(t, file.Close())
}

// format returns the storage format of the folder's database.
func (f folder) format() (version int) {
	_, err := fmt.Sscanf(string(f.read("db/FORMAT")), "streamsql storage format %d", &version)
	must(f.T, err)
	return version
}

// awaitLogged keeps the database open until the view over a followed file has the row.
func (f folder) awaitLogged(row string) {
	const wait = "CREATE TEMPORARY TABLE pause (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '10', " +
		"'number-of-rows' = '4'); SELECT COUNT(*) FROM pause; SELECT * FROM logged"
	var got string
	for range 100 {
		got = f.succeed("--db=db", "--format=csv", "-c", wait)
		if strings.HasSuffix(got, "\n"+row+"\n") {
			return
		}
	}
	f.Fatalf("the view never had the row %s:\n%s", row, got)
}

func TestStoredFoldersResumeAsIfRunFromTheStart(t *testing.T) {
	paths, _ := filepath.Glob(storedFolders) // the pattern is well formed
	if len(paths) == 0 {
		t.Fatal("there are no stored folders")
	}
	for _, path := range paths {
		t.Run(strings.TrimPrefix(path, "testdata/"), func(t *testing.T) {
			t.Parallel()
			old, fresh := unpack(t, path), unpack(t, path)
			fresh.remove("db", "out", "packed.parquet")
			fresh.succeed(fresh.script("setup.sql")...)
			fresh.succeed(fresh.script("jobs.sql")...)

			notices := old.expect(0, "", old.script("jobs.sql")...).stderr.String()
			if got := strings.Count(notices, "resumes from its checkpoint"); got != old.jobCount() {
				t.Errorf("%d of %d jobs resumed:\n%s", got, old.jobCount(), notices)
			}
			if old.jobCount() > 0 {
				old.expectResults(fresh.results())
			}
			got, want := old.succeed(old.script("later.sql")...), fresh.succeed(fresh.script("later.sql")...)
			if difference := cmp.Diff(want, got); difference != "" {
				t.Errorf("later.sql gives other results than from the start (-want +got):\n%s", difference)
			}
			if filepath.Base(path) == "followed.zip" {
				old.write("shops.csv", append(old.read("shops.csv"), "100,last shop,1\n"...))
				old.awaitLogged("26,400")
			}
		})
	}
}

// results returns, for each sink under out, how many times each row is there once its changes are
// applied. A release may change the order of changes, or leave out some that cancel.
func (f folder) results() map[string]map[string]int {
	results := map[string]map[string]int{}
	for path, content := range f.files("out") {
		parts := strings.Split(path, "/")
		if strings.HasPrefix(parts[len(parts)-1], ".") {
			continue
		}
		sink := parts[1]
		if results[sink] == nil {
			results[sink] = map[string]int{}
		}
		for line := range strings.Lines(content) {
			if !strings.HasSuffix(sink, ".json") {
				results[sink][line]++
			} else if !applyChange(f.T, results[sink], line) {
				f.Errorf("%s retracts a row that is not there: %s", path, line)
			}
		}
	}
	return results
}

// applyChange applies a line of debezium-json, and reports whether it was well formed.
func applyChange(t *testing.T, rows map[string]int, line string) bool {
	var change struct{ Before, After json.RawMessage }
	must(t, json.Unmarshal([]byte(line), &change))
	if before := string(change.Before); before != "null" {
		if rows[before] == 0 {
			return false
		}
		rows[before]--
		if rows[before] == 0 {
			delete(rows, before)
		}
	}
	if after := string(change.After); after != "null" {
		rows[after]++
	}
	return true
}

func (f folder) expectResults(want map[string]map[string]int) {
	got := f.results()
	for _, sink := range slices.Sorted(maps.Keys(want)) {
		if len(want[sink]) == 0 {
			f.Errorf("%s is empty, so it tests nothing", sink)
		}
		if difference := cmp.Diff(want[sink], got[sink]); difference != "" {
			f.Errorf("%s differs from that of a run from the start (-want +got):\n%s", sink, difference)
		}
	}
}
