// Package slt runs sqllogictest files, for the project's own suite and for `streamsql test`.
package slt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/settings"
)

// scratchWord, in a record's SQL, stands for a folder that is empty when the file starts.
const scratchWord = "__TEST_DIR__"

// Report says how the records of one file did.
type Report struct {
	Passed, Skipped int
	Failures        []Failure
	lines           []string
	lineEnd         string
}

// Failure is a record that did not do what its file expects.
type Failure struct {
	Line    int
	SQL     string
	Problem string
	// WrongRows is set if the query ran and only its rows differ, which Updated can mend.
	WrongRows bool

	record *record
	got    []string
}

func (f Failure) String() string {
	return fmt.Sprintf("%d:\n    %s\n%s", f.Line, strings.ReplaceAll(f.SQL, "\n", "\n    "), f.Problem)
}

// Run runs a file's records in a database of their own. A failed record does not stop the others.
func Run(ctx context.Context, content string, initial settings.Settings) (report *Report, err error) {
	report = &Report{lineEnd: "\n"}
	if strings.Contains(content, "\r\n") {
		report.lineEnd = "\r\n"
	}
	report.lines = strings.Split(strings.ReplaceAll(strings.TrimPrefix(content, "\uFEFF"), "\r\n", "\n"), "\n")
	records, err := parse(report.lines)
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "streamsql-test-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	db, err := engine.Open(engine.Options{Settings: initial})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	r := runner{session: db.NewSession(), scratch: filepath.ToSlash(scratch), labels: map[string]string{}}
	for i := 0; i < len(records) && ctx.Err() == nil; i++ {
		record := &records[i]
		if record.skipped {
			report.Skipped++
		} else if failure := r.run(ctx, record); failure.Problem == "" {
			report.Passed++
		} else {
			failure.Line, failure.SQL, failure.record = record.line, record.sql, record
			report.Failures = append(report.Failures, failure)
		}
	}
	return report, ctx.Err()
}

type runner struct {
	session *engine.Session
	scratch string
	labels  map[string]string // the hash of the first result with each label
}

// run returns a Failure without a Problem if the record passes.
func (r *runner) run(ctx context.Context, record *record) Failure {
	script := engine.Script{Text: strings.ReplaceAll(record.sql, scratchWord, strings.ReplaceAll(r.scratch, "'", "''"))}
	got := &result{letters: record.types}
	if record.types != "" {
		script.Output = got
	}
	changed, err := r.session.Exec(ctx, script)
	_, isBug := errors.AsType[*diag.Bug](err)
	switch {
	case record.wantError && err == nil:
		return Failure{Problem: "expected an error, but the statement succeeded"}
	case record.wantError && !isBug && !matches(err.Error(), record.message):
		return Failure{Problem: fmt.Sprintf("expected an error with %q, but got: %v", record.message, err)}
	case err != nil && (isBug || !record.wantError):
		return Failure{Problem: "error: " + err.Error()}
	case record.count != "" && record.count != strconv.FormatInt(changed, 10):
		return Failure{Problem: fmt.Sprintf("expected %s rows to change, but %d did", record.count, changed)}
	case record.types == "":
		return Failure{}
	case got.width == 0:
		return Failure{Problem: "expected a result, but the statement has none"}
	}
	return r.check(record, got.values(record.sortMode))
}

// matches reports whether message contains want, as plain text or as a regular expression.
func matches(message, want string) bool {
	matched, _ := regexp.MatchString(want, message)
	return matched || strings.Contains(message, want)
}

func (r *runner) check(record *record, values []string) Failure {
	if record.label != "" {
		sum := hash(values)
		if first, ok := r.labels[record.label]; ok && first != sum {
			return Failure{Problem: fmt.Sprintf("the result differs from the first one labelled %s", record.label)}
		}
		r.labels[record.label] = sum
		if len(record.expected) == 0 {
			return Failure{}
		}
	}
	got, equal := record.compare(values)
	if equal {
		return Failure{}
	}
	return Failure{Problem: difference(record.expected, got), WrongRows: true, got: got}
}

// difference marks the expected lines that are missing with "-", and the unexpected with "+".
func difference(want, got []string) string {
	const headLines, mostLines = 3, 40
	indent := func(lines []string) (text []byte) { // so that a mark cannot merge with a row kind
		for _, line := range lines {
			text = fmt.Appendf(text, " %s\n", line)
		}
		return text
	}
	lines := strings.Split(strings.TrimSuffix(string(diff.Diff("", indent(want), "", indent(got))), "\n"), "\n")
	lines = lines[min(headLines, len(lines)):]
	if len(lines) > mostLines {
		lines = append(lines[:mostLines], fmt.Sprintf("... and %d more lines", len(lines)-mostLines))
	}
	return "wrong result (- expected, + actual):\n" + strings.Join(lines, "\n")
}

// Updated returns the file with the actual rows in place of those that were wrongly expected.
func (r *Report) Updated() string {
	var lines []string
	next := 0
	for _, failure := range r.Failures {
		if !failure.WrongRows {
			continue
		}
		lines = append(lines, r.lines[next:failure.record.expectedAt]...)
		if !failure.record.hasSeparator {
			lines = append(lines, "----")
		}
		lines = append(lines, failure.got...)
		next = failure.record.expectedAt + len(failure.record.expected)
	}
	return strings.Join(append(lines, r.lines[next:]...), r.lineEnd)
}
