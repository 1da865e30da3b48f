package join

import (
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// nestedLoop reads the probe side once, and the whole build side again for each of its batches.
// It needs only one batch of each side in memory.
func (j *boundedJoin) nestedLoop(build, probe rowSource) error {
	inner := j.newMarkedSpool()
	defer inner.close()
	if err := build(func(batch *vector.Batch) error { return inner.append(j.marked(j.buildSide, batch)) }); err != nil {
		return err
	}
	err := probe(func(batch *vector.Batch) error {
		outer := j.marked(j.probeSide, batch)
		err := inner.each(func(block markedRows) error {
			return j.pair(outer, block, allPairs(batch, block.Batch), j.emit)
		})
		if err != nil {
			return err
		}
		return j.finish(outer, j.emit)
	})
	if err != nil {
		return err
	}
	return inner.each(func(block markedRows) error { return j.finish(block, j.emit) })
}

func allPairs(probe, block *vector.Batch) candidates {
	spans := make([]span, probe.Len)
	for i := range spans {
		spans[i].to = int32(block.Len)
	}
	return candidates{spans: spans}
}

// markedSpool is a queue of batches that may spill, with their marks, which stay in memory at a bit a row.
type markedSpool struct {
	batches *state.Spool
	// marks has an entry, without its rows, for each batch.
	marks []markedRows
}

func (j *boundedJoin) newMarkedSpool() *markedSpool {
	return &markedSpool{batches: j.env.Scope.NewSpool(state.SpoolOptions{})}
}

func (s *markedSpool) append(rows markedRows) error {
	batch := rows.Batch
	rows.Batch, rows.spent = nil, nil
	s.marks = append(s.marks, rows)
	return s.batches.Append(batch)
}

func (s *markedSpool) at(i int) (rows markedRows, err error) {
	rows = s.marks[i]
	rows.Batch, err = s.batches.Batch(s.batches.Start() + i)
	return rows, err
}

func (s *markedSpool) dropFirst() {
	s.marks = s.marks[1:]
	s.batches.DropBefore(s.batches.Start() + 1)
}

func (s *markedSpool) each(visit func(markedRows) error) error {
	for i := range s.marks {
		rows, err := s.at(i)
		if err == nil {
			err = visit(rows)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *markedSpool) close() { s.batches.Close() }
