// Package client gives a session on a server the methods of one in this process, for the shell and for scripts.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/server"
	"github.com/streamsql/streamsql/sql"
)

// Options say how to reach a server.
type Options struct {
	// URL is one of PostgreSQL's, or only HOST:PORT. What it leaves out is as the server has it by default.
	URL string
	// Password and ReaderPassword serve if neither the URL nor PostgreSQL's variables and files have one.
	Password, ReaderPassword string
	Notify                   func(engine.Message)
}

// Session is a connection. It is not safe for concurrent use.
type Session struct {
	conn *pgconn.PgConn
	// showRows is set during a result, and shows the rows that have been read.
	showRows func()
}

// patience is how long the server has to let us in, and to act on a cancel request.
const patience = 10 * time.Second

// Connect logs in.
func Connect(ctx context.Context, options Options) (*Session, error) {
	config, err := parseURL(options.URL)
	if err != nil {
		return nil, err
	}
	if config.User == server.Reader {
		options.Password = options.ReaderPassword
	}
	config.Password = cmp.Or(config.Password, options.Password)
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, patience)
	s := &Session{}
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) {
		if s.showRows != nil {
			s.showRows()
		}
		options.Notify(engine.Message{Warning: notice.Severity == "WARNING", Text: notice.Message})
	}
	config.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.CancelRequestContextWatcherHandler{Conn: conn, DeadlineDelay: patience}
	}
	s.conn, err = pgconn.ConnectConfig(ctx, config)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		if diag.State(refusal.Code) == diag.InvalidPassword {
			refusal.Hint = cmp.Or(refusal.Hint, "put the password in STREAMSQL_PASSWORD or PGPASSWORD")
		}
		return nil, fault(refusal, 0, "")
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return nil, fmt.Errorf("cannot reach the server: %w", failure)
	}
	return s, err
}

func parseURL(given string) (*pgconn.Config, error) {
	if !strings.Contains(given, "://") {
		given = "postgres://" + given
	}
	parsed, err := url.Parse(given)
	if err != nil || parsed.Scheme != "postgres" && parsed.Scheme != "postgresql" {
		// The URL is not shown, as it may hold a password.
		return nil, errors.New("a server's URL is written postgres://[USER[:PASSWORD]@]HOST[:PORT]")
	}
	parsed.Host = net.JoinHostPort(cmp.Or(parsed.Hostname(), "127.0.0.1"), cmp.Or(parsed.Port(), "5433"))
	if parsed.User == nil && !parsed.Query().Has("user") && os.Getenv("PGUSER") == "" {
		parsed.User = url.User(server.Owner)
	}
	return pgconn.ParseConfig(parsed.String())
}

// Close ends the connection, and with it any transaction.
func (s *Session) Close() error {
	_ = s.conn.Close(context.Background()) // the server may have gone first
	return nil
}

// Settings returns those that apply on this side: the defaults.
func (*Session) Settings() settings.Settings { return settings.Default() }

// Set does what SET 'key' = 'value' does.
func (s *Session) Set(key, value string) error {
	_, err := s.texts("SET " + types.QuoteText(key) + " = " + types.QuoteText(value))
	return err
}

// texts runs a statement with a short result, and returns the first column of that.
func (s *Session) texts(statement string) (column []string, err error) {
	result := s.conn.ExecParams(context.Background(), statement, nil, nil, nil, nil).Read()
	for _, row := range result.Rows {
		column = append(column, string(row[0]))
	}
	return column, fault(result.Err, 0, "")
}

// Objects returns the tables, streams and views, sorted by name. It leaves out what the server does not tell.
func (s *Session) Objects() (objects []engine.Object) {
	names, _ := s.texts("SHOW TABLES")
	for _, name := range names {
		object := engine.Object{Name: name, Kind: ast.TableObject}
		object.Columns, _ = s.texts("DESCRIBE " + types.QuoteName(name))
		lines, _ := s.texts("SHOW CREATE TABLE " + types.QuoteName(name))
		declaration, _ := sql.NewScript(strings.Join(lines, "\n")).Next()
		switch declaration := declaration.(type) {
		case *ast.CreateTable:
			if declaration.Stream {
				object.Kind = ast.StreamObject
			}
		case *ast.CreateView:
			object.Kind = ast.ViewObject
			if declaration.Materialized {
				object.Kind = ast.MaterializedViewObject
			}
		}
		objects = append(objects, object)
	}
	return objects
}

// Run runs a script's statements one by one, as a session of the engine does.
func (s *Session) Run(ctx context.Context, script engine.Script) iter.Seq[engine.Outcome] {
	return func(yield func(engine.Outcome) bool) {
		for parser := sql.NewScript(script.Text); parser.More(); {
			node, err := parser.Next()
			outcome := engine.Outcome{Statement: node, Err: err}
			if err == nil {
				outcome.Changed, err = s.run(ctx, node, script.Output)
				outcome.Err = parser.Locate(err)
			} else if s.conn.TxStatus() == 'T' {
				_, _ = s.texts("?") // a statement that cannot be read fails its transaction, as this one does
			}
			if !yield(outcome) || outcome.Err != nil && (ctx.Err() != nil || s.conn.IsClosed()) {
				return
			}
		}
	}
}

func (s *Session) run(ctx context.Context, node ast.Statement, output engine.Output) (changed int64, err error) {
	source := node.Origin()
	switch node.(type) {
	case *ast.CopyFrom, *ast.CopyTo:
		return 0, diag.NotSupported.Errorf(source.Pos, "this shell has no COPY").WithHint(`use psql's \copy`)
	}
	// The statement is cancelled also if its rows can no longer be shown.
	running, cancel := context.WithCancel(ctx)
	defer cancel()
	results := s.conn.Exec(running, source.Text)
	var tag pgconn.CommandTag
	var showErr error
	for results.NextResult() {
		rows := results.ResultReader()
		if len(rows.FieldDescriptions()) > 0 && output != nil {
			showErr = s.show(node, rows, output)
		}
		if showErr != nil {
			cancel()
		}
		tag, _ = rows.Close() // results has its error too
	}
	err = results.Close()
	_, commits := node.(*ast.Commit)
	switch {
	case showErr != nil:
		return 0, showErr
	case err != nil:
		return 0, cmp.Or(ctx.Err(), fault(err, source.Pos, source.Text))
	case commits && tag.String() == "ROLLBACK":
		return 0, engine.ErrRolledBack
	case tag.Insert() || tag.Update() || tag.Delete():
		return tag.RowsAffected(), nil
	default:
		return 0, nil
	}
}

// fault turns the error of a statement, whose text starts at a place in its script, into one of ours.
func fault(err error, start diag.Pos, text string) error {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case err == nil:
		return nil
	case !ok:
		return fmt.Errorf("the connection to the server is lost: %w", err)
	}
	placed := &diag.Error{State: diag.State(refusal.Code), Message: refusal.Message, Hint: refusal.Hint}
	character := int32(0)
	for offset := range text + " " {
		character++
		if character == refusal.Position && start > 0 {
			placed.Pos = start + diag.Pos(offset)
		}
	}
	return placed
}
