package engine

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/job"
	"github.com/streamsql/streamsql/engine/internal/notify"
	"github.com/streamsql/streamsql/engine/internal/storage"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/sql"
)

// SessionOptions say how a session differs from that of the database's owner.
type SessionOptions struct {
	// Notify, unless nil, receives the notices and warnings of the session's statements and cursors. It is
	// called from any goroutine, one call at a time, and commits wait for it, so it must not block.
	Notify func(Message)
	// ReadOnly lets the session read and follow what is in the catalog, and nothing more.
	ReadOnly bool
	// Confined keeps the session's statements to the files under Files, or from all files if that is empty.
	// Neither such a session nor a ReadOnly one can change the memory limit.
	Confined bool
	Files    string
	// BackgroundJobs has a job's statement return at once, and leaves the job to the database.
	BackgroundJobs bool
	// Client is nil unless the session is that of a connection to the server.
	Client *Client
}

// Session has its own settings, temporary objects, cursors and transaction. It is safe for concurrent use;
// the statements of a transaction take turns.
type Session struct {
	*environment
	// borrowed is set if the environment is another session's.
	borrowed bool
	// turn, a channel so that waiting for it can be cancelled, is held to use the transaction.
	turn chan struct{}
	// transaction is the one that BEGIN has opened, or nil. It is set only by the holder of turn.
	transaction atomic.Pointer[transaction]
}

// environment is all of a session but its transaction.
type environment struct {
	db       *DB
	options  SessionOptions
	notifier *notify.Notifier
	owner    catalog.Owner
	turns    job.Turns

	mu       sync.Mutex
	settings settings.Settings
	cursors  []namedCursor
	// mayHaveEndedHolds is set from noteLogTables, which has found logTables, until releaseLogs.
	mayHaveEndedHolds bool
	logTables         []string
	// settingsVersion rises with each change to the settings.
	settingsVersion int64
}

// NewSession starts a session that may do anything, and whose messages go to the database's Notify.
func (db *DB) NewSession() *Session { return db.NewSessionWith(SessionOptions{}) }

// NewSessionWith starts a session.
func (db *DB) NewSessionWith(options SessionOptions) *Session {
	env := &environment{
		db: db, options: options, notifier: db.notifier, owner: catalog.Owner(db.sessions.Add(1)),
	}
	env.settings = env.initialSettings()
	if options.Notify != nil {
		env.notifier = notify.New(options.Notify)
	}
	return &Session{environment: env, turn: make(chan struct{}, 1)}
}

// Share returns a session that has this one's settings, temporary objects and cursors, and a transaction
// of its own. Closing it only rolls that back.
func (s *Session) Share() *Session {
	return &Session{environment: s.environment, borrowed: true, turn: make(chan struct{}, 1)}
}

