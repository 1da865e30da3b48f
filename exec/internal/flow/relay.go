package flow

import (
	"github.com/streamsql/streamsql/internal/parallel"
	"github.com/streamsql/streamsql/internal/vector"
)

// relayedRows is the fewest rows of one batch that are worth handing to another worker.
const relayedRows = 256

// Relay makes batches on other workers, and emits them in the order in which they were asked for, on the
// goroutine that asked. It lasts for one step.
type Relay struct {
	workers *parallel.Ordered[*vector.Batch]
	alone   bool
	emit    vector.Emit
	failed  bool
}

// NewRelay returns a relay, which must be ended with Finish.
func NewRelay(env *Env, emit vector.Emit) *Relay {
	r := &Relay{emit: emit, alone: env.Settings.Workers == 1}
	r.workers = parallel.NewOrdered(env.Settings.Workers, r.deliver)
	return r
}

func (r *Relay) deliver(batch *vector.Batch) error {
	if batch == nil || batch.Len == 0 {
		return nil
	}
	return r.emit(batch)
}

// Submit asks for a batch, which is to be made from about so many rows. It may turn out nil or empty.
func (r *Relay) Submit(rows int, build func() (*vector.Batch, error)) (err error) {
	defer func() { r.failed = r.failed || err != nil }()
	if rows >= relayedRows && !r.alone {
		return r.workers.Submit(build)
	}
	batch, failure := build()
	if err := r.workers.Drain(); err != nil {
		return err
	}
	if failure != nil {
		return failure
	}
	return r.deliver(batch)
}

// Finish emits the batches that are still being made, unless Submit has failed, and waits for the workers.
// It returns the first error: its own, or else the one given, which ended the submitting.
func (r *Relay) Finish(err error) error {
	defer r.workers.Abandon()
	if r.failed {
		return err
	}
	if earlier := r.workers.Drain(); earlier != nil {
		return earlier
	}
	return err
}
