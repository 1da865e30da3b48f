package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// table is a generated file without a header.
type table struct {
	name    string
	columns string
	// time names the watermarked column, if there is one.
	time, key string
	format    string // "csv" if empty
	// duckDBColumns spells nested columns for DuckDB.
	duckDBColumns string
	// views and duckDBViews are statements that follow the table's declaration.
	views, duckDBViews string
	// write depends on nothing but scale and random, which is seeded.
	write func(out io.Writer, random *rand.Rand, scale float64)
}

// input is a table's file at one scale.
type input struct {
	table
	path string
	// options, if set, declare a copy of the file's rows that is read in its place.
	options string
}

const delay = 2 * time.Second

// inputsOf returns the tables that a query names, and writes those that are not there yet.
func (l *lab) inputsOf(sql string, scale float64) (inputs []input, err error) {
	for _, t := range l.tablesOf(sql) {
		t.format = cmp.Or(t.format, "csv")
		in := input{table: t, path: l.path("data", fmt.Sprint(scale), t.name+"."+t.format)}
		if err := createOnce(in.path, func(path string) error { return in.generate(path, scale) }); err != nil {
			return nil, err
		}
		inputs = append(inputs, in)
	}
	return inputs, nil
}

// createOnce makes a file under another name, so that an interrupted run leaves no short one.
func createOnce(path string, create func(path string) error) error {
	if exists(path) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := create(path + ".part"); err != nil {
		return err
	}
	return os.Rename(path+".part", path)
}

func (t table) generate(path string, scale float64) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	var seed [32]byte
	copy(seed[:], t.name)
	out := bufio.NewWriterSize(file, 1<<20)
	t.write(out, rand.New(rand.NewChaCha8(seed)), scale)
	return errors.Join(out.Flush(), file.Close())
}

// convert has DuckDB write the same rows, in the same order, in another format.
func (l *lab) convert(in input, format string) (input, error) {
	converted := in
	converted.format, converted.path = format, strings.TrimSuffix(in.path, in.format)+format
	return converted, createOnce(converted.path, func(path string) error {
		_, err := measure(l.duckDB(fmt.Sprintf("%sCOPY %s TO '%s' (FORMAT %s)", in.duckDBView(), in.name, path,
			format)))
		return err
	})
}

func (in input) declaration() string {
	columns := in.columns
	if in.time != "" {
		columns += fmt.Sprintf(", WATERMARK FOR %[1]s AS %[1]s - INTERVAL '%[2]g' SECOND", in.time, delay.Seconds())
	}
	if in.key != "" {
		columns += ", PRIMARY KEY (" + in.key + ") NOT ENFORCED"
	}
	options := cmp.Or(in.options,
		fmt.Sprintf("'connector' = 'filesystem', 'path' = '%s', 'format' = '%s'", in.path, in.format))
	return fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s) WITH (%s);\n", in.name, columns, options) + in.views
}

var columnDefinition = regexp.MustCompile(`(\w+) (\w+)(\(3\))?`)

func (in input) duckDBView() string {
	columns := cmp.Or(in.duckDBColumns, columnDefinition.ReplaceAllString(in.columns, "$1: '$2'"))
	rows := map[string]string{
		"csv":     "read_csv('%[1]s', header = false, auto_detect = false, columns = {%[2]s})",
		"json":    "read_ndjson('%[1]s', columns = {%[2]s})",
		"parquet": "read_parquet('%[1]s')",
		// The generated change feeds have no deletes, and give every change a higher revision.
		"debezium-json": "(SELECT after.* FROM read_ndjson('%[1]s', columns = {after: 'STRUCT(%[3]s)'})) " +
			"QUALIFY ROW_NUMBER() OVER (PARTITION BY %[4]s ORDER BY revision DESC) = 1",
	}[in.format]
	view := "CREATE VIEW %[5]s AS SELECT * FROM " + rows + ";\n"
	return fmt.Sprintf(view, in.path, columns, in.columns, in.key, in.name) + in.duckDBViews
}

// eventsPerSecond is the rate of every generated stream, in event time.
const eventsPerSecond = 10_000

// eventTime spells the time of an event that is so much behind its turn.
func eventTime(event int, behind time.Duration) string {
	start := time.Date(2024, 1, 1, 0, 0, 10, 0, time.UTC)
	return start.Add(time.Duration(event)*time.Second/eventsPerSecond - behind).Format("2006-01-02 15:04:05.000")
}

func letters(random *rand.Rand, n int) []byte {
	text := make([]byte, n)
	for i := range text {
		text[i] = 'a' + byte(random.Uint32N(26))
	}
	return text
}

func oneOf(random *rand.Rand, choices ...string) string { return choices[random.IntN(len(choices))] }
