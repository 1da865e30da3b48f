package export

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
)

// stage is the last clause that a block has. A node whose clause would come earlier starts a new block.
type stage uint8

const (
	oneTable stage = iota
	joined
	filtered
	grouped // or numbered by a rank
	sorted
	limited
)

// block is a SELECT that lacks only its list. Nodes add clauses to it for as long as SQL's order allows.
type block struct {
	stage stage
	// table and alias are the first of FROM, and joins is the rest.
	table, alias, joins string
	// columnList follows the alias of VALUES.
	columnList              string
	hints                   []string
	where, groupBy, orderBy []string
	limit                   string
	// scope has the columns of the node that was added last, and perhaps of those below it.
	scope scope
	// window is the window function that FROM calls, if any.
	window *plan.Windowing
	// updater names what makes Flink retract rows. It is empty if nothing does.
	updater string
	// timeOrdered is set if orderBy starts with an event time, ascending.
	timeOrdered bool
}

func (b *block) from() string { return b.table + b.as() + b.joins }

func (b *block) as() string {
	if b.table == quoteName(b.alias) {
		return ""
	}
	return " AS " + quoteName(b.alias) + b.columnList
}

// computes reports whether any of the columns is an expression in the block.
func (b *block) computes(columns ...*expr.Column) bool {
	return slices.ContainsFunc(columns, func(c *expr.Column) bool { return !b.scope[c.ID].plain })
}

// materialize casts those of the columns that are event times, so that Flink takes them for plain timestamps.
func (b *block) materialize(columns ...*expr.Column) {
	for _, column := range columns {
		if value := b.scope[column.ID]; value.rowtime {
			b.scope[column.ID] = term{sql: cast(value.sql, column.Of)}
		}
	}
}

// forgetTimes records that Flink takes no column for an event time any more.
func (b *block) forgetTimes() {
	for id, value := range b.scope {
		value.rowtime = false
		b.scope[id] = value
	}
}

func (b *block) spelled(columns []*expr.Column) []string {
	return mapped(columns, func(c *expr.Column) string { return b.scope[c.ID].sql })
}

// selecting returns the block's SQL, with a select list of the columns under those names.
func (b *block) selecting(columns []*expr.Column, names []string) string {
	items := b.spelled(columns)
	for i, name := range names {
		if !b.scope[columns[i].ID].plain || !strings.HasSuffix(items[i], "`."+quoteName(name)) {
			items[i] += " AS " + quoteName(name)
		}
	}
	var hints string
	if len(b.hints) > 0 {
		hints = "/*+ STATE_TTL(" + strings.Join(b.hints, ", ") + ") */ "
	}
	return "SELECT " + hints + cmp.Or(strings.Join(items, ", "), "1 AS `one`") + "\nFROM " + b.from() +
		clause("WHERE", b.where, "\n  AND ") + clause("GROUP BY", b.groupBy, ", ") +
		clause("ORDER BY", b.orderBy, ", ") + b.limit
}

func clause(word string, parts []string, separator string) string {
	if len(parts) == 0 {
		return ""
	}
	return "\n" + word + " " + strings.Join(parts, separator)
}

// namesOf returns a different name for each column, none of them among the reserved.
func namesOf(columns []*expr.Column, reserved ...*expr.Column) []string {
	taken := nameSet{}
	for _, column := range reserved {
		taken.claim(column.Name)
	}
	return mapped(columns, func(c *expr.Column) string { return taken.claim(cmp.Or(c.Name, "column")) })
}

// open starts a block over a table whose columns have those names.
func (q *query) open(table, alias string, columns []*expr.Column, names []string) *block {
	b := &block{table: table, alias: q.aliases.claim(alias), scope: scope{}}
	for i, column := range columns {
		b.scope[column.ID] = term{sql: quoteName(b.alias) + "." + quoteName(names[i]), plain: true}
	}
	return b
}

// step adds a query to the WITH clause, and starts a block over it.
func (q *query) step(sql string, columns []*expr.Column, names []string) *block {
	taken := func(name string) bool { return q.catalog.uses(name) || q.aliases.has(name) }
	name := uniqueName("step"+strconv.Itoa(len(q.steps)+1), taken)
	q.steps = append(q.steps, quoteName(name)+" AS (\n  "+strings.ReplaceAll(sql, "\n", "\n  ")+"\n)")
	return q.open(quoteName(name), name, columns, names)
}

// wrap completes a block as a step with those columns, and starts a new one over it.
func (q *query) wrap(b *block, columns []*expr.Column, reserved ...*expr.Column) *block {
	if b.stage == sorted {
		b.orderBy = nil // the order of a subquery has no effect
	}
	names := namesOf(columns, reserved...)
	outer := q.step(b.selecting(columns, names), columns, names)
	outer.updater = b.updater
	for _, column := range columns {
		outer.setRowtime(column, b.scope[column.ID].rowtime)
	}
	return outer
}

func (b *block) setRowtime(column *expr.Column, rowtime bool) {
	value := b.scope[column.ID]
	value.rowtime = rowtime
	b.scope[column.ID] = value
}

// upTo returns a block of node that has no clause after a stage, and in which the given columns are plain names.
func (q *query) upTo(last stage, node plan.Node, plain ...*expr.Column) *block {
	return q.wrapIfNeeded(q.block(node), last, node, plain...)
}

// wrapIfNeeded starts a new block over b if b has gone past a stage, or computes a column that must be plain.
func (q *query) wrapIfNeeded(b *block, last stage, node plan.Node, plain ...*expr.Column) *block {
	if b.stage > last || b.computes(plain...) {
		return q.wrap(b, node.Columns())
	}
	return b
}
