package main

import "os/exec"

// growth runs queries whose time could grow faster than their input, on a tenth of the rows and on all.
func (l *lab) growth() error {
	queries, err := l.queries("growth", l.scale)
	if err != nil {
		return err
	}
	printHeader("Query", "Memory", "A tenth of the rows"+figures, "All", "Time ÷ a tenth's",
		"DuckDB", "Time ÷ DuckDB's")
	for _, q := range queries {
		tenth, err := l.query("growth", q.name, l.scale/10)
		if err != nil {
			return err
		}
		memory := "1GiB"
		if q.cramped {
			memory = "64MiB"
		}
		ours := func(q *query) starter {
			return func() *exec.Cmd { return l.streamsql(q.job(l), "--memory="+memory) }
		}
		runs, err := medians(l.repeats, ours(tenth), ours(q), func() *exec.Cmd { return l.duckDB(q.duckDBJob(l)) })
		if err != nil {
			return err
		}
		few, all, duckDB := runs[0], runs[1], runs[2]
		printRow(q.name, memory, few.String(), all.String(), ratio(all.wall, few.wall),
			duckDB.String(), ratio(all.wall, duckDB.wall))
		if err := l.checkWithDuckDB(tenth, "--memory="+memory); err != nil {
			return err
		}
	}
	return nil
}
