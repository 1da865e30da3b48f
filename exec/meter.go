package exec

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/hotkeys"
	"github.com/streamsql/streamsql/internal/memory"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

// meter wraps every operator. It measures it, checks for cancellation between its batches, and
// releases what it reserved.
type meter struct {
	node         plan.Node
	operator     flow.Operator
	env          flow.Env
	stopwatch    *stopwatch
	account      *memory.Account
	reservations []*memory.Reservation
	// measured is what the operator says of itself.
	measured plan.Actuals
	// keys, unless nil, samples the keys that the consumer keeps these rows by.
	keys *hotkeys.Sketch
	// The counts may be read from any goroutine. time is in nanoseconds.
	rows, lateRows, time atomic.Int64
	// mu guards reservations.
	mu sync.Mutex
}

// stopwatch charges passing time to whichever operator has control.
type stopwatch struct {
	charged *meter // nil outside the operators
	since   time.Time
}

func (s *stopwatch) switchTo(next *meter) (previous *meter) {
	now := time.Now()
	if s.charged != nil {
		s.charged.time.Add(int64(now.Sub(s.since)))
	}
	previous, s.charged, s.since = s.charged, next, now
	return previous
}

func (m *meter) Run(step *flow.Step, emit vector.Emit) error {
	consumer := m.stopwatch.switchTo(m)
	defer m.stopwatch.switchTo(consumer)
	defer func() { m.lateRows.Store(m.measured.LateRows) }()
	if !m.node.Props().Streaming {
		// It will not run again, and the operators after it can use the memory.
		defer m.release()
	}
	return m.operator.Run(step, func(batch *vector.Batch) error {
		if err := m.env.Context.Err(); err != nil || batch.Len == 0 {
			return err
		}
		m.rows.Add(int64(batch.Len))
		if m.keys != nil {
			m.keys.Add(batch)
		}
		m.stopwatch.switchTo(consumer)
		defer m.stopwatch.switchTo(m)
		return emit(batch)
	})
}

// Spread implements flow.Spreader for any bounded operator. The time that the workers spend in next is the
// consumer's, and so is taken off what they spend in this operator's own stage.
func (m *meter) Spread(step *flow.Step, next flow.Stage, emit vector.Emit) error {
	consumer := m.stopwatch.switchTo(nil)
	defer m.stopwatch.switchTo(consumer)
	spreader, spreads := m.operator.(flow.Spreader)
	timed := func(batch *vector.Batch, emit vector.Emit) error {
		start := time.Now()
		err := next(batch, emit)
		elapsed := int64(time.Since(start))
		consumer.time.Add(elapsed)
		if spreads {
			m.time.Add(-elapsed)
		}
		return err
	}
	charged := func(batch *vector.Batch) error {
		defer m.stopwatch.switchTo(m.stopwatch.switchTo(consumer))
		return emit(batch)
	}
	if !spreads {
		return flow.HandOut(&m.env, func(submit vector.Emit) error { return m.Run(step, submit) }, timed, charged)
	}
	m.stopwatch.switchTo(m)
	defer m.release()
	return spreader.Spread(step, func(batch *vector.Batch, emit vector.Emit) error {
		if err := m.env.Context.Err(); err != nil || batch.Len == 0 {
			return err
		}
		m.rows.Add(int64(batch.Len))
		return timed(batch, emit)
	}, charged)
}

func (m *meter) reserve() *memory.Reservation {
	m.mu.Lock()
	defer m.mu.Unlock()
	reservation := m.account.Reserve()
	m.reservations = append(m.reservations, reservation)
	return reservation
}

func (m *meter) release() {
	for _, reservation := range m.reservations {
		reservation.Release()
	}
}

func (m *meter) actuals() *plan.Actuals {
	actuals, stored := m.measured, m.env.Scope.Stats()
	actuals.PeakBytes, actuals.PeakRows, actuals.SpilledBytes = stored.PeakBytes, stored.PeakRows, stored.SpilledBytes
	actuals.Rows, actuals.Time = m.rows.Load(), time.Duration(max(m.time.Load(), 0))
	for _, reservation := range m.reservations {
		actuals.PeakBytes += reservation.Peak()
	}
	return &actuals
}
