//go:build unix

package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// patience only keeps a broken test from hanging.
const patience = 30 * time.Second

const (
	endlessStream = "CREATE STREAM g (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '200');"
	pipedStream   = "CREATE STREAM s (n INT) WITH ('connector' = 'stdin', 'format' = 'csv');"
)

// process is a running streamsql, and what it has written that no expectation has consumed.
type process struct {
	*exec.Cmd
	t       *testing.T
	input   io.WriteCloser
	scratch string

	mutex  sync.Mutex
	unread string
}

func newProcess(t *testing.T, args ...string) *process {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	p := &process{Cmd: exec.CommandContext(ctx, "streamsql", args...), t: t, scratch: t.TempDir()}
	p.Dir = t.TempDir()
	p.Env = []string{"TMPDIR=" + p.scratch, "HOME=" + p.Dir, "TERM=xterm"}
	return p
}

// startPiped starts a process with both of its outputs captured.
func startPiped(t *testing.T, args ...string) *process {
	p := newProcess(t, args...)
	p.Stdout, p.Stderr = p, p
	var err error
	p.input, err = p.StdinPipe()
	must(t, err)
	must(t, p.Start())
	return p
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (p *process) Write(data []byte) (int, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.unread += string(data)
	return len(data), nil
}

func (p *process) send(text string) {
	p.t.Helper()
	_, err := io.WriteString(p.input, text)
	must(p.t, err)
}

// expect waits for text, and returns what came before it.
func (p *process) expect(text string) string {
	p.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(2 * time.Millisecond) {
		p.mutex.Lock()
		before, after, found := strings.Cut(p.unread, text)
		if found {
			p.unread = after
		}
		p.mutex.Unlock()
		if found {
			return before
		}
		if time.Now().After(deadline) {
			p.t.Fatalf("no %q in %q", text, before)
		}
	}
}

// expectExit also checks that no temporary file is left.
func (p *process) expectExit(status int) {
	p.t.Helper()
	if err := p.Wait(); p.ProcessState.ExitCode() != status {
		p.t.Errorf("ended with %v, not status %d", err, status)
	}
	if left, _ := os.ReadDir(p.scratch); len(left) > 0 {
		p.t.Errorf("left %v behind", left)
	}
}

func TestSignals(t *testing.T) {
	for signal, status := range map[syscall.Signal]int{syscall.SIGINT: exitInterrupted, syscall.SIGTERM: 0} {
		p := startPiped(t, "--format", "csv", "-c", pipedStream+"SELECT * FROM s", "-c", "SELECT 'never'")
		p.send("1\n")
		p.expect("+I,1\n")
		must(t, p.Process.Signal(signal))
		p.expectExit(status)
		if p.unread != "" {
			t.Errorf("after %v came %q", signal, p.unread)
		}
	}
}

func TestLiveRowsAreShownAtOnce(t *testing.T) {
	for _, format := range outputFormats {
		p := startPiped(t, "--format", format, "-c", pipedStream+"SELECT * FROM s")
		for _, value := range []string{"123", "456"} {
			p.send(value + "\n")
			p.expect(value)
		}
		must(t, p.input.Close())
		p.expectExit(0)
	}
}

func TestMetricsShowARunningQuery(t *testing.T) {
	p := startPiped(t, "--metrics", ":0", "--format", "csv", "-c", pipedStream+"SELECT * FROM s")
	p.expect("http://127.0.0.1:")
	url := "http://127.0.0.1:" + p.expect("\n")
	p.send("1\n2\n3\n")
	// A query's figures follow its output.
	deadline := time.Now().Add(patience)
	for page := ""; !strings.Contains(page, `source="s"} 3`); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the page does not count three rows:\n%s", page)
		}
		response, err := http.Get(url)
		must(t, err)
		body, err := io.ReadAll(response.Body)
		must(t, errors.Join(err, response.Body.Close()))
		page = string(body)
	}
	must(t, p.input.Close())
	p.expectExit(0)
}

func TestClosedPipeEndsQuietly(t *testing.T) {
	for _, sql := range []string{"SELECT * FROM g",
		"CREATE TABLE p (n INT) WITH ('connector' = 'print'); INSERT INTO p SELECT * FROM g"} {
		p := newProcess(t, "-c", endlessStream+sql)
		p.Stderr = p
		output, err := p.StdoutPipe()
		must(t, err)
		must(t, p.Start())
		_, err = output.Read(make([]byte, 1))
		must(t, err)
		must(t, output.Close())
		if p.expectExit(0); p.unread != "" {
			t.Errorf("it said %q", p.unread)
		}
	}
}

func TestPipedSQLRunsAsItArrives(t *testing.T) {
	p := startPiped(t, "--format", "csv")
	p.send("SELECT 1 AS a;\n")
	p.expect("a\n1\n")
	p.send("SELECT\nmissing;\n")
	p.expect("line 3, column 1")
	p.expectExit(exitFailed)
}
