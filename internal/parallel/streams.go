package parallel

import "errors"

// streamDepth is how many results a producer may be ahead of the consumer.
const streamDepth = 4

var errAbandoned = errors.New("the consumer stopped")

// Streams is Ordered for work that gives any number of results. A producer that is ahead waits, so
// memory stays bounded however much each one gives.
type Streams[T any] struct {
	workers   int
	consume   func(T) error
	running   []stream[T]
	abandoned chan struct{}
}

type stream[T any] struct {
	results chan T
	task    *Task[struct{}]
}

// NewStreams returns a queue that keeps up to so many producers in flight.
func NewStreams[T any](workers int, consume func(T) error) *Streams[T] {
	return &Streams[T]{workers: workers, consume: consume, abandoned: make(chan struct{})}
}

// Submit starts a producer, after consuming all of the oldest if every worker is taken.
func (s *Streams[T]) Submit(produce func(give func(T) error) error) error {
	if s.workers == 1 {
		return produce(s.consume)
	}
	if len(s.running) >= s.workers {
		if err := s.consumeOldest(); err != nil {
			return err
		}
	}
	results := make(chan T, streamDepth)
	give := func(result T) error {
		select {
		case results <- result:
			return nil
		case <-s.abandoned:
			return errAbandoned
		}
	}
	s.running = append(s.running, stream[T]{results: results, task: Start(func() (struct{}, error) {
		defer close(results)
		return struct{}{}, produce(give)
	})})
	return nil
}

// Drain consumes every outstanding result.
func (s *Streams[T]) Drain() error {
	for len(s.running) > 0 {
		if err := s.consumeOldest(); err != nil {
			return err
		}
	}
	return nil
}

// Abandon stops the producers and waits for them. Defer it.
func (s *Streams[T]) Abandon() {
	close(s.abandoned)
	for _, running := range s.running {
		<-running.task.done
	}
}

func (s *Streams[T]) consumeOldest() error {
	oldest := s.running[0]
	for result := range oldest.results {
		if err := s.consume(result); err != nil {
			return err
		}
	}
	s.running = s.running[1:]
	_, err := oldest.task.Wait()
	return err
}
