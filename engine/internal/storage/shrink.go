package storage

import (
	"errors"
	"time"

	"github.com/streamsql/streamsql/internal/diag"
)

const (
	// idleAfter is how long a view or cursor must have had no input to count as idle.
	idleAfter = time.Second
	// shrinkGap is the least time between two searches for idle holders of memory.
	shrinkGap = 100 * time.Millisecond
)

// relieveShortages has the idle holders spill whenever a running one is short of memory.
func (s *Store) relieveShortages() {
	for {
		select {
		case <-s.Host.Memory.Shortages():
		case <-s.ctx.Done():
			return
		}
		if err := s.shrinkIdle(); err != nil && s.ctx.Err() == nil {
			s.Notifier.Warnf("could not move idle state to the disk: %v", err)
		}
		select {
		case <-time.After(shrinkGap):
		case <-s.ctx.Done():
		}
	}
}

// shrinkIdle does not go through the committer, which may itself be what is short of memory.
func (s *Store) shrinkIdle() (err error) {
	defer diag.Recover(&err)
	err = s.ShrinkIdle()
	for _, sub := range s.subscribers() {
		err = errors.Join(err, sub.shrinkIfIdle())
	}
	s.saving.Lock()
	defer s.saving.Unlock()
	for _, e := range s.current.Load().entries {
		if e.view != nil {
			err = errors.Join(err, e.view.shrinkIfIdle())
		}
	}
	return err
}

// shrinkIfIdle leaves a failure for the view's next turn, since a store is of no use after one.
func (v *view) shrinkIfIdle() error {
	if !v.mu.TryLock() {
		return nil
	}
	defer v.mu.Unlock()
	if v.query == nil || v.fault != nil || time.Since(v.usedAt) < idleAfter {
		return nil
	}
	v.fault = v.content.scope.Child(stateScope).Shrink()
	return v.fault
}

func (sub *subscription) shrinkIfIdle() error {
	if !sub.mu.TryLock() {
		return nil
	}
	receiver := sub.receiver
	sub.mu.Unlock()
	if receiver == nil {
		return nil
	}
	return receiver.shrinkIfIdle()
}

func (c *Cursor) shrinkIfIdle() error {
	if !c.mu.TryLock() {
		return nil
	}
	defer c.mu.Unlock()
	if c.failure != nil || time.Since(c.usedAt) < idleAfter {
		return nil
	}
	err := c.scope.Shrink()
	if err != nil {
		c.failWith(err)
	}
	return err
}
