package engine

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/engine/internal/storage"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/settings"
)

// namedCursor is a cursor that DECLARE has opened.
type namedCursor struct {
	name string
	*storage.Cursor
}

func (st *statement) declare(node *ast.Declare) error {
	if _, err := st.session.findCursor(node.Name); err == nil {
		return errCursorOpen(node.Name)
	}
	c, err := st.openCursor(node.Name.Name, node.Query, node.Subscribe)
	if err != nil {
		return err
	}
	if !st.session.addCursor(namedCursor{node.Name.Name, c}) {
		c.Close()
		return errCursorOpen(node.Name)
	}
	return nil
}

func errCursorOpen(name ast.Ident) error {
	return diag.DuplicateCursor.Errorf(name.Pos, "cursor %s is already open", name.Name).
		WithHint("CLOSE %s first", name.Name)
}

// openCursor starts a continuous query. It follows what is committed, also in a transaction.
func (st *statement) openCursor(name string, query *ast.Query, subscribed bool) (*storage.Cursor, error) {
	planned, err := st.warned(st.planner().Continuous(st.ctx, query))
	if err != nil {
		return nil, err
	}
	if err := st.names.await(planned); err != nil {
		return nil, err
	}
	c, err := st.db.storage.OpenCursor(st.ctx, storage.CursorSpec{
		Name: name, Plan: st.names.continuous(planned), Catalog: st.names.catalog, Notifier: st.notifier,
		Net: subscribed || st.settings.Emit == settings.EmitUpsert, Subscribed: subscribed,
	})
	if errors.Is(err, storage.ErrReplan) && st.tx.Explicit() {
		return nil, diag.ActiveTransaction.Errorf(query.Pos,
			"a cursor follows what is committed, where its tables are not as this transaction has them").
			WithHint("COMMIT first")
	}
	return c, err
}

func (e *environment) placeOfCursor(name string) int {
	return slices.IndexFunc(e.cursors, func(c namedCursor) bool { return strings.EqualFold(c.name, name) })
}

// addCursor reports whether the cursor's name was free.
func (e *environment) addCursor(c namedCursor) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	free := e.placeOfCursor(c.name) < 0
	if free {
		e.cursors = append(e.cursors, c)
	}
	return free
}

func (e *environment) findCursor(name ast.Ident) (*storage.Cursor, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if at := e.placeOfCursor(name.Name); at >= 0 {
		return e.cursors[at].Cursor, nil
	}
	var open []string
	for _, c := range e.cursors {
		open = append(open, c.name)
	}
	return nil, diag.InvalidCursorName.Errorf(name.Pos, "there is no open cursor named %q", name.Name).
		Suggest(name.Name, open)
}

func (e *environment) closeCursors() {
	e.mu.Lock()
	cursors := e.cursors
	e.cursors = nil
	e.mu.Unlock()
	for _, c := range cursors {
		c.Close()
	}
}

func (st *statement) close(node *ast.Close) error {
	s := st.session
	if node.All {
		s.closeCursors()
		return nil
	}
	closing, err := s.findCursor(node.Name)
	if err != nil {
		return err
	}
	closing.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cursors = slices.DeleteFunc(s.cursors, func(c namedCursor) bool { return c.Cursor == closing })
	return nil
}

func headerOfCursor(c *storage.Cursor) Header {
	return Header{Fields: c.Fields(), Changelog: !c.Subscribed()}
}

func (st *statement) fetch(node *ast.Fetch) error {
	c, err := st.session.findCursor(node.Name)
	if err != nil {
		return err
	}
	st.release()
	var timeout time.Duration
	if node.Timeout != nil {
		timeout, err = settings.ParseDuration(node.Timeout.Value)
		if err != nil {
			return diag.InvalidParameter.Errorf(node.Timeout.ValuePos, "timeout: %v", err)
		}
	}
	waiting, cancel := context.WithTimeout(st.ctx, timeout)
	defer cancel()
	out := st.newResult(headerOfCursor(c))
	for {
		if err := c.Fetch(node.Count, out.write); err != nil || out.begun {
			return out.end(err)
		}
		if c.Wait(waiting) != nil {
			return out.end(st.ctx.Err())
		}
	}
}

// Watch runs a script of one query as a cursor, and writes its changes as they come, until ctx ends.
func (s *Session) Watch(ctx context.Context, script Script) error {
	parser := s.parserOf(script.Text)
	node, err := parser.Next()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	query, isQuery := node.(*ast.QueryStatement)
	if !isQuery || parser.More() {
		return diag.NotSupported.Wrap(errors.New("only a single query can be watched"))
	}
	outcome := s.runOne(ctx, script, node, func(st *statement, _ ast.Statement) error {
		return st.follow("watch", query.Query, false)
	})
	return parser.Locate(outcome.Err)
}

// follow writes the changes of a continuous query as they come, until the statement is cancelled.
func (st *statement) follow(name string, query *ast.Query, subscribed bool) error {
	c, err := st.openCursor(name, query, subscribed)
	if err != nil {
		return err
	}
	defer c.Close()
	st.release()
	header := headerOfCursor(c)
	header.Endless = true
	out := st.newResult(header)
	for err == nil {
		err = c.Fetch(0, out.write)
		if err == nil {
			err = out.flush()
		}
		if err == nil {
			err = c.Wait(st.ctx)
		}
	}
	return out.end(err)
}
