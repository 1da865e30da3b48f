package stream

import (
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/tree"
)

// Changelog returns the changes of a planned query, bounded or not.
func (p *Planner) Changelog(root plan.Node) plan.Node {
	root = p.toStream(root)
	if !p.settings.MiniBatch || !root.Props().Updating {
		return root
	}
	return &plan.MiniBatch{Unary: tree.Over(root), Size: p.settings.MiniBatchSize}
}

// Table returns the rows that are left when a stream ends, and false if it never does.
func (p *Planner) Table(root plan.Node) (plan.Node, bool) {
	return materialize(root), !root.Props().Endless || p.ends(root)
}

// Appends returns a stream for a sink that takes only inserts.
func (p *Planner) Appends(root plan.Node, sink string) (plan.Node, error) {
	if root.Props().Updating {
		return nil, diag.Errorf(root.Props().Pos, "%s is append-only, but %s updates the result", sink,
			p.factsOf(root).updater).
			WithHint("write to 'debezium-json' or 'upsert-kafka', " +
				"make that step final with a window or a time bound, or SET 'execution.runtime-mode' = 'batch'")
	}
	return root, nil
}

// Upserts returns a stream's changes by its own key.
func (p *Planner) Upserts(root plan.Node) (plan.Node, error) {
	key, ok := plan.KeyWithin(root, root.Columns())
	if !ok {
		return nil, diag.Errorf(root.Props().Pos,
			"--emit upsert needs a unique key, and none can be derived for this result").
			WithHint("select the PRIMARY KEY or the GROUP BY columns of each input, or use --emit changelog")
	}
	columns := make([]*expr.Column, len(key))
	for i, id := range key {
		columns[i] = root.Columns()[plan.IndexOf(root.Columns(), id)]
	}
	return p.UpsertsBy(root, columns), nil
}

// UpsertsBy returns a stream's changes by a sink's key. Where several live rows may share that key,
// one of them stands for it, so that the retraction of another does not erase it.
func (p *Planner) UpsertsBy(root plan.Node, key []*expr.Column) plan.Node {
	if !root.Props().Updating {
		return root
	}
	if _, unique := plan.KeyWithin(root, key); !unique {
		root = &plan.Rank{Unary: tree.Over(root), Partition: key, Keep: 1, Strategy: plan.TopN}
		root.Props().UniqueKeys = plan.UniqueKeys(root)
	}
	return &plan.Upsert{Unary: tree.Over(p.Changelog(root)), Key: key}
}
