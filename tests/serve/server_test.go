// Package serve tests streamsql serve as a process of its own, through real clients.
//
// The tests with pgx and with our own shell always run. STREAMSQL_CLIENTS=1 adds those with the clients that
// scripts/postgres-clients installs.
package serve

import (
	"bytes"
	"context"
	"net"
	"os"
	"os/exec"
	"regexp"
	"sync"
	"testing"

	"github.com/streamsql/streamsql/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m, func() {}) }

const password, readerPassword = "secret", "peek"

// server is a process that lasts until its test ends, and can be started again on the same database.
type server struct {
	t *testing.T
	// folder is the working directory of the server and its clients. The database is in its subfolder db.
	folder string
	// env is added to the environment of the process.
	env []string

	process    *exec.Cmd
	ended      chan struct{}
	log        *transcript
	host, port string
}

// newServer returns a server that has not been started.
func newServer(t *testing.T) *server {
	s := &server{t: t, folder: t.TempDir()}
	s.env = []string{"STREAMSQL_PASSWORD=" + password, "STREAMSQL_READER_PASSWORD=" + readerPassword}
	t.Cleanup(func() {
		if s.process != nil {
			s.stop(os.Kill)
		}
		if t.Failed() && s.log != nil {
			t.Logf("the server said:\n%s", s.log)
		}
	})
	return s
}

// startServer serves a new database, with some more arguments such as -c and a start-up script.
func startServer(t *testing.T, args ...string) *server {
	s := newServer(t)
	s.start(args...)
	return s
}

var listening = regexp.MustCompile(`(?m)^listening on (\S+)\n`)

// start returns once the server takes connections.
func (s *server) start(args ...string) {
	s.t.Helper()
	s.launch(args...)
	harness.Await(s.t, "the server", func() bool { return s.hasEnded() || listening.MatchString(s.log.String()) })
	address := listening.FindStringSubmatch(s.log.String())
	if address == nil {
		s.t.Fatal("the server has not started")
	}
	var err error
	s.host, s.port, err = net.SplitHostPort(address[1])
	harness.Must(s.t, err)
}

// launch starts the process, and does not wait for it.
func (s *server) launch(args ...string) {
	args = append([]string{"serve", "--db", "db", "--listen", "127.0.0.1:0"}, args...)
	process, ended := exec.Command(harness.Binary(s.t), args...), make(chan struct{})
	s.log = &transcript{}
	process.Dir, process.Env, process.Stderr = s.folder, append(os.Environ(), s.env...), s.log
	harness.Must(s.t, process.Start())
	s.process, s.ended = process, ended
	go func() {
		_ = process.Wait() // its state has the outcome
		close(ended)
	}()
}

func (s *server) hasEnded() bool {
	select {
	case <-s.ended:
		return true
	default:
		return false
	}
}

// stop sends a signal, and returns the exit status.
func (s *server) stop(signal os.Signal) int {
	_ = s.process.Process.Signal(signal) // it may have ended
	<-s.ended
	return s.process.ProcessState.ExitCode()
}

// url locates the server, with its owner's name and password.
func (s *server) url() string {
	return "postgres://streamsql:" + password + "@" + net.JoinHostPort(s.host, s.port) + "/shop"
}

// command prepares a client, which finds the server by PostgreSQL's variables.
func (s *server) command(program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(s.t.Context(), harness.Patience)
	s.t.Cleanup(cancel)
	command := exec.CommandContext(ctx, program, args...)
	command.Dir = s.folder
	command.Env = append(os.Environ(), "PGHOST="+s.host, "PGPORT="+s.port, "PGUSER=streamsql", "PGPASSWORD="+password,
		"PGDATABASE=shop", "LC_ALL=C.UTF-8", "TZ=UTC")
	return command
}

// output runs a client that must succeed, and returns what it has written to both of its outputs.
func (s *server) output(command *exec.Cmd) string {
	s.t.Helper()
	output, err := command.CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", command, err, output)
	}
	return string(output)
}

// transcript collects a process's output, which can be read while it runs.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(data)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}
