package join

import "github.com/streamsql/streamsql/internal/vector"

// blockLoop takes as many build rows as memory holds, and passes the probe side by each such block.
// With a hash index in place of everyRow, it is also how a key larger than memory is joined.
func (j *boundedJoin) blockLoop(build, probe rowSource, index indexer) error {
	defer j.held.Release()
	var pending pile
	var outer *markedSpool // nil while one block may do
	err := build(func(batch *vector.Batch) error {
		j.held.Add(pending.add(batch))
		if !j.overBudget() {
			return nil
		}
		if outer == nil {
			outer = j.newMarkedSpool()
			err := probe(func(batch *vector.Batch) error { return outer.append(j.marked(j.probeSide, batch)) })
			if err != nil {
				return err
			}
		}
		defer j.held.Release()
		return j.probeAgain(j.block(&pending), index, outer, false)
	})
	switch {
	case err != nil:
		return err
	case outer == nil:
		return j.probeOnce(j.block(&pending), index, probe)
	default:
		defer outer.close()
		return j.probeAgain(j.block(&pending), index, outer, true)
	}
}

func (j *boundedJoin) probeAgain(block *vector.Batch, index indexer, outer *markedSpool, last bool) error {
	find, err := index(block)
	if err != nil {
		return err
	}
	var current markedRows
	replay := func(emit vector.Emit) error {
		return outer.each(func(rows markedRows) error {
			current = rows
			return emit(rows.Batch)
		})
	}
	replayed := func(*vector.Batch) (markedRows, bool) { return current, last }
	return j.probeBlock(j.marked(j.buildSide, block), find, replay, replayed)
}

// everyRow is the indexer that rules nothing out.
func everyRow(block *vector.Batch) (finder, error) {
	return func(probe *vector.Batch) candidates { return allPairs(probe, block) }, nil
}
