package stream

import (
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
)

// followsOnlyStoredTables reports whether all that changes under a node is stored tables and materialized
// views. Its state then grows and shrinks with their rows, and not with time.
func followsOnlyStoredTables(node plan.Node) bool {
	only := true
	plan.Walk(node, func(node plan.Node) {
		if scan, ok := node.(*plan.Scan); ok && scan.Endless {
			only = only && (scan.Table.Kind == schema.StoredTable || scan.Table.Kind == schema.MaterializedView)
		}
	})
	return only
}
