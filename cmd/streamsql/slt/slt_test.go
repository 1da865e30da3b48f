package slt

import (
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/settings"
)

func run(t *testing.T, content string) *Report {
	t.Helper()
	report, err := Run(t.Context(), content, settings.Default())
	if err != nil {
		t.Fatal(err)
	}
	return report
}

const pairs = "VALUES (2, 'b'), (1, '')\n----\n"

func TestPassingRecords(t *testing.T) {
	records := []string{
		"hash-threshold 8\nstatement ok\nCREATE TABLE t (a INT)",
		"statement count 2\nINSERT INTO t VALUES (1), (2)",
		"statement error\nSELEC",
		"statement error expected a (statement|query)\nSELEC",
		"query error\nSELECT (\n----\nnever closed",
		"query IT nosort\n" + pairs + "2\nb\n1\n(empty)",
		"query IT rowsort\n" + pairs + "1\t(empty)\n2\tb",
		"query IT\n" + pairs + "2 b\n1 (empty)",
		"query IT valuesort\n" + pairs + "(empty)\n1\n2\nb",
		"query I nosort one\nSELECT 1\n----\n1 values hashing to b026324c6904b2a9cb4b88d6d61c81d1",
		"query I nosort one\nSELECT 2 - 1",
		"query IIRRT\nSELECT -0.5, TRUE, 1, 2e0 / 3, NULL\n----\n0\t1\t1.000\t0.667\tNULL",
		"onlyif postgresql\nskipif mysql # a reason\nquery I\nSELECT a FROM t WHERE FALSE\n----",
	}
	skipped := "\n\nskipif postgresql\nstatement ok\nSELEC\n\nonlyif mysql\nhalt\n\nonlyif mysql\nstatement " +
		"ok\nSELEC\n\nhalt\n\nstatement ok\nSELEC\n"
	report := run(t, strings.ReplaceAll(strings.Join(records, "\n\n")+skipped, "\n", "\r\n"))
	if report.Passed != len(records) || report.Skipped != 2 || len(report.Failures) > 0 {
		t.Errorf("%d passed, %d skipped, and failed: %v", report.Passed, report.Skipped, report.Failures)
	}
}

func TestFailingRecords(t *testing.T) {
	for content, want := range map[string]string{
		"statement ok\nSELEC":                                      "syntax error",
		"statement error\nSELECT 1":                                "succeeded",
		"statement error overflow\nSELEC":                          `with "overflow"`,
		"statement count 1\nSELECT 1":                              "but 0 did",
		"query I\nSELECT 1, 2\n----\n1\n2":                         "2 columns",
		"query I\nCREATE TABLE t (a INT)":                          "has none",
		"query I\nSELECT 1\n----":                                  "+ 1",
		"query IT nosort\n" + pairs + "1\t(empty)\n2\tb":           "wrong result",
		"query I\nSELECT 1\n----\n1 values hashing to 00":          "+ 1 values hashing to b026",
		"query I nosort x\nSELECT 1\n\nquery I nosort x\nSELECT 2": "labelled x",
	} {
		if failures := run(t, content).Failures; len(failures) != 1 || !strings.Contains(failures[0].Problem, want) {
			t.Errorf("%q gave %v", content, failures)
		}
	}
}

func TestUpdatedKeepsFormAndLineEnds(t *testing.T) {
	before := "query II\r\nSELECT 1, 2\r\n----\r\n1\r\n3\r\n\r\n# note\r\nquery II\r\nSELECT 1, 2\r\n"
	after := "query II\r\nSELECT 1, 2\r\n----\r\n1\r\n2\r\n\r\n# note\r\nquery II\r\nSELECT 1, 2\r\n----\r\n1\t2\r\n"
	if got := run(t, before).Updated(); got != after {
		t.Errorf("got %q", got)
	}
}

func TestMalformedFile(t *testing.T) {
	if _, err := Run(t.Context(), "\nrecord ok\nSELECT 1", settings.Default()); err == nil ||
		!strings.Contains(err.Error(), "line 2") {
		t.Errorf("got %v", err)
	}
}
