package export

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
)

// query writes one plan as a SELECT, whose subqueries are the steps of a WITH clause.
//
// It follows which columns Flink takes for event times, and which results it retracts, because Flink
// chooses its operators by those. Both matter only when streaming.
type query struct {
	speller
	streaming bool
	steps     []string
	aliases   nameSet
	// bounds has the columns that Flink knows to be the start or the end of a window.
	bounds          map[expr.ColumnID]windowBound
	processingTimes expr.ColumnSet
	lastID          expr.ColumnID
}

// newID returns an ID for a column that the plan does not have.
func (q *query) newID() expr.ColumnID {
	q.lastID--
	return q.lastID
}

func (e *Exporter) newQuery(streaming bool) *query {
	return &query{
		speller: speller{Exporter: e}, streaming: streaming, aliases: nameSet{},
		bounds: map[expr.ColumnID]windowBound{}, processingTimes: expr.ColumnSet{},
	}
}

// use is what becomes of a query's rows.
type use uint8

const (
	shown use = iota
	viewed
	written
	appended // to a table that takes no retractions
)

// everyRow stands in for no limit, where Flink needs one.
const everyRow = math.MaxInt32

// write returns the SELECT of some of root's columns, under their names.
func (q *query) write(root plan.Node, columns []*expr.Column, use use) string {
	b := q.block(root)
	q.pos = root.Props().Pos
	switch {
	case b.stage != sorted:
	case use == viewed, use != shown && q.streaming:
		b.orderBy = nil
	case q.streaming && !b.timeOrdered:
		q.refuse("Flink can order this stream only by its event time").WithHint("leave out ORDER BY, or add a LIMIT")
	}
	if use == appended && b.updater != "" {
		q.refuse("on Flink, %s updates its rows, and this table only takes new ones", b.updater).
			WithHint("write to upsert-kafka or as debezium-json, or SET 'execution.runtime-mode' = 'batch'")
	}
	times := slices.DeleteFunc(slices.Clone(columns), func(c *expr.Column) bool { return !b.scope[c.ID].rowtime })
	if use != viewed && len(times) > 1 {
		b.materialize(times...) // Flink lets a sink have one event time at most
	}
	if !q.streaming && reads(root, func(t *schema.Table) bool { return t.Watermark != nil }) {
		// In batch mode, Flink's gateway fails on a result that has a watermarked column as it is.
		for _, column := range columns {
			b.setRowtime(column, column.Of.IsTimestamp())
			b.materialize(column)
		}
	}
	sql := b.selecting(columns, namesOf(columns))
	if len(q.steps) == 0 {
		return sql
	}
	return "WITH " + strings.Join(q.steps, ", ") + "\n" + sql
}

func (q *query) block(node plan.Node) *block {
	outer := q.pos
	defer func() { q.pos = outer }()
	q.pos = cmp.Or(node.Props().Pos, outer)
	switch node := node.(type) {
	case *plan.Scan:
		return q.scan(node)
	case *plan.Values:
		return q.values(node)
	case *plan.Filter:
		return q.filter(node)
	case *plan.Project:
		return q.project(node)
	case *plan.Union:
		return q.union(node)
	case *plan.Recursive:
		q.refuse("Flink has no WITH RECURSIVE")
		return q.union(&plan.Union{Branches: []plan.Node{node.Start}, Output: node.Output})
	case *plan.Join:
		return q.join(node)
	case *plan.AsofJoin:
		return q.asofJoin(node)
	case *plan.TableFunction:
		return q.tableFunction(node)
	case *plan.ReadWatermark:
		return q.readWatermark(node)
	case *plan.Window:
		return q.window(node)
	case *plan.Aggregate:
		return q.aggregate(node)
	case *plan.Rank:
		return q.rank(node, q.block(node.Input))
	case *plan.Match:
		return q.match(node)
	case *plan.Over:
		return q.over(node)
	case *plan.Sort:
		return q.sort(node)
	case *plan.Limit:
		return q.limit(node)
	default:
		panic(plan.Unhandled("the Flink export", node))
	}
}

// updates records that an operator retracts rows when streaming.
func (q *query) updates(b *block, operator string) {
	if q.streaming {
		b.updater = cmp.Or(b.updater, operator)
	}
}

func (q *query) warnOfLateRows() {
	if q.streaming {
		q.warn("late rows are dropped silently on Flink, and which rows are late depends on its timing")
	}
}

func (q *query) scan(scan *plan.Scan) *block {
	table := scan.Table
	o, err := q.objectOf(table, q.pos)
	q.fault = cmp.Or(q.fault, err)
	names := mapped(scan.Ordinals, func(ordinal int) string { return table.Columns[ordinal].Name })
	b := q.open(quoteName(o.name), cmp.Or(scan.Alias, o.name), scan.Output, names)
	if table.Watermark != nil && q.streaming {
		if i := slices.Index(scan.Ordinals, table.Watermark.Column); i >= 0 {
			b.setRowtime(scan.Output[i], true)
		}
	}
	for i, ordinal := range scan.Ordinals {
		q.processingTimes[scan.Output[i].ID] = table.Columns[ordinal].ProcessingTime
	}
	if o.headerColumn != "" {
		b.stage, b.where = filtered, []string{"NOT " + quoteName(b.alias) + "." + quoteName(o.headerColumn)}
	}
	if !table.AppendOnly() {
		q.updates(b, table.Name)
	}
	return b
}