// Close rolls back the session's transaction, and drops its cursors and temporary objects.
func (s *Session) Close() error {
	ctx, leave, err := s.db.enter(context.Background())
	if err != nil {
		return nil //nolint:nilerr // closing the database has freed them all
	}
	defer leave()
	s.turn <- struct{}{}
	if open := s.transaction.Load(); open != nil && open.Changed() && !s.borrowed {
		s.notifier.Warnf("a transaction had no COMMIT, so it has been rolled back")
	}
	s.endTransaction()
	<-s.turn
	if s.borrowed {
		return nil
	}
	s.closeCursors()
	err = s.do(ctx, Script{}, func(st *statement) error {
		st.tx.Drop(st.names.catalog.OwnedBy(s.owner)...)
		return nil
	})
	if errors.Is(err, ErrClosed) || s.db.ctx.Err() != nil {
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
	changed := s.settings
	err := change(&changed)
	if changed.MemoryLimit != s.settings.MemoryLimit {
		if s.restricted() {
			return diag.InsufficientPrivilege.Errorf(pos,
				"a client cannot change the server's '%s'", settings.MemoryKey)
		}
		s.db.memory.SetLimit(changed.MemoryLimit)
	}
	s.settings = changed
	s.settingsVersion++
	if errors.Is(err, settings.ErrNoEffect) {
		s.notifier.Noticef("%v", err)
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
		for _, object := range st.names.catalog.Visible(s.owner) {
			listed := Object{Name: object.Name, Kind: object.Kind}
			if strings.EqualFold(object.Database, st.settings.Database) {
				listed.Name = object.LocalName()
			}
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
		changed += outcome.Changed
		if outcome.Err != nil {
			return changed, outcome.Err
		}
	}
	return changed, nil
}

// executor runs one kind of parsed statement.
type executor func(*statement, ast.Statement) error

func (s *Session) runWith(ctx context.Context, script Script, execute executor) iter.Seq[Outcome] {
	return func(yield func(Outcome) bool) {
		for parser, args := sql.NewScript(script.Text), script.Args; parser.More(); {
			parser.MemoryLimit = s.Settings().MemoryLimit
			node, err := parser.Next()
			outcome := Outcome{Err: err}
			if err == nil {
				one := script
				one.Args, args = cut(args, node.Origin().Params, !parser.More())
				one.Continued = script.Continued || parser.More()
				outcome = s.runOne(ctx, one, node, execute)
				if blocks(outcome) && !script.Continued && onlyInsertsFollow(*parser) {
					slices.Values(s.runTogether(ctx, one, node, parser, args))(yield)
					return
				}
				outcome.Err = parser.Locate(outcome.Err)
			} else {
				s.FailTransaction()
			}
			if !yield(outcome) || errors.Is(outcome.Err, ErrClosed) || outcome.Err != nil && ctx.Err() != nil {
				return
			}
		}
	}
}

func (s *Session) parserOf(text string) *sql.Script {
	parser := sql.NewScript(text)
	parser.MemoryLimit = s.Settings().MemoryLimit
	return parser
}

// cut takes a statement's share of a list: up to count, or all that is left if it comes last.
func cut[T any](list []T, count int, last bool) (taken, rest []T) {
	if last || count > len(list) {
		return list, nil
	}
	return list[:count], list[count:]
}

// runOne runs a parsed statement. Its error has yet to be located.
func (s *Session) runOne(ctx context.Context, script Script, node ast.Statement, execute executor) Outcome {
	outcome := Outcome{Statement: node}
	defer s.releaseLogs(ctx)
	if controlsTransaction(node) {
		outcome.Err = s.guarded(ctx, func(ctx context.Context) error { return s.control(ctx, node) })
		return outcome
	}
	for _, notice := range node.Origin().Notices {
		s.notifier.Noticef("%s", notice)
	}
	var written int64
	outcome.Err = s.do(ctx, script, func(st *statement) error {
		if err := cmp.Or(st.checkArgs(node.Origin()), st.checkAllowed(node)); err != nil {
			return err
		}
		st.node = node
		// A job keeps what it has written when it fails.
		defer func() { outcome.Changed = st.changed }()
		if err := execute(st, node); err != nil {
			return err
		}
		written = st.written
		return nil
	})
	if outcome.Err == nil {
		outcome.Changed += written
	}
	outcome.Err = withoutSecrets(outcome.Err)
	return outcome
}

// guarded runs work while the database stays open, and gives a panic or a cancellation its proper error.
func (s *Session) guarded(parent context.Context, work func(context.Context) error) (err error) {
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
	return work(ctx)
}

// do runs body as a statement: in the session's transaction if it has one, and else in one of its own.
// Body is run again if the catalog changes under it before it has had any effect.
func (s *Session) do(ctx context.Context, script Script, body func(*statement) error) error {
	return s.guarded(ctx, func(ctx context.Context) error {
		for {
			st := &statement{ctx: ctx, db: s.db, session: s, notifier: s.notifier, script: script}
			s.mu.Lock()
			st.settings, st.settingsVersion = s.settings, s.settingsVersion
			s.mu.Unlock()
			if err := st.transact(body); !errors.Is(err, storage.ErrReplan) {
				return err
			}
		}
	})
}
