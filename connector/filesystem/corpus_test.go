package filesystem

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/connector/internal/connectortest"
	"github.com/streamsql/streamsql/internal/types"
)

// eachInCorpus runs a test on each file of the public corpus that matches a pattern.
func eachInCorpus(t *testing.T, pattern string, test func(t *testing.T, path string)) {
	root := os.Getenv("STREAMSQL_CORPUS")
	if root == "" {
		t.Skip("STREAMSQL_CORPUS does not name the folder of the public corpus")
	}
	for _, f := range must(listFiles(filepath.Join(root, pattern))) {
		t.Run(filepath.Base(f.path), func(t *testing.T) { test(t, f.path) })
	}
}

func TestCSVSpectrum(t *testing.T) {
	eachInCorpus(t, "csv/csvs/*.csv", func(t *testing.T, path string) {
		name, c := strings.TrimSuffix(filepath.Base(path), ".csv"), connect(t, path)
		fields := must(c.Infer(t.Context(), 64<<20)).Fields
		for i := range fields {
			fields[i].Type = types.String
		}
		expected := must(os.ReadFile(filepath.Join(filepath.Dir(path), "..", "json", name+".json")))
		var records []map[string]string
		if name == "location_coordinates" {
			// Its expected file is one object, with a phone number that the CSV does not have.
			succeed(t, json.Unmarshal(slices.Concat([]byte("["), expected, []byte("]")), &records))
			fields = fields[1:]
		} else {
			succeed(t, json.Unmarshal(expected, &records))
		}
		var want []string
		for _, record := range records {
			var values []string
			for _, field := range fields {
				values = append(values, record[field.Name])
			}
			want = append(want, strings.Join(values, "|"))
		}
		expect(t, readAll(t, c, fields), want...)
	})
}

func TestParquetTesting(t *testing.T) {
	eachInCorpus(t, "parquet/*.parquet", func(t *testing.T, path string) {
		c := connect(t, path)
		fields := must(c.Infer(t.Context(), 64<<20)).Fields
		expected := connect(t, strings.TrimSuffix(path, ".parquet")+".expected.csv", "csv.skip-empty-rows=false",
			"csv.trim-spaces=false")
		expect(t, readAll(t, c, fields), readAll(t, expected, fields)...)
	})
}

func TestDebeziumSamples(t *testing.T) {
	fields := connectortest.Fields("id", types.Int, "name", types.String, "weight", types.Float)
	eachInCorpus(t, "debezium/*.txt", func(t *testing.T, path string) {
		c, request := connect(t, path, "format=debezium-json"), connectortest.Request(fields)
		if strings.Contains(path, "replica-identity") {
			if got := readAll(t, c, fields); !strings.Contains(strings.Join(got, "\n"), "REPLICA IDENTITY FULL") {
				t.Errorf("without a key: %q", got)
			}
			return
		}
		var table []string
		for _, change := range readFrom(t, partitionsOf(t, c, request)[0], fields, nil) {
			if row := strings.TrimLeft(change, "+-UD"); change[0] == '-' {
				at := slices.Index(table, row)
				table = slices.Delete(table, at, at+1)
			} else {
				table = append(table, row)
			}
		}
		slices.Sort(table)
		expect(t, table, "101|scooter|3.14", "102|car battery|8.1", "103|12-pack drill bits|0.8", "104|hammer|0.75",
			"105|hammer|0.875",
			"106|hammer|1", "107|rocks|5.1", "108|jacket|0.1", "109|spare tire|22.2", "110|jacket|0.5")
	})
}
