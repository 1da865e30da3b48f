package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// cursor is a standing query and the changes that have not been fetched from it.
type cursor struct {
	session *Session
	name    string
	// watched cursors belong to a call of Watch, and no statement can name them.
	watched bool
	fields  []types.Field
	reads   []catalog.ID
	query   *standing

	scope     *state.Scope
	unfetched *state.Spool
	// taken is how many rows of the first unfetched batch have been fetched.
	taken   int
	failure error
	// changed is signalled when there is more to fetch, or a failure.
	changed chan struct{}
}

func (st *statement) declare(node *ast.Declare) error {
	if _, err := st.findCursor(node.Name); err == nil {
		return diag.Errorf(node.Name.Pos, "cursor %s is already open", node.Name.Name).WithHint("CLOSE %s first", node.Name.Name)
	}
	_, err := st.openCursor(node.Name.Name, node.Query)
	return err
}

func (st *statement) openCursor(name string, query *ast.Query) (*cursor, error) {
	planned, err := st.warned(st.planner().Continuous(st.ctx, query))
	if err != nil {
		return nil, err
	}
	c := &cursor{session: st.session, name: name, fields: planned.Columns, changed: make(chan struct{}, 1)}
	for _, table := range planned.Reads {
		if input := st.names.relations[table]; input != nil && input.object.Stored() {
			c.reads = append(c.reads, input.object.ID)
		}
	}
	if c.query, err = st.names.newStanding(name, planned, nil, false); err != nil {
		return nil, err
	}
	c.scope = st.db.store.NewScope()
	c.unfetched = c.scope.NewSpool(state.SpoolOptions{})
	if err := c.query.advance(st.ctx, nil, c.keep); err != nil {
		return nil, errors.Join(err, st.db.closeCursor(c))
	}
	st.db.cursors = append(st.db.cursors, c)
	return c, nil
}

func (c *cursor) keep(changes *vector.Batch) error {
	c.signal()
	return c.unfetched.Append(&vector.Batch{Len: changes.Len, Columns: changes.Columns, Kinds: changes.Kinds})
}

func (c *cursor) signal() {
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

// advance cannot be interrupted, short of closing the database: a cursor has no checkpoint to go back to.
func (c *cursor) advance(changes []changeLog) error {
	return c.query.advance(context.Background(), changes, c.keep)
}

func (c *cursor) fail(cause error) {
	c.failure = fmt.Errorf("cursor %s has failed: %s", c.name, messageOf(errors.Join(cause, c.query.close())))
	c.signal()
}

// updateCursors takes a committed transaction's changes to the cursors that they reach.
func (tx *transaction) updateCursors() {
	for _, c := range tx.db.cursors {
		if c.failure != nil {
			continue
		}
		var err error
		if at := slices.IndexFunc(tx.edit.Drop, func(o *catalog.Object) bool { return slices.Contains(c.reads, o.ID) }); at >= 0 {
			err = fmt.Errorf("%s was dropped", tx.edit.Drop[at])
		} else if input := tx.failedInput(c.reads); input != nil {
			err = fmt.Errorf("it reads %s, which has failed: %s", input, input.Upkeep.Failure)
		} else if tx.changesAny(c.reads) {
			err = c.advance(tx.changes)
		}
		if err != nil {
			c.fail(err)
			tx.db.notifier.Warnf("%v", c.failure)
		}
	}
}

func (st *statement) findCursor(name ast.Ident) (*cursor, error) {
	var open []string
	for _, c := range st.db.cursors {
		if c.session != st.session || c.watched {
			continue
		}
		if strings.EqualFold(c.name, name.Name) {
			return c, nil
		}
		open = append(open, c.name)
	}
	return nil, diag.Errorf(name.Pos, "there is no open cursor named %q", name.Name).Suggest(name.Name, open)
}

func (st *statement) close(node *ast.Close) error {
	c, err := st.findCursor(node.Name)
	if err != nil {
		return err
	}
	return st.db.closeCursor(c)
}

func (db *DB) closeCursor(c *cursor) error {
	db.cursors = slices.DeleteFunc(db.cursors, func(other *cursor) bool { return other == c })
	c.failure = fmt.Errorf("cursor %s was closed", c.name)
	c.signal()
	return errors.Join(c.query.close(), c.scope.Close())
}

func (st *statement) fetch(node *ast.Fetch) error {
	c, err := st.findCursor(node.Name)
	if err != nil {
		return err
	}
	out := st.newResult(Header{Fields: c.fields, Changelog: true})
	return out.end(st.drain(c, node.Count, out))
}

// drain writes up to limit of the changes that a cursor has now, or all of them if that is 0. It is
// called with the lock and returns without. Writers never wait for the output.
func (st *statement) drain(c *cursor, limit int64, out *result) error {
	defer func() { st.release() }()
	if c.failure == nil && c.query.hasEndless {
		if err := c.advance(nil); err != nil {
			c.fail(err)
		}
	}
	if c.failure != nil {
		return c.failure
	}
	if waiting := c.unfetched.Rows() - int64(c.taken); limit == 0 || limit > waiting {
		limit = waiting
	}
	for limit > 0 {
		rows, err := c.take(limit)
		if rows == nil || err != nil {
			return err
		}
		limit -= int64(rows.Len)
		st.release()
		if err := out.write(rows); err != nil || limit == 0 {
			return err
		}
		if err := st.reacquire(); err != nil {
			return err
		}
	}
	return nil
}

// take removes and returns up to limit changes, or nil if another reader has had them.
func (c *cursor) take(limit int64) (*vector.Batch, error) {
	if c.failure != nil || c.unfetched.Rows() == 0 {
		return nil, c.failure
	}
	first := c.unfetched.Start()
	rows, err := c.unfetched.Batch(first)
	if err != nil {
		return nil, err
	}
	from, to := c.taken, c.taken+int(min(limit, int64(rows.Len-c.taken)))
	if c.taken = to; to == rows.Len {
		c.unfetched.DropBefore(first + 1)
		c.taken = 0
	}
	return rows.Slice(from, to), nil
}

// Watch runs a script of one query as a cursor, and writes its changes as they come, until ctx ends.
func (s *Session) Watch(ctx context.Context, script Script) error {
	for outcome := range s.runWith(ctx, script, (*statement).watch) {
		return outcome.Err
	}
	return errNotOneQuery
}

var errNotOneQuery = errors.New("only a single query can be watched")

func (st *statement) watch(node ast.Statement) (err error) {
	query, ok := node.(*ast.QueryStatement)
	if !ok || st.script.Continued {
		return errNotOneQuery
	}
	c, err := st.openCursor("watch", query.Query)
	if err != nil {
		return err
	}
	c.watched = true
	defer func() {
		st.release()
		st.ctx = context.WithoutCancel(st.ctx)
		err = errors.Join(err, st.reacquire(), st.db.closeCursor(c))
	}()
	var poll <-chan time.Time
	if c.query.hasEndless {
		poll = time.Tick(pollGap)
	}
	out := st.newResult(Header{Fields: c.fields, Changelog: true, Endless: true})
	for err == nil {
		if err = st.drain(c, 0, out); err == nil {
			err = out.flush()
		}
		if err == nil {
			select {
			case <-c.changed:
			case <-poll:
			case <-st.ctx.Done():
			}
			err = st.reacquire()
		}
	}
	return out.end(err)
}
