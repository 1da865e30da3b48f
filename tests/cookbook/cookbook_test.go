// Package cookbook runs the recipes of Ververica's Flink SQL cookbook, from the checkout that
// STREAMSQL_COOKBOOK names.
package cookbook

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/flink/export"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/sql"
)

const (
	// patience is how long a query has to give a row.
	patience = 45 * time.Second
	// trial is how long a job runs, and so does a query whose first row may be minutes away.
	trial = 2 * time.Second
)

var (
	sqlBlock      = regexp.MustCompile("(?s)```sql\n(.*?)```")
	needsService  = regexp.MustCompile(`'(kafka|upsert-kafka|jdbc|postgres-cdc)'|s3://`)
	waitsForClock = regexp.MustCompile(`TUMBLE|HOP\(|SESSION\(`)
)

// failing has words of the statements that fail on Flink too, or that need Python.
var failing = []string{"SELECT * FROM `airports`;", "your_kafka_topic", "LANGUAGE PYTHON", "to_fahr("}

func TestRecipes(t *testing.T) {
	root := os.Getenv("STREAMSQL_COOKBOOK")
	if root == "" {
		t.Skip("set STREAMSQL_COOKBOOK to a checkout of github.com/ververica/flink-sql-cookbook")
	}
	recipes := 0
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".md" {
			return err
		}
		page, err := os.ReadFile(path)
		script := strings.ReplaceAll(scriptOf(string(page)), "file:///flink-sql-cookbook", "file://"+root)
		if script != "" {
			recipes++
			t.Run(filepath.Base(path), func(t *testing.T) { try(t, script) })
		}
		return err
	})
	if err != nil || recipes == 0 {
		t.Fatalf("%s has %d recipes: %v", root, recipes, err)
	}
}

// scriptOf joins a page's blocks of SQL. Those before the first declaration only illustrate the text.
func scriptOf(page string) (script string) {
	for _, block := range sqlBlock.FindAllStringSubmatch(page, -1) {
		fails := func(words string) bool { return strings.Contains(block[1], words) }
		if (script != "" || strings.Contains(block[1], "CREATE ")) && !slices.ContainsFunc(failing, fails) {
			script += block[1] + "\n;\n"
		}
	}
	return script
}

// try runs each statement. A script that names a server is only planned, which the export does.
func try(t *testing.T, script string) {
	t.Parallel()
	if needsService.MatchString(script) {
		if err := export.New(t.Context(), settings.Default()).Add(script); err != nil {
			t.Fatal(err)
		}
		return
	}
	asInFlink := settings.Default()
	asInFlink.RuntimeMode = settings.Streaming
	db, err := engine.Open(engine.Options{Settings: asInFlink})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	session := db.NewSession()
	for statements := sql.NewScript(script); statements.More(); {
		statement, err := statements.Next()
		if err != nil {
			t.Fatal(err)
		}
		run(t, session, statement.Origin().Text)
	}
}

func run(t *testing.T, session *engine.Session, statement string) {
	isSlow := waitsForClock.MatchString(statement) || strings.Contains(statement, "INSERT INTO")
	limit := patience
	if isSlow {
		limit = trial
	}
	ctx, stop := context.WithTimeout(t.Context(), limit)
	defer stop()
	_, err := session.Exec(ctx, engine.Script{Text: statement, Output: firstRow{}})
	if err != nil && !errors.Is(err, errGotRow) && (!isSlow || !errors.Is(err, context.DeadlineExceeded)) {
		t.Fatalf("%s\n%v", statement, err)
	}
}

var errGotRow = errors.New("the query has given a row")

// firstRow stops a query at its first row.
type firstRow struct{}

func (firstRow) Begin(engine.Header) error { return nil }
func (firstRow) Write(*vector.Batch) error { return errGotRow }
func (firstRow) Flush() error              { return nil }
func (firstRow) End() error                { return nil }
