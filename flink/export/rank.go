package export

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
)

// rank writes, over the block of its input, the only form of top-N that Flink knows:
// a numbered step, and a filter on its number.
func (q *query) rank(rank *plan.Rank, b *block) *block {
	keys := plan.SortColumns(rank.Order)
	switch {
	case len(keys) == 0:
		q.refuse("Flink needs an ORDER BY in %s", rank.Func)
	case q.streaming && rank.Func != plan.RowNumber:
		q.refuse("Flink cannot keep %s over a stream", rank.Func).
			WithHint("use ROW_NUMBER, or SET 'execution.runtime-mode' = 'batch'")
	}
	appends := q.streaming && b.updater == ""
	firstOnly, byLast := appends && rank.Keep == 1, len(keys) == 1 && rank.Order[0].Descending
	windowed := appends && q.namesWindow(rank.Partition)
	deduplicates := firstOnly && len(keys) == 1 && (b.scope[keys[0].ID].rowtime || q.processingTimes[keys[0].ID])
	if firstOnly && !deduplicates && !windowed && !byLast {
		// Flink 2.2 wrongly plans such a top-1 as append-only, unless its input retracts rows. A top-2
		// below it makes the input do so.
		two := *rank
		two.Skip, two.Keep, two.Number = 0, 2, nil
		return q.rank(rank, q.rank(&two, b))
	}
	if !deduplicates {
		b.materialize(keys...)
	}
	b = q.wrapIfNeeded(b, filtered, rank.Input, slices.Concat(rank.Partition, keys)...)
	number := cmp.Or(rank.Number, &expr.Column{ID: q.newID(), Name: "place", Of: types.BigInt})
	over := clause("PARTITION BY", b.spelled(rank.Partition), ", ") + clause("ORDER BY", ordering(b, rank.Order), ", ")
	over = strings.TrimSpace(strings.ReplaceAll(over, "\n", " "))
	b.scope[number.ID] = term{sql: rank.Func.String() + "() OVER (" + over + ")"}
	b = q.wrap(b, append(slices.Clone(rank.Input.Columns()), number))

	switch place := b.scope[number.ID].sql; {
	case rank.Keep != plan.NoLimit:
		b.where = []string{fmt.Sprint(place, " <= ", min(rank.Keep, everyRow))}
	case q.streaming:
		b.where = []string{fmt.Sprint(place, " <= ", everyRow)}
	}
	if rank.Skip > 0 {
		b.where = append(b.where, fmt.Sprint(b.scope[number.ID].sql, " > ", rank.Skip))
	}
	switch {
	case windowed:
		b.forgetTimes()
	case !deduplicates:
		q.updates(b, "the top-N by "+rank.Func.String())
		b.forgetTimes()
	case byLast:
		q.updates(b, "the deduplication that keeps the last row")
	default:
		q.warnOfLateRows()
	}
	if len(b.where) == 0 {
		return b
	}
	return q.wrap(b, rank.Columns()) // Flink must find the filter alone above the numbered step
}
