package run

import (
	"context"
	"time"

	"github.com/streamsql/streamsql/exec"
	"github.com/streamsql/streamsql/internal/parallel"
)

// acknowledgePatience is how long the sources are given to pass on one checkpoint.
const acknowledgePatience = 5 * time.Second

// Acknowledgements tells a pipeline's sources of its durable checkpoints. It does so in the background,
// so that a source that cannot be reached holds nothing up. The zero value is ready for use.
type Acknowledgements struct {
	// noted is for the checkpoint being written, and unsent for the last durable one, until it is sent.
	noted, unsent func(context.Context)
	sending       *parallel.Task[struct{}]
}

// Note takes the offsets of a checkpoint that is about to be written.
func (a *Acknowledgements) Note(pipeline *exec.Pipeline) { a.noted = pipeline.Acknowledgement() }

// Durable says that the noted checkpoint has been written. If an earlier one is still being sent, this
// one waits for Flush, unless a later one takes its place.
func (a *Acknowledgements) Durable() {
	a.unsent = a.noted
	if a.sending != nil {
		select {
		case <-a.sending.Done():
		default:
			return
		}
	}
	a.send()
}

// Flush returns once the sources have been told of the last durable checkpoint.
func (a *Acknowledgements) Flush() {
	for a.sending != nil {
		<-a.sending.Done()
		a.send()
	}
}

func (a *Acknowledgements) send() {
	acknowledge := a.unsent
	a.unsent, a.sending = nil, nil
	if acknowledge == nil {
		return
	}
	a.sending = parallel.Start(func() (struct{}, error) {
		ctx, cancel := context.WithTimeout(context.Background(), acknowledgePatience)
		defer cancel()
		acknowledge(ctx)
		return struct{}{}, nil
	})
}
