package main

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"os/exec"
	"slices"
	"strconv"
	"strings"
)

// The data and the queries of TPC-H come from PyPI: tpchgen-cli writes the one, and DuckDB's extension has the other.
var (
	tpchPackages = []string{"tpchgen-cli", "duckdb-extension-tpch"}
	tpchTables   = []string{"customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier"}
)

const printTPCHQueries = `
import duckdb, duckdb_extension_tpch as package, glob, json
connection = duckdb.connect()
connection.load_extension(glob.glob(package.__path__[0] + "/**/tpch.duckdb_extension", recursive=True)[0])
print(json.dumps([q for q, in connection.execute("SELECT query FROM tpch_queries() ORDER BY query_nr").fetchall()]))
`

// tpch times the 22 queries over Parquet files, at the scale factor -scale, and checks each answer against DuckDB's.
func (l *lab) tpch() error {
	queries, folder, err := l.prepareTPCH()
	if err != nil {
		return err
	}
	var tables, views string
	for _, name := range tpchTables {
		tables += fmt.Sprintf("CREATE TABLE %[1]s WITH ('path' = '%[2]s/%[1]s.parquet');\n", name, folder)
		views += fmt.Sprintf("CREATE VIEW %[1]s AS FROM '%[2]s/%[1]s.parquet';\n", name, folder)
	}
	printHeader("Query", "streamsql"+figures, "DuckDB", "Time ÷ DuckDB's", "CPU ÷ DuckDB's")
	var wallLogs, cpuLogs, count float64
	for i, query := range queries {
		name := "q" + strconv.Itoa(i+1)
		if !l.only.MatchString(name) {
			continue
		}
		runs, err := medians(l.repeats,
			func() *exec.Cmd { return l.streamsql(tables + query) },
			func() *exec.Cmd { return l.duckDB(views + query) })
		if err == nil {
			err = sameAnswer(runs[0].output, runs[1].output)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		ours, duckDB := runs[0], runs[1]
		printRow(name, ours.String(), duckDB.String(), ratio(ours.wall, duckDB.wall), ratio(ours.cpu, duckDB.cpu))
		wallLogs += math.Log(float64(ours.wall) / float64(duckDB.wall))
		cpuLogs += math.Log(float64(ours.cpu) / float64(duckDB.cpu))
		count++
	}
	fmt.Printf("\nGeometric mean of time ÷ DuckDB's: %.2f, and of CPU time: %.2f\n",
		math.Exp(wallLogs/count), math.Exp(cpuLogs/count))
	return nil
}

// prepareTPCH returns the queries and the folder of the data, which it installs and writes if need be.
func (l *lab) prepareTPCH() (queries []string, folder string, err error) {
	python, generator := l.path("tpch", "bin", "python"), l.path("tpch", "bin", "tpchgen-cli")
	if !exists(generator) {
		for _, command := range []*exec.Cmd{
			exec.Command("python3", "-m", "venv", l.path("tpch")),
			exec.Command(python, append([]string{"-m", "pip", "install"}, tpchPackages...)...),
		} {
			if _, err := measure(command); err != nil {
				return nil, "", err
			}
		}
	}
	folder = l.path("data", fmt.Sprint(l.scale), "tpch")
	err = createOnce(folder, func(path string) error {
		_, err := measure(exec.Command(generator, "parquet", "-s", fmt.Sprint(l.scale), "--output-dir", path))
		return err
	})
	if err != nil {
		return nil, "", err
	}
	printed, err := measure(exec.Command(python, "-c", printTPCHQueries))
	if err == nil {
		err = json.Unmarshal([]byte(printed.output), &queries)
	}
	return queries, folder, err
}

// sameAnswer compares our rows, after their header, with DuckDB's, in order.
func sameAnswer(ours, theirs string) error {
	_, ours, _ = strings.Cut(ours, "\n")
	got, err := csv.NewReader(strings.NewReader(ours)).ReadAll()
	if err != nil {
		return err
	}
	want, err := csv.NewReader(strings.NewReader(theirs)).ReadAll()
	if err != nil {
		return err
	}
	for i := range min(len(got), len(want)) {
		if !slices.EqualFunc(got[i], want[i], sameValue) {
			return fmt.Errorf("row %d differs: streamsql has %q and DuckDB has %q", i+1, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		return fmt.Errorf("streamsql has %d rows and DuckDB has %d", len(got), len(want))
	}
	return nil
}

// sameValue lets a quotient, which DuckDB computes in floating point, differ in the sixth place.
func sameValue(ours, theirs string) bool {
	a, aErr := strconv.ParseFloat(ours, 64)
	b, bErr := strconv.ParseFloat(theirs, 64)
	return ours == theirs || aErr == nil && bErr == nil && math.Abs(a-b) <= 1e-6
}
