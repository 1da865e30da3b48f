package exec

import (
	"errors"
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/tree"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/vector"
)

// checker wraps a streaming operator under 'debug.check-changelogs'. It fails the query at the first row
// that breaks the rules of a changelog, or a property that the planner derived for the node. It keeps
// every live row in memory, outside the memory limit.
type checker struct {
	node     plan.Node
	operator flow.Operator
	// last is the position of the last row.
	last vector.Position
	// tracks says that the node's retractions can be matched with its additions.
	tracks bool
	// live counts the copies of each row. It is nil unless the node is tracked from the first step on.
	live map[string]int
	keys []checkedKey
	// shifts says that an UPDATE may put two rows under a key until it is over. doubled counts such keys.
	shifts  bool
	doubled int
	row     []byte
}

// checkedKey is a unique key of the node: its places, and how many live rows have each value there.
type checkedKey struct {
	places []int
	taken  map[string]int
}

func newChecker(env *flow.Env, node plan.Node, operator flow.Operator) *checker {
	c := &checker{node: node, operator: operator, shifts: tree.Any(node, mayShiftKeys)}
	c.tracks = env.Settings.StateTTL == 0 && !tree.Any(node, hasOwnTTL) && isWholeChangelog(node)
	if tree.Any(node, trustsKey) {
		return c
	}
	for _, key := range node.Props().UniqueKeys {
		checked := checkedKey{taken: map[string]int{}}
		for _, id := range key {
			checked.places = append(checked.places, plan.IndexOf(node.Columns(), id))
		}
		c.keys = append(c.keys, checked)
	}
	return c
}

func hasOwnTTL(node plan.Node) bool {
	if aggregate, ok := node.(*plan.Aggregate); ok {
		return aggregate.TTL > 0
	}
	if multi, ok := node.(*plan.MultiJoin); ok {
		return slices.ContainsFunc(multi.Members, func(m plan.Member) bool { return m.Store.TTL > 0 })
	}
	join, ok := node.(*plan.Join)
	return ok && (join.Stores[plan.LeftSide].TTL > 0 || join.Stores[plan.RightSide].TTL > 0)
}

// isWholeChangelog reports whether each of a node's retractions must be of a row that it gave. That is
// not so for a connector's changes until they are normalized, nor for upserts, which have no -U.
func isWholeChangelog(node plan.Node) bool {
	switch node := node.(type) {
	case *plan.Scan:
		return node.Table.Kind != schema.External || !node.Updating
	case *plan.Upsert:
		return false
	case *plan.Project:
		return isWholeChangelog(node.Input)
	default:
		return true
	}
}

// trustsKey reports whether a node scans a table whose declared key nothing enforces.
func trustsKey(node plan.Node) bool {
	scan, ok := node.(*plan.Scan)
	return ok && scan.Table.Key != nil && scan.Table.AppendOnly()
}

// mayShiftKeys reports whether a node scans a stored table, whose UPDATE changes one row at a time.
func mayShiftKeys(node plan.Node) bool {
	scan, ok := node.(*plan.Scan)
	return ok && scan.Table.Kind != schema.External && scan.Updating
}

func (c *checker) malformed(fault error) error {
	return fmt.Errorf("internal error: the changelog of %s is malformed: %w", c.node.Describe().Title, fault)
}

func (c *checker) Run(step *flow.Step, emit vector.Emit) error {
	if step.First && c.tracks {
		c.live = map[string]int{}
	}
	err := c.operator.Run(step, func(batch *vector.Batch) error {
		if err := c.checkBatch(step, batch); err != nil {
			return c.malformed(err)
		}
		return emit(batch)
	})
	if err == nil && c.doubled > 0 && step.Quiet && step.TransactionEnd(step.End) != flow.Uncommitted {
		return c.malformed(errors.New("a second live row stays under a unique key"))
	}
	return err
}

func (c *checker) checkBatch(step *flow.Step, batch *vector.Batch) error {
	if batch.Len == 0 {
		return nil
	}
	if len(batch.Positions) != batch.Len || batch.Kinds != nil && len(batch.Kinds) != batch.Len {
		return fmt.Errorf("%d rows have %d positions and %d kinds", batch.Len, len(batch.Positions), len(batch.Kinds))
	}
	fits := func(values *vector.Vector, column *expr.Column) bool {
		return values.Len() == batch.Len && values.Storage == column.Of.Storage()
	}
	columns := batch.Columns
	if _, isScan := c.node.(*plan.Scan); isScan {
		// The scan of a change feed also gives the columns that only its Normalize reads.
		columns = columns[:min(len(columns), len(c.node.Columns()))]
	}
	if !slices.EqualFunc(columns, c.node.Columns(), fits) {
		return errors.New("a batch's columns have the wrong number, length or storage")
	}
	for row := range batch.Len {
		if err := c.checkRow(step, batch, row); err != nil {
			return fmt.Errorf("%s at position %d %w", batch.Kind(row), batch.Positions[row], err)
		}
	}
	return nil
}

func (c *checker) checkRow(step *flow.Step, batch *vector.Batch, row int) error {
	at, retracts := batch.Positions[row], batch.Kind(row).Retracts()
	switch {
	case at < c.last:
		return fmt.Errorf("follows position %d", c.last)
	case at > step.End:
		return fmt.Errorf("is past the step's end, %d", step.End)
	case batch.Kind(row) != vector.Insert && !c.node.Props().Updating:
		return errors.New("is in an append-only result")
	}
	c.last = at
	if c.live == nil || !c.node.Props().Updating && len(c.keys) == 0 {
		return nil
	}
	c.row = vector.AppendRow(c.row[:0], batch.Columns, row)
	switch {
	case !retracts:
		c.live[string(c.row)]++
	case c.live[string(c.row)] == 0:
		return errors.New("retracts a row that is not there")
	default:
		c.live[string(c.row)]--
	}
	for _, key := range c.keys {
		c.row = vector.AppendKey(c.row[:0], batch.Pick(key.places), row)
		before := key.taken[string(c.row)]
		if retracts {
			key.taken[string(c.row)]--
			c.doubled -= min(before-1, 1)
			continue
		}
		if before > 0 && !c.shifts {
			return fmt.Errorf("is a second live row under the unique key at the places %v", key.places)
		}
		key.taken[string(c.row)]++
		c.doubled += min(before, 1)
	}
	return nil
}
