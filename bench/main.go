// Command bench measures streamsql beside Flink and DuckDB, and prints the results as Markdown.
//
// Run it from the repository's root, on an otherwise idle Linux machine with Java 17, Maven and micromamba:
//
//	go run ./bench [flags] [SUITE ...]
//
// It builds streamsql, installs the peers and generates the data under bench/work.
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// suite is one table of results.
type suite struct {
	name string
	run  func(*lab) error
}

var suites = []suite{
	{"joins", func(l *lab) error { return l.compare("joins") }},
	{"batch", (*lab).batch},
	{"formats", (*lab).formats},
	{"parquet", (*lab).parquet},
	{"tpch", (*lab).tpch},
	{"kafka", (*lab).kafka},
	{"kafka-sink", (*lab).kafkaSink},
	{"capture", (*lab).capture},
	{"shapes", func(l *lab) error { return l.compare("shapes") }},
	{"nexmark", func(l *lab) error { return l.compare("nexmark") }},
	{"nexmark-nested", (*lab).nexmarkNested},
	{"nested", func(l *lab) error { return l.compare("nested") }},
	{"pattern", func(l *lab) error { return l.compare("pattern") }},
	{"over", func(l *lab) error { return l.compare("over") }},
	{"cores", (*lab).cores},
	{"multiway", (*lab).multiway},
	{"asof", (*lab).asof},
	{"scaling", (*lab).scaling},
	{"growth", (*lab).growth},
	{"spill", (*lab).spill},
	{"rocksdb", (*lab).rocksDB},
	{"checkpoints", (*lab).checkpoints},
	{"change", (*lab).change},
	{"why", (*lab).why},
	{"sessions", (*lab).sessions},
	{"serve", (*lab).serving},
	{"status-page", (*lab).statusPage},
	{"latency", (*lab).latency},
}

// lab is where the measurements are made, and how.
type lab struct {
	work      string
	scale     float64
	repeats   int
	withFlink bool
	only      *regexp.Regexp
	// nestedEvents reads Nexmark's tables as views of one stream.
	nestedEvents bool
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	var l lab
	flag.StringVar(&l.work, "work", "bench/work", "folder for peers, data and databases")
	flag.Float64Var(&l.scale, "scale", 1, "multiplies the number of rows")
	flag.IntVar(&l.repeats, "repeats", 3, "runs of streamsql and DuckDB, of which the median counts")
	flag.BoolVar(&l.withFlink, "flink", true, "run Flink, which takes most of the time")
	only := flag.String("only", "", "run only the queries whose names match this regular expression")
	flag.Parse()
	l.only, err = regexp.Compile(*only)
	if err != nil {
		return err
	}
	l.work, err = filepath.Abs(l.work)
	if err != nil {
		return err
	}
	chosen, err := chooseSuites(flag.Args())
	if err != nil {
		return err
	}
	if err := l.install(); err != nil {
		return err
	}
	for _, s := range chosen {
		fmt.Printf("\n## %s\n\n", s.name)
		if err := s.run(&l); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}

func chooseSuites(names []string) (chosen []suite, err error) {
	if len(names) == 0 {
		return suites, nil
	}
	for _, name := range names {
		at := slices.IndexFunc(suites, func(s suite) bool { return s.name == name })
		if at < 0 {
			return nil, fmt.Errorf("there is no suite %q", name)
		}
		chosen = append(chosen, suites[at])
	}
	return chosen, nil
}

func (l *lab) path(parts ...string) string { return filepath.Join(l.work, filepath.Join(parts...)) }
