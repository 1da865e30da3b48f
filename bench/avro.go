package main

import (
	"fmt"
	"os"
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
			// Only a path that ends as its format does is written as one file.
			_, err := measure(l.streamsql(in.declaration() + fmt.Sprintf(
				"CREATE TABLE copied (%s) WITH ('path' = '%s.avro'); INSERT OVERWRITE copied SELECT * FROM %s",
				in.columns, path, in.name)))
			if err != nil {
				return err
			}
			return os.Rename(path+".avro", path)
		})
		if err != nil {
			return err
		}
	}
	runs, err := medians(l.repeats,
		func() *exec.Cmd { return l.streamsql(fromAvro.job(l)) },
		func() *exec.Cmd { return l.streamsql(fromJSON.job(l)) })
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
