//go:build unix

package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	arrowDown, arrowRight, arrowLeft = "\x1b[B", "\x1b[C", "\x1b[D"
	home, end, backspace             = "\x01", "\x05", "\x7f"
)

var terminalToken = regexp.MustCompile(`(?s)\x1b\[([0-9;?]*)([A-Za-z])|.`)

// rendered returns the rows that a terminal shows after some output.
func rendered(output string) []string {
	var rows [][]rune
	row, column := 0, 0
	for _, token := range terminalToken.FindAllStringSubmatch(output, -1) {
		count, _ := strconv.Atoi(token[1])
		if token[2] == "" && token[0] >= " " && column == terminalColumns {
			row, column = row+1, 0
		}
		for len(rows) <= row {
			rows = append(rows, []rune(strings.Repeat(" ", terminalColumns)))
		}
		switch {
		case token[0] == "\n":
			row++
		case token[0] == "\r":
			column = 0
		case token[0] == "\b":
			column = max(column-1, 0)
		case token[2] == "A":
			row -= max(count, 1)
		case token[2] == "F":
			row, column = row-count, 0
		case token[2] == "C":
			column += count
		case token[2] == "J":
			rows = rows[:row+1]
			copy(rows[row][column:], []rune(strings.Repeat(" ", terminalColumns)))
		case token[2] == "K":
			rows[row] = []rune(strings.Repeat(" ", terminalColumns))
		case token[2] == "" && token[0] >= " ":
			rows[row][column] = []rune(token[0])[0]
			column++
		}
	}
	shown := make([]string, len(rows))
	for i := range rows {
		shown[i] = strings.TrimRight(string(rows[i]), " ")
	}
	return shown
}

func TestArrowsMoveThroughAStatement(t *testing.T) {
	long := "'" + strings.Repeat("x", terminalColumns) + "' IS NULL AS b,"
	for name, c := range map[string]struct {
		keys string
		want []string
	}{
		"up runs the whole": {
			"SELECT 1 AS a,\r" + long + "\r3 AS c;" + arrowUp + arrowUp + arrowUp + arrowRight + "0\r",
			[]string{prompt + "SELECT 10 AS a,", (continuationPrompt + long)[:terminalColumns],
				(continuationPrompt + long)[terminalColumns:], continuationPrompt + "3 AS c;", "a,b,c", "10,false,3"},
		},
		"enter opens a line": {
			"SELECT 1 AS a,\r3 AS c" + arrowUp + "\r2 AS b," + arrowDown + arrowDown + end + ";\r",
			[]string{prompt + "SELECT 1 AS a,", continuationPrompt + "2 AS b,", continuationPrompt + "3 AS c;",
				"a,b,c", "1,2,3"},
		},
		"left and right": {
			"SELECT 1\r2 AS a;" + home + arrowLeft + "0" + arrowRight + "+\r",
			[]string{prompt + "SELECT 10", continuationPrompt + "+2 AS a;", "a", "12"},
		},
		"backspace joins": {
			"SELECT 1\r2 AS a;" + home + backspace + "0\r", []string{prompt + "SELECT 102 AS a;", "a", "102"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := startShell(t)
			p.enter(".format csv")
			p.send(c.keys)
			last := "\n" + c.want[len(c.want)-1] + "\r\n"
			if got := rendered(prompt + p.expect(last) + last); !slices.Equal(got, c.want) {
				t.Errorf("the terminal shows\n%s\nand not\n%s", strings.Join(got, "\n"), strings.Join(c.want, "\n"))
			}
		})
	}
}

func TestLaterLinesStayInView(t *testing.T) {
	p := startShell(t)
	p.send("SELECT\r1,\r2" + arrowUp + arrowUp + end + " 0,")
	want := []string{prompt + "SELECT 0,", continuationPrompt + "1,", continuationPrompt + "2", ""}
	if got := rendered(prompt + p.expect(" 0,") + " 0,"); !slices.Equal(got, want) {
		t.Errorf("the terminal shows %q", got)
	}
}

