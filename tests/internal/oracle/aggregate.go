package oracle

import (
	"fmt"
	"slices"
	"strings"
)

// call is an aggregate: its SQL, and its value over a group.
type call struct {
	sql  string
	eval func([]Row) Value
}

func (g *Generator) call(scope []scalar) call {
	c := g.bareCall(scope)
	c.sql = asWhole(c.sql)
	return c
}

// asWhole makes an integer of an aggregate's SQL, with all its clauses. A median is doubled for that.
func asWhole(sql string) string {
	if strings.HasPrefix(sql, "PERCENTILE") {
		return "CAST(2 * " + sql + " AS BIGINT)"
	}
	return sql
}

// bareCall draws a call that OVER may follow, and whose SQL has yet to go through asWhole.
func (g *Generator) bareCall(scope []scalar) call {
	function := oneOf(g, "COUNT", "COUNT", "SUM", "SUM", "AVG", "MIN", "MAX", "PERCENTILE")
	argument := g.column(scope, Number)
	unique, filter := g.IntN(4) == 0, constant(Number, 1)
	sql := fmt.Sprintf("%s(%s)", function, argument.sql)
	switch {
	case function == "PERCENTILE":
		sql, unique = fmt.Sprintf("PERCENTILE(%s, 0.5)", argument.sql), false
	case unique:
		sql = fmt.Sprintf("%s(DISTINCT %s)", function, argument.sql)
	case function == "COUNT" && g.IntN(2) == 0:
		sql, argument = "COUNT(*)", constant(Number, 1)
	}
	if g.IntN(5) == 0 {
		filter = g.condition(scope)
		sql += " FILTER (WHERE " + filter.sql + ")"
	}
	return call{sql, func(rows []Row) Value {
		rows = where(rows, and(filter, not(isNull(argument))).eval)
		values := mapped(len(rows), func(i int) Value { return argument.eval(rows[i]) })
		if slices.Sort(values); unique {
			values = slices.Compact(values)
		}
		return summarize(function, values)
	}}
}

func summarize(function string, sorted []Value) Value {
	count, sum := Value(len(sorted)), Value(0)
	for _, v := range sorted {
		sum += v
	}
	switch {
	case function == "COUNT":
		return count
	case count == 0:
		return Null
	case function == "PERCENTILE":
		return sorted[(count-1)/2] + sorted[count/2]
	default:
		return map[string]Value{"SUM": sum, "AVG": sum / count, "MIN": sorted[0], "MAX": sorted[count-1]}[function]
	}
}

func (g *Generator) aggregate(q Query) Query {
	item, columns := g.from(q, 0)
	return g.grouped(item, q.Answer, columns, g.Perm(len(columns))[:g.IntN(min(3, len(columns)+1))])
}

func (g *Generator) grouped(item string, input func() []Row, columns []scalar, groups []int) Query {
	calls := mapped(1+g.IntN(3), func(int) call { return g.call(columns) })
	list := mapped(len(groups), func(i int) scalar { return columns[groups[i]] })
	if len(groups) > 0 {
		item += " GROUP BY " + strings.Join(mapped(len(list), func(i int) string { return list[i].sql }), ", ")
	}
	for _, c := range calls {
		list = append(list, scalar{sql: c.sql, of: Number})
	}
	for c := range list {
		list[c].eval = func(row Row) Value { return row[c] }
	}
	return selecting(list, item, func() []Row {
		all := input()
		split := groupBy(all, groups)
		if len(groups) == 0 {
			return []Row{mapped(len(calls), func(c int) Value { return calls[c].eval(all) })}
		}
		return mapped(len(split), func(i int) Row {
			return append(split[i][0].pick(groups), mapped(len(calls), func(c int) Value {
				return calls[c].eval(split[i])
			})...)
		})
	})
}
