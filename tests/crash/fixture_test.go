//go:build unix

package crash

import (
	"archive/zip"
	"bytes"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

var newFixture = flag.String("new-fixture", "", "write a fixture of the present storage format to this new file")

// A fixture is a folder in a zip file: a database with a stopped job, the job's script and inputs,
// and the output that it has published. It is never written again, since it stands for users' folders.
const fixtures = "testdata/format*.zip"

var fixtureFlags = []string{"--db=db", "--set=execution.checkpointing.interval=1ns", "--set=debug.step-rows=150", "job.sql"}

func TestWriteAFixture(t *testing.T) {
	if *newFixture == "" {
		t.Skip("-new-fixture is not given")
	}
	f := newFolder(t)
	must(t, os.CopyFS(f.dir, os.DirFS("testdata/fixture")))
	f.writeInputs(1500, 16)
	f.succeed("--db=db", "stored.sql")
	whole := f.read("a.csv")
	f.write("a.csv", bytes.Replace(whole, []byte("\n1000,"), []byte("\nfault,"), 1))
	f.expect(1, "a.csv, line 1001", fixtureFlags...)
	f.write("a.csv", whole)

	file, err := os.OpenFile(*newFixture, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	must(t, err)
	archive := zip.NewWriter(file)
	must(t, archive.AddFS(os.DirFS(f.dir)))
	must(t, archive.Close())
	must(t, file.Close())
}

func unpack(t *testing.T, fixture string) folder {
	f := newFolder(t)
	archive, err := zip.OpenReader(fixture)
	must(t, err)
	defer archive.Close()
	must(t, os.CopyFS(f.dir, archive))
	return f
}

// files returns the content of the files under a folder.
func (f folder) files(under string) map[string]string {
	contents := map[string]string{}
	must(f.T, fs.WalkDir(os.DirFS(f.dir), under, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			contents[path] = string(f.read(path))
		}
		return err
	}))
	return contents
}

func TestEveryStorageFormatResumes(t *testing.T) {
	paths, _ := filepath.Glob(fixtures) // the pattern is well formed
	var formats []string
	for _, path := range paths {
		old, fresh := unpack(t, path), unpack(t, path)
		formats = append(formats, string(old.read("db/FORMAT")))
		fresh.remove("db", "out")
		fresh.succeed("--db=db", "stored.sql")
		fresh.succeed(fixtureFlags...)
		want := fresh.files("out")

		if reflect.DeepEqual(old.files("out"), want) {
			t.Fatalf("the job of %s has nothing left to do", path)
		}
		old.expect(0, "resumes", fixtureFlags...)
		for name, content := range want {
			old.expectContent(name, []byte(content))
		}
		later := []string{"--db=db", "--format=csv", "later.sql"}
		if got, want := old.succeed(later...), fresh.succeed(later...); got != want {
			t.Errorf("the tables and views of %s give\n%s\nand should give\n%s", path, got, want)
		}
	}
	f := newFolder(t)
	f.succeed("--db=db", "-c", "CREATE TABLE t (n INT)")
	if present := string(f.read("db/FORMAT")); !strings.Contains(strings.Join(formats, ""), present) {
		t.Errorf("there is no fixture of %q; make one with -new-fixture", present)
	}
}

func TestANewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	f := unpack(t, "testdata/format1.zip")
	f.write("db/FORMAT", []byte("streamsql storage format 1000\n"))
	before := f.files(".")
	f.expect(1, "has storage format 1000", fixtureFlags...)
	if !reflect.DeepEqual(f.files("."), before) {
		t.Error("files have changed")
	}
}
