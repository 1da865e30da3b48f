package oracle

import (
	"fmt"
	"slices"
	"strings"
)

// array is an expression that gives an array of numbers: its SQL, and its elements in a row, which are nil for NULL.
type array struct {
	sql  string
	eval func(Row) []Value
}

func (g *Generator) array(scope []scalar) array {
	elements := mapped(1+g.IntN(3), func(int) scalar { return g.column(scope, Number) })
	spelled := mapped(len(elements), func(i int) string { return elements[i].sql })
	a := array{"ARRAY[" + strings.Join(spelled, ", ") + "]", func(row Row) []Value {
		return mapped(len(elements), func(i int) Value { return elements[i].eval(row) })
	}}
	for g.IntN(2) == 0 {
		a = g.changed(a, g.column(scope, Number))
	}
	return a
}

// changed draws a function of an array, and perhaps of a number.
func (g *Generator) changed(a array, x scalar) array {
	apply := func(sql string, f func(elements []Value, x Value) []Value) array {
		return array{strings.NewReplacer("$a", a.sql, "$x", x.sql).Replace(sql), func(row Row) []Value {
			if elements := a.eval(row); elements != nil {
				return f(elements, x.eval(row))
			}
			return nil
		}}
	}
	return oneOf(g,
		apply("ARRAY_APPEND($a, $x)", func(e []Value, x Value) []Value { return append(e, x) }),
		apply("ARRAY_REMOVE($a, $x)", func(e []Value, x Value) []Value {
			return slices.DeleteFunc(e, func(v Value) bool { return v == x })
		}),
		apply("ARRAY_SORT(ARRAY_DISTINCT($a))", func(e []Value, _ Value) []Value {
			slices.Sort(e)
			return slices.Compact(e)
		}),
		apply("ARRAY_SLICE($a, 2)", func(e []Value, _ Value) []Value { return e[min(len(e), 1):] }),
		apply("CASE WHEN $x > 0 THEN $a END", func(e []Value, x Value) []Value {
			if x > 0 {
				return e
			}
			return nil
		}),
	)
}

// unnest joins each row to the elements of an array that is made from it.
func (g *Generator) unnest(q Query) Query {
	item, columns := g.from(q, 0)
	a, alias, kind := g.array(columns), g.alias(), oneOf(g, "INNER", "LEFT")
	made := columnsOf(Query{Columns: []Type{Number, Number}}, alias, len(columns))
	on := scalar{"TRUE", Number, func(Row) Value { return 1 }}
	if g.IntN(3) == 0 {
		on = g.comparison(made[:1], columns)
	}
	rest := fmt.Sprintf("%s %s JOIN UNNEST(%s) WITH ORDINALITY AS %s (c0, c1) ON %s", item, kind, a.sql, alias, on.sql)
	return g.project(rest, func() (rows []Row) {
		for _, row := range q.Answer() {
			elements := a.eval(row)
			pairs := partners(row, mapped(len(elements), func(i int) Row { return Row{elements[i], Value(i + 1)} }), on)
			if len(pairs) == 0 && kind == "LEFT" {
				pairs = []Row{slices.Concat(row, nulls(len(made)))}
			}
			rows = append(rows, pairs...)
		}
		return rows
	}, eventTimeOf(q, columns), slices.Concat(columns, made, made))
}

// regroup gathers a column's values by another, in a way that does not depend on their order of arrival, and
// takes them apart again.
func (g *Generator) regroup(q Query) Query {
	item, columns := g.from(q, 0)
	group, value := g.IntN(len(columns)), g.column(columns, Number)
	gather := oneOf(g, "ARRAY_SORT(ARRAY_AGG(%s))", "ARRAY_AGG(%[1]s ORDER BY %[1]s)",
		"ARRAY_SORT(ARRAY_AGG(DISTINCT %s) IGNORE NULLS)", "COLLECT(%s)")
	grouped, alias := g.alias(), g.alias()
	rest := fmt.Sprintf("(SELECT %[1]s AS c0, %s AS a FROM %s GROUP BY %[1]s) AS %[4]s "+
		"CROSS JOIN UNNEST(%[4]s.a) WITH ORDINALITY AS %s (c0, c1)",
		columns[group].sql, fmt.Sprintf(gather, value.sql), item, grouped, alias)
	scope := slices.Concat(columnsOf(Query{Columns: q.Columns[group : group+1]}, grouped, 0),
		columnsOf(Query{Columns: []Type{Number, Number}}, alias, 1))
	if strings.HasPrefix(gather, "COLLECT") {
		scope = scope[:2] // Flink numbers the elements of a multiset in another order
	}
	return g.project(rest, func() (rows []Row) {
		for _, members := range groupBy(q.Answer(), []int{group}) {
			values := mapped(len(members), func(i int) Value { return value.eval(members[i]) })
			slices.Sort(values)
			if strings.Contains(gather, "DISTINCT") {
				values = slices.Compact(values)
			}
			if strings.Contains(gather, "IGNORE NULLS") || strings.HasPrefix(gather, "COLLECT") {
				values = slices.DeleteFunc(values, func(v Value) bool { return v == Null })
			}
			for i, v := range values {
				rows = append(rows, Row{members[0][group], v, Value(i + 1)})
			}
		}
		return rows
	}, nil, scope)
}
