package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
)

var rankFuncs = map[string]plan.RankFunc{
	"ROW_NUMBER": plan.RowNumber, "RANK": plan.SparseRank, "DENSE_RANK": plan.DenseRank,
}

func isRank(call *ast.Call) bool {
	_, ok := rankFuncs[call.Name]
	return ok && call.Over != nil
}

// ranks numbers the rows for each ranking function among exprs. Like calls share a number, so that a
// filter on one of them bounds both.
func (s *scope) ranks(rows plan.Node, exprs []ast.Expr) (plan.Node, error) {
	h := s.newHost(rows)
	var ranks []*plan.Rank
	for _, call := range findCalls(exprs, isRank) {
		if s.computed[call] != nil {
			continue
		}
		rank, err := s.in("an OVER clause", h).rank(call, h)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(ranks, func(other *plan.Rank) bool { return sameRank(rank, other) }); i >= 0 {
			rank = ranks[i]
		} else {
			rank.Input, h.node, ranks = h.node, rank, append(ranks, rank)
		}
		s.computed[call] = rank.Number
	}
	if s.grouping != nil {
		s.grouping.closed = len(ranks) > 0
	}
	return h.node, nil
}

func (s *scope) rank(call *ast.Call, h *host) (*plan.Rank, error) {
	if len(call.Args) > 0 || call.Star || call.Filter != nil {
		return nil, diag.Errorf(call.Pos, "%s takes no arguments", call.Name).
			WithHint("write %s() OVER (PARTITION BY ... ORDER BY ...)", call.Name)
	}
	rank := &plan.Rank{
		Unary: above(nil, call.Pos), Func: rankFuncs[call.Name],
		Number: s.ids.Column(call.Name+"()", types.BigInt), Keep: plan.NoLimit,
	}
	var err error
	rank.Partition, rank.Order, err = s.windowKeys(call.Over, h)
	if err != nil {
		return nil, err
	}
	if len(rank.Order) == 1 {
		rank.OrderedBy = s.timeKindOf(rank.Order[0].Column)
	}
	return rank, nil
}

func sameRank(a, b *plan.Rank) bool {
	return a.Func == b.Func && slices.Equal(a.Partition, b.Partition) && slices.Equal(a.Order, b.Order)
}

// misplacedRank explains a ranking function or an OVER that the block has not computed.
func (s *scope) misplacedRank(call *ast.Call) error {
	if call.Over == nil {
		return diag.Errorf(call.Pos, "%s needs an OVER clause", call.Name).
			WithHint("write %s() OVER (PARTITION BY ... ORDER BY ...)", call.Name)
	}
	return diag.Errorf(call.Pos, "%s is not allowed in %s", call.Name, s.clause).
		WithHint("filter on a window function with QUALIFY, or compute it in a subquery")
}
