package oracle

import (
	"fmt"
	"slices"
	"strings"
)

// sides is two queries whose rows are laid end to end.
type sides struct {
	leftItem, rightItem string
	left, right         []scalar
	link                scalar
	// interval is set if link bounds both sides' event times by each other.
	interval bool
}

func (g *Generator) sides(a, b Query) (s sides) {
	s.leftItem, s.left = g.from(a, 0)
	s.rightItem, s.right = g.from(b, len(a.Columns))
	s.link = g.link(s.left, s.right)
	if a.windowed && b.windowed {
		for fromEnd := 1; fromEnd <= 2; fromEnd++ {
			s.link = and(s.link, compare(s.left[len(s.left)-fromEnd], "=", s.right[len(s.right)-fromEnd]))
		}
	}
	if a.timed && b.timed && g.IntN(4) > 0 {
		bound, twoSided := g.timeBound(*eventTimeOf(a, s.left), *eventTimeOf(b, s.right))
		s.link, s.interval = and(s.link, bound), twoSided
	}
	return s
}

// partners returns row joined to each of others that the condition accepts.
func partners(row Row, others []Row, condition scalar) []Row {
	return where(mapped(len(others), func(i int) Row { return slices.Concat(row, others[i]) }), condition.eval)
}

func (g *Generator) join(a, b Query) Query {
	s, kind := g.sides(a, b), oneOf(g, "INNER", "INNER", "LEFT", "LEFT", "RIGHT", "FULL", "CROSS")
	rest := fmt.Sprintf("%s %s JOIN %s ON %s", s.leftItem, kind, s.rightItem, s.link.sql)
	if kind == "CROSS" {
		rest = fmt.Sprintf("%s CROSS JOIN %s WHERE %s", s.leftItem, s.rightItem, s.link.sql)
	}
	rows := func() (rows []Row) {
		left, right := a.Answer(), b.Answer()
		for _, l := range left {
			pairs := partners(l, right, s.link)
			if len(pairs) == 0 && (kind == "LEFT" || kind == "FULL") {
				pairs = []Row{slices.Concat(l, nulls(len(b.Columns)))}
			}
			rows = append(rows, pairs...)
		}
		for _, r := range right {
			matches := func(l Row) bool { return s.link.eval(slices.Concat(l, r)) == 1 }
			if (kind == "RIGHT" || kind == "FULL") && !slices.ContainsFunc(left, matches) {
				rows = append(rows, slices.Concat(nulls(len(a.Columns)), r))
			}
		}
		return rows
	}
	var eventTime *scalar
	switch {
	case !s.interval || kind == "FULL":
	case kind == "RIGHT" || kind == "INNER" && g.IntN(2) == 0:
		eventTime = eventTimeOf(b, s.right)
	default:
		eventTime = eventTimeOf(a, s.left)
	}
	if !s.interval || kind == "INNER" || kind == "CROSS" || g.IntN(3) > 0 {
		return g.project(rest, rows, eventTime, s.left, s.right)
	}
	// Firing early changes the changelog, and not the result.
	q := g.project(rest, rows, nil, s.left, s.right)
	q.SQL = strings.Replace(q.SQL, "SELECT", fmt.Sprintf("SELECT /*+ EARLY_FIRE('delay' = '%d s') */", 1+g.IntN(3)), 1)
	return q
}

// subquery filters a by EXISTS, IN or a scalar subquery over b.
func (g *Generator) subquery(a, b Query) Query {
	s, form := g.sides(a, b), g.IntN(3)
	rest := "FROM " + s.rightItem + " WHERE " + s.link.sql
	if form > 0 && g.IntN(2) == 0 {
		rest, s.link = "FROM "+s.rightItem, constant(Number, 1)
	}
	var right []Row // b's answer, during one evaluation
	outer, inner := g.column(s.left, Number), g.column(s.right, Number)
	var condition scalar
	switch form {
	case 0:
		condition = scalar{"EXISTS (SELECT 1 " + rest + ")", Number, func(row Row) Value {
			return truth(len(partners(row, right, s.link)) > 0)
		}}
	case 1:
		condition = scalar{fmt.Sprintf("%s IN (SELECT %s %s)", outer.sql, inner.sql, rest), Number,
			func(row Row) Value {
				pairs := partners(row, right, s.link)
				return decide(mapped(len(pairs), func(i int) Value {
					return compare(outer, "=", inner).eval(pairs[i])
				}), 1)
			}}
	default:
		call := g.call(s.right)
		condition = compare(outer, oneOf(g, "<", "=", ">="),
			scalar{fmt.Sprintf("(SELECT %s %s)", call.sql, rest), Number, func(row Row) Value {
				return call.eval(partners(row, right, s.link))
			}})
	}
	if g.IntN(2) == 0 {
		condition = not(condition)
	}
	if g.IntN(8) == 0 {
		condition = or(condition, g.condition(s.left))
	}
	return g.project(s.leftItem+" WHERE "+condition.sql, func() []Row {
		right = b.Answer()
		return where(a.Answer(), condition.eval)
	}, nil, s.left)
}

