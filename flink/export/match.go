package export

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
)

// match writes a MATCH_RECOGNIZE whose measures are the node's terms.
func (q *query) match(node *plan.Match) *block {
	columns := node.Input.Columns()
	input := q.wrap(q.block(node.Input), columns)
	w := &matchWriter{query: q, node: node, names: namesOf(columns)}
	w.check(input)
	keys := &block{scope: w.row(plan.AllVariables)}
	taken := nameSet{}
	names := mapped(node.Partition, func(c *expr.Column) string {
		return taken.claim(w.names[plan.IndexOf(columns, c.ID)])
	})
	terms := w.terms()
	var measures []string
	for _, column := range node.Columns()[len(node.Partition):] {
		names = append(names, taken.claim(fmt.Sprint("measure", len(measures)+1)))
		measures = append(measures, terms[column.ID].sql+" AS "+quoteName(names[len(names)-1]))
	}
	if len(measures) == 0 {
		measures = []string{"COUNT(*) AS " + quoteName(taken.claim("length"))}
	}
	sql := clause("PARTITION BY", keys.spelled(node.Partition), ", ") +
		clause("ORDER BY", ordering(keys, node.Order), ", ") +
		clause("MEASURES", measures, ", ") + "\nAFTER MATCH " + node.SpellSkip(quoteName) +
		"\nPATTERN (" + node.SpellPattern(quoteName) + ")"
	if node.Within > 0 {
		sql += " WITHIN " + q.interval(node.Within.Microseconds())
	}
	sql += clause("DEFINE", w.definitions(terms), ",\n  ")
	table := input.table + " MATCH_RECOGNIZE (" + strings.ReplaceAll(sql, "\n", "\n  ") + "\n)"
	// The clause gets a step of its own, since Flink does not take it as a side of a join.
	b := q.open(table, "matched", node.Columns(), names)
	if node.RowTime != nil {
		b.setRowtime(node.RowTime, q.streaming)
	}
	return q.wrap(b, node.Columns())
}

type matchWriter struct {
	*query
	node *plan.Match
	// names are those of the input's columns.
	names []string
}

func (w *matchWriter) check(input *block) {
	node, time := w.node, w.node.Order[0]
	switch {
	case input.updater != "":
		w.refuse("Flink cannot look for a pattern above %s, which updates its rows", input.updater).
			WithHint(useBatchMode)
	case time.Descending || !time.Column.Of.IsTimestamp():
		w.refuse("Flink needs the ORDER BY of MATCH_RECOGNIZE to start with a time, ascending")
	case node.ByProcessingTime && node.RowTime != nil:
		w.refuse("Flink has no MATCH_ROWTIME by processing time").WithHint("use MATCH_PROCTIME()")
	case node.ByProcessingTime:
	case w.streaming && !input.scope[time.Column.ID].rowtime:
		w.refuse("on Flink, %s is no longer an event time where MATCH_RECOGNIZE needs it", time.Column.Name).
			WithHint(useBatchMode)
	default:
		w.warnOfLateRows()
	}
	varies := func(v plan.PatternVariable) bool { return v.Min < v.Max }
	if node.Within == 0 && slices.ContainsFunc(node.Pattern, varies) {
		w.warn("when the input ends, Flink loses a match that waits behind a partial one, unless there is a WITHIN")
	}
	for i, variable := range node.Pattern[1:] {
		if node.Pattern[i].Greedy && variable.Min == 0 && (variable.Max == 1 || variable.Max == plan.AnyNumber) {
			w.refuse("Flink cannot have the optional variable %s directly after a greedy one", variable.Name).
				WithHint("give it bounds, such as {0,100}")
		}
	}
	if slices.ContainsFunc(node.Terms, func(t plan.MatchTerm) bool { return t.Filter != nil }) {
		w.refuse("Flink takes no FILTER in MATCH_RECOGNIZE").WithHint("aggregate CASE WHEN .. THEN .. END")
	}
}

// row returns the input's columns, as those of a variable.
func (w *matchWriter) row(variable int) scope {
	var prefix string
	if variable != plan.AllVariables {
		prefix = quoteName(w.node.Pattern[variable].Name) + "."
	}
	row := scope{}
	for i, column := range w.node.Input.Columns() {
		row[column.ID] = term{sql: prefix + quoteName(w.names[i]), plain: true}
	}
	return row
}

// terms returns the node's terms, and its time.
func (w *matchWriter) terms() scope {
	terms := scope{}
	for _, t := range w.node.Terms {
		row := w.row(t.Variable)
		switch t.Kind {
		case plan.FirstTerm:
			terms[t.Output.ID] = term{sql: fmt.Sprintf("FIRST(%s, %d)", row[t.Arg.ID].sql, t.Offset)}
		case plan.LastTerm:
			terms[t.Output.ID] = term{sql: fmt.Sprintf("LAST(%s, %d)", row[t.Arg.ID].sql, t.Offset)}
		default:
			for _, argument := range w.node.Arguments {
				row[argument.Column.ID] = term{sql: w.operand(argument.Value, row)}
			}
			terms[t.Output.ID] = term{sql: w.aggregateCall(t.AggregateCall, row)}
		}
	}
	if w.node.RowTime != nil {
		time := w.row(plan.AllVariables)[w.node.Order[0].Column.ID]
		terms[w.node.RowTime.ID] = term{sql: "MATCH_ROWTIME(" + time.sql + ")"}
	}
	return terms
}

func (w *matchWriter) definitions(terms scope) (definitions []string) {
	for i, variable := range w.node.Pattern {
		row := w.row(i)
		maps.Copy(row, terms)
		definitions = append(definitions, quoteName(variable.Name)+" AS "+w.spell(variable.Condition, row))
	}
	return definitions
}
