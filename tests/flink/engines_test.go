// Package flink runs scripts here and, exported, on a real Flink cluster, and compares the tables that
// their changelogs leave. STREAMSQL_FLINK=1 starts a cluster; a gateway's URL uses one on this machine.
package flink

import (
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/flink"
	"github.com/streamsql/streamsql/flink/export"
	"github.com/streamsql/streamsql/flink/gateway"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/vector"
)

// giveUpAfter ends a wait that would otherwise hang.
const giveUpAfter = 10 * time.Minute

// cluster is nil unless STREAMSQL_FLINK is set.
var cluster *gateway.Gateway

func TestMain(m *testing.M) {
	check := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	check(os.Chdir("../..")) // where the examples' paths start
	address := os.Getenv("STREAMSQL_FLINK")
	if address != "" && !strings.Contains(address, "://") {
		folder, err := os.MkdirTemp("", "streamsql-flink")
		check(err)
		defer os.RemoveAll(folder)
		port, stop, err := serve("scripts/flink-cluster", folder, 3)
		check(err)
		defer stop()
		address = fmt.Sprint("http://127.0.0.1:", port)
	}
	if address != "" {
		var err error
		cluster, err = gateway.New(address)
		check(err)
	}
	m.Run()
}

// serve starts a script that takes a folder and the first of so many ports, and waits until that is open.
func serve(script, folder string, ports int) (port int, stop func(), err error) {
	port = freePorts(ports)
	server := exec.Command(script, folder, fmt.Sprint(port))
	server.Stderr = os.Stderr
	if err := server.Start(); err != nil {
		return 0, nil, err
	}
	ended := make(chan error, 1)
	go func() { ended <- server.Wait() }()
	stop = func() {
		_ = server.Process.Signal(syscall.SIGTERM) // it may have ended
		<-ended
	}
	for deadline := time.After(giveUpAfter); ; {
		if connection, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			return port, stop, connection.Close()
		}
		select {
		case err := <-ended:
			return 0, nil, fmt.Errorf("%s has ended: %w", script, err)
		case <-deadline:
			stop()
			return 0, nil, fmt.Errorf("%s has not opened its port", script)
		case <-time.After(time.Second):
		}
	}
}

// freePorts returns the first of so many in a row, below those that the system hands out by itself.
func freePorts(count int) int {
	for port, free := 20_000+os.Getpid()%10_000, 0; ; port++ {
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err != nil {
			free = 0
		} else if free++; listener.Close() == nil && free == count {
			return port - count + 1
		}
	}
}

func needCluster(t *testing.T) {
	if cluster == nil {
		t.Skip("set STREAMSQL_FLINK=1 to test on a real Flink cluster, which needs Java and Maven")
	}
	t.Parallel()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// table counts the copies of each row of a script's results. It is an engine.Output.
type table struct {
	header engine.Header
	rows   map[string]int
}

func (t *table) Begin(header engine.Header) error {
	t.header = header
	if t.rows == nil {
		t.rows = map[string]int{}
	}
	return nil
}

func (t *table) Write(batch *vector.Batch) error {
	if t.header.Fields[0].Name == "job id" {
		return nil
	}
	for row := range batch.Len {
		values := make([]string, len(batch.Columns))
		for i, column := range batch.Columns {
			values[i] = string(text.Append(nil, t.header.Fields[i].Type, column, row, t.header.TimeZone))
		}
		line := strings.Join(values, " | ")
		if t.rows[line]++; batch.Kind(row).Retracts() {
			t.rows[line] -= 2
		}
		if t.rows[line] == 0 {
			delete(t.rows, line)
		}
	}
	return nil
}

func (*table) Flush() error { return nil }
func (*table) End() error   { return nil }

func runHere(t *testing.T, script string) map[string]int {
	t.Helper()
	db, err := engine.Open(engine.Options{Settings: settings.Default()})
	must(t, err)
	defer db.Close()
	var result table
	if _, err := db.NewSession().Exec(t.Context(), engine.Script{Text: script, Output: &result}); err != nil {
		t.Fatalf("%v\nin:\n%s", err, script)
	}
	return result.rows
}

func exported(t *testing.T, script string) *export.Exporter {
	t.Helper()
	exporter := export.New(t.Context(), settings.Default())
	must(t, exporter.Add(script))
	return exporter
}

func runOnFlink(t *testing.T, script *export.Exporter) map[string]int {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), giveUpAfter)
	defer cancel()
	var result table
	runner := flink.Runner{Gateway: cluster, Output: &result, Notify: func(notice string) { t.Log(notice) }}
	if err := runner.Run(ctx, script); err != nil {
		t.Fatalf("%v\nin:\n%s", err, lastOf(script))
	}
	return result.rows
}

func lastOf(script *export.Exporter) string { return script.Statements[len(script.Statements)-1].SQL }

func expectSame(t *testing.T, here, there map[string]int, script *export.Exporter) {
	t.Helper()
	if !maps.Equal(here, there) {
		t.Errorf("the rows differ (-script +exported):\n%.2000s\nfor:\n%s", cmp.Diff(here, there), lastOf(script))
	}
}

// compare runs a script on both engines. It must give some rows. Each engine has its own folder for $TMP.
func compare(t *testing.T, script string) {
	t.Helper()
	inFolder := func() string { return strings.ReplaceAll(script, "$TMP", t.TempDir()) }
	here, translated := runHere(t, inFolder()), exported(t, inFolder())
	if len(here) == 0 {
		t.Fatal("the script gives no rows")
	}
	expectSame(t, here, runOnFlink(t, translated), translated)
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func write(t *testing.T, folder, name string, lines []string) (path string) {
	t.Helper()
	path = filepath.Join(folder, name)
	must(t, os.WriteFile(path, []byte(strings.Join(append(lines, ""), "\n")), 0o600))
	return path
}
