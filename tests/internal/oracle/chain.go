package oracle

import (
	"fmt"
	"slices"
	"strings"
)

// Chain is three or more queries joined in one FROM, as a chain, a star or a cycle.
type Chain struct {
	g      *Generator
	inputs []chained
	// Hinted has the query ask for a multi-way join.
	Hinted bool
}

// chained is one input of a chain, with the condition that joins it to those before it.
type chained struct {
	Query
	item, alias string
	columns     []scalar
	left        bool
	on          scalar
	// bounded says that a time bound mentions the input, and timed that its own has two sides.
	bounded, timed bool
}

// Chain joins the inputs by inner joins, or if outer is set, by left joins too.
func (g *Generator) Chain(inputs []Query, outer bool) *Chain {
	c, offset := &Chain{g: g, inputs: make([]chained, len(inputs)), Hinted: g.IntN(3) > 0}, 0
	boundsInFour := oneOf(g, 0, 2, 4, 4)
	for i, q := range inputs {
		in := &c.inputs[i]
		in.Query, in.alias = q, g.alias()
		in.item, in.columns = fmt.Sprintf("(%s) AS %s", q.SQL, in.alias), columnsOf(q, in.alias, offset)
		offset += len(q.Columns)
		if i == 0 {
			continue
		}
		partner := &c.inputs[g.IntN(i)]
		in.left, in.on = outer && g.IntN(2) == 0, g.equality(partner.columns, in.columns)
		if g.IntN(3) == 0 {
			in.on = and(in.on, g.link(c.inputs[g.IntN(i)].columns, in.columns))
		}
		if partner.windowed && q.windowed {
			in.on = and(in.on, compare(partner.columns[len(partner.columns)-1], "=", in.columns[len(in.columns)-1]))
		}
		if partner.Query.timed && q.timed && g.IntN(4) < boundsInFour {
			bound, twoSided := g.timeBound(*eventTimeOf(partner.Query, partner.columns), *eventTimeOf(q, in.columns))
			in.on, in.timed, in.bounded, partner.bounded = and(in.on, bound), twoSided, true, true
		}
	}
	return c
}

func (g *Generator) equality(left, right []scalar) scalar {
	if g.IntN(6) == 0 {
		return g.link(left, right)
	}
	of := oneOf(g, Number, Number, Text)
	return compare(g.column(left, of), "=", g.column(right, of))
}

// chain draws a chain of queries that scan so many tables in all.
func (g *Generator) chain(tables int) Query {
	inputs := mapped(tables, func(int) Query { return g.Query(1) })
	if !slices.ContainsFunc(inputs, func(q Query) bool { return !q.timed }) && g.IntN(6) == 0 {
		windows := g.grid()
		inputs = mapped(tables, func(i int) Query { return inWindows(inputs[i], windows) })
	}
	c := g.Chain(inputs, g.IntN(2) == 0)
	var eventTime *scalar
	if c.Timed() {
		eventTime = eventTimeOf(inputs[0], c.inputs[0].columns)
	}
	rows := func() []Row { return c.rows(func(i int) []Row { return inputs[i].Answer() }) }
	last := c.inputs[tables-1].columns
	return c.hint(g.project(c.written(), rows, eventTime, c.inputs[g.IntN(tables-1)].columns, last))
}

// Timed reports whether every join bounds time both ways, so that the event times stay usable.
func (c *Chain) Timed() bool {
	return !slices.ContainsFunc(c.inputs[1:], func(in chained) bool { return !in.timed })
}

// Bounded reports whether a time bound mentions an input.
func (c *Chain) Bounded(input int) bool { return c.inputs[input].bounded }

func (c *Chain) hint(q Query) Query {
	if c.Hinted {
		aliases := mapped(len(c.inputs), func(i int) string { return c.inputs[i].alias })
		q.SQL = strings.Replace(q.SQL, "SELECT", "SELECT /*+ MULTI_JOIN("+strings.Join(aliases, ", ")+") */", 1)
	}
	return q
}

func (c *Chain) written() string {
	from := c.inputs[0].item
	for _, in := range c.inputs[1:] {
		if in.left {
			from += " LEFT"
		}
		from += " JOIN " + in.item + " ON " + in.on.sql
	}
	return from
}

// rows joins the rows that the inputs have, one input after another.
func (c *Chain) rows(rowsOf func(input int) []Row) []Row {
	rows := rowsOf(0)
	for i, in := range c.inputs[1:] {
		var joined []Row
		others := rowsOf(i + 1)
		for _, row := range rows {
			pairs := partners(row, others, in.on)
			if len(pairs) == 0 && in.left {
				pairs = []Row{slices.Concat(row, nulls(len(in.columns)))}
			}
			joined = append(joined, pairs...)
		}
		rows = joined
	}
	return rows
}

// InOrder selects every column of a chain of inner joins, with the inputs listed in some order and all the
// conditions in WHERE. Its answer is that for the given rows of each input.
func (c *Chain) InOrder(order []int, rowsOf func(input int) []Row) Query {
	var list []scalar
	for _, in := range c.inputs {
		list = append(list, in.columns...)
	}
	items := mapped(len(order), func(i int) string { return c.inputs[order[i]].item })
	conditions := mapped(len(order)-1, func(i int) string { return c.inputs[i+1].on.sql })
	rest := strings.Join(items, ", ") + " WHERE " + strings.Join(conditions, " AND ")
	return c.hint(selecting(list, rest, func() []Row { return c.rows(rowsOf) }))
}
