package main

import "fmt"

// parquet runs the joins on the same rows in Parquet files, as streams and as bounded queries.
func (l *lab) parquet() error {
	queries, err := l.queries("joins", l.scale)
	if err != nil {
		return err
	}
	for _, q := range queries {
		for i := range q.inputs {
			q.inputs[i], err = l.convert(q.inputs[i], "parquet")
			if err != nil {
				return err
			}
		}
	}
	if err := l.printBesideDuckDB(queries); err != nil {
		return err
	}
	fmt.Print("\nIn batch mode:\n\n")
	return l.printBesideDuckDB(queries, batchMode)
}
