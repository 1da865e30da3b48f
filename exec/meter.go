package exec

import (
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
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
	measured     plan.Actuals
}

// stopwatch charges passing time to whichever operator has control.
type stopwatch struct {
	charged *plan.Actuals // nil outside the operators
	since   time.Time
}

func (s *stopwatch) switchTo(next *plan.Actuals) (previous *plan.Actuals) {
	now := time.Now()
	if s.charged != nil {
		s.charged.Time += now.Sub(s.since)
	}
	previous, s.charged, s.since = s.charged, next, now
	return previous
}

func (m *meter) Run(step *flow.Step, emit vector.Emit) error {
	consumer := m.stopwatch.switchTo(&m.measured)
	defer m.stopwatch.switchTo(consumer)
	if !m.node.Props().Streaming {
		// It will not run again, and the operators after it can use the memory.
		defer m.release()
	}
	return m.operator.Run(step, func(batch *vector.Batch) error {
		if err := m.env.Context.Err(); err != nil || batch.Len == 0 {
			return err
		}
		m.measured.Rows += int64(batch.Len)
		m.stopwatch.switchTo(consumer)
		defer m.stopwatch.switchTo(&m.measured)
		return emit(batch)
	})
}

func (m *meter) reserve() *memory.Reservation {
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
	for _, reservation := range m.reservations {
		actuals.PeakBytes += reservation.Peak()
	}
	return &actuals
}
