package oracle

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// Query is a SELECT whose columns are named c0, c1 and so on.
type Query struct {
	SQL     string
	Columns []Type
	// Answer evaluates it over the tables' present rows.
	Answer func() []Row
	// timed is set if the result is append-only and its last column is an event time.
	timed bool
	// windowed is set if its last two columns are the start and end of a window.
	windowed bool
}

// Generator draws queries over its tables.
type Generator struct {
	*rand.Rand
	Tables []*Table
	// Timed allows interval joins and windows, whose results are whole only when the inputs have ended.
	Timed   bool
	aliases int
}

// New returns a generator with one empty table of each given kind.
func New(seed uint64, kinds ...TableKind) *Generator {
	tables := mapped(len(kinds), func(i int) *Table { return &Table{Name: fmt.Sprintf("t%d", i), Kind: kinds[i]} })
	return &Generator{Rand: rand.New(rand.NewPCG(seed, 0)), Tables: tables}
}

func oneOf[T any](g *Generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// Query draws a query that scans so many tables, which may repeat.
func (g *Generator) Query(inputs int) Query {
	var q Query
	if inputs == 1 {
		q = g.Scan(oneOf(g, g.Tables...))
	} else if inputs > 2 && g.IntN(2) == 0 {
		q = g.chain(inputs)
	} else {
		leftInputs := 1 + g.IntN(inputs-1)
		left, right := g.Query(leftInputs), g.Query(inputs-leftInputs)
		if left.timed && right.timed && g.IntN(6) == 0 {
			windows := g.grid()
			left, right = inWindows(left, windows), inWindows(right, windows)
		}
		q = oneOf(g, g.join, g.join, g.join, g.join, g.subquery, g.subquery, g.setOperation, g.asofJoin,
			g.filteringJoin)(left, right)
	}
	for g.IntN(3) == 0 {
		q = oneOf(g, g.filter, g.filter, g.aggregate, g.aggregate, g.distinct, g.top, g.limit, g.windowAggregate,
			g.unnest, g.regroup, g.Over, g.Over, g.Match, g.groupingSets)(q)
	}
	return q
}

// from returns a query as an item of FROM, and its columns in rows where they start at offset.
func (g *Generator) from(q Query, offset int) (item string, columns []scalar) {
	alias := g.alias()
	return fmt.Sprintf("(%s) AS %s", q.SQL, alias), columnsOf(q, alias, offset)
}

func (g *Generator) alias() string {
	g.aliases++
	return fmt.Sprintf("q%d", g.aliases)
}

// selecting evaluates a select list over the rows that the rest of a query gives.
func selecting(list []scalar, rest string, rows func() []Row) Query {
	items := mapped(len(list), func(c int) string { return fmt.Sprintf("%s AS c%d", list[c].sql, c) })
	return Query{
		SQL:     "SELECT " + strings.Join(items, ", ") + " FROM " + rest,
		Columns: mapped(len(list), func(c int) Type { return list[c].of }),
		Answer: func() []Row {
			input := rows()
			return mapped(len(input), func(i int) Row {
				return mapped(len(list), func(c int) Value { return list[c].eval(input[i]) })
			})
		},
	}
}

// project draws a select list of two numbers and a text from each scope, then the event time, if any.
func (g *Generator) project(rest string, rows func() []Row, eventTime *scalar, scopes ...[]scalar) Query {
	var list []scalar
	for _, scope := range scopes {
		list = append(list, g.value(scope, Number), g.value(scope, Number), g.value(scope, Text))
	}
	if eventTime != nil {
		list = append(list, *eventTime)
	}
	q := selecting(list, rest, rows)
	q.timed = eventTime != nil
	return q
}

func eventTimeOf(q Query, columns []scalar) *scalar {
	if !q.timed {
		return nil
	}
	return &columns[len(columns)-1]
}

// Scan selects the columns of a table.
func (g *Generator) Scan(t *Table) Query {
	list := mapped(len(columnNames), func(c int) scalar {
		return scalar{columnNames[c], TableColumns[c], func(row Row) Value { return row[c] }}
	})
	timed := g.Timed && t.Kind == Stream
	if !timed {
		list = list[:timeColumn]
	}
	q := selecting(list, t.Name, func() []Row { return t.Rows })
	q.timed = timed
	return q
}

func (g *Generator) filter(q Query) Query {
	item, columns := g.from(q, 0)
	condition := g.condition(columns)
	return g.project(item+" WHERE "+condition.sql, func() []Row {
		return where(q.Answer(), condition.eval)
	}, eventTimeOf(q, columns), columns)
}

func (g *Generator) distinct(q Query) Query {
	item, columns := g.from(q, 0)
	all := g.project(item, q.Answer, nil, columns)
	return Query{
		SQL: strings.Replace(all.SQL, "SELECT", "SELECT DISTINCT", 1), Columns: all.Columns,
		Answer: func() []Row { return distinct(all.Answer()) },
	}
}

func (g *Generator) setOperation(a, b Query) Query {
	keepTime := a.timed && b.timed
	branch := func(q Query) Query {
		item, columns := g.from(q, 0)
		q.timed = keepTime
		return g.project(item, q.Answer, eventTimeOf(q, columns), columns)
	}
	left, right := branch(a), branch(b)
	operator := oneOf(g, "UNION ALL", "UNION ALL", "UNION", "INTERSECT", "EXCEPT", "INTERSECT ALL", "EXCEPT ALL")
	answer := func() []Row {
		l, r := left.Answer(), right.Answer()
		switch operator {
		case "UNION ALL":
			return slices.Concat(l, r)
		case "UNION":
			return distinct(slices.Concat(l, r))
		case "INTERSECT ALL", "EXCEPT ALL":
			r = slices.Clone(r)
			return where(l, func(row Row) Value {
				partner := slices.IndexFunc(r, func(other Row) bool { return slices.Equal(other, row) })
				if partner >= 0 {
					r = slices.Delete(r, partner, partner+1)
				}
				return truth(partner >= 0 == (operator == "INTERSECT ALL"))
			})
		default:
			return distinct(where(l, func(row Row) Value {
				return truth(contains(r, row) == (operator == "INTERSECT"))
			}))
		}
	}
	return Query{SQL: left.SQL + " " + operator + " " + right.SQL, Columns: left.Columns, Answer: answer,
		timed: keepTime && operator == "UNION ALL"}
}

// ordering draws an ORDER BY of every column, so that only equal rows tie.
func (g *Generator) ordering(columns []scalar) (sql string, sorted func([]Row) []Row) {
	order, direction := g.Perm(len(columns)), oneOf(g, "ASC", "DESC")
	sql = "ORDER BY " + strings.Join(mapped(len(order), func(i int) string {
		return columns[order[i]].sql + " " + direction
	}), ", ")
	return sql, func(rows []Row) []Row {
		rows = slices.SortedFunc(slices.Values(rows), func(a, b Row) int {
			return slices.Compare(a.pick(order), b.pick(order))
		})
		if direction == "DESC" {
			slices.Reverse(rows)
		}
		return rows
	}
}

func (g *Generator) limit(q Query) Query {
	item, columns := g.from(q, 0)
	orderBy, sorted := g.ordering(columns)
	count, offset := 1+g.IntN(4), g.IntN(2)
	limited := selecting(columns, fmt.Sprintf("%s %s LIMIT %d OFFSET %d", item, orderBy, count, offset), func() []Row {
		rows := sorted(q.Answer())
		return rows[min(offset, len(rows)):min(offset+count, len(rows))]
	})
	outer, outerColumns := g.from(limited, 0)
	return g.project(outer, limited.Answer, nil, outerColumns)
}

func (g *Generator) top(q Query) Query {
	item, columns := g.from(q, 0)
	partition, keep := g.Perm(len(columns))[:g.IntN(2)], 1+g.IntN(3)
	over, sorted := g.ordering(columns)
	if len(partition) > 0 {
		over = "PARTITION BY " + columns[partition[0]].sql + " " + over
	}
	number := scalar{"ROW_NUMBER() OVER (" + over + ")", Number, func(row Row) Value { return row[len(columns)] }}
	numbered := selecting(append(slices.Clone(columns), number), item, func() (rows []Row) {
		for _, group := range groupBy(q.Answer(), partition) {
			for i, row := range sorted(group) {
				rows = append(rows, append(slices.Clone(row), Value(i+1)))
			}
		}
		return rows
	})
	outer, outerColumns := g.from(numbered, 0)
	condition := compare(outerColumns[len(columns)], "<=", constant(Number, Value(keep)))
	return g.project(outer+" WHERE "+condition.sql, func() []Row {
		return where(numbered.Answer(), condition.eval)
	}, nil, outerColumns)
}
