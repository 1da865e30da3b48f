package run

import (
	"fmt"
	"strings"

	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
)

// OperatorsOf spells the shape of plans. Saved state fits only the shape that it was saved from.
func OperatorsOf(roots ...plan.Node) string {
	var shape []string
	for _, root := range roots {
		plan.Walk(root, func(node plan.Node) {
			name := "Bounded" // keeps no state, and may be planned otherwise when sizes change
			if node.Props().Streaming {
				name = strings.TrimPrefix(fmt.Sprintf("%T", node), "*plan.")
			}
			shape = append(shape, name)
		})
	}
	return strings.Join(shape, " ")
}

// EndlessSources returns the tables under root whose rows come without any statement.
func EndlessSources(root plan.Node) (tables []*schema.Table) {
	plan.Walk(root, func(node plan.Node) {
		scan, ok := node.(*plan.Scan)
		if ok && scan.Table.Kind == schema.External && scan.Table.Connector.Traits().Endless {
			tables = append(tables, scan.Table)
		}
	})
	return tables
}
