package main

import (
	"cmp"
	"embed"
	"encoding/csv"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A query's file holds one SELECT, which streamsql and Flink run unchanged. Where DuckDB spells it
// differently, its version follows the line duckDBMark. A comment may name a sink other than blackhole,
// or ask for the least memory.
//
//go:embed queries
var queryFiles embed.FS

const (
	duckDBMark      = "-- DuckDB:\n"
	smallMemoryMark = "-- Memory: small\n"
	csvSinkMark     = "-- Sink: CSV\n"
	// These two are for a query that Flink refuses.
	noFlinkMark       = "-- Flink: cannot run it.\n"
	flinkAsDuckDBMark = "-- Flink: runs this too.\n"
)

// totalMark names the one column whose sum is the same in every run, in a query that goes by the clock.
var totalMark = regexp.MustCompile(`-- Only the total repeats: (\w+)`)

var commentLine = regexp.MustCompile(`(?m)^--.*\n`)

// query is one benchmark, over its tables at one scale.
type query struct {
	name, sql, duckDBSQL string
	cramped              bool
	toCSV                bool
	// flinkSQL is empty if Flink cannot run the query, and total unless it has a totalMark.
	flinkSQL, total string
	inputs          []input
	// columns are the result's, each a name and a type.
	columns [][]string
}

// queries returns a folder's chosen queries, shorter names first so that q2 precedes q11.
func (l *lab) queries(folder string, scale float64) (queries []*query, err error) {
	files, _ := fs.Glob(queryFiles, path.Join("queries", folder, "*.sql")) // the pattern is well formed
	slices.SortStableFunc(files, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	for _, file := range files {
		if name := strings.TrimSuffix(path.Base(file), ".sql"); l.only.MatchString(name) {
			q, err := l.query(folder, name, scale)
			if err != nil {
				return nil, err
			}
			queries = append(queries, q)
		}
	}
	return queries, nil
}

func (l *lab) query(folder, name string, scale float64) (*query, error) {
	content, err := queryFiles.ReadFile(path.Join("queries", folder, name+".sql"))
	if err != nil {
		return nil, err
	}
	bare := func(sql string) string { return strings.TrimSpace(commentLine.ReplaceAllString(sql, "")) }
	sql, duckDBSQL, _ := strings.Cut(string(content), duckDBMark)
	q := &query{name: name, sql: bare(sql), duckDBSQL: bare(cmp.Or(duckDBSQL, sql)),
		toCSV: strings.Contains(sql, csvSinkMark), cramped: strings.Contains(sql, smallMemoryMark)}
	switch {
	case strings.Contains(duckDBSQL, flinkAsDuckDBMark):
		q.flinkSQL = q.duckDBSQL
	case !strings.Contains(sql, noFlinkMark):
		q.flinkSQL = q.sql
	}
	if marked := totalMark.FindStringSubmatch(sql); marked != nil {
		q.total = marked[1]
	}
	q.inputs, err = l.inputsOf(q.sql, scale)
	if err != nil {
		return nil, err
	}
	described, err := measure(l.streamsql(q.declarations() + "CREATE VIEW outcome AS " + q.sql + "; DESCRIBE outcome"))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	rows, err := csv.NewReader(strings.NewReader(described.output)).ReadAll()
	if err != nil {
		return nil, err
	}
	q.columns = rows[1:]
	return q, nil
}

// onFlink returns the query as Flink runs it.
func (q *query) onFlink() *query {
	theirs := *q
	theirs.sql = q.flinkSQL
	return &theirs
}

func (q *query) declarations() (script string) {
	for _, in := range q.inputs {
		script += in.declaration()
	}
	return script
}

// job is the script that is timed on streamsql and on Flink.
func (q *query) job(l *lab) string {
	var columns []string
	for _, column := range q.columns {
		columns = append(columns, fmt.Sprintf("`%s` %s", column[0], column[1]))
	}
	sink := "'connector' = 'blackhole'"
	if q.toCSV {
		sink = fmt.Sprintf("'connector' = 'filesystem', 'path' = '%s', 'format' = 'csv'", l.path(outputFolder))
	}
	return fmt.Sprintf("%sCREATE TABLE sink (%s) WITH (%s);\nINSERT INTO sink %s;\n", q.declarations(),
		strings.Join(columns, ", "), sink, q.sql)
}

// digest is a query for one row that depends on every value of a result, and that all three engines can run.
func (q *query) digest(sql string) string {
	if q.total != "" {
		return fmt.Sprintf("SELECT SUM(%s) FROM (%s) AS outcome;\n", q.total, sql)
	}
	terms := []string{"COUNT(*)"}
	for _, column := range q.columns {
		number := "MOD(CAST(FLOOR(%[1]s) AS BIGINT), 1000003)"
		switch {
		case column[1] == "STRING":
			number = "CHAR_LENGTH(%[1]s) + ASCII(%[1]s)"
		case strings.HasPrefix(column[1], "TIMESTAMP"):
			number = "60 * EXTRACT(MINUTE FROM %[1]s) + EXTRACT(SECOND FROM %[1]s)"
		}
		terms = append(terms, fmt.Sprintf("SUM(CAST("+number+" AS BIGINT))", column[0]))
	}
	return fmt.Sprintf("SELECT %s FROM (%s) AS outcome;\n", strings.Join(terms, ", "), sql)
}

func (q *query) duckDBDigest() string { return q.duckDBViews() + q.digest(q.duckDBSQL) }

// duckDBJob is what is timed on DuckDB. It has no blackhole, so it takes the cheapest aggregate that needs each column.
func (q *query) duckDBJob(l *lab) string {
	if q.toCSV {
		return fmt.Sprintf("%sCOPY (%s) TO '%s' (FORMAT csv)", q.duckDBViews(), q.duckDBSQL, l.path(outputFolder))
	}
	var terms []string
	for _, column := range q.columns {
		term := "MAX(%s)"
		if column[1] == "STRING" {
			term = "MAX(STRLEN(%s))"
		}
		terms = append(terms, fmt.Sprintf(term, column[0]))
	}
	return fmt.Sprintf("%sSELECT %s FROM (%s) AS outcome", q.duckDBViews(), strings.Join(terms, ", "), q.duckDBSQL)
}

func (q *query) duckDBViews() (script string) {
	for _, in := range q.inputs {
		script += in.duckDBView()
	}
	return script
}
