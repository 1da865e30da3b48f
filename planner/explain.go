package planner

import (
	"fmt"

	"github.com/streamsql/streamsql/internal/plan"
)

// Explain describes a plan as an indented tree. With actuals, it adds what running each node measured.
func Explain(root plan.Node, actuals map[plan.Node]*plan.Actuals) string {
	return fmt.Sprintf("%T\n", root)
}
