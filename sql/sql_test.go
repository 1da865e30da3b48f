package sql

import (
	"errors"
	"flag"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
)

var update = flag.Bool("update", false, "rewrite the expected output in testdata")

// outcome spells the tree of a statement, or its error.
func outcome(text string) string {
	statement, err := NewScript(text).Next()
	if err != nil {
		return err.Error()
	}
	if query, ok := statement.(*ast.QueryStatement); ok && !query.EmitChanges {
		return show(query.Query)
	}
	return show(statement)
}

// goldenFiles maps each file to its cases: a statement, a line of dashes, and the outcome.
func goldenFiles(t testing.TB) map[string][]string {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("no test data")
	}
	files := map[string][]string{}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		files[path] = strings.Split(strings.TrimSpace(string(content)), "\n\n")
	}
	return files
}

func TestGolden(t *testing.T) {
	for path, want := range goldenFiles(t) {
		got := make([]string, len(want))
		for i, entry := range want {
			statement, _, _ := strings.Cut(entry, "\n----\n")
			got[i] = statement + "\n----\n" + outcome(statement)
		}
		if *update {
			if err := os.WriteFile(path, []byte(strings.Join(got, "\n\n")+"\n"), 0o644); err != nil {
				t.Fatal(err)
			}
		} else if difference := cmp.Diff(want, got); difference != "" {
			t.Errorf("%s:\n%s", path, difference)
		}
	}
}

func TestScriptGoesOnAfterAFault(t *testing.T) {
	script := NewScript(
		"\uFEFF;SELECT ';' -- ;\r\n; SELECT (; /* ; */ BEGIN STATEMENT SET; INSERT INTO t VALUES (1); END;;SELECT 2")
	var got []string
	for statement, err := script.Next(); !errors.Is(err, io.EOF); statement, err = script.Next() {
		if err != nil {
			got = append(got, "error")
		} else {
			got = append(got, statement.Origin().Text)
		}
	}
	want := []string{"SELECT ';'", "error", "BEGIN STATEMENT SET; INSERT INTO t VALUES (1); END", "SELECT 2"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestComplete(t *testing.T) {
	for text, want := range map[string]bool{
		"": true, "-- note": true, "SELECT 1;": true, "SELECT 1; -- note": true, "SELECT (;": true,
		"SELECT 1": false, "SELECT ';": false, "SELECT 1; /* ;": false, "SELECT 1; SELECT": false,
		"EXECUTE STATEMENT SET BEGIN INSERT INTO t SELECT CASE WHEN a THEN 1 END;":      false,
		"EXECUTE STATEMENT SET BEGIN INSERT INTO t SELECT CASE WHEN a THEN 1 END; END;": true,
		"UPDATE statement SET a = 1;": true,
	} {
		if Complete(text) != want {
			t.Errorf("Complete(%q) = %v", text, !want)
		}
	}
}

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		"WITH ('properties.sasl.password' = 'it''s', 'a' = 'b')": "WITH ('properties.sasl.password' = '*****', 'a' " +
			"= 'b')",
		"t /*+ OPTIONS('password'='abc') */":                "t /*+ OPTIONS('password'='***') */",
		"('password' 'abc', 'secret' = abc, 'token' = 'abc": "('password' '***', 'secret' = ***, 'token' = ****",
		"'url' = 'https://me:abc@host/x'":                   "'url' = 'https://me:***@host/x'",
		"'url' = 'https://me:a/b@c@host/x'":                 "'url' = 'https://me:*****@host/x'",
		"'url' = 'jdbc:x://h:1/a@b?user=u&password=abc'":    "'url' = 'jdbc:x://h:1/a@b?user=u&password=***'",
		"WHERE page = 'https://host/x?token=abc'":           "WHERE page = 'https://host/x?token=abc'",
		"SELECT 'token', 'b' WHERE kind = 'secret'":         "SELECT 'token', 'b' WHERE kind = 'secret'",
	} {
		if got := Redact(text); got != want {
			t.Errorf("Redact(%q) = %q", text, got)
		}
	}
}

func mustParse(t *testing.T, text string) ast.Statement {
	t.Helper()
	statement, err := NewScript(text).Next()
	if err != nil {
		t.Fatal(err)
	}
	return statement
}

func TestNormalText(t *testing.T) {
	normal := func(text string) string { return mustParse(t, text).Origin().Normal }
	if a, b := normal("select `a`,'x' /* c */ from\nt"), normal("SELECT A , 'x' FROM T"); a != b {
		t.Errorf("%q differs from %q", a, b)
	}
	for _, pair := range [][2]string{{"SELECT 'x'", "SELECT 'X'"}, {`SELECT "a b"`, "SELECT a b"},
		{`SELECT "null"`, "SELECT null"}} {
		if normal(pair[0]) == normal(pair[1]) {
			t.Errorf("%q are not told apart", pair)
		}
	}
}

