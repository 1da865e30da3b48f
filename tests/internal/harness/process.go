// Package harness has what the suites for outside services share: processes that they start and kill, and a
// database whose results and warnings they wait for.
package harness

import (
	"cmp"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"
)

// Patience is how long a test waits for something that must happen.
const Patience = 3 * time.Minute

// Must ends the test at an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Await polls until a condition holds.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Seeds returns how many seeded rounds to run, which STREAMSQL_SEEDS may set.
func Seeds(t testing.TB, usual int) uint64 {
	seeds, err := strconv.ParseUint(cmp.Or(os.Getenv("STREAMSQL_SEEDS"), strconv.Itoa(usual)), 10, 64)
	Must(t, err)
	return seeds
}

// FreePort returns a port of loopback on which nothing listens now.
func FreePort(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	Must(t, listener.Close())
	_, port, err := net.SplitHostPort(listener.Addr().String())
	Must(t, err)
	return port
}

// Process is a command that can be stopped and started again. Its errors go to the test's.
type Process struct {
	Args    []string
	running *exec.Cmd
}

// Start starts the command.
func (p *Process) Start(t testing.TB) {
	p.running = exec.Command(p.Args[0], p.Args[1:]...)
	p.running.Stderr = os.Stderr
	Must(t, p.running.Start())
}

// Stop sends a signal and waits for the end, if the process has been started.
func (p *Process) Stop(signal os.Signal) {
	if p.running != nil {
		_ = p.running.Process.Signal(signal) // it may have ended
		_ = p.running.Wait()                 // with that signal
	}
}

// Folder lasts as long as the suite. Main makes it.
var Folder string

// Main runs a suite, and then calls stop.
func Main(m *testing.M, stop func()) {
	var err error
	Folder, err = os.MkdirTemp("", "streamsql-suite")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(Folder)
	defer stop()
	m.Run()
}

var build = sync.OnceValue(func() error {
	command := exec.Command("go", "build", "-o", Folder, "github.com/streamsql/streamsql/cmd/streamsql")
	command.Stderr = os.Stderr
	return command.Run()
})

// Binary returns the path of the command, which it builds once for the suite.
func Binary(t testing.TB) string {
	Must(t, build())
	return filepath.Join(Folder, "streamsql")
}

// StartJob runs a script in a process of its own, with a new database, until the test ends.
func StartJob(t testing.TB, script string) *Process {
	job := &Process{Args: []string{Binary(t), "--db", t.TempDir(), "-c", script}}
	job.Start(t)
	t.Cleanup(func() { job.Stop(os.Kill) })
	return job
}
