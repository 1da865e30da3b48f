package join

import (
	"slices"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/rowlog"
)

// keptLog is a log as a flow.Keeper shows it.
type keptLog struct {
	log   *rowlog.Log
	shape *streamShape
	// timed rows are freed by the watermark, and others by the clock if they have a time to live.
	timed, hasTTL bool
	// counted rows know whether they have had a partner.
	counted bool
}

func (k keptLog) at(watermark int64) flow.Kept {
	floor := flow.BeforeTime
	if k.timed {
		floor = watermark
	} else if k.hasTTL {
		floor = time.Now().UnixMicro()
	}
	return flow.Kept{Columns: k.shape.columns, Each: func(columns []*expr.Column, emit vector.Emit) error {
		places := plan.Indexes(k.shape.columns, columns)
		return k.log.Each(floor, func(rows []rowlog.Row) error { return emit(k.unpack(rows, places)) })
	}}
}

func (k keptLog) unpack(rows []rowlog.Row, places []int) *vector.Batch {
	records, expiries, matched := make([][]byte, len(rows)), make([]int64, len(rows)), make([]int64, len(rows))
	for i, row := range rows {
		records[i], expiries[i] = row.Record(), flow.AfterTime
		if k.timed && row.Expiry() < lastInstant {
			expiries[i] = row.Expiry()
		}
		if k.counted {
			matched[i] = int64(min(row.Matches(), 1))
		}
	}
	batch := &vector.Batch{Len: len(rows)}
	for _, place := range places {
		batch.Columns = append(batch.Columns, k.shape.layout.Column(place, records))
	}
	batch.Columns = append(batch.Columns, vector.FromInts(expiries), vector.FromInts(matched))
	return batch
}

// Kept implements flow.Keeper.
func (j *symmetricJoin) Kept(input int, watermark int64) (flow.Kept, bool) {
	s := j.sides[input]
	return keptLog{s.log, s.shape, s.timed, s.ttl > 0, s.counted || j.notesMatches}.at(watermark), s.stores
}

// Kept implements flow.Keeper.
func (j *multiJoin) Kept(input int, watermark int64) (flow.Kept, bool) {
	m := j.members[input]
	return keptLog{log: m.log, shape: m.shape, timed: m.expiry != nil, hasTTL: m.Store.TTL > 0}.at(watermark), true
}

// Kept implements flow.Keeper. It shows the rows that wait for the watermark, and not the versions in force.
func (j *temporalJoin) Kept(input int, watermark int64) (flow.Kept, bool) {
	waiting := keptLog{log: j.round.logs[input], shape: j.shapes[input], timed: true}
	return waiting.at(watermark), input == int(plan.LeftSide)
}

// keptAsof returns the rows of one side of an ASOF join, which each of its shards decodes: the keys, the time, and
// the columns that the join gives.
func keptAsof[S any](node *plan.AsofJoin, side plan.Side, shards []S, show func(S, *flow.KeptRows) error) flow.Kept {
	columns := slices.Concat(node.KeyColumns(side), []*expr.Column{node.Times[side]}, node.Given(side))
	return flow.Decoded(columns, func(rows *flow.KeptRows) error {
		for _, shard := range shards {
			if err := show(shard, rows); err != nil {
				return err
			}
		}
		return nil
	})
}

func (j *asofForward) showWaiting(rows *flow.KeptRows) error {
	keys := len(j.node.Keys)
	return flow.EachEntry(j.waiting, func(entry, carried []byte) error {
		if entry[len(entry)-afterReason-1] != partnerCame {
			return nil
		}
		columns, time := rows.Columns(), vector.IntKey(entry[len(entry)-afterReason:])
		vector.DecodeKey(columns[:keys], entry)
		columns[keys].AppendInt(time)
		vector.DecodeRow(columns[keys+1:], carried)
		if j.node.Within == 0 {
			return rows.EndRow(flow.AfterTime)
		}
		return rows.EndRow(j.deadline(time))
	})
}

func (j *asofSorted) showLefts(rows *flow.KeptRows) error {
	return flow.EachEntry(j.lefts.SortedMap, func(entry, value []byte) error {
		stored, count := flow.CountedRow(entry, value)
		for range count {
			if err := j.show(rows, entry, stored); err != nil {
				return err
			}
		}
		return nil
	})
}

func (j *asofSorted) showRights(rows *flow.KeptRows) error {
	return flow.EachEntry(j.rights, func(entry, stored []byte) error { return j.show(rows, entry, stored) })
}

func (j *asofSorted) show(rows *flow.KeptRows, entry, stored []byte) error {
	columns, keys := rows.Columns(), len(j.node.Keys)
	time := slices.Clone(vector.DecodeKey(columns[:keys], entry))
	for i := 0; j.node.Forward && i < len(time); i++ {
		time[i] = ^time[i] // which undoes the descending order
	}
	vector.DecodeKey(columns[keys:keys+1], time)
	vector.DecodeRow(columns[keys+1:], stored[intKeyBytes:])
	return rows.EndRow(flow.AfterTime)
}
