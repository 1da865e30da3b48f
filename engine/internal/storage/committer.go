package storage

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/streamsql/streamsql/engine/internal/notify"
)

const (
	// maxGroupSize bounds how long the first transaction of a group waits for the last.
	maxGroupSize = 256
	// cancelGrace is how long views may go on with a write that has been cancelled. Undoing it then
	// means recovering from the last checkpoint, so it is better to let a short one finish.
	cancelGrace = time.Second
)

// request is work for the committer.
type request struct {
	// alone has the request get a group of its own, so that it sees every earlier commit in full.
	alone bool
	// apply runs on the committer's goroutine. If it fails, its writes are undone.
	apply func(*turn) error
	// notifier, unless nil, is warned of the views and cursors that the request's group makes fail.
	notifier *notify.Notifier

	ctx  context.Context
	done chan error
}

// submit has the committer run a request, and waits until its group is durable and published.
func (s *Store) submit(ctx context.Context, r *request) error {
	r.ctx, r.done = ctx, make(chan error, 1)
	select {
	case s.requests <- r:
		return <-r.done
	case <-ctx.Done():
		return ctx.Err()
	case <-s.ctx.Done():
		return s.ctx.Err()
	}
}

// commitLoop is the committer. The requests that have queued up while it committed one group make the next.
func (s *Store) commitLoop() {
	checkpoints := time.NewTicker(s.CheckpointInterval)
	defer checkpoints.Stop()
	for {
		select {
		case <-s.ctx.Done():
			return
		case first := <-s.requests:
			for first != nil {
				first = s.runGroup(first)
			}
		case <-checkpoints.C:
			s.checkpointIfUnsaved()
		}
	}
}

func (s *Store) checkpointIfUnsaved() {
	if !s.unsaved || s.broken != nil {
		return
	}
	g := s.newGroup()
	g.checkpoint = true
	if err := s.commit(g); err != nil && s.ctx.Err() == nil {
		s.Notifier.Warnf("could not checkpoint the tables and views: %v", err)
	}
}

// runGroup commits a request together with those that are waiting. It returns one that it has taken
// from the queue and that needs a group of its own, or nil.
func (s *Store) runGroup(first *request) (left *request) {
	g := s.newGroup()
	s.admit(g, first)
	for taken := 1; !first.alone && !g.checkpoint && left == nil && taken < maxGroupSize; taken++ {
		next := s.waitingRequest()
		if next == nil {
			break
		}
		if next.alone {
			left = next
		} else {
			s.admit(g, next)
		}
	}
	err := s.commit(g)
	for _, member := range g.members {
		member.done <- err
	}
	for _, refusal := range g.refusals {
		refusal.done <- cmp.Or(err, refusal.err)
	}
	return left
}

func (s *Store) waitingRequest() *request {
	select {
	case r := <-s.requests:
		return r
	default:
		return nil
	}
}

// admit applies a request within a group. One that fails is told only when the group has committed,
// since it may have failed on what an earlier member wrote.
func (s *Store) admit(g *group, r *request) {
	err := cmp.Or(s.broken, r.ctx.Err())
	if err == nil {
		err = s.takeTurn(g, r.apply)
	}
	if err != nil {
		g.refusals = append(g.refusals, refusal{r, err})
	} else {
		g.members = append(g.members, r)
	}
}

// commit brings the views up to date with a group, makes it durable and publishes it. If that fails,
// the store goes back to what is durable.
func (s *Store) commit(g *group) error {
	defer g.close()
	if g.empty() {
		return nil
	}
	ctx, stop := s.commitContext(g)
	defer stop()
	g.checkpoint = g.checkpoint || s.log.full()
	r := s.newRound(ctx, g, s.current.Load())
	err := r.runAnd(s.persist)
	if err != nil {
		r.next.release()
		return errors.Join(err, s.reload())
	}
	s.publish(r.next)
	warnings := append(r.warnings, s.deliver(r)...)
	g.warn(s.Notifier, warnings)
	return nil
}

// commitContext ends when the store closes, or some time after the group's only member has been cancelled.
func (s *Store) commitContext(g *group) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	if len(g.members) != 1 || g.members[0].notifier == nil {
		return ctx, cancel
	}
	unwatch := context.AfterFunc(g.members[0].ctx, func() { time.AfterFunc(cancelGrace, cancel) })
	return ctx, func() { unwatch(); cancel() }
}

// persist makes a round durable. What only live inputs have caused can be read again, so it waits for
// the next checkpoint.
func (s *Store) persist(r *round) error {
	if r.checkpoint {
		return s.checkpoint(r)
	}
	s.unsaved = true
	if r.record.Len == 0 {
		return nil
	}
	return s.log.append(r.record, r.next.epoch)
}
