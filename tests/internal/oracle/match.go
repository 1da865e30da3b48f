package oracle

import (
	"fmt"
	"slices"
	"strings"
)

// pattern is a MATCH_RECOGNIZE, less its keys. within is in seconds, and 0 if there is none.
type pattern struct {
	variables []variable
	within    Value
	// resume gives how many rows of a match to skip, from the variable that each has.
	resume func(takers []int) int
}

type variable struct {
	name, quantifier string
	least, most      int
	greedy           bool
	// condition reads the values of terms.
	condition scalar
	terms     []matchTerm
}

// matchTerm is a value of some rows, each of which has been taken by a variable.
type matchTerm struct {
	sql  string
	of   Type
	eval func(rows []Row, takers []int) Value
}

const anyNumber = 1000

// quantifiers starts with those that can follow the last greedy variable, and ends with the greedy ones.
var quantifiers = []variable{
	{least: 1, most: 1}, {least: 1, most: 1}, {least: 1, most: 1},
	{quantifier: "{2}", least: 2, most: 2}, {quantifier: "+?", least: 1, most: anyNumber},
	{quantifier: "{2,}?", least: 2, most: anyNumber}, {quantifier: "{1,3}?", least: 1, most: 3},

	{quantifier: "?", most: 1}, {quantifier: "*?", most: anyNumber}, {quantifier: "*?", most: anyNumber},
	{quantifier: "{0,2}?", most: 2},

	{quantifier: "*", most: anyNumber, greedy: true}, {quantifier: "+", least: 1, most: anyNumber, greedy: true},
	{quantifier: "{1,2}", least: 1, most: 2, greedy: true}, {quantifier: "{,3}", most: 3, greedy: true},
}

const requiredQuantifiers, reluctantQuantifiers = 7, 11

func (g *Generator) variables() (variables []variable) {
	for range g.IntN(4) {
		variables = append(variables, oneOf(g, quantifiers...))
	}
	variables = append(variables, oneOf(g, quantifiers[:requiredQuantifiers]...))
	if g.IntN(4) == 0 {
		variables = append(variables, oneOf(g, quantifiers[:reluctantQuantifiers]...))
	}
	for i := range variables {
		variables[i].name = string(rune('A' + i))
	}
	return variables
}

// matchTerm draws a term of the rows of one variable, or with -1 of all.
func (g *Generator) matchTerm(q Query, of int) matchTerm {
	columns := columnsOf(q, string(rune('A'+of)), 0)
	for c := range columns {
		if of < 0 {
			columns[c].sql = fmt.Sprint("c", c)
		}
	}
	column := oneOf(g, columns[:len(columns)-1]...)
	function, offset := oneOf(g, "", "", "", "FIRST", "LAST", "LAST", "COUNT", "SUM", "MIN"), g.IntN(3)
	sql := fmt.Sprintf("%s(%s, %d)", function, column.sql, offset)
	switch {
	case function == "" || column.of != Number && function != "FIRST" && function != "LAST":
		function, offset, sql = "LAST", 0, column.sql
	case function != "FIRST" && function != "LAST":
		sql = fmt.Sprintf("%s(%s)", function, column.sql)
	}
	return matchTerm{sql, column.of, func(rows []Row, takers []int) Value {
		var values []Value
		for i, taker := range takers {
			if of < 0 || taker == of {
				values = append(values, column.eval(rows[i]))
			}
		}
		switch function {
		case "FIRST":
		case "LAST":
			slices.Reverse(values)
		default:
			slices.Sort(values)
			return summarize(function, slices.DeleteFunc(values, func(v Value) bool { return v == Null }))
		}
		return append(values, nulls(offset+1)...)[offset]
	}}
}

func termColumns(terms []matchTerm) []scalar {
	return mapped(len(terms), func(i int) scalar {
		return scalar{terms[i].sql, terms[i].of, func(row Row) Value { return row[i] }}
	})
}

func termValues(terms []matchTerm, rows []Row, takers []int) Row {
	return mapped(len(terms), func(i int) Value { return terms[i].eval(rows, takers) })
}

func (g *Generator) pattern(q Query) (p pattern, sql string) {
	p.variables, p.within = g.variables(), oneOf[Value](g, 0, 0, 4, 9, 30)
	var names, definitions []string
	for i := range p.variables {
		v := &p.variables[i]
		v.terms = []matchTerm{g.matchTerm(q, i), g.matchTerm(q, g.IntN(i+2)-1)}[:1+g.IntN(2)]
		v.condition = g.condition(termColumns(v.terms))
		if g.IntN(2) == 0 {
			v.condition = or(v.condition, isNull(termColumns(v.terms)[0]))
		}
		names = append(names, v.name+v.quantifier)
		if i > 0 && !v.greedy && g.IntN(3) == 0 {
			v.condition = constant(Number, 1)
		} else {
			definitions = append(definitions, v.name+" AS "+v.condition.sql)
		}
	}
	sql, p.resume = g.skip(p.variables)
	sql += " PATTERN (" + strings.Join(names, " ") + ")"
	if p.within > 0 {
		sql += fmt.Sprintf(" WITHIN INTERVAL '%d' SECOND", p.within)
	}
	return p, sql + " DEFINE " + strings.Join(definitions, ", ")
}

