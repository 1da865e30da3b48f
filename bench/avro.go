package main

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
)

// avroBeside times a query from Avro and from its own JSON by turns. DuckDB has no Avro without an extension, so
// streamsql writes those files, and their result is checked against DuckDB's from the JSON.
func (l *lab) avroBeside(fromJSON *query) error {
	fromAvro := *fromJSON
	fromAvro.inputs = slices.Clone(fromJSON.inputs)
	for i, in := range fromJSON.inputs {
		converted := &fromAvro.inputs[i]
		converted.format, converted.path = "avro", strings.TrimSuffix(in.path, in.format)+"avro"
		in.time = "" // no row is late in a copy
		err := createOnce(converted.path, func(path string) error {
			_, err := measure(l.streamsql(fmt.Sprintf("%sCREATE TABLE copied (%s) WITH ('path' = '%s', "+
				"'format' = 'avro'); INSERT OVERWRITE copied SELECT * FROM %s", in.declaration(), in.columns, path, in.name)))
			return err
		})
		if err != nil {
			return err
		}
	}
	runs, err := medians(l.repeats,
		func() *exec.Cmd { return l.streamsql(fromAvro.job(l)) }, func() *exec.Cmd { return l.streamsql(fromJSON.job(l)) })
	if err != nil {
		return err
	}
	fmt.Println()
	printHeader("Query", "From Avro"+figures, "From JSON", "Time ÷ JSON's")
	printRow("interval", runs[0].String(), runs[1].String(), ratio(runs[0].wall, runs[1].wall))
	theirs, err := measure(l.duckDB(fromJSON.duckDBDigest()))
	if err != nil {
		return err
	}
	return l.check(&fromAvro, "DuckDB", theirs.output)
}
