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
	conditions := s.conditionsOn(table, (*plan.Filter).PartitionCondition)
	if conditions == nil {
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

// fieldCondition returns a connector.ReadRequest's Condition.
func (s *Sources) fieldCondition(table *schema.Table) expr.Expr {
	switch conditions := s.conditionsOn(table, (*plan.Filter).FieldCondition); len(conditions) {
	case 0:
		return nil
	case 1:
		return conditions[0]
	default:
		return &expr.Call{Name: expr.Or, Args: conditions, Of: types.Boolean}
	}
}

// conditionsOn returns some part of the filter above each scan of a table, or nil if a scan has no such part.
func (s *Sources) conditionsOn(table *schema.Table, partOf func(*plan.Filter) expr.Expr) (conditions []expr.Expr) {
	isScan := func(node plan.Node) bool {
		scan, ok := node.(*plan.Scan)
		return ok && scan.Table == table
	}
	scans := 0
	for _, root := range s.Roots {
		plan.Walk(root, func(node plan.Node) {
			if filter, ok := node.(*plan.Filter); ok && isScan(filter.Input) {
				conditions = append(conditions, partOf(filter))
			}
			if isScan(node) {
				scans++
			}
		})
	}
	if len(conditions) < scans || slices.Contains(conditions, nil) {
		return nil
	}
	return conditions
}
