//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestALongScriptRunsInPieces(t *testing.T) {
	const inserts = 30
	insert := "INSERT INTO t VALUES ('" + strings.Repeat("a;\n", pieceBytes/30) + "');\n"
	text := "CREATE TABLE t (s STRING);\n" + strings.Repeat(insert, inserts) + "SELECT COUNT(*) AS n FROM t;\nSELEC 1;"
	path := filepath.Join(t.TempDir(), "long.sql")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	fromFile, fromInput := newProcess(t, "--format", "csv", path), newProcess(t, "--format", "csv")
	fromInput.Stdin = strings.NewReader(text)
	for _, p := range []*process{fromFile, fromInput} {
		output, _ := p.CombinedOutput()
		for _, want := range []string{"n\n30\n", "line 1048593, column 1"} {
			if !strings.Contains(string(output), want) {
				t.Errorf("%v: want %q in %q", p.Args, want, output)
			}
		}
	}
}

// endless never runs out of one letter.
type endless struct{}

func (endless) Read(buffer []byte) (int, error) {
	return copy(buffer, strings.Repeat("x", len(buffer))), nil
}

func TestAStatementThatIsTooLongIsNotReadToItsEnd(t *testing.T) {
	p := newProcess(t, "--memory", "64MiB")
	p.Stdin = endless{}
	if output, _ := p.CombinedOutput(); !strings.Contains(string(output), "too large for the memory limit of 64 MiB") {
		t.Errorf("got %q", output)
	}
}
