// Package rewrite turns a plan into a cheaper one with the same result. It needs no statistics, and
// treats bounded and streaming plans alike.
package rewrite

import (
	"math"
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/tree"
	"github.com/streamsql/streamsql/internal/types"
)

// Simplify folds constants, moves filters and limits towards the scans, and drops unread columns.
func Simplify(root plan.Node, env expr.Env) plan.Node {
	root = tree.Transform(root, func(node plan.Node) plan.Node { return fold(node, env) })
	root = pushFilters(root, nil)
	return Prune(tree.Transform(root, pushLimit))
}

// fold returns a node with the constant parts of its expressions computed.
func fold(node plan.Node, env expr.Env) plan.Node {
	node = node.Copy(plan.Mapping{Expr: func(e expr.Expr) expr.Expr { return expr.Fold(e, env) }})
	if filter, ok := node.(*plan.Filter); ok {
		filter.Condition = factorEach(filter.Condition)
	}
	if join, ok := node.(*plan.Join); ok {
		join.Condition = factorEach(join.Condition)
	}
	return node
}

func factorEach(condition expr.Expr) expr.Expr {
	conjuncts := expr.Conjuncts(condition)
	for i, conjunct := range conjuncts {
		conjuncts[i] = factor(conjunct)
	}
	return expr.Conjoin(conjuncts...)
}

// factor turns (k AND a) OR (k AND b) into k AND (a OR b), so that k can become a join key.
func factor(condition expr.Expr) expr.Expr {
	const mostCompared = 32 // conjuncts of the first branch, each of which is sought in every other
	or, ok := condition.(*expr.Call)
	if !ok || or.Name != expr.Or {
		return condition
	}
	common := expr.Conjuncts(or.Args[0])
	common = slices.DeleteFunc(common[:min(len(common), mostCompared)], func(e expr.Expr) bool {
		return !expr.Deterministic(e) || expr.NeedsGuard(e)
	})
	for _, branch := range or.Args[1:] {
		conjuncts := expr.Conjuncts(branch)
		common = slices.DeleteFunc(common, func(e expr.Expr) bool { return !contains(conjuncts, e) })
	}
	if len(common) == 0 {
		return condition
	}
	rest := make([]expr.Expr, len(or.Args))
	for i, branch := range or.Args {
		rest[i] = expr.Conjoin(slices.DeleteFunc(expr.Conjuncts(branch), func(e expr.Expr) bool {
			return contains(common, e)
		})...)
		if rest[i] == nil {
			return expr.Conjoin(common...)
		}
	}
	return expr.Conjoin(append(common, &expr.Call{Name: expr.Or, Args: rest, Of: types.Boolean})...)
}

func contains(list []expr.Expr, e expr.Expr) bool {
	return slices.ContainsFunc(list, func(other expr.Expr) bool { return expr.Same(e, other) })
}

// pushLimit moves a limit below projections, and tells a sort there how few rows are needed.
func pushLimit(node plan.Node) plan.Node {
	limit, ok := node.(*plan.Limit)
	if !ok {
		return node
	}
	switch input := limit.Input.(type) {
	case *plan.Project:
		limit.Input = input.Input
		input.Input = pushLimit(limit)
		return input
	case *plan.Sort:
		if limit.Count == 0 {
			limit.Input = input.Input
		} else if limit.Count != plan.NoLimit {
			input.Keep = limit.Offset + min(limit.Count, math.MaxInt64-limit.Offset)
		}
	}
	return limit
}
