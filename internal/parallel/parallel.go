// Package parallel spreads work over workers without changing the order of its results.
package parallel

import (
	"golang.org/x/sync/errgroup"

	"github.com/streamsql/streamsql/internal/diag"
)

// Each runs work(0) to work(n-1) on up to so many workers, and returns the error of the lowest
// index that failed, so that the outcome does not depend on timing.
func Each(workers, n int, work func(i int) error) error {
	errs := make([]error, n)
	var group errgroup.Group
	group.SetLimit(workers)
	for i := range n {
		run := func() error {
			defer diag.Recover(&errs[i])
			errs[i] = work(i)
			return nil
		}
		if workers == 1 || n == 1 {
			_ = run()
		} else {
			group.Go(run)
		}
	}
	_ = group.Wait() // errors are in errs
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

// Task is work that runs on a goroutine of its own.
type Task[T any] struct {
	done   chan struct{}
	result T
	err    error
}

// Start begins work. The caller must wait for it, so that no goroutine outlives its query.
func Start[T any](work func() (T, error)) *Task[T] {
	task := &Task[T]{done: make(chan struct{})}
	go func() {
		defer close(task.done)
		defer diag.Recover(&task.err)
		task.result, task.err = work()
	}()
	return task
}

// Done is closed when the work has ended.
func (t *Task[T]) Done() <-chan struct{} { return t.done }

// Wait returns the work's result.
func (t *Task[T]) Wait() (T, error) {
	<-t.done
	return t.result, t.err
}

// Ordered runs submitted work on several workers and hands each result to a consumer, in the order
// of submission and on the submitting goroutine. It has no use after an error, except Abandon.
type Ordered[T any] struct {
	workers int
	consume func(T) error
	running []*Task[T]
}

// NewOrdered returns a queue that keeps up to so many pieces of work in flight.
func NewOrdered[T any](workers int, consume func(T) error) *Ordered[T] {
	return &Ordered[T]{workers: workers, consume: consume}
}

// Submit starts work, after consuming the oldest result if every worker is taken.
func (o *Ordered[T]) Submit(work func() (T, error)) error {
	if len(o.running) >= o.workers {
		if err := o.consumeOldest(); err != nil {
			return err
		}
	}
	o.running = append(o.running, Start(work))
	return nil
}

// Drain consumes every outstanding result.
func (o *Ordered[T]) Drain() error {
	for len(o.running) > 0 {
		if err := o.consumeOldest(); err != nil {
			return err
		}
	}
	return nil
}

// Abandon waits for outstanding work and drops its results. Defer it.
func (o *Ordered[T]) Abandon() {
	for _, task := range o.running {
		<-task.done
	}
	o.running = nil
}

func (o *Ordered[T]) consumeOldest() error {
	result, err := o.running[0].Wait()
	o.running[0] = nil
	o.running = o.running[1:]
	if err != nil {
		return err
	}
	return o.consume(result)
}
