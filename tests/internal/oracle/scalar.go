package oracle

import (
	"fmt"
	"slices"
	"strings"
)

// scalar is an expression: its SQL, and its value in a row.
type scalar struct {
	sql  string
	of   Type
	eval func(Row) Value
}

// columnsOf returns the columns of an aliased query, for rows in which they start at offset.
func columnsOf(q Query, alias string, offset int) []scalar {
	return mapped(len(q.Columns), func(c int) scalar {
		return scalar{fmt.Sprintf("%s.c%d", alias, c), q.Columns[c], func(row Row) Value { return row[offset+c] }}
	})
}

func constant(of Type, v Value) scalar {
	return scalar{of.literal(v), of, func(Row) Value { return v }}
}

// strict is an operator that gives NULL for a NULL operand.
func strict(a scalar, operator string, b scalar, apply func(a, b Value) Value) scalar {
	return scalar{fmt.Sprintf("(%s %s %s)", a.sql, operator, b.sql), Number, func(row Row) Value {
		if x, y := a.eval(row), b.eval(row); x != Null && y != Null {
			return apply(x, y)
		}
		return Null
	}}
}

func compare(a scalar, operator string, b scalar) scalar {
	less, equal, greater := strings.Contains(operator, "<"), strings.Contains(operator, "="),
		strings.Contains(operator, ">")
	return strict(a, operator, b, func(x, y Value) Value {
		return truth(less && x < y || equal && x == y || greater && x > y)
	})
}

func notDistinct(a, b scalar) scalar {
	return scalar{fmt.Sprintf("(%s IS NOT DISTINCT FROM %s)", a.sql, b.sql), Number, func(row Row) Value {
		return truth(a.eval(row) == b.eval(row))
	}}
}

func and(a, b scalar) scalar { return connective(a, "AND", b, 0) }
func or(a, b scalar) scalar  { return connective(a, "OR", b, 1) }

func connective(a scalar, operator string, b scalar, decisive Value) scalar {
	return scalar{fmt.Sprintf("(%s %s %s)", a.sql, operator, b.sql), Number, func(row Row) Value {
		return decide([]Value{a.eval(row), b.eval(row)}, decisive)
	}}
}

// decide is OR over truths if decisive is 1, and AND if it is 0.
func decide(truths []Value, decisive Value) Value {
	switch {
	case slices.Contains(truths, decisive):
		return decisive
	case slices.Contains(truths, Null):
		return Null
	default:
		return 1 - decisive
	}
}

func not(a scalar) scalar {
	return scalar{"(NOT " + a.sql + ")", Number, func(row Row) Value {
		if v := a.eval(row); v != Null {
			return 1 - v
		}
		return Null
	}}
}

func isNull(a scalar) scalar {
	return scalar{"(" + a.sql + " IS NULL)", Number, func(row Row) Value { return truth(a.eval(row) == Null) }}
}

func choose(condition, a, b scalar) scalar {
	return scalar{fmt.Sprintf("CASE WHEN %s THEN %s ELSE %s END", condition.sql, a.sql, b.sql), a.of,
		func(row Row) Value {
			if condition.eval(row) == 1 {
				return a.eval(row)
			}
			return b.eval(row)
		}}
}

// listedCase gives result if the operand is 1 or equals other, and else the operand.
func listedCase(operand, other, result scalar) scalar {
	chosen := choose(or(compare(operand, "=", constant(Number, 1)), compare(operand, "=", other)), result, operand)
	chosen.sql = fmt.Sprintf("CASE %[1]s WHEN 1, %s THEN %s ELSE %[1]s END", operand.sql, other.sql, result.sql)
	return chosen
}

func betweenSymmetric(value, a, b scalar) scalar {
	between := func(low, high scalar) scalar { return and(compare(value, ">=", low), compare(value, "<=", high)) }
	either := or(between(a, b), between(b, a))
	either.sql = fmt.Sprintf("(%s BETWEEN SYMMETRIC %s AND %s)", value.sql, a.sql, b.sql)
	return either
}