func TestPositionsAndItemText(t *testing.T) {
	const text = "-- é\nSELECT (a  +  f('é')) * -b::INT, CASE WHEN c LIKE d THEN e || g END AS x"
	items := mustParse(t, text).(*ast.QueryStatement).Query.Body.(*ast.Select).Items
	var got []string
	for _, item := range items {
		ast.Walk(item.Expr, func(e ast.Expr) bool {
			got = append(got, text[e.Position().Offset():][:1])
			return true
		})
	}
	if want := "* + a f ' - : b C L c d | e g"; strings.Join(got, " ") != want {
		t.Errorf("nodes point at %q", got)
	}
	if items[0].Text != "(a  +  f('é')) * -b::INT" {
		t.Errorf("the item's text is %q", items[0].Text)
	}
}

func TestLimits(t *testing.T) {
	nest := func(open, closer string, n int) string {
		return "SELECT " + strings.Repeat(open, n) + "1" + strings.Repeat(closer, n)
	}
	for name, text := range map[string]string{
		"parentheses": nest("(", ")", maxNesting),
		"subqueries":  nest("(SELECT ", ")", maxNesting),
		"calls":       nest("f(", ")", maxNesting),
		"cases":       nest("CASE WHEN a THEN ", " END", maxNesting),
		"or":          nest("a = 1 OR ", "", 20_000),
		"comments":    nest("/**/", "", 500_000),
		"rows":        "INSERT INTO t VALUES " + strings.Repeat("(1, -2.5, 'a', NULL), ", 50_000) + "(1, 2, 3, 4)",
		"tables":      "SELECT 1 FROM t" + strings.Repeat(", t", maxJoinedTables-1),
	} {
		if _, err := NewScript(text).Next(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	for name, text := range map[string]string{
		"parentheses": nest("(", ")", maxNesting+1),
		"cases":       nest("CASE WHEN a THEN ", " END", maxNesting+1),
		"signs":       nest("- ", "", maxOperators+2),
		"sum":         nest("1 + ", "", maxDepth+1),
		"casts":       nest("", "::INT", maxNesting+1),
		"unions":      nest("1 UNION SELECT ", "", maxDepth),
		"rows":        "CREATE TABLE t (a " + strings.Repeat("ROW<a ", maxNesting+1) + ")",
		"tables":      "SELECT 1 FROM t" + strings.Repeat(", t", maxJoinedTables),
		"bytes":       "SELECT 1" + strings.Repeat("0", maxStatementBytes),
	} {
		if _, err := NewScript(text).Next(); err == nil || !strings.Contains(err.Error(), "the limit of") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// FuzzScript checks that tokens cover any text in order, and that parsing it gives trees or
// located errors.
func FuzzScript(f *testing.F) {
	for _, entries := range goldenFiles(f) {
		for _, entry := range entries {
			statement, _, _ := strings.Cut(entry, "\n----\n")
			f.Add(statement)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		previous := 0
		for kind, start, end := scan(text, 0); kind != endToken; kind, start, end = scan(text, end) {
			if start < previous || end <= start || end > len(text) {
				t.Fatalf("token %d..%d follows offset %d", start, end, previous)
			}
			previous = end
		}
		if len(Redact(text)) != len(text) {
			t.Fatal("redaction changed the length")
		}
		for script := NewScript(text); script.More(); {
			_, err := script.Next()
			if located, ok := errors.AsType[*diag.Error](err); err != nil && (!ok || located.Line == 0) {
				t.Fatalf("%#v", err)
			}
		}
	})
}

func TestInheritedTextDeclaresTheSameTable(t *testing.T) {
	base := mustParse(t, `CREATE TABLE base (id INT NOT NULL PRIMARY KEY NOT ENFORCED COMMENT 'it''s',
		r ROW<a DECIMAL(5, 2)> UNIQUE,
		ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp' VIRTUAL, c AS id + 1, WATERMARK FOR ts AS ts)
		PARTITIONED BY (id) WITH ('a' = 'b', 'c' = 'd')`)
	for _, text := range []string{"CREATE STREAM t (c AS id + 2, d INT) WITH ('a' = 'x') LIKE base",
		"CREATE TEMPORARY TABLE t LIKE base (EXCLUDING ALL)"} {
		merged := Inherit(mustParse(t, text).(*ast.CreateTable), base.(*ast.CreateTable))
		if got, want := outcome(merged.Text), show(merged); got != want {
			t.Errorf("%s\nreads as %s\nand not  %s", merged.Text, got, want)
		}
	}
}
