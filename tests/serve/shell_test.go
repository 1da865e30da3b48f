package serve

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/streamsql/streamsql/tests/internal/harness"
)

func expectText(t *testing.T, got, want string) {
	t.Helper()
	if difference := cmp.Diff(want, got); difference != "" {
		t.Errorf("(-want +got):\n%s", difference)
	}
}

// shell prepares our own command as a client.
func (s *server) shell(url string, args ...string) *exec.Cmd {
	return s.command(harness.Binary(s.t), append([]string{"--connect", url, "--format=csv"}, args...)...)
}

// background starts a client, and returns a function that waits for some text in its output.
func (s *server) background(command *exec.Cmd) (await func(text string)) {
	output := &transcript{}
	command.Stdout, command.Stderr = output, output
	harness.Must(s.t, command.Start())
	s.t.Cleanup(func() { _ = command.Wait() }) // the test's end has killed it
	return func(text string) {
		s.t.Helper()
		harness.Await(s.t, text, func() bool { return strings.Contains(output.String(), text) })
	}
}

func TestTheShellShowsTheSameOnAServerAsByItself(t *testing.T) {
	const script = `CREATE TABLE t (id INT PRIMARY KEY, s STRING, n DECIMAL(9, 2), d DOUBLE, b BYTES, ok BOOLEAN,
			at TIMESTAMP(3), ltz TIMESTAMP_LTZ(3), day DATE, a ARRAY<STRING>);
		SET 'table.local-time-zone' = 'Asia/Kolkata';
		INSERT INTO t VALUES (1, 'é,"', 1.5, 1e20, X'00FF', TRUE, TIMESTAMP '2024-01-02 03:04:05.6',
			TO_TIMESTAMP_LTZ(0, 3), DATE '1969-12-31', ARRAY['a b', NULL]);
		INSERT INTO t (id) VALUES (2);
		SELECT * FROM t ORDER BY id;
		DECLARE c CURSOR FOR SELECT COUNT(*) AS n FROM t;
		BEGIN; DELETE FROM t; SELECT
			idd FROM t; COMMIT;
		DELETE FROM t WHERE id = 1;
		FETCH ALL FROM c;
		SHOW CREATE TABLE t; EXPLAIN SELECT s FROM t; DROP TABLE t CASCADE`
	s := startServer(t)
	for _, format := range []string{"table", "csv", "jsonl"} {
		args := []string{"--format", format, "--keep-going", "-c", script}
		local, remote := s.command(harness.Binary(t), args...), s.shell(s.url(), args...)
		want, _ := local.CombinedOutput() // some statements fail
		got, _ := remote.CombinedOutput()
		expectText(t, string(got), string(want))
		if status := remote.ProcessState.ExitCode(); status != 1 {
			t.Errorf("the exit status is %d", status)
		}
	}
}

func TestTheExamplesRunOnAServer(t *testing.T) {
	for _, name := range []string{"ad_clicks", "shipments", "unpaid_orders"} {
		s := newServer(t)
		harness.Must(t, os.CopyFS(filepath.Join(s.folder, "examples"), os.DirFS("../../examples")))
		s.start("--files", "examples")
		got, err := s.shell(s.url(), "examples/"+name+".sql").Output()
		harness.Must(t, err)
		expectText(t, string(got), s.read("examples/"+name+".out"))
	}
}

func TestTheShellFollowsASubscription(t *testing.T) {
	s := startServer(t, "-c", "CREATE TABLE t (a INT); INSERT INTO t VALUES (1)")
	shell := s.shell(s.host+":"+s.port, "-c", "SUBSCRIBE TO t")
	await := s.background(shell)
	await(",+I,1\n")
	s.connect().run("DELETE FROM t")
	await(",-D,1\n")
	harness.Must(t, shell.Process.Signal(os.Interrupt))
	if _ = shell.Wait(); shell.ProcessState.ExitCode() != 130 {
		t.Errorf("it has ended with %s", shell.ProcessState)
	}
}
