//go:build unix

// Package crash tests recovery with real processes, which it kills, starves and feeds damaged files.
package crash

import (
	"bufio"
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// binary is the command, built once for all tests.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "streamsql-crash")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "streamsql")
	if output, err := exec.Command("go", "build", "-o", binary, "../../cmd/streamsql").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, output))
	}
	m.Run()
}

// fromEnvironment returns a number that a long run may raise.
func fromEnvironment(t *testing.T, name string, fallback int) int {
	text, given := os.LookupEnv(name)
	if !given {
		return fallback
	}
	n, err := strconv.Atoi(text)
	must(t, err)
	return n
}

func seeded(t *testing.T) *rand.Rand {
	return rand.New(rand.NewPCG(uint64(fromEnvironment(t, "STREAMSQL_SEED", 1)), 0))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// folder is the working directory of the processes of one test.
type folder struct {
	*testing.T
	dir string
}

func newFolder(t *testing.T) folder { return folder{t, t.TempDir()} }

func (f folder) path(name string) string { return filepath.Join(f.dir, name) }

// read gives nothing for a file that is not there.
func (f folder) read(name string) []byte {
	content, err := os.ReadFile(f.path(name))
	if !os.IsNotExist(err) {
		must(f.T, err)
	}
	return content
}

func (f folder) write(name string, content []byte) {
	must(f.T, os.WriteFile(f.path(name), content, 0o600))
}

func (f folder) remove(names ...string) {
	for _, name := range names {
		must(f.T, os.RemoveAll(f.path(name)))
	}
}

// writeInputs makes a.csv and b.csv: an id, a key that some other rows share, a time, and text so wide.
func (f folder) writeInputs(rows, width int) {
	random, start := rand.New(rand.NewPCG(7, 7)), time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, name := range []string{"a.csv", "b.csv"} {
		file, err := os.Create(f.path(name))
		must(f.T, err)
		out := bufio.NewWriter(file)
		for id := range rows {
			at := start.Add(time.Duration(id) * 10 * time.Millisecond).Format("2006-01-02 15:04:05.000")
			fmt.Fprintf(out, "%d,%d,%s,", id, id+random.IntN(2000), at)
			for range width / 16 {
				fmt.Fprintf(out, "%016x", random.Uint64())
			}
			fmt.Fprintln(out)
		}
		must(f.T, out.Flush())
		must(f.T, file.Close())
	}
}

const inputs = `
CREATE STREAM a (id BIGINT, k BIGINT, ts TIMESTAMP(3), note STRING, WATERMARK FOR ts AS ts) WITH ('path' = 'a.csv');
CREATE STREAM b (id BIGINT, k BIGINT, ts TIMESTAMP(3), note STRING, WATERMARK FOR ts AS ts) WITH ('path' = 'b.csv');`

// jobOf writes a query's three columns to the file out.
func jobOf(format, query string) string {
	return inputs + `CREATE TABLE result (x BIGINT, y BIGINT, z BOOLEAN) WITH ('path' = 'out.` +
		strings.TrimPrefix(format, "debezium-") + `', 'format' = '` + format + `'); INSERT INTO result ` + query
}

const (
	intervalJoin  = "SELECT a.id, b.id, a.note < b.note FROM a FULL JOIN b WITHIN INTERVAL '5' SECOND ON a.k = b.k"
	unboundedJoin = "SELECT a.id, b.id, a.note < b.note FROM a JOIN b ON a.k = b.k"
)

type process struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
}

func (f folder) command(name string, args ...string) *process {
	p := &process{Cmd: exec.CommandContext(f.Context(), name, args...)}
	p.Dir, p.Stdout, p.Stderr = f.dir, &p.stdout, &p.stderr
	return p
}

func (f folder) start(args ...string) *process {
	p := f.command(binary, args...)
	must(f.T, p.Start())
	return p
}

// startAndAwait returns once the process has printed a line, which must be its first.
func (f folder) startAndAwait(line string, args ...string) *process {
	f.Helper()
	p := f.command(binary, args...)
	p.Stdout = nil
	stdout, err := p.StdoutPipe()
	must(f.T, err)
	must(f.T, p.Start())
	if got, err := bufio.NewReader(stdout).ReadString('\n'); got != line+"\n" {
		_ = p.Process.Kill() // it may have ended
		f.Fatalf("got %q (%v) and status %d, want %q:\n%s", got, err, p.status(), line, &p.stderr)
	}
	return p
}

// status waits for the process to end. It is -1 if a signal ended it.
func (p *process) status() int {
	_ = p.Wait() // the status says it
	return p.ProcessState.ExitCode()
}

// expect runs a process to its end, and checks its status and what its standard error mentions.
func (f folder) expect(status int, mention string, args ...string) *process {
	f.Helper()
	p := f.start(args...)
	if got := p.status(); got != status || !strings.Contains(p.stderr.String(), mention) {
		f.Fatalf("got status %d, want %d and a mention of %q:\n%s", got, status, mention, &p.stderr)
	}
	return p
}

func (f folder) succeed(args ...string) string {
	f.Helper()
	return f.expect(0, "", args...).stdout.String()
}

// undisturbed returns what a job writes without --db, and how long that takes.
func (f folder) undisturbed(script, out string, flags ...string) ([]byte, time.Duration) {
	f.Helper()
	began := time.Now()
	f.succeed(append(flags, "-c", script)...)
	took, want := time.Since(began), f.read(out)
	if f.remove(out); len(want) == 0 {
		f.Fatal("the job wrote nothing")
	}
	return want, took
}

func (f folder) expectContent(name string, want []byte) {
	f.Helper()
	if got := f.read(name); !bytes.Equal(got, want) {
		f.Fatalf("%s has %d bytes that are not the %d of an undisturbed run", name, len(got), len(want))
	}
}
