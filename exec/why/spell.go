package why

import (
	"bytes"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/report"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// longestValue is the most bytes of a value that a detail shows.
const longestValue = 100

// spellWhole spells a value, with text in quotes so that its spaces show.
func (e Env) spellWhole(of types.Type, values *vector.Vector, row int) string {
	if values.IsNull(row) {
		return "NULL"
	}
	spelled := string(text.Append(nil, of, values, row, e.Functions.TimeZone))
	if isText(of) {
		return types.QuoteText(spelled)
	}
	return spelled
}

func (e Env) spell(of types.Type, values *vector.Vector, row int) string {
	spelled := e.spellWhole(of, values, row)
	if len(spelled) > longestValue {
		return string(bytes.ToValidUTF8([]byte(spelled[:longestValue]), nil)) + "..."
	}
	return spelled
}

func isText(of types.Type) bool { return of.Kind == types.KindString }

// spellValues spells what some columns hold in a row, as in "o.id = 1, o.item = 'tea'".
func (e Env) spellValues(rows rowSet, row int, columns []*expr.Column) string {
	parts := make([]string, len(columns))
	for i, column := range columns {
		parts[i] = expr.String(column) + " = " + e.spell(column.Of, rows.column(column), row)
	}
	return strings.Join(parts, ", ")
}

// spellPlace names a row by its key, as in "id = 1". Rows with different keys have different names.
func (e Env) spellPlace(rows rowSet, row int, key []*expr.Column) string {
	parts := make([]string, len(key))
	for i, column := range key {
		parts[i] = column.Name + " = " + e.spellWhole(column.Of, rows.column(column), row)
	}
	return strings.Join(parts, ", ")
}

// spellFailure spells a condition that is not true of a row, and the values that it read.
func (e Env) spellFailure(condition expr.Expr, rows rowSet, row int) string {
	return expr.String(condition) + " is not true" +
		clause(" for ", e.spellValues(rows, row, expr.Columns(condition)))
}

func clause(lead, rest string) string {
	if rest == "" {
		return ""
	}
	return lead + rest
}

func spellCount(n int64, noun string) string { return humanize.Comma(n) + " " + report.Plural(n, noun) }

func spellSeconds(d time.Duration) string { return humanize.Commaf(d.Abs().Seconds()) + " s" }

func (e Env) spellTime(of types.Type, t int64) string {
	const second = int64(time.Second / time.Microsecond)
	switch {
	case t%second == 0:
		of.Precision = 0
	case t%types.Millisecond == 0:
		of.Precision = 3
	default:
		of.Precision = types.MaxTimePrecision
	}
	return text.Format(of, types.Value{Int: t}, e.Functions.TimeZone)
}
