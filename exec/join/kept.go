package join

import (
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
	return keptLog{s.log, s.shape, s.timed, s.ttl > 0, s.counted}.at(watermark), s.stores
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
