//go:build unix

package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
)

const (
	ctrlC, ctrlD, ctrlR = "\x03", "\x04", "\x12"
	arrowUp             = "\x1b[A"
	terminalColumns     = 80
)

func startShell(t *testing.T, environment ...string) *process {
	p := newProcess(t)
	p.Env = append(p.Env, environment...)
	terminal, err := pty.StartWithSize(p.Cmd, &pty.Winsize{Cols: terminalColumns, Rows: 24})
	must(t, err)
	t.Cleanup(func() { _ = terminal.Close() })
	go func() { _, _ = io.Copy(p, terminal) }()
	p.input = terminal
	p.expect(prompt)
	return p
}

// enter types keys and Enter, and returns what appears before the next prompt.
func (p *process) enter(keys string) string {
	p.t.Helper()
	p.send(keys + "\r")
	p.expect("\r\n")
	return p.expect(prompt)
}

func (p *process) check(keys string, wanted ...string) {
	p.t.Helper()
	shown := p.enter(keys)
	for _, want := range wanted {
		if !strings.Contains(shown, want) {
			p.t.Errorf("%q showed no %q in %q", keys, want, shown)
		}
	}
}

func TestShellRunsStatementsAndSurvivesErrors(t *testing.T) {
	p := startShell(t)
	p.send("SELECT 40 +\r")
	p.expect(continuationPrompt)
	p.check("2 AS answer;", "42", "(1 row)")
	p.check("SELEC 1;", "error:", `did you mean "SELECT"?`)
	p.check(".tabels", `did you mean ".tables"?`)
	p.send(ctrlD)
	p.expectExit(0)
}

func TestShellCommands(t *testing.T) {
	p := startShell(t, "NO_COLOR=1")
	must(t, os.WriteFile(filepath.Join(p.Dir, "a.sql"),
		[]byte("CREATE TABLE people (age INT); INSERT INTO people VALUES (7);"), 0o600))
	p.check(".read a.sql", "1 row changed")
	p.check(".tables", "people (age)")
	p.check(".schema", "CREATE TABLE people")
	p.check(".help", ".watch")
	p.enter(".format csv")
	p.enter(".timer on")
	p.check("sele\t ag\t FROM peo\t;", "age\r\n7\r\n", "time: ")
	p.send(".quit\r")
	p.expectExit(0)
}

func TestShellTakesPastedTabsAsTheyAre(t *testing.T) {
	p := startShell(t)
	p.enter(".format csv")
	p.check(pasteStart+"SELECT 'a\tb' AS sel\tFROM (VALUES (1));"+pasteEnd, "sel\r\na\tb")
	p.check("sel\t 6 * 7;", "42")
}

func TestShellCompletesPaths(t *testing.T) {
	p := startShell(t)
	must(t, os.Mkdir(filepath.Join(p.Dir, "data"), 0o700))
	must(t, os.WriteFile(filepath.Join(p.Dir, "data", "stock.csv"), []byte("item\ntea\n"), 0o600))
	p.check("SELECT * FROM 'da\t\t';", "tea")
}

func TestShellHistoryLastsAndHoldsNoSecret(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	p := startShell(t, "STREAMSQL_HISTORY="+path)
	p.enter("SET 'password' = 'hunter2';")
	p.send("SELECT 6 -- six\r")
	p.expect(continuationPrompt)
	p.enter("* 7;")
	must(t, p.Process.Signal(syscall.SIGTERM))
	p.expectExit(0)
	if history, _ := os.ReadFile(path); string(history) != "SET 'password' = '*******';\nSELECT 6 * 7;\n" {
		t.Errorf("the history is %q", history)
	}
	p = startShell(t, "STREAMSQL_HISTORY="+path)
	p.check(arrowUp, "42")
	p.send(ctrlR + "6 *\r")
	p.expect("42")
}

