package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
)

func (s *scope) setOperation(operation *ast.SetOperation) (plan.Node, error) {
	operands := operandsOf(operation)
	branches, err := each(operands, s.body)
	if err != nil {
		return nil, err
	}
	if err := s.unify(operation, operands, branches); err != nil {
		return nil, err
	}
	if operation.Operator != ast.Union {
		return s.compareRows(operation, branches[0], branches[1]), nil
	}
	union := s.union(operation.Pos, branches)
	if operation.All {
		return union, nil
	}
	return distinct(union), nil
}

// operandsOf takes a run of like unions as one operation.
func operandsOf(operation *ast.SetOperation) []ast.Body {
	operands := []ast.Body{operation.Right}
	for operation.Operator == ast.Union {
		left, ok := operation.Left.(*ast.SetOperation)
		if !ok || left.Operator != ast.Union || left.All != operation.All {
			break
		}
		operation, operands = left, append(operands, left.Right)
	}
	operands = append(operands, operation.Left)
	slices.Reverse(operands)
	return operands
}

// unify converts the branches, in place, to the types that their columns share.
func (b *Binder) unify(operation *ast.SetOperation, operands []ast.Body, branches []plan.Node) error {
	shared := plan.Types(branches[0].Columns())
	for i, branch := range branches {
		columns := branch.Columns()
		if len(columns) != len(shared) {
			return diag.Errorf(operands[i].Position(), "this side of %s has %s, but the first has %d",
				operation.Operator, count(len(columns), "column"), len(shared)).
				WithHint("select the same columns on both sides, with NULL for one that is missing")
		}
		for place, column := range columns {
			common, ok := expr.CommonType(shared[place], column.Of)
			if !ok {
				return diag.DatatypeMismatch.Errorf(operands[i].Position(), "column %d of %s is %s here, but %s before",
					place+1,
					operation.Operator, column.Of, shared[place]).
					WithHint("convert one of them with CAST")
			}
			shared[place] = common
		}
	}
	for i, branch := range branches {
		if slices.EqualFunc(plan.Types(branch.Columns()), shared, types.Type.Equal) {
			continue
		}
		fields := fieldsOf(branch)
		for place := range fields {
			var err error
			fields[place].value, err = expr.Coerce(fields[place].value, shared[place])
			if err != nil {
				return at(operands[i].Position(), err)
			}
		}
		branches[i] = b.project(branch, operands[i].Position(), fields)
	}
	return nil
}

// union appends branches of the same types. A column is a time if it is one in every branch.
func (b *Binder) union(pos diag.Pos, branches []plan.Node) *plan.Union {
	union := &plan.Union{Properties: plan.Properties{Pos: pos}, Branches: branches}
	for _, column := range branches[0].Columns() {
		union.Output = append(union.Output, b.columnFor(column.Name, column))
	}
	for _, branch := range branches {
		for place, column := range branch.Columns() {
			if id := union.Output[place].ID; b.times[id] != b.times[column.ID] {
				delete(b.times, id)
			}
		}
	}
	return union
}

// compareRows does INTERSECT as a semi join and EXCEPT as an anti join. With ALL, the copies of each
// row are numbered first, so that the nth on the left meets only the nth on the right.
func (b *Binder) compareRows(operation *ast.SetOperation, left, right plan.Node) plan.Node {
	kind, columns := plan.Semi, left.Columns()
	if operation.Operator == ast.Except {
		kind = plan.Anti
	}
	if operation.All {
		left, right = b.numberCopies(left), b.numberCopies(right)
	}
	join := joined(kind, left, right, alike(left.Columns(), right.Columns())...)
	join.Pos = operation.Pos
	if operation.All {
		return selected(join, columns)
	}
	return distinct(join)
}

func (b *Binder) numberCopies(input plan.Node) plan.Node {
	columns := input.Columns()
	return &plan.Rank{
		Unary: over(input), Partition: columns, Order: []plan.SortKey{{Column: columns[0]}},
		Number: b.ids.Column("copy", types.BigInt), Keep: plan.NoLimit,
	}
}