// startWithEditor starts a shell whose editor is a script, which is given the file.
func startWithEditor(t *testing.T, script string) *process {
	path := filepath.Join(t.TempDir(), "editor")
	must(t, os.WriteFile(path, []byte(script), 0o600))
	p := startShell(t, "NO_COLOR=1", "EDITOR=/bin/sh "+path)
	p.enter(".format csv")
	return p
}

func TestTheEditorTakesThePresentOrTheLastStatement(t *testing.T) {
	p := startWithEditor(t, `text=$(cat "$1"); printf '%s * 7;\n' "${text%;}" > "$1"`)
	p.send("SELECT\r6 \\e\r")
	p.expect("\n42\r\n")
	p.send("\\e\r")
	p.expect("\n294\r\n")
	p.expect(prompt)
	p.check(arrowUp, "\n294\r\n")
	p.send("SELECT 'a\\e\r';\r")
	p.expect("\"a\\e\r\n\"")
	p.send(".quit\r")
	p.expectExit(0)
}

func TestAStatementThatTheEditorLeavesDoesNotRun(t *testing.T) {
	for script, note := range map[string]string{"exit 0": "", `echo 'SELECT 1;' > "$1"; exit 3`: "the editor failed"} {
		p := startWithEditor(t, script)
		p.enter("CREATE TABLE t (n INT);")
		p.enter("INSERT INTO t VALUES (1);")
		p.send(".edit\r")
		p.expect(note)
		p.expect(prompt + "INSERT INTO t VALUES (1);")
		p.send(ctrlC + "SELECT COUNT(*) AS n FROM t;\r")
		p.expect("n\r\n1\r\n")
	}
}

func TestOptionsComplete(t *testing.T) {
	for text, want := range map[string][]string{
		"CREATE TABLE t WITH ('conn":                                                     {"ector' = '"},
		"CREATE TABLE t WITH ('connector' = 'ka":                                         {"fka'"},
		"create table t with ('connector'='kafka', -- why\n 'scan.startup.mode' = 'earl": {"iest-offset'"},
		"CREATE TABLE t WITH ('connector' = 'datagen', 'rows-per":                        {"-second' = '"},
		"CREATE TABLE t WITH ('connector' = 'print', 'rows-per":                          nil,
		"CREATE TABLE t WITH ('path' = 'it''s.csv', 'csv.field-d":                        {"elimiter' = '"},
		"CREATE TABLE t WITH ('path' = 'a', 'format' = 'parq":                            {"uet'"},
		"CREATE TABLE t WITH ('connector' = 'datagen', 'connec":                          nil,
	} {
		var got []string
		endings, _ := completer{textAbove: func() string { return "" }}.Do([]rune(text), len(text))
		for _, ending := range endings {
			got = append(got, string(ending))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q goes on with %q, not %q", text, got, want)
		}
	}
	p := startShell(t)
	p.send("CREATE TABLE t (n INT) WITH (\r'conn\tdatag\t,\r'number-of\t7');\rSELECT COUNT(*) * 6 FROM t;\r")
	p.expect(" 42 ")
}

func TestOneFieldALineAndSpacesAtAValuesEnds(t *testing.T) {
	p := startShell(t, "NO_COLOR=1")
	const query = "SELECT ' a b  ' AS padded, REPEAT('x', 200) AS s, '' AS e;"
	p.check(query, "│ ␣a b␣␣ │", "text cut")
	p.enter(`\x`)
	p.check(query, "── row 1 ─",
		"padded │ ␣a b␣␣\r\ns      │ "+strings.Repeat("x", 200)+"\r\ne      │\r\n", "(1 row)")
	p.enter(`\x`)
	p.check("SELECT 'a' || CHR(160) AS s;", `│ a\u00a0 │`)
	p.enter(".format csv")
	p.check("SELECT 'a ' AS s;", `"a "`)
}