// skip draws an AFTER MATCH SKIP that cannot fail.
func (g *Generator) skip(variables []variable) (sql string, resume func(takers []int) int) {
	target := g.IntN(len(variables))
	required := func(v variable) bool { return v.least > 0 }
	safe := required(variables[target]) && slices.ContainsFunc(variables[:target], required)
	name := variables[target].name
	switch draw := g.IntN(4); {
	case draw == 0 && safe:
		return "AFTER MATCH SKIP TO FIRST " + name, func(takers []int) int { return slices.Index(takers, target) }
	case draw == 1 && safe:
		return "AFTER MATCH SKIP TO LAST " + name, func(takers []int) int {
			after, _ := slices.BinarySearch(takers, target+1)
			return after - 1
		}
	case draw%2 == 0:
		return "AFTER MATCH SKIP PAST LAST ROW", func(takers []int) int { return len(takers) }
	default:
		return "AFTER MATCH SKIP TO NEXT ROW", func([]int) int { return 1 }
	}
}

// fits reports whether a variable's condition holds for the row after those that have takers.
func (p *pattern) fits(rows []Row, takers []int, v int) bool {
	takers = append(slices.Clone(takers), v)
	return p.variables[v].condition.eval(termValues(p.variables[v].terms, rows, takers)) == 1
}

func rowsOf(takers []int, v int) (n int) {
	for _, taker := range takers {
		n += int(truth(taker == v))
	}
	return n
}

// mayTake reports whether a variable can have the next row.
func (p *pattern) mayTake(rows []Row, takers []int, v int) bool {
	last := slices.Max(append([]int{0}, takers...))
	for left := last; left < v; left++ {
		if rowsOf(takers, left) < p.variables[left].least || p.variables[left].greedy && p.fits(rows, takers, left) {
			return false
		}
	}
	return v >= last && rowsOf(takers, v) < p.variables[v].most && p.fits(rows, takers, v)
}

func (p *pattern) isMatch(takers []int) bool {
	for v := range p.variables {
		if rowsOf(takers, v) < p.variables[v].least {
			return false
		}
	}
	return true
}

// attempt tries every way to give out the first row, then the first two, and so on. It returns the first match, or
// nil, and the time at which that became certain.
func (p *pattern) attempt(rows []Row) (match []int, settled Value) {
	timeOf := func(row Row) Value { return row[len(row)-1] }
	deadline, ways := timeOf(rows[0])+p.within, [][]int{nil}
	for _, row := range rows {
		if p.within > 0 && timeOf(row) >= deadline {
			break
		}
		var longer [][]int
		for _, takers := range ways {
			for v := range p.variables {
				if p.mayTake(rows, takers, v) {
					longer = append(longer, append(slices.Clone(takers), v))
				}
			}
		}
		if first := slices.IndexFunc(longer, p.isMatch); first >= 0 {
			return longer[first], timeOf(row)
		}
		if len(longer) == 0 {
			return nil, timeOf(row)
		}
		ways = longer
	}
	return nil, deadline
}

// Match looks for a pattern in a query that has an event time. The result has one too if there is a WITHIN.
func (g *Generator) Match(q Query) Query {
	if !q.timed {
		return q
	}
	time := len(q.Columns) - 1
	partition, order := g.Perm(time)[:g.IntN(2)], append([]int{time}, g.Perm(time)...)
	names := func(columns []int) string {
		return strings.Join(mapped(len(columns), func(i int) string { return fmt.Sprint("c", columns[i]) }), ", ")
	}
	p, rest := g.pattern(q)
	measures := mapped(3, func(int) matchTerm { return g.matchTerm(q, g.IntN(len(p.variables)+1)-1) })
	measures = append(measures, matchTerm{"COUNT(*)", Number, func(_ []Row, takers []int) Value {
		return Value(len(takers))
	}})
	list := termColumns(append(slices.Clip(measures), matchTerm{sql: "MATCH_ROWTIME()", of: Time}))
	items := mapped(len(list), func(i int) string { return fmt.Sprintf("%s AS m%d", list[i].sql, i) })
	for i := range list {
		list[i].sql = fmt.Sprint("m", i)
	}
	keys := "ORDER BY " + names(order)
	if len(partition) > 0 {
		keys = "PARTITION BY " + names(partition) + " " + keys
	}
	item := fmt.Sprintf("(%s) MATCH_RECOGNIZE (%s MEASURES %s %s)", q.SQL, keys, strings.Join(items, ", "), rest)
	result := selecting(list[:len(measures)+int(truth(p.within > 0))], item, func() (matches []Row) {
		for _, rows := range groupBy(q.Answer(), partition) {
			slices.SortFunc(rows, func(a, b Row) int { return slices.Compare(a.pick(order), b.pick(order)) })
			for given := Null; len(rows) > 0; {
				takers, settled := p.attempt(rows)
				given = max(given, settled)
				if takers == nil {
					rows = rows[1:]
					continue
				}
				matches = append(matches, append(termValues(measures, rows, takers), given))
				rows = rows[p.resume(takers):]
			}
		}
		return matches
	})
	result.timed = p.within > 0
	return result
}
