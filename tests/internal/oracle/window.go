package oracle

import (
	"fmt"
	"slices"
)

// windowing adds window_start and window_end to the rows of a timed query. It returns an item of
// FROM, its columns and its rows.
type windowing func(q Query) (item string, columns []scalar, rows func() []Row)

// windowItem is the call of a window function over q.
func (g *Generator) windowItem(function string, q Query, partition, intervals string) (item string, columns []scalar) {
	width, alias := len(q.Columns), g.alias()
	columns = append(columnsOf(q, alias, 0),
		scalar{alias + ".window_start", Time, func(row Row) Value { return row[width] }},
		scalar{alias + ".window_end", Time, func(row Row) Value { return row[width+1] }})
	return fmt.Sprintf("TABLE(%s((%s)%s, DESCRIPTOR(c%d), %s)) AS %s", function, q.SQL, partition, width-1, intervals,
		alias), columns
}

// grid draws TUMBLE, HOP or CUMULATE windows.
func (g *Generator) grid() windowing {
	function, slide := oneOf(g, "TUMBLE", "HOP", "CUMULATE"), Value(2+g.IntN(3))
	size, intervals := slide, fmt.Sprintf("INTERVAL '%d' SECOND", slide)
	if function != "TUMBLE" {
		size *= 3
		intervals += fmt.Sprintf(", INTERVAL '%d' SECOND", size)
	}
	return func(q Query) (string, []scalar, func() []Row) {
		item, columns := g.windowItem(function, q, "", intervals)
		return item, columns, func() (rows []Row) {
			for _, row := range q.Answer() {
				t := row[len(row)-1]
				for end := floor(t, slide) + slide; end <= t+size; end += slide {
					start := end - size
					if function == "CUMULATE" {
						start = floor(t, size)
					}
					if end <= start+size {
						rows = append(rows, append(slices.Clone(row), start, end))
					}
				}
			}
			return rows
		}
	}
}

// floor rounds down to a multiple. Second 0 is midnight, which every window size divides.
func floor(t, multiple Value) Value { return t - (t%multiple+multiple)%multiple }

// sessions draws SESSION windows, partitioned by one column or none.
func (g *Generator) sessions(by []int) windowing {
	gap, partition := Value(1+g.IntN(4)), ""
	if len(by) > 0 {
		partition = fmt.Sprintf(" PARTITION BY c%d", by[0])
	}
	return func(q Query) (string, []scalar, func() []Row) {
		item, columns := g.windowItem("SESSION", q, partition, fmt.Sprintf("INTERVAL '%d' SECOND", gap))
		return item, columns, func() (rows []Row) {
			at := len(q.Columns) - 1
			for _, group := range groupBy(q.Answer(), by) {
				slices.SortFunc(group, func(a, b Row) int { return int(a[at] - b[at]) })
				for len(group) > 0 {
					n := 1
					for n < len(group) && group[n][at] <= group[n-1][at]+gap {
						n++
					}
					for _, row := range group[:n] {
						rows = append(rows, append(slices.Clone(row), group[0][at], group[n-1][at]+gap))
					}
					group = group[n:]
				}
			}
			return rows
		}
	}
}

// windowAggregate groups a query by windows, if it has an event time.
func (g *Generator) windowAggregate(q Query) Query {
	if !q.timed {
		return q
	}
	width := len(q.Columns)
	keys := g.Perm(width - 1)[:g.IntN(2)]
	item, columns, rows := oneOf(g, g.grid(), g.grid(), g.sessions(keys))(q)
	return g.grouped(item, rows, columns, append(keys, width, width+1))
}

// inWindows returns the rows of a timed query, once for each window that they are in.
func inWindows(q Query, windows windowing) Query {
	item, columns, rows := windows(q)
	q = selecting(columns, item, rows)
	q.windowed = true
	return q
}
