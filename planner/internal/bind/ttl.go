package bind

import (
	"cmp"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/settings"
)

const stateTTLHint = "STATE_TTL"

// placeTTL gives the STATE_TTL hints of a block that reads one table to its aggregates, which lie between that
// table and the block's result. Those of a block with a join are the join's.
func (b *Binder) placeTTL(hints []ast.Hint, from *relation, result plan.Node) error {
	for _, hint := range hints {
		if hint.Name.Name != stateTTLHint || len(from.sources) != 1 || b.format1 {
			continue
		}
		var aggregates []*plan.Aggregate
		for node := result; node != from.node && len(node.Inputs()) > 0; node = *node.Inputs()[0] {
			if aggregate, ok := node.(*plan.Aggregate); ok && len(aggregate.Groups) > 0 {
				aggregates = append(aggregates, aggregate)
			}
		}
		if len(aggregates) == 0 || len(hint.Options) == 0 {
			b.warn("hint %s is ignored: it needs 'table' = 'time', and a query with a join, GROUP BY or DISTINCT",
				stateTTLHint)
			continue
		}
		for _, option := range hint.Options {
			ttl, err := settings.ParseDuration(option.Value)
			if err != nil {
				return diag.Errorf(option.ValuePos, "STATE_TTL of %s: %v", option.Key, err)
			}
			only := from.sources[0]
			if !strings.EqualFold(option.Key, only.name) && !strings.EqualFold(option.Key, only.table) {
				b.warn("hint %s is ignored: its query has no table %q", stateTTLHint, option.Key)
				continue
			}
			for _, aggregate := range aggregates {
				aggregate.TTL = cmp.Or(ttl, plan.KeptForEver)
			}
		}
	}
	return nil
}
