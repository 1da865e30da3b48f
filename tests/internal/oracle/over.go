package oracle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// overWindow is a PARTITION BY and an ORDER BY. If it is total, only equal rows tie. Otherwise it has one key.
type overWindow struct {
	sql              string
	partition, order []int
	descending       bool
	total            bool
	// byTime is set if the order starts with an event time, ascending.
	byTime bool
}

func (g *Generator) overWindow(q Query, columns []scalar, total bool) overWindow {
	w := overWindow{partition: g.Perm(len(columns))[:g.IntN(2)], order: g.Perm(len(columns)), total: total}
	w.byTime, w.descending = q.timed && g.IntN(4) > 0, g.IntN(3) == 0
	if w.byTime {
		last := len(columns) - 1
		others := slices.DeleteFunc(w.order, func(c int) bool { return c == last })
		w.order, w.descending = append([]int{last}, others...), false
	}
	if !total {
		w.order = w.order[:1]
	}
	if len(w.partition) > 0 {
		w.sql = "PARTITION BY " + columns[w.partition[0]].sql + " "
	}
	direction := map[bool]string{true: " DESC"}[w.descending]
	keys := mapped(len(w.order), func(i int) string { return columns[w.order[i]].sql + direction })
	w.sql += "ORDER BY " + strings.Join(keys, ", ")
	return w
}

func (w overWindow) compare(a, b Row) int {
	if w.descending {
		a, b = b, a
	}
	return slices.Compare(a.pick(w.order), b.pick(w.order))
}

// overCall is a window function: its SQL, and its value for row i of a sorted partition.
type overCall struct {
	sql  string
	eval func(rows []Row, i int) Value
	// waits is set if a row's value can depend on rows that are later by any length of time.
	waits bool
}

// A frame's bound is an offset, or one of these.
const (
	unboundedPreceding = -100
	unboundedFollowing = 100
)

func spellBound(offset int, unit string) string {
	switch offset {
	case unboundedPreceding:
		return "UNBOUNDED PRECEDING"
	case unboundedFollowing:
		return "UNBOUNDED FOLLOWING"
	case 0:
		return "CURRENT ROW"
	}
	if offset < 0 {
		return fmt.Sprintf(unit, -offset) + " PRECEDING"
	}
	return fmt.Sprintf(unit, offset) + " FOLLOWING"
}

// framed draws an aggregate with a frame. It counts rows only in a total order.
func (g *Generator) framed(w overWindow, columns []scalar) overCall {
	aggregate := g.bareCall(columns)
	start := oneOf(g, unboundedPreceding, unboundedPreceding, -3, -2, -1, 0, 1)
	end := max(start, oneOf(g, -1, 0, 0, 0, 0, 2, unboundedFollowing))
	kind, unit, key := "ROWS", "%d", w.order[0]
	if !w.total {
		kind = "RANGE"
		switch columns[key].of {
		case Time:
			unit = "INTERVAL '%d' SECOND"
		case Text:
			start, end = oneOf(g, unboundedPreceding, 0), oneOf(g, 0, unboundedFollowing)
		}
	}
	// side says whether row j is before, at or after an offset from row i.
	side := func(rows []Row, i, j, offset int) int {
		switch from, to := rows[i][key], rows[j][key]; {
		case offset == unboundedPreceding || offset == unboundedFollowing:
			return -offset
		case w.total:
			return cmp.Compare(j-i, offset)
		case from == Null || to == Null:
			return w.compare(rows[j], rows[i])
		case w.descending:
			return cmp.Compare(from-to, Value(offset))
		default:
			return cmp.Compare(to-from, Value(offset))
		}
	}
	return overCall{
		sql: asWhole(fmt.Sprintf("%s OVER (%s %s BETWEEN %s AND %s)",
			aggregate.sql, w.sql, kind, spellBound(start, unit), spellBound(end, unit))),
		eval: func(rows []Row, i int) Value {
			var frame []Row
			for j, row := range rows {
				if side(rows, i, j, start) >= 0 && side(rows, i, j, end) <= 0 {
					frame = append(frame, row)
				}
			}
			return aggregate.eval(frame)
		},
		waits: end == unboundedFollowing || w.total && end > 0,
	}
}

