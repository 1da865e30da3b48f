//go:build unix

package crash

import (
	"bytes"
	"io/fs"
	"os"
	"strings"
	"testing"
)

// halfDone leaves a job that has checkpointed part of its input, and returns its arguments and the
// output that it must end with. The job is stopped by an unreadable row, which is then mended.
func (f folder) halfDone() (args []string, want []byte) {
	f.writeInputs(20_000, 16)
	script := jobOf("csv", unboundedJoin)
	want, _ = f.undisturbed(script, "out.csv")
	whole := f.read("a.csv")
	f.write("a.csv", bytes.Replace(whole, []byte("\n15000,"), []byte("\nfault,"), 1))
	args = []string{"--db=db", "--set=execution.checkpointing.interval=1ns", "--set=debug.step-rows=5000", "-c", script}
	f.expect(1, "a.csv, line 15001", args...)
	f.write("a.csv", whole)
	return args, want
}

func TestAChangedJobIsRefusedAndLosesNothing(t *testing.T) {
	f := newFolder(t)
	args, want := f.halfDone()
	f.expect(1, "was started with another query", "--db=db", "-c", jobOf("csv", unboundedJoin+" WHERE a.id > 5"))
	f.expect(1, "setting 'table.exec.state.ttl' = '1 h'", append(args, "--set=table.exec.state.ttl=1h")...)
	f.expect(1, "now: watermark on ts with a delay of 1 s", "--db=db", "-c",
		strings.Replace(inputs, "AS ts", "AS ts - INTERVAL '1' SECOND", 1))

	whole := f.read("a.csv")
	f.write("a.csv", whole[:1000])
	f.expect(1, "a.csv", args...)
	f.write("a.csv", append([]byte("9"), whole[1:]...))
	f.expect(1, "a.csv", args...)
	f.remove("a.csv")
	f.expect(1, "a.csv", args...)

	f.write("a.csv", whole)
	f.expect(0, "resumes", args...)
	f.expectContent("out.csv", want)
}

func TestADamagedBlockIsRefusedUntilItIsRestored(t *testing.T) {
	f := newFolder(t)
	args, want := f.halfDone()
	must(t, os.CopyFS(f.path("copy"), os.DirFS(f.path("db"))))
	note := bytes.Split(f.read("a.csv"), []byte(","))[3][:16] // of the first row, which the join has stored
	damaged := 0
	for file, content := range f.files("db/segments") {
		at := strings.LastIndex(content, string(note))
		if at < 0 {
			continue
		}
		flipped := []byte(content)
		flipped[at] ^= 1
		for _, damage := range [][]byte{flipped, flipped[:at]} {
			damaged++
			f.write(file, damage)
			f.expect(1, "the database is corrupt", args...)
			f.remove("db")
			must(t, os.CopyFS(f.path("db"), os.DirFS(f.path("copy"))))
		}
	}
	if damaged == 0 {
		t.Fatal("no segment has the row")
	}
	f.expect(0, "resumes", args...)
	f.expectContent("out.csv", want)
}

// TestDamageGivesAnErrorOrTheRightRows allows the right rows, since not every byte of a database is in use.
func TestDamageGivesAnErrorOrTheRightRows(t *testing.T) {
	saved, random := newFolder(t), seeded(t)
	args, want := saved.halfDone()
	var files []string
	must(t, fs.WalkDir(os.DirFS(saved.dir), "db", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && len(saved.read(path)) > 0 {
			files = append(files, path)
		}
		return err
	}))
	flipBit := func(f folder, file string) {
		content := f.read(file)
		content[random.IntN(len(content))] ^= 1 << random.IntN(8)
		must(t, os.Chmod(f.path(file), 0o600))
		f.write(file, content)
	}
	noticed := 0
	damages := map[string]func(folder, string){
		"flipped": flipBit,
		"missing": func(f folder, file string) { f.remove(file) },
	}
	for _, file := range files {
		for name, damage := range damages {
			f := newFolder(t)
			must(t, os.CopyFS(f.dir, os.DirFS(saved.dir)))
			damage(f, file)
			p := f.start(args...)
			switch status, message := p.status(), p.stderr.String(); {
			case status == 1 && !strings.Contains(message, "internal error") &&
				bytes.HasPrefix(want, f.read("out.csv")):
				noticed++
			case status != 0 || !bytes.Equal(f.read("out.csv"), want):
				t.Errorf("%s %s: status %d and %d of %d bytes:\n%s", name, file, status, len(f.read("out.csv")),
					len(want), message)
			}
			f.remove(".")
		}
	}
	if noticed == 0 {
		t.Errorf("no damage to any of %d files was noticed", len(files))
	}
}

// TestAFullDiskLosesNothing mounts a small file system in a namespace of its own, which needs no
// privileges where the system allows it at all.
func TestAFullDiskLosesNothing(t *testing.T) {
	f := newFolder(t)
	inNamespace := func(script string, args ...string) *process {
		return f.command("unshare",
			append([]string{"--map-root-user", "--mount", "sh", "-c", script, binary}, args...)...)
	}
	must(t, os.Mkdir(f.path("disk"), 0o700))
	if probe := inNamespace("mount -t tmpfs none disk"); probe.Run() != nil {
		t.Skipf("a file system cannot be mounted without privileges here: %s", &probe.stderr)
	}
	f.writeInputs(80_000, 512)
	script := jobOf("csv", unboundedJoin)
	want, _ := f.undisturbed(script, "out.csv")
	for _, c := range []struct{ size, db, out string }{{"64m", "disk/db", "out.csv"}, {"512k", "db", "disk/out.csv"}} {
		p := inNamespace(`mount -t tmpfs -o size=`+c.size+` none disk || exit
			"$0" "$@"; echo "full: $?"
			mount -o remount,size=1g disk && "$0" "$@" && cp `+c.out+` finished.csv`,
			"--db="+c.db, "--memory=64MiB", "--set=execution.checkpointing.interval=10ms", "-c",
			strings.Replace(script, "out.csv", c.out, 1))
		err := p.Run()
		if err != nil || p.stdout.String() != "full: 1\n" || !strings.Contains(p.stderr.String(), "space") {
			t.Fatalf("%v: %v\n%s%s", c, err, &p.stdout, &p.stderr)
		}
		f.expectContent("finished.csv", want)
	}
}
