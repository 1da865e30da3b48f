package rewrite

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/tree"
)

// Prune drops the columns that nothing reads, and the projections that compute nothing. The root
// keeps its columns.
func Prune(root plan.Node) plan.Node { return pruner{}.Exactly(root, root.Columns()) }

// pruner is the plan.Pruner. Each node prunes itself, and calls back for its inputs.
type pruner struct{}

func (p pruner) AtLeast(node plan.Node, needed expr.ColumnSet) plan.Node {
	node.Prune(needed, p)
	if project, ok := node.(*plan.Project); ok {
		if project.OnlySelects() {
			return project.Input
		}
		mergeProjects(project)
	}
	return forgetDropped(node)
}

func (p pruner) Only(node plan.Node, needed expr.ColumnSet) plan.Node {
	node = p.AtLeast(node, needed)
	return selectColumns(node, needed.Among(node.Columns()))
}

func (p pruner) Exactly(node plan.Node, columns []*expr.Column) plan.Node {
	columns = slices.Clone(columns)
	return selectColumns(p.AtLeast(node, expr.SetOf(columns)), columns)
}

func selectColumns(node plan.Node, columns []*expr.Column) plan.Node {
	selected := tree.Select(node, columns)
	if project, ok := selected.(*plan.Project); ok {
		mergeProjects(project)
	}
	return forgetDropped(selected)
}

// mergeProjects folds the projection below into this one, if that computes nothing twice.
func mergeProjects(project *plan.Project) {
	inner, ok := project.Input.(*plan.Project)
	if !ok {
		return
	}
	definitions, used, repeats := inner.Definitions(), expr.ColumnSet{}, false
	for _, e := range project.Exprs {
		expr.Walk(e, func(part expr.Expr) bool {
			if column, ok := part.(*expr.Column); ok {
				_, computed := definitions[column.ID].(*expr.Call)
				repeats = repeats || computed && (used[column.ID] || part != e)
				used.Add(column)
			}
			return true
		})
	}
	if repeats {
		return
	}
	for i, e := range project.Exprs {
		project.Exprs[i] = expr.Substitute(e, definitions)
	}
	project.Input, project.Identity = inner.Input, slices.Concat(project.Identity, inner.Identity)
}

// forgetDropped removes from a node's properties what speaks of columns that it no longer has.
func forgetDropped(node plan.Node) plan.Node {
	p := node.Props()
	if len(p.UniqueKeys)+len(p.TimeColumns)+len(p.Order) == 0 {
		return node
	}
	has := expr.SetOf(node.Columns())
	p.UniqueKeys = slices.DeleteFunc(slices.Clone(p.UniqueKeys), func(key plan.Key) bool { return !has.HasAll(key) })
	p.TimeColumns = slices.DeleteFunc(slices.Clone(p.TimeColumns), func(id expr.ColumnID) bool { return !has[id] })
	if end := slices.IndexFunc(p.Order, func(key plan.SortKey) bool { return !has[key.Column.ID] }); end >= 0 {
		p.Order = p.Order[:end]
	}
	return node
}
