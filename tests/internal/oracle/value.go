// Package oracle draws random tables and queries, and answers the queries in the slowest and most
// obvious way. It shares no code with the engine.
package oracle

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Value is a number, the index of a text, or a time in seconds. Null is lowest, as in ORDER BY.
type Value int64

// Null is SQL's NULL. A condition is 1, 0 or Null.
const Null Value = math.MinInt64

// Row is one row of a table or a result.
type Row []Value

// Type says how a Value is spelled.
type Type uint8

// The types of column.
const (
	Number Type = iota
	Text
	Time
)

// Format spells a value as CSV does.
func (t Type) Format(v Value) string {
	switch {
	case v == Null:
		return ""
	case t == Text:
		return "s" + strconv.Itoa(int(v))
	case t == Time:
		return time.Date(2024, 1, 1, 0, 0, int(v), 0, time.UTC).Format("2006-01-02 15:04:05.000")
	default:
		return strconv.Itoa(int(v))
	}
}

func (t Type) literal(v Value) string {
	switch {
	case v == Null:
		return "NULL"
	case t == Text:
		return "'" + t.Format(v) + "'"
	case t == Time:
		return "TIMESTAMP '" + t.Format(v) + "'"
	default:
		return t.Format(v)
	}
}

// Lines spells rows as lines of CSV.
func Lines(columns []Type, rows []Row) []string {
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = strings.Join(mapped(len(row), func(c int) string { return columns[c].Format(row[c]) }), ",")
	}
	return lines
}

func mapped[T any](n int, f func(i int) T) []T {
	result := make([]T, n)
	for i := range result {
		result[i] = f(i)
	}
	return result
}

func truth(b bool) Value {
	if b {
		return 1
	}
	return 0
}

func (r Row) pick(columns []int) Row {
	return mapped(len(columns), func(i int) Value { return r[columns[i]] })
}

func nulls(n int) Row { return slices.Repeat(Row{Null}, n) }

func contains(rows []Row, row Row) bool {
	return slices.ContainsFunc(rows, func(other Row) bool { return slices.Equal(other, row) })
}

func distinct(rows []Row) []Row {
	rows = slices.Clone(rows)
	slices.SortFunc(rows, slices.Compare)
	return slices.CompactFunc(rows, slices.Equal)
}

// groupBy splits rows by some of their columns.
func groupBy(rows []Row, columns []int) (groups [][]Row) {
	places := map[string]int{}
	for _, row := range rows {
		key := fmt.Sprint(row.pick(columns))
		if _, seen := places[key]; !seen {
			places[key], groups = len(groups), append(groups, nil)
		}
		groups[places[key]] = append(groups[places[key]], row)
	}
	return groups
}

func where(rows []Row, condition func(Row) Value) []Row {
	return slices.DeleteFunc(slices.Clone(rows), func(row Row) bool { return condition(row) != 1 })
}
