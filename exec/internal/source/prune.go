package source

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// partitionTest returns a connector.ReadRequest's NeedsPartition. Scans of one table share their reading,
// so a partition is needed if the filter of any of them may pass its rows.
func (s *Sources) partitionTest(table *schema.Table) (func([]types.Value) bool, error) {
	if len(table.PartitionBy) == 0 {
		return nil, nil
	}
	var conditions []expr.Expr
	for _, root := range s.Roots {
		conditions = appendPartitionConditions(conditions, root, table)
	}
	if len(conditions) == 0 || slices.Contains(conditions, nil) {
		return nil, nil
	}
	var layout []*expr.Column
	for _, ordinal := range table.PartitionBy {
		layout = append(layout, &expr.Column{ID: expr.ColumnID(ordinal), Of: table.Columns[ordinal].Type})
	}
	programs := make([]*expr.Program, len(conditions))
	for i, condition := range conditions {
		var err error
		programs[i], err = expr.Compile(condition, layout, s.Functions)
		if err != nil {
			return nil, err
		}
	}
	return func(values []types.Value) bool {
		row := vector.NewBatch(plan.Types(layout), 1)
		row.AppendValues(vector.Insert, values)
		return slices.ContainsFunc(programs, func(program *expr.Program) bool {
			// A condition that fails is left to the filter, which may never get to it.
			result, err := program.Eval(row)
			return err != nil || !result.IsNull(0) && result.Value(0).Int != 0
		})
	}, nil
}

// appendPartitionConditions adds an entry for each scan of a table in a plan: nil if it needs all partitions.
func appendPartitionConditions(conditions []expr.Expr, node plan.Node, table *schema.Table) []expr.Expr {
	scans := func(node plan.Node) bool {
		scan, ok := node.(*plan.Scan)
		return ok && scan.Table == table
	}
	if filter, ok := node.(*plan.Filter); ok && scans(filter.Input) {
		return append(conditions, filter.PartitionCondition())
	}
	if scans(node) {
		return append(conditions, nil)
	}
	for _, input := range node.Inputs() {
		conditions = appendPartitionConditions(conditions, *input, table)
	}
	return conditions
}
