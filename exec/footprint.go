package exec

import (
	"fmt"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/plan"
)

const (
	// inputFootprint is the memory that a stateful streaming operator needs for each of its inputs, however much it
	// spills: a batch under way in each of its stages, and the least that its stores work with.
	inputFootprint = 1 << 20
	// leastMemory is the lowest limit that a user can set. Tests spill under lower ones.
	leastMemory = 64 << 20
)

// checkFootprint refuses plans that have more stateful streaming operators than a memory limit has room for.
// They all run at once, where bounded operators take turns.
func checkFootprint(roots []plan.Node, limit int64) error {
	var operators, needed int64
	for _, root := range roots {
		plan.Walk(root, func(node plan.Node) {
			_, isUnion := node.(*plan.Union)
			inputs := int64(len(node.Inputs()))
			if node.Props().Streaming && inputs > 0 && !isUnion && !node.Traits().RowByRow {
				operators, needed = operators+1, needed+inputs*inputFootprint
			}
		})
	}
	if needed <= max(limit, leastMemory) {
		return nil
	}
	return diag.LimitExceeded.Wrap(fmt.Errorf(
		"the query has %d streaming joins and other stateful operators, too many for the memory limit of %d MiB; "+
			"raise --memory to %dMiB", operators, limit>>20, needed>>20))
}