func shifted(t scalar, seconds int) scalar {
	sign := "+"
	if seconds < 0 {
		sign = "-"
	}
	interval := scalar{fmt.Sprintf("INTERVAL '%d' SECOND", max(seconds, -seconds)), Time, func(Row) Value {
		return Value(seconds)
	}}
	return strict(t, sign, interval, func(x, y Value) Value { return x + y })
}

// column draws a column of a type, or a constant if there is none.
func (g *Generator) column(scope []scalar, of Type) scalar {
	fitting := slices.DeleteFunc(slices.Clone(scope), func(s scalar) bool { return s.of != of })
	if len(fitting) == 0 {
		return constant(of, 1)
	}
	return oneOf(g, fitting...)
}

func (g *Generator) value(scope []scalar, of Type) scalar {
	column := g.column(scope, of)
	switch draw := g.IntN(12); {
	case draw == 0:
		return choose(isNull(column), constant(of, Value(g.IntN(3))), column)
	case draw == 1:
		return choose(g.condition(scope), column, g.column(scope, of))
	case draw == 2 && of == Number:
		return strict(column, "+", g.column(scope, of), func(x, y Value) Value { return x + y })
	case draw == 3 && of == Number:
		return strict(column, "-", constant(of, 1), func(x, y Value) Value { return x - y })
	case draw == 4 && of == Number:
		return listedCase(column, g.column(scope, of), g.column(scope, of))
	default:
		return column
	}
}

func (g *Generator) comparison(left, right []scalar) scalar {
	of := oneOf(g, Number, Number, Text)
	return compare(g.value(left, of), oneOf(g, "=", "<>", "<", "<=", ">", ">="), g.value(right, of))
}

func (g *Generator) condition(scope []scalar) scalar {
	switch g.IntN(10) {
	case 0:
		return and(g.condition(scope), g.condition(scope))
	case 1:
		return or(g.condition(scope), g.condition(scope))
	case 2:
		return not(g.condition(scope))
	case 3:
		return isNull(oneOf(g, scope...))
	case 6:
		return betweenSymmetric(g.value(scope, Number), g.column(scope, Number), constant(Number, Value(g.IntN(4))))
	case 4, 5:
		return g.comparison(scope, scope)
	default:
		return g.comparison(scope, []scalar{constant(Number, Value(g.IntN(4)))})
	}
}

// link draws a condition between two sides: usually an equality, often with more.
func (g *Generator) link(left, right []scalar) scalar {
	of := oneOf(g, Number, Number, Text)
	equality := compare(g.value(left, of), "=", g.value(right, of))
	switch g.IntN(12) {
	case 0:
		return notDistinct(g.column(left, of), g.column(right, of))
	case 1:
		return g.comparison(left, right)
	case 2:
		return or(equality, oneOf(g, g.comparison, g.link)(left, right))
	case 3, 4:
		return and(equality, g.link(left, right))
	case 5:
		return and(equality, g.condition(left))
	case 6:
		return and(equality, g.condition(right))
	case 7:
		return and(g.comparison(left, right), g.comparison(left, right))
	default:
		return equality
	}
}

// timeBound draws one of the ways to say that two times are near each other.
func (g *Generator) timeBound(a, b scalar) (bound scalar, twoSided bool) {
	low := g.IntN(9) - 6
	high := low + g.IntN(9)
	above, below := compare(b, oneOf(g, ">", ">="), shifted(a, low)), compare(b, oneOf(g, "<", "<="), shifted(a, high))
	switch g.IntN(8) {
	case 0:
		return oneOf(g, above, below), false
	case 1:
		near := and(compare(b, ">=", shifted(a, low-high)), compare(b, "<=", shifted(a, high-low)))
		near.sql = fmt.Sprintf("ABS(TIMESTAMPDIFF(SECOND, %s, %s)) <= %d", a.sql, b.sql, high-low)
		return near, true
	default:
		return and(above, below), true
	}
}
