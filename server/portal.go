package server

import (
	"context"
	"iter"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
)

// portal is a statement with its arguments. It lasts until the end of its transaction.
type portal struct {
	*statement
	args    []expr.Argument
	out     result
	started bool
	// paused is set while the statement waits for the client to ask for more rows.
	paused *pausedRun
}

// pausedRun is a statement that runs as a coroutine of its connection, so that it can stop within a result.
type pausedRun struct {
	// resume runs it to its next pause, or to its end and err.
	resume func() (_ struct{}, paused bool)
	stop   func()
	cancel context.CancelFunc
	err    error
}

func (c *connection) portalNamed(name string) (*portal, error) {
	p := c.portals[name]
	if p == nil {
		return nil, diag.InvalidCursorName.Errorf(0, "portal %q does not exist", name)
	}
	return p, nil
}

func (c *connection) closePortal(name string) {
	if p := c.portals[name]; p != nil {
		p.abandon()
		delete(c.portals, name)
	}
}

func (c *connection) closePortals() {
	for name := range c.portals {
		c.closePortal(name)
	}
}

// abandon ends a paused statement. Since it is cancelled first, its transaction does not fail.
func (p *portal) abandon() {
	if p.paused != nil {
		p.paused.cancel()
		p.paused.stop()
		p.paused = nil
	}
}

func (c *connection) execute() (source string, err error) {
	var message pgproto3.Execute
	if err := c.decode(&message); err != nil {
		return "", err
	}
	p, err := c.portalNamed(message.Portal)
	if err != nil {
		return "", err
	}
	p.out.rows, p.out.limit = 0, max(int64(int32(message.MaxRows)), 0)
	switch {
	case p.node == nil:
		c.send(&pgproto3.EmptyQueryResponse{})
		return "", nil
	case p.started && p.header == nil:
		return "", diag.WrongObjectState.Errorf(0, "portal %q has already been run", message.Portal)
	case !p.started || p.paused != nil:
		p.started = true
		err = c.perform(p.node, c.moreBeforeSync, p.advance)
	}
	switch {
	case err != nil:
		c.closePortal(message.Portal)
	case p.paused != nil:
		c.send(&pgproto3.PortalSuspended{})
	default:
		c.complete(p.node, &p.out)
	}
	return p.source, err
}

// moreBeforeSync waits for the next message, which a client must send before it can expect an answer.
func (c *connection) moreBeforeSync() bool {
	header, err := c.peek()
	return err != nil || header[0] != 'S'
}

// advance runs the statement to its end, or until it has given as many rows as are wanted.
func (p *portal) advance(ctx context.Context) error {
	if p.paused == nil && (p.out.limit == 0 || p.header == nil) {
		return p.out.c.run(ctx, p.statement, p.args, &p.out)
	}
	if p.paused == nil {
		p.paused = p.startPausable()
	}
	run := p.paused
	defer context.AfterFunc(ctx, run.cancel)()
	if _, paused := run.resume(); !paused {
		p.abandon()
	}
	return run.err
}

func (p *portal) startPausable() *pausedRun {
	ctx, cancel := context.WithCancel(p.out.c.life)
	run := &pausedRun{cancel: cancel}
	run.resume, run.stop = iter.Pull(func(yield func(struct{}) bool) {
		p.out.pause = func() bool { return yield(struct{}{}) }
		run.err = p.out.c.run(ctx, p.statement, p.args, &p.out)
	})
	return run
}