// filteringJoin is a SEMI or an ANTI JOIN.
func (g *Generator) filteringJoin(a, b Query) Query {
	s, kind := g.sides(a, b), oneOf(g, "SEMI", "ANTI")
	return g.project(fmt.Sprintf("%s %s JOIN %s ON %s", s.leftItem, kind, s.rightItem, s.link.sql), func() []Row {
		right := b.Answer()
		return where(a.Answer(), func(row Row) Value {
			return truth(len(partners(row, right, s.link)) > 0 == (kind == "SEMI"))
		})
	}, nil, s.left)
}

// asofJoin reads only those columns of the right side in which equally near rows agree.
func (g *Generator) asofJoin(a, b Query) Query {
	leftItem, left := g.from(a, 0)
	rightItem, right := g.from(b, len(a.Columns))
	own, theirs := g.column(left, Number), g.column(right, Number)
	if !slices.Contains(a.Columns, Number) || !slices.Contains(b.Columns, Number) {
		return g.join(a, b)
	}
	timed := a.timed && b.timed && g.IntN(4) > 0
	if timed {
		own, theirs = *eventTimeOf(a, left), *eventTimeOf(b, right)
	}
	operator, kind := oneOf(g, "<", "<=", ">", ">="), oneOf(g, "INNER", "LEFT")
	link, shown := compare(own, operator, theirs), []scalar{theirs}
	for range g.IntN(3) {
		x, y := g.column(left, Number), g.column(right, Number)
		link, shown = and(link, oneOf(g, compare(x, "=", y), notDistinct(x, y))), append(shown, y)
	}
	if g.IntN(5) == 0 {
		link = and(link, g.condition(oneOf(g, left, right)))
	}
	rest, within := fmt.Sprintf("%s ASOF %s JOIN %s ON %s", leftItem, kind, rightItem, link.sql), Value(0)
	if timed && g.IntN(2) == 0 {
		within = Value(1 + g.IntN(6))
		rest += fmt.Sprintf(" WITHIN INTERVAL '%d' SECOND", within)
	}
	distance := func(pair Row) Value { return max(own.eval(pair)-theirs.eval(pair), theirs.eval(pair)-own.eval(pair)) }
	q := selecting(slices.Concat(shown, left), rest, func() (rows []Row) {
		others := b.Answer()
		for _, row := range a.Answer() {
			pairs := where(partners(row, others, link), func(pair Row) Value {
				return truth(within == 0 || distance(pair) < within)
			})
			if len(pairs) > 0 {
				rows = append(rows, slices.MinFunc(pairs, func(x, y Row) int { return int(distance(x) - distance(y)) }))
			} else if kind == "LEFT" {
				rows = append(rows, slices.Concat(row, nulls(len(b.Columns))))
			}
		}
		return rows
	})
	item, columns := g.from(q, 0)
	q.timed = timed && kind == "INNER" && (within > 0 || operator[0] == '>')
	// Whether there is a partner, and how far it is, show as a number.
	farther := choose(isNull(columns[0]), constant(Number, 9), constant(Number, 0))
	if timed {
		near := compare(columns[0], ">", shifted(columns[len(columns)-1], g.IntN(7)-3))
		farther = choose(near, constant(Number, 1), farther)
	}
	partner := append([]scalar{farther}, columns[:len(shown)]...)
	return g.project(item, q.Answer, eventTimeOf(q, columns), partner, columns)
}
