package oracle

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// Table has the columns id, k, s, v and ts. Values come from small ranges, so that rows often
// match, repeat and are NULL.
type Table struct {
	Name string
	Kind TableKind
	Rows []Row
	// clock is the greatest time so far.
	clock Value
}

// TableKind says how a table changes.
type TableKind uint8

// The kinds of table.
const (
	// Stream is append-only, with a watermark on ts that no row is late for.
	Stream TableKind = iota
	// Keyed has the primary key id.
	Keyed
	// Plain has no key, and may hold a row twice.
	Plain
)

// TableColumns are the types of every table's columns.
var TableColumns = []Type{Number, Number, Text, Number, Time}

var columnNames = []string{"id", "k", "s", "v", "ts"}

const (
	idColumn     = 0
	timeColumn   = 4
	delaySeconds = 3
)

// Definition is the table's column list, in parentheses.
func (t *Table) Definition() string {
	extra := [...]string{
		Stream: fmt.Sprintf(", WATERMARK FOR ts AS ts - INTERVAL '%d' SECOND", delaySeconds),
		Keyed:  ", PRIMARY KEY (id) NOT ENFORCED",
		Plain:  "",
	}
	return "(id BIGINT, k BIGINT, s STRING, v BIGINT, ts TIMESTAMP(3)" + extra[t.Kind] + ")"
}

// Create declares the table as a stored one.
func (t *Table) Create() string {
	if t.Kind == Stream {
		return "CREATE STREAM " + t.Name + " " + t.Definition()
	}
	return "CREATE TABLE " + t.Name + " " + t.Definition()
}

// Insert adds a random row, and returns the statement that does the same.
func (t *Table) Insert(random *rand.Rand) string {
	t.clock += Value(random.IntN(4))
	row := Row{Value(random.IntN(6)), nullable(random, 3), nullable(random, 3), nullable(random, 6),
		t.clock - Value(random.IntN(delaySeconds))}
	if t.Kind == Keyed {
		t.Rows = slices.DeleteFunc(t.Rows, func(old Row) bool { return old[idColumn] == row[idColumn] })
	}
	t.Rows = append(t.Rows, row)
	values := mapped(len(row), func(c int) string { return TableColumns[c].literal(row[c]) })
	return fmt.Sprintf("INSERT INTO %s VALUES (%s)", t.Name, strings.Join(values, ", "))
}

// Delay moves some of a stream's rows towards its end, where they are likely to be late.
func (t *Table) Delay(random *rand.Rand) {
	for range len(t.Rows) / 4 {
		from := random.IntN(len(t.Rows))
		row, rest := t.Rows[from], slices.Delete(slices.Clone(t.Rows), from, from+1)
		t.Rows = slices.Insert(rest, from+random.IntN(len(t.Rows)-from), row)
	}
}

// OnTime returns the rows of a stream that are not late.
func (t *Table) OnTime() (rows []Row) {
	watermark := Null
	for _, row := range t.Rows {
		if row[timeColumn] >= watermark {
			rows = append(rows, row)
		}
		watermark = max(watermark, row[timeColumn]-delaySeconds)
	}
	return rows
}

// Change inserts, updates or deletes, and returns the statement that does the same.
func (t *Table) Change(random *rand.Rand) string {
	if t.Kind == Stream || len(t.Rows) == 0 || random.IntN(5) < 3 {
		return t.Insert(random)
	}
	by := random.IntN(2)
	value := t.Rows[random.IntN(len(t.Rows))][by]
	chosen := func(row Row) bool { return value != Null && row[by] == value }
	condition := fmt.Sprintf("WHERE %s = %s", columnNames[by], Number.literal(value))
	if random.IntN(2) == 0 {
		t.Rows = slices.DeleteFunc(t.Rows, chosen)
		return fmt.Sprintf("DELETE FROM %s %s", t.Name, condition)
	}
	column, to := 1+random.IntN(3), nullable(random, 3)
	for _, row := range t.Rows {
		if chosen(row) {
			row[column] = to
		}
	}
	return fmt.Sprintf("UPDATE %s SET %s = %s %s", t.Name, columnNames[column], TableColumns[column].literal(to),
		condition)
}

func nullable(random *rand.Rand, below int) Value {
	if random.IntN(7) == 0 {
		return Null
	}
	return Value(random.IntN(below))
}
