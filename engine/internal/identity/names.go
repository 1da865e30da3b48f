package identity

import (
	"fmt"
	"strings"

	"github.com/streamsql/streamsql/internal/plan"
)

// Name gives a StateName to each node under the roots that has none: its kind, a hash of its subplan,
// and its turn among equal subplans. No name is that of another node, under roots or under others.
func (ids *Identities) Name(roots []plan.Node, others ...plan.Node) {
	taken := map[string]bool{}
	for _, root := range append(others[:len(others):len(others)], roots...) {
		plan.Walk(root, func(node plan.Node) { taken[node.Props().StateName] = true })
	}
	for _, root := range roots {
		plan.Walk(root, func(node plan.Node) {
			if node.Props().StateName != "" {
				return
			}
			stem := fmt.Sprintf("%s-%016x", strings.ToLower(plan.KindOf(node)), ids.Result(node).Lo)
			name := stem
			for turn := 2; taken[name]; turn++ {
				name = fmt.Sprint(stem, "-", turn)
			}
			node.Props().StateName, taken[name] = name, true
		})
	}
}