// placed draws a function of a row's place.
func (g *Generator) placed(w overWindow, columns []scalar) overCall {
	over := " OVER (" + w.sql + ")"
	before := func(rows []Row, i int) []Row {
		return where(rows, func(row Row) Value { return truth(w.compare(row, rows[i]) < 0) })
	}
	calls := []overCall{
		{sql: "RANK()" + over, eval: func(rows []Row, i int) Value { return Value(len(before(rows, i)) + 1) }},
		{sql: "DENSE_RANK()" + over, eval: func(rows []Row, i int) Value {
			return Value(len(groupBy(before(rows, i), w.order)) + 1)
		}},
	}
	if !w.total {
		return oneOf(g, calls...)
	}
	argument, by, function := g.column(columns, Number), g.IntN(3), oneOf(g, "LAG", "LEAD")
	shift := overCall{sql: fmt.Sprintf("%s(%s, %d, 9)%s", function, argument.sql, by, over)}
	if function == "LAG" {
		by = -by
	}
	shift.waits, shift.eval = by > 0, func(rows []Row, i int) Value {
		if i+by < 0 || i+by >= len(rows) {
			return 9
		}
		return argument.eval(rows[i+by])
	}
	number := overCall{sql: "ROW_NUMBER()" + over, eval: func(_ []Row, i int) Value { return Value(i + 1) }}
	halves := overCall{sql: "NTILE(2)" + over, waits: true, eval: func(rows []Row, i int) Value {
		return 1 + truth(2*i >= len(rows))
	}}
	return oneOf(g, append(calls, shift, shift, shift, number, halves)...)
}

// Over adds the window functions of one window. Equal rows may change places in a total order, which cannot show.
func (g *Generator) Over(q Query) Query {
	item, columns := g.from(q, 0)
	w := g.overWindow(q, columns, g.IntN(2) == 0)
	calls := mapped(1+g.IntN(3), func(int) overCall { return oneOf(g, g.framed, g.framed, g.placed)(w, columns) })
	list := mapped(len(calls), func(c int) scalar {
		return scalar{calls[c].sql, Number, func(row Row) Value { return row[len(columns)+c] }}
	})
	result := selecting(append(list, columns...), item, func() (rows []Row) {
		for _, group := range groupBy(q.Answer(), w.partition) {
			slices.SortFunc(group, w.compare)
			for i, row := range group {
				results := mapped(len(calls), func(c int) Value { return calls[c].eval(group, i) })
				rows = append(rows, slices.Concat(row, results))
			}
		}
		return rows
	})
	result.timed = w.byTime && !slices.ContainsFunc(calls, func(call overCall) bool { return call.waits })
	return result
}

// groupingSets draws a ROLLUP, a CUBE or GROUPING SETS of two columns.
func (g *Generator) groupingSets(q Query) Query {
	item, columns := g.from(q, 0)
	if len(columns) < 2 {
		return q
	}
	keys, aggregate := g.Perm(len(columns))[:2], g.call(columns)
	a, b := columns[keys[0]], columns[keys[1]]
	// Each set is its GROUPING_ID: 2 if it lacks a, and 1 more if it lacks b.
	forms := map[string][]Value{
		"ROLLUP (%s, %s)": {0, 1, 3}, "CUBE (%s, %s)": {0, 1, 2, 3}, "GROUPING SETS (%s, (%s), %[1]s)": {1, 2, 1},
	}
	form := oneOf(g, "ROLLUP (%s, %s)", "CUBE (%s, %s)", "GROUPING SETS (%s, (%s), %[1]s)")
	list := []scalar{a, b, {sql: fmt.Sprintf("GROUPING_ID(%s, %s)", a.sql, b.sql)}, {sql: aggregate.sql}}
	for c := range list {
		list[c].eval = func(row Row) Value { return row[c] }
	}
	return selecting(list, item+" GROUP BY "+fmt.Sprintf(form, a.sql, b.sql), func() (rows []Row) {
		for _, id := range forms[form] {
			for _, group := range groupBy(q.Answer(), [][]int{keys, keys[:1], keys[1:], nil}[id]) {
				row := append(group[0].pick(keys), id, aggregate.eval(group))
				if id&2 != 0 {
					row[0] = Null
				}
				if id&1 != 0 {
					row[1] = Null
				}
				rows = append(rows, row)
			}
		}
		return rows
	})
}