func TestALongHistoryIsTrimmedAndStaysPrivate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	kept := strings.Repeat("SELECT 1;\n", historyLimit-1) + "SELECT 6 * 7;\n"
	must(t, os.WriteFile(path, []byte("SELECT 0;\n"+kept), 0o644))
	p := startShell(t, "STREAMSQL_HISTORY="+path)
	p.check(arrowUp, "42")
	info, err := os.Stat(path)
	must(t, err)
	history, _ := os.ReadFile(path)
	if info.Mode().Perm() != 0o600 || !strings.HasPrefix(string(history), kept) {
		t.Errorf("the history has mode %v and begins %.30q", info.Mode(), history)
	}
}

func TestDataCannotControlATerminal(t *testing.T) {
	p := startShell(t)
	p.enter("CREATE TABLE shown (s STRING) WITH ('connector' = 'print');")
	p.check("INSERT INTO shown SELECT CHR(27) || '[2J';", `+I[\x1b[2J]`)
	p.enter(".format csv")
	p.check("SELECT CHR(27) || '[2J' AS s;", `\x1b[2J`)
}

func TestCtrlCCancelsOnlyTheStatement(t *testing.T) {
	p := startShell(t)
	p.enter(endlessStream)
	p.send("SELECT * FROM g;\r")
	p.expect(green + "+I")
	p.send(ctrlC)
	p.expect("cancelled")
	p.expect(prompt)
	p.send("SELECT 'unfinished" + ctrlC)
	p.expect("^C")
	p.expect(prompt)
	p.check("SELECT 6 * 7;", "42")
}

func TestEmitTableRedrawsAndLongWorkShowsProgress(t *testing.T) {
	p := startShell(t)
	p.enter(endlessStream)
	p.enter(".emit table")
	p.send("SELECT COUNT(*) FROM g;\r")
	p.expect("\x1b[6F\x1b[J")
	p.send(ctrlC)
	p.expect(prompt)
	p.send("CREATE TABLE b (n INT) WITH ('connector' = 'blackhole'); INSERT INTO b SELECT * FROM g;\r")
	p.expect("/s, state ")
}

func TestWatchShowsChangesAfterEachStatement(t *testing.T) {
	p := startShell(t, "NO_COLOR=1")
	p.enter("CREATE TABLE t (n INT);")
	p.check(".watch SELECT m FROM t", "column 8")
	p.enter(".watch SELECT n FROM t")
	p.check("INSERT INTO t VALUES (1);", "│ +I │ 1 │")
	p.check("UPDATE t SET n = 2;", "│ -U │ 1 │", "│ +U │ 2 │")
	p.enter(".unwatch 1")
	if shown := p.enter("DELETE FROM t;"); strings.Contains(shown, "-D") {
		t.Errorf("still watching: %q", shown)
	}
}

func TestDemo(t *testing.T) {
	p := startShell(t, "NO_COLOR=1")
	p.send(".demo\r")
	for _, want := range []string{"watching", "│ +I │  1 │ tea", "NULL"} {
		p.expect(want)
		p.expect("(Enter goes on")
		p.send("\r")
	}
	p.expect("│ -D │  3 │ oats")
	p.expect("That is the tour")
	p.expect(prompt)
	p.check(".tables", "no tables")
}

func TestTablesFitTheTerminal(t *testing.T) {
	p := startShell(t, "NO_COLOR=1")
	p.enter("CREATE VIEW d (n) AS VALUES 0, 1, 2, 3, 4, 5;")
	p.enter("CREATE VIEW w AS SELECT REPEAT('語', 99) AS s, CHR(27) AS e;")
	for query, want := range map[string]string{
		"SELECT * FROM w;":                 "text cut",
		"SELECT e FROM w;":                 `\x1b`,
		"SELECT s,s,s,s,s,s,s,s,s FROM w;": "3 columns hidden",
		"SELECT a.n FROM d a, d b, d c;":   "216 rows, 100 shown",
	} {
		shown := p.enter(query)
		if !strings.Contains(shown, want) {
			t.Errorf("%s showed no %q in %q", query, want, shown)
		}
		lines := strings.Split(shown, "\r\n")
		for _, line := range lines {
			if strings.HasPrefix(line, "│") && (widthOf(line) > terminalColumns || widthOf(line) != widthOf(lines[1])) {
				t.Errorf("%s showed the ragged line %q", query, line)
			}
		}
	}
}
