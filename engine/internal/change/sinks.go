package change

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/engine/internal/stored"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/tree"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
)

// Sink is a table that the old plan wrote, and its position at the checkpoint.
type Sink struct {
	Table    *schema.Table
	Metadata []string
	Position []byte
}

// correction turns what a sink has into what the new plan would have given it. The sink has the old
// results, less what their mini-batches held back.
type correction struct {
	table *schema.Table
	// query is the index of an insert of the new plan that writes the table.
	query int
	// added are the inserts of the new plan whose results count, by index. removed are results of the old.
	added   []int
	removed []plan.Node
	// held are the old mini-batches, each under the same projection as its result.
	held []*plan.Project
	// key is unique in both results, or nil.
	key     []int
	upserts bool
}

// resultOf returns the slot of a query's result, below the nodes that only net it for the sink.
func resultOf(slot *plan.Node) *plan.Node {
	for {
		switch node := (*slot).(type) {
		case *plan.Upsert:
			slot = &node.Input
		case *plan.MiniBatch:
			slot = &node.Input
		default:
			return slot
		}
	}
}

// targets returns the tables that a plan writes, in the order in which a job lists its sinks, and the
// indexes of the inserts into each.
func targets(p *stored.Plan) (tables []*schema.Table, inserts map[*schema.Table][]int) {
	inserts = map[*schema.Table][]int{}
	for i, query := range p.Queries {
		if inserts[query.Target] == nil {
			tables = append(tables, query.Target)
		}
		inserts[query.Target] = append(inserts[query.Target], i)
	}
	return tables, inserts
}

// matchSinks finds the sinks that go on, keeps the inserts into them that have not changed, and plans the
// corrections for the others.
func (c *Change) matchSinks(request Request, donor *stored.Plan, g *grafter) error {
	oldTables, oldInserts := targets(c.old)
	tables, inserts := targets(c.Plan)
	if request.Overwrites != request.Job.Overwrites {
		return errors.New("it cannot change between INSERT INTO and INSERT OVERWRITE")
	}
	c.Positions = make([][]byte, len(tables))
	before := map[*schema.Table][]int{}
	for i, old := range oldTables {
		first := c.old.Queries[oldInserts[old][0]]
		at := findSuccessor(old, tables)
		if at < 0 || before[tables[at]] != nil {
			c.Retired = append(c.Retired, Sink{old, first.Metadata, request.Job.Sinks[i]})
		} else {
			c.Positions[at], before[tables[at]] = request.Job.Sinks[i], oldInserts[old]
		}
		isWhole := request.Job.Overwrites || strings.HasSuffix(strings.ToLower(optionOf(old, "path")), ".parquet")
		if isWhole && (at < 0 || !sameFields(old, tables[at])) {
			return fmt.Errorf("%s is written as a whole when the job ends, so it and its columns must stay", old.Name)
		}
		if at >= 0 && (optionOf(old, "format") != optionOf(tables[at], "format") ||
			!c.tables.lost[old] && old.Takes() != tables[at].Takes()) {
			return fmt.Errorf("%s has another format than the rows that the job has written there", tables[at].Name)
		}
	}
	for _, table := range tables {
		if err := c.planCorrection(table, before[table], inserts[table], donor, g); err != nil {
			return err
		}
	}
	return nil
}

func sameFields(a, b *schema.Table) bool {
	return slices.EqualFunc(a.Layout().Fields, b.Layout().Fields, func(a, b types.Field) bool {
		return strings.EqualFold(a.Name, b.Name) && a.Type.Equal(b.Type)
	})
}

