//go:build unix

package crash

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"testing"
)

// oneJob is a stored folder whose one job has many kinds of operator, at a size that fills blocks.
const oneJob = "testdata/format1.zip"

var fixtureFlags = []string{"--db=db", "--set=debug.step-rows=150", "job.sql"}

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

func TestAStatementSetOfFormat1Resumes(t *testing.T) {
	old, fresh := unpack(t, oneJob), unpack(t, oneJob)
	fresh.remove("db", "out")
	fresh.succeed("--db=db", "stored.sql")
	fresh.succeed(fixtureFlags...)
	want := fresh.results()
	if reflect.DeepEqual(old.results(), want) {
		t.Fatal("the job has nothing left to do")
	}
	old.expect(0, "resumes", fixtureFlags...)
	old.expectResults(want)
	later := []string{"--db=db", "--format=csv", "later.sql"}
	if got, want := old.succeed(later...), fresh.succeed(later...); got != want {
		t.Errorf("the tables and views give\n%s\nand should give\n%s", got, want)
	}
}

func TestThePresentFormatHasStoredFolders(t *testing.T) {
	f := newFolder(t)
	f.succeed("--db=db", "-c", "CREATE TABLE t (n INT)")
	if _, err := os.Stat(fmt.Sprint("testdata/format", f.format())); err != nil {
		t.Errorf("record them with -run RecordStoredFolders -record: %v", err)
	}
}

func TestANewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	f := unpack(t, oneJob)
	f.write("db/FORMAT", []byte("streamsql storage format 1000\n"))
	before := f.files(".")
	f.expect(1, "has storage format 1000", fixtureFlags...)
	if !reflect.DeepEqual(f.files("."), before) {
		t.Error("files have changed")
	}
}
