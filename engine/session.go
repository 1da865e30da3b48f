package engine

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"sync"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/job"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/sql"
)

// Session has its own settings, temporary objects and cursors. It is safe for concurrent use.
type Session struct {
	db    *DB
	owner catalog.Owner
	turns job.Turns

	mu       sync.Mutex
	settings settings.Settings
}

// NewSession starts a session.
func (db *DB) NewSession() *Session {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.sessions++
	return &Session{db: db, owner: db.sessions, settings: db.options.Settings}
}

// Close drops the session's cursors and temporary objects.
func (s *Session) Close() error {
	err := s.do(context.Background(), Script{}, func(st *statement) (err error) {
		for _, c := range slices.Clone(s.db.cursors) {
			if c.session == s {
				err = errors.Join(err, s.db.closeCursor(c))
			}
		}
		temporary := slices.DeleteFunc(s.db.catalog.Visible(s.owner), func(o *catalog.Object) bool { return o.Owner != s.owner })
		if len(temporary) == 0 {
			return err
		}
		return errors.Join(err, st.write(func(tx *transaction) error { tx.edit.Drop = temporary; return nil }))
	})
	if errors.Is(err, ErrClosed) {
		return nil
	}
	return err
}

// Settings returns a copy of the session's settings.
func (s *Session) Settings() settings.Settings {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.settings
}

// Set does what SET 'key' = 'value' does.
func (s *Session) Set(key, value string) error {
	return s.adjust(0, func(current *settings.Settings) error { return current.Set(key, value) })
}

// adjust changes the settings. A fault is placed at pos.
func (s *Session) adjust(pos diag.Pos, change func(*settings.Settings) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	limit := s.settings.MemoryLimit
	err := change(&s.settings)
	if s.settings.MemoryLimit != limit {
		s.db.memory.SetLimit(s.settings.MemoryLimit)
	}
	if errors.Is(err, settings.ErrNoEffect) {
		s.db.notifier.Noticef("%v", err)
		return nil
	}
	if fault, ok := errors.AsType[*diag.Error](err); ok {
		fault.Pos = pos
	}
	return err
}

// Objects returns the tables, streams and views that the session can name, sorted by name. One that
// cannot be used now has no columns.
func (s *Session) Objects() (objects []Object) {
	_ = s.do(context.Background(), Script{}, func(st *statement) error { // a closed database has none
		for _, object := range s.db.catalog.Visible(s.owner) {
			listed := Object{Name: object.Name, Kind: object.Kind}
			if table, err := st.names.bind(object); err == nil {
				for _, column := range table.Columns {
					listed.Columns = append(listed.Columns, column.Name)
				}
			}
			objects = append(objects, listed)
		}
		return nil
	})
	return objects
}

// Run runs a script's statements one by one, each when the loop asks for its outcome. Leave the loop
// to stop at a failure.
//
// Cancelling ctx stops the statement under way, whose outcome is the last and has ctx.Err() in its
// error. A job takes a checkpoint first; any other statement changes nothing.
func (s *Session) Run(ctx context.Context, script Script) iter.Seq[Outcome] {
	return s.runWith(ctx, script, (*statement).execute)
}

// Exec runs a script up to its first failure, and returns the sum of its statements' Changed.
func (s *Session) Exec(ctx context.Context, script Script) (changed int64, err error) {
	for outcome := range s.Run(ctx, script) {
		if changed += outcome.Changed; outcome.Err != nil {
			return changed, outcome.Err
		}
	}
	return changed, nil
}

func (s *Session) runWith(ctx context.Context, script Script, execute func(*statement, ast.Statement) error) iter.Seq[Outcome] {
	return func(yield func(Outcome) bool) {
		for parser, args := sql.NewScript(script.Text), script.Args; parser.More(); {
			parser.MemoryLimit = s.Settings().MemoryLimit
			node, err := parser.Next()
			outcome := Outcome{Statement: node, Err: err}
			if err == nil {
				one := script
				one.Args, args = cut(args, node.Origin().Params, !parser.More())
				one.Continued = script.Continued || parser.More()
				outcome.Err = parser.Locate(s.do(ctx, one, func(st *statement) error {
					if err := st.checkArgs(node.Origin()); err != nil {
						return err
					}
					defer func() { outcome.Changed = st.changed }()
					return execute(st, node)
				}))
			}
			if !yield(outcome) || errors.Is(outcome.Err, ErrClosed) || outcome.Err != nil && ctx.Err() != nil {
				return
			}
		}
	}
}

// cut takes a statement's share of a list: up to count, or all that is left if it comes last.
func cut[T any](list []T, count int, last bool) (taken, rest []T) {
	if last || count > len(list) {
		return list, nil
	}
	return list[:count], list[count:]
}

// do runs body as a statement, holding the lock until it ends or calls release.
func (s *Session) do(parent context.Context, script Script, body func(*statement) error) (err error) {
	ctx, leave, err := s.db.enter(parent)
	if err != nil {
		return err
	}
	defer leave()
	defer func() {
		if errors.Is(err, context.Canceled) {
			err = cmp.Or(parent.Err(), context.Cause(s.db.ctx), err)
		}
	}()
	defer diag.Recover(&err)
	st := &statement{ctx: ctx, db: s.db, session: s, script: script, settings: s.Settings()}
	if st.release, err = s.db.acquire(ctx); err != nil {
		return err
	}
	defer func() { st.release() }()
	st.names = s.db.newNames(ctx, s.owner, &st.settings)
	return body(st)
}
