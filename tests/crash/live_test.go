//go:build unix

package crash

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// live is a process that runs until it is stopped. Its output goes to files, so that it can be read meanwhile.
type live struct {
	folder
	*process
}

func (f folder) startLive(args ...string) live {
	p := f.command(binary, append([]string{"--format=csv"}, args...)...)
	stdout, err := os.Create(f.path("stdout"))
	must(f.T, err)
	defer stdout.Close()
	stderr, err := os.Create(f.path("stderr"))
	must(f.T, err)
	defer stderr.Close()
	p.Stdout, p.Stderr = stdout, stderr
	must(f.T, p.Start())
	return live{f, p}
}

// await returns once a file holds some text so many times. With no text, it waits for the file.
func (l live) await(name, text string, count int) {
	l.Helper()
	for deadline := time.Now().Add(time.Minute); ; {
		got := l.read(name)
		if got != nil && bytes.Count(got, []byte(text)) >= count {
			return
		}
		if time.Now().After(deadline) {
			l.Fatalf("%s has %q %d times, want %d; it ends in\n%s\n%s",
				name, text, bytes.Count(got, []byte(text)), count, got[max(0, len(got)-500):], l.read("stderr"))
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func (l live) stop() {
	l.Helper()
	must(l.T, l.Process.Signal(syscall.SIGTERM))
	if status := l.status(); status != 0 {
		l.Fatalf("status %d:\n%s", status, l.read("stderr"))
	}
}

// add appends to a file, which it makes if need be.
func (f folder) add(name, text string) {
	must(f.T, os.MkdirAll(filepath.Dir(f.path(name)), 0o700))
	file, err := os.OpenFile(f.path(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(f.T, err)
	_, err = file.WriteString(text)
	must(f.T, err)
	must(f.T, file.Close())
}

// replace renames a new file over an old one.
func (f folder) replace(name, text string) {
	f.add(".new", text)
	must(f.T, os.Rename(f.path(".new"), f.path(name)))
}

func (f folder) gzipped(text string) string {
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	_, err := w.Write([]byte(text))
	must(f.T, err)
	must(f.T, w.Close())
	return compressed.String()
}