// planCorrection takes the indexes of the old and of the new inserts into a table.
func (c *Change) planCorrection(table *schema.Table, before, after []int, donor *stored.Plan, g *grafter) error {
	fix := &correction{table: table, query: after[0], upserts: table.Takes() == connector.Upserts}
	before = slices.Clone(before)
	for _, i := range after {
		query := &c.Plan.Queries[i]
		at := slices.IndexFunc(before, func(old int) bool {
			return g.oldIDs.Result(donor.Queries[old].Root) == g.newIDs.Result(query.Root)
		})
		if at < 0 {
			fix.added = append(fix.added, i)
			continue
		}
		same := donor.Queries[before[at]].Root
		g.keep(same, query.Root)
		query.Root, before = same, slices.Delete(before, at, at+1)
	}
	updates := func(p *stored.Plan, inserts []int) bool {
		return slices.ContainsFunc(inserts, func(i int) bool { return p.Queries[i].Root.Props().Updating })
	}
	if !updates(c.old, before) && !updates(c.Plan, fix.added) {
		return nil
	}
	c.corrections = append(c.corrections, fix)
	fix.key = c.keyOf(fix, before)
	for _, i := range before {
		if err := fix.remove(c.old.Queries[i], c.Plan.Queries[fix.query]); err != nil {
			return err
		}
	}
	return nil
}

// keyOf returns the key by which a correction pairs an old row with a new one.
func (c *Change) keyOf(fix *correction, before []int) []int {
	if fix.upserts {
		return fix.table.Layout().Key
	}
	if len(before) != 1 || len(fix.added) != 1 {
		return nil
	}
	old, query := c.old.Queries[before[0]], c.Plan.Queries[fix.added[0]]
	if old.Key == nil || query.Key == nil || !slices.Equal(namesOf(old, old.Key), namesOf(query, query.Key)) {
		return nil
	}
	return query.Key
}

// columnNames returns the name that each column of an insert has in its sink.
func columnNames(query stored.Query) (names []string) {
	for _, field := range query.Target.Layout().Fields {
		names = append(names, strings.ToLower(field.Name))
	}
	for _, key := range query.Metadata {
		names = append(names, "metadata "+key)
	}
	return names
}

func namesOf(query stored.Query, places []int) (names []string) {
	all := columnNames(query)
	for _, place := range places {
		names = append(names, all[place])
	}
	return names
}

// remove adds the result of an old insert to what is taken back. If the sink's columns have changed, they
// go by name, as they do for whoever reads it: one that an old row lacks is NULL there.
func (fix *correction) remove(old, query stored.Query) error {
	if fix.upserts && !slices.Equal(namesOf(old, old.Target.Layout().Key), namesOf(query, fix.key)) {
		return fmt.Errorf("%s has another key than the rows that the job has written there", fix.table.Name)
	}
	root := old.Root
	result, err := reshape(*resultOf(&root), old, query)
	if err != nil {
		return fmt.Errorf("the rows that the job has written to %s do not fit its new columns: %w", fix.table.Name, err)
	}
	fix.removed = append(fix.removed, result)
	plan.Walk(old.Root, func(node plan.Node) {
		if _, holds := node.(*plan.MiniBatch); holds {
			held, _ := reshape(node, old, query) // it has the result's columns
			fix.held = append(fix.held, held)
		}
	})
	return nil
}

// reshape gives the rows of an old insert the columns of a new one.
func reshape(result plan.Node, old, query stored.Query) (*plan.Project, error) {
	names, wanted, columns := columnNames(old), columnNames(query), query.Root.Columns()
	reshaped := &plan.Project{Unary: tree.Over(result), Output: columns}
	reshaped.StateName, reshaped.UniqueKeys = result.Props().StateName+"-reshaped", nil
	for i, column := range columns {
		at := slices.Index(names, wanted[i])
		if at < 0 {
			reshaped.Exprs = append(reshaped.Exprs, expr.Null(column.Of))
			continue
		}
		cast, err := expr.NewCast(result.Columns()[at], column.Of, false)
		if err != nil {
			return nil, err
		}
		reshaped.Exprs = append(reshaped.Exprs, cast)
	}
	return reshaped, nil
}

// asKept returns the rows that the sink has of a result. A keyed sink has the last of each key.
func (fix *correction) asKept(result plan.Node) plan.Node {
	if !fix.upserts || result.Props().Updating || !result.Props().Streaming {
		return result
	}
	last := &plan.Rank{Unary: tree.Over(result), Keep: 1, Strategy: plan.KeepLast}
	last.StateName, last.Updating = result.Props().StateName+"-last", true
	for _, place := range fix.key {
		last.Partition = append(last.Partition, result.Columns()[place])
	}
	return last
}
