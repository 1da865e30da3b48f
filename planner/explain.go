package planner

import (
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/planner/internal/explain"
)

// Explain describes a plan as an indented tree. With actuals, it adds what running each node measured.
func Explain(root plan.Node, actuals map[plan.Node]*plan.Actuals) string {
	return explain.Tree(root, actuals)
}
