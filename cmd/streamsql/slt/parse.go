package slt

import (
	"fmt"
	"slices"
	"strings"
)

// engineName is what skipif and onlyif know this engine by: its SQL is closest to PostgreSQL's.
const engineName = "postgresql"

// record is one statement or query of a file.
type record struct {
	line    int // of its first word, counted from 1
	skipped bool
	sql     string

	wantError bool
	message   string // what the error must contain or match
	count     string // the rows that a statement must change, if stated

	types, sortMode, label string // set for a query
	// expected is the file's lines from expectedAt on. Without a ---- line there is none.
	expected     []string
	expectedAt   int
	hasSeparator bool
}

// parse returns the records of a file, given as lines without their ends.
func parse(lines []string) ([]record, error) {
	var records []record
	skipped := false
	for i := 0; i < len(lines); i++ {
		words := strings.Fields(lines[i])
		switch {
		case len(words) == 0 || words[0][0] == '#' || words[0] == "hash-threshold":
		case words[0] == "skipif" && len(words) > 1:
			skipped = skipped || words[1] == engineName
		case words[0] == "onlyif" && len(words) > 1:
			skipped = skipped || words[1] != engineName
		case words[0] == "halt" && !skipped:
			return records, nil
		case words[0] == "halt":
			skipped = false
		default:
			r := record{line: i + 1, skipped: skipped}
			if !r.parseHead(words) {
				return nil, fmt.Errorf("line %d: expected \"statement ok\", \"statement error\" or a query such as "+
					"\"query IT rowsort\", found %q", r.line, lines[i])
			}
			i = r.parseBody(lines, i+1)
			if r.sql == "" {
				return nil, fmt.Errorf("line %d: the record has no SQL", r.line)
			}
			records, skipped = append(records, r), false
		}
	}
	return records, nil
}

func (r *record) parseHead(words []string) (ok bool) {
	if len(words) < 2 || words[0] != "statement" && words[0] != "query" {
		return false
	}
	kind, rest := words[1], words[2:]
	switch {
	case kind == "error":
		r.wantError, r.message = true, strings.Join(rest, " ")
		return true
	case words[0] == "statement" && kind == "count" && len(rest) == 1:
		r.count = rest[0]
		return true
	case words[0] == "statement":
		return kind == "ok"
	}
	r.types = kind
	if len(rest) > 0 && slices.Contains([]string{"nosort", "rowsort", "valuesort"}, rest[0]) {
		r.sortMode, rest = rest[0], rest[1:]
	}
	if len(rest) > 0 {
		r.label = rest[0]
	}
	return strings.Trim(kind, "ITRB") == ""
}

// parseBody reads the SQL and what is expected, and returns the index of the line after them.
func (r *record) parseBody(lines []string, i int) int {
	var sql []string
	for ; i < len(lines) && strings.TrimSpace(lines[i]) != "" && !r.hasSeparator; i++ {
		r.hasSeparator = strings.TrimSpace(lines[i]) == "----"
		if !r.hasSeparator && lines[i][0] != '#' {
			sql = append(sql, lines[i])
		}
	}
	r.expectedAt = i
	for r.hasSeparator && i < len(lines) && lines[i] != "" {
		i++
	}
	r.sql, r.expected = strings.Join(sql, "\n"), lines[r.expectedAt:i]
	if r.wantError && r.message == "" {
		r.message = strings.Join(r.expected, "\n")
	}
	return i
}