func (q *query) values(values *plan.Values) *block {
	names := namesOf(values.Output)
	rows := make([]string, values.Rows)
	for row := range rows {
		spelled := make([]string, len(values.Data))
		for place, column := range values.Data {
			value := column.Computed[row]
			if value == nil {
				value = &expr.Literal{Value: column.Constants.Value(row), Of: values.Output[place].Of}
			}
			spelled[place] = q.spell(value, nil)
		}
		rows[row] = "(" + cmp.Or(strings.Join(spelled, ", "), "1") + ")"
	}
	b := q.open("(VALUES "+strings.Join(rows, ", ")+")", "rows", values.Output, names)
	b.columnList = " (" + cmp.Or(strings.Join(mapped(names, quoteName), ", "), "`one`") + ")"
	return b
}

func (q *query) filter(filter *plan.Filter) *block {
	rank, ok := filter.Input.(*plan.Rank)
	if ok && q.streaming && rank.Number != nil && expr.SetOf([]*expr.Column{rank.Number}).Touches(filter.Condition) {
		q.refuse("Flink cannot filter a stream by %s, other than by a range of constants", rank.Func).
			WithHint("SET 'execution.runtime-mode' = 'batch'")
	}
	b := q.upTo(filtered, filter.Input, expr.Columns(filter.Condition)...)
	b.stage, b.where = filtered, append(b.where, q.conditions(expr.Conjuncts(filter.Condition), b.scope)...)
	return b
}

func (q *query) conditions(conjuncts []expr.Expr, in scope) []string {
	return mapped(conjuncts, func(e expr.Expr) string { return q.conjunct(e, in) })
}

func (q *query) project(project *plan.Project) *block {
	b := q.block(project.Input)
	// An expression is written out where it is used. To keep that from compounding, one that is used
	// by another is computed in a step of its own, unless that would lose the order.
	calls := slices.DeleteFunc(slices.Clone(project.Exprs), func(e expr.Expr) bool {
		_, isCall := e.(*expr.Call)
		return !isCall
	})
	if b.stage < sorted && b.computes(expr.Columns(calls...)...) {
		b = q.wrap(b, project.Input.Columns())
	}
	values := mapped(project.Exprs, func(e expr.Expr) term {
		if column, ok := e.(*expr.Column); ok {
			return b.scope[column.ID]
		}
		return term{sql: q.operand(e, b.scope)}
	})
	for i, column := range project.Output {
		b.scope[column.ID] = values[i]
		switch e := project.Exprs[i].(type) {
		case *expr.Column:
			q.bounds[column.ID], q.processingTimes[column.ID] = q.bounds[e.ID], q.processingTimes[e.ID]
		case *expr.Call:
			q.processingTimes[column.ID] = e.Name == "PROCTIME"
		}
	}
	return b
}

func (q *query) union(union *plan.Union) *block {
	branches := mapped(union.Branches, func(branch plan.Node) *block { return q.upTo(grouped, branch) })
	timed := make([]bool, len(union.Output))
	for place := range timed {
		timed[place] = true
		for i, b := range branches {
			timed[place] = timed[place] && b.scope[union.Branches[i].Columns()[place].ID].rowtime
		}
	}
	names, updater := namesOf(union.Output), ""
	var selects []string
	for i, b := range branches {
		columns := union.Branches[i].Columns()
		for place, column := range columns {
			if !timed[place] {
				b.materialize(column)
			}
		}
		selects, updater = append(selects, b.selecting(columns, names)), cmp.Or(updater, b.updater)
	}
	b := q.step(strings.Join(selects, "\nUNION ALL\n"), union.Output, names)
	b.updater = updater
	for place, column := range union.Output {
		b.setRowtime(column, timed[place])
	}
	return b
}

func ordering(b *block, keys []plan.SortKey) []string {
	return mapped(keys, func(key plan.SortKey) string {
		sql := b.scope[key.Column.ID].sql
		switch {
		case key.Descending && key.NullsHigh:
			return sql + " DESC NULLS FIRST"
		case key.Descending:
			return sql + " DESC"
		case key.NullsHigh:
			return sql + " NULLS LAST"
		default:
			return sql
		}
	})
}

func (q *query) sort(sort *plan.Sort) *block {
	b, first := q.block(sort.Input), sort.Keys[0]
	if sort.Keep > 0 {
		b.materialize(first.Column) // or Flink would wait for the watermark, and not keep a top-N
	}
	b = q.wrapIfNeeded(b, filtered, sort.Input, sort.Input.Columns()...)
	b.stage, b.orderBy = sorted, ordering(b, sort.Keys)
	b.timeOrdered = b.scope[first.Column.ID].rowtime && !first.Descending
	return b
}

func (q *query) limit(limit *plan.Limit) *block {
	b, count := q.upTo(sorted, limit.Input), limit.Count
	if count == plan.NoLimit || count > everyRow-limit.Offset {
		count = max(everyRow-limit.Offset, 0)
	}
	if limit.Offset > 0 && b.updater != "" {
		q.refuse("Flink may keep the wrong rows of an OFFSET over rows that change, as those of %s do", b.updater).
			WithHint("leave the OFFSET out, or SET 'execution.runtime-mode' = 'batch'")
	}
	if b.stage == sorted {
		q.updates(b, "ORDER BY with LIMIT")
		b.forgetTimes()
	} else {
		q.warn("LIMIT without ORDER BY may keep other rows on Flink, " +
			"and does not end a job that reads an endless input")
	}
	b.stage, b.limit = limited, fmt.Sprint("\nLIMIT ", count)
	if limit.Offset > 0 {
		b.limit += fmt.Sprint(" OFFSET ", min(limit.Offset, everyRow))
	}
	return b
}
