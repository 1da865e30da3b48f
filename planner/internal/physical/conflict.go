package physical

import (
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/tree"
	"github.com/streamsql/streamsql/internal/types"
)

func (s *Sink) keyOf(root plan.Node) []*expr.Column {
	key := make([]*expr.Column, len(s.Key))
	for i, place := range s.Key {
		key[i] = root.Columns()[place]
	}
	return key
}

// conflictAction returns what the plan must do about rows that share a key of the sink, or nothing.
func (o *optimizer) conflictAction(root plan.Node) ast.ConflictAction {
	switch sink := o.Sink; {
	case sink == nil || sink.Final:
		return ""
	case sink.Takes != connector.Upserts || sink.OnConflict == ast.DoNothing || sink.OnConflict == ast.DoError:
		return sink.OnConflict
	case root.Props().Updating && !o.Settings.Format1:
		return ast.DoDeduplicate
	default:
		return "" // in the sink itself a row replaces the one before
	}
}

// resolveConflicts leaves one row for each key of a connector's table. Root has been planned.
func (o *optimizer) resolveConflicts(root plan.Node) (plan.Node, error) {
	action := o.conflictAction(root)
	if action == "" {
		return root, nil
	}
	key := o.Sink.keyOf(root)
	if _, unique := plan.KeyWithin(root, key); unique {
		return root, nil
	}
	planned := func(input plan.Node) (plan.Node, error) { return input, nil }
	rank := &plan.Rank{Unary: tree.Over(root), Partition: key, Keep: 1}
	if action == ast.DoDeduplicate {
		// All rows tie in this order, and a rank that KeepsLast gives a tie to the later row.
		rank.Order = []plan.SortKey{{Column: tree.Compute(&rank.Input, expr.Int(0), o.ids)}}
		rank.Order[0].Descending, rank.OrderedBy = true, plan.EventTime
	}
	if action != ast.DoError {
		kept, err := o.chooseOver(rank, planned)
		if err != nil {
			return nil, err
		}
		return tree.Select(kept, root.Columns()), nil
	}
	rank.Keep, rank.Number = 2, o.ids.Column("number in key", types.BigInt)
	numbered, err := o.chooseOver(rank, planned)
	if err != nil {
		return nil, err
	}
	if numbered.Props().Updating {
		// Two rows may share a key for a moment, while one source change is applied.
		numbered = &plan.MiniBatch{Unary: tree.Over(numbered), Size: 1}
	}
	checked := tree.Select(tree.Filter(numbered, expr.FirstOfKey(rank.Number)), root.Columns())
	checked.Props().UniqueKeys = []plan.Key{expr.IDs(key)}
	return checked, nil
}
