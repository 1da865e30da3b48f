package streamsql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
)

func init() { sql.Register("streamsql", sqlDriver{}) }

// sqlDriver takes a database folder as its data source name, or nothing for a temporary database.
type sqlDriver struct{}

// Open is for callers that bypass database/sql. The connection has the database to itself.
func (sqlDriver) Open(dir string) (driver.Conn, error) {
	db, err := Open(dir, nil)
	if err != nil {
		return nil, err
	}
	return &sqlConn{conn: db.Conn(), ownsDB: true}, nil
}

func (sqlDriver) OpenConnector(dir string) (driver.Connector, error) {
	db, err := Open(dir, nil)
	if err != nil {
		return nil, err
	}
	return sqlConnector{db}, nil
}

// sqlConnector gives every connection of a pool the same DB, so that a SET, a temporary table or a cursor
// does not depend on which connection a statement happens to get. Only a transaction is a connection's own.
type sqlConnector struct{ db *DB }

func (c sqlConnector) Connect(context.Context) (driver.Conn, error) {
	return &sqlConn{conn: c.db.Conn()}, nil
}

func (c sqlConnector) Driver() driver.Driver { return sqlDriver{} }
func (c sqlConnector) Close() error          { return c.db.Close() }

type sqlConn struct {
	conn   *Conn
	ownsDB bool
}

func (c *sqlConn) Prepare(query string) (driver.Stmt, error) {
	return &sqlStmt{conn: c.conn, query: query}, nil
}

func (c *sqlConn) Begin() (driver.Tx, error) {
	return c.BeginTx(context.Background(), driver.TxOptions{})
}

func (c *sqlConn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	if level := sql.IsolationLevel(options.Isolation); level > sql.LevelSnapshot {
		return nil, diag.NotSupported.Errorf(0, "a transaction reads a snapshot, which is less than %s", level)
	}
	if c.conn.inTransaction() {
		return nil, diag.ActiveTransaction.Errorf(0, "the connection is in a transaction already")
	}
	begin := "BEGIN"
	if options.ReadOnly {
		begin += " READ ONLY"
	}
	_, err := c.conn.Exec(ctx, begin)
	return sqlTx{c.conn}, err
}

// IsValid keeps a connection whose transaction has failed out of the pool, where it would fail strangers.
func (c *sqlConn) IsValid() bool {
	return c.conn.session.TransactionStatus() != engine.FailedTransaction
}

func (c *sqlConn) Close() error {
	if c.ownsDB {
		return c.conn.db.Close()
	}
	return c.conn.Close()
}

type sqlTx struct{ conn *Conn }

func (tx sqlTx) Commit() error   { return tx.end("COMMIT") }
func (tx sqlTx) Rollback() error { return tx.end("ROLLBACK") }

func (tx sqlTx) end(statement string) error {
	_, err := tx.conn.Exec(context.Background(), statement)
	return err
}

// CheckNamedValue leaves arguments as they are, for literalOf to convert.
func (c *sqlConn) CheckNamedValue(arg *driver.NamedValue) error {
	if arg.Name != "" {
		return fmt.Errorf("argument %s has a name; only ? is supported", arg.Name)
	}
	return nil
}

// sqlStmt is prepared when it runs for the second time, since database/sql makes one for every call.
type sqlStmt struct {
	conn  *Conn
	query string
	runs  atomic.Int64
	// prepared is nil if the text has several statements, or has not been prepared.
	prepared atomic.Pointer[engine.Prepared]
}

func (*sqlStmt) Close() error  { return nil }
func (*sqlStmt) NumInput() int { return -1 }

func (s *sqlStmt) Exec(args []driver.Value) (driver.Result, error) {
	return s.ExecContext(context.Background(), numbered(args))
}

func (s *sqlStmt) Query(args []driver.Value) (driver.Rows, error) {
	return s.QueryContext(context.Background(), numbered(args))
}

func (s *sqlStmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	arguments, err := argumentsOf(plain(args))
	if err != nil {
		return nil, err
	}
	changed, err := s.run(ctx, engine.Script{Text: s.query, Args: arguments})
	return driver.RowsAffected(changed), err
}

func (s *sqlStmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	rows, err := s.conn.db.startRows(ctx, s.query, plain(args), func(ctx context.Context, script engine.Script) error {
		_, err := s.run(ctx, script)
		return err
	})
	if err != nil {
		return nil, err
	}
	result := sqlRows{rows: rows, fields: rows.header.Fields}
	if rows.header.Changelog {
		result.fields = append([]types.Field{{Name: "op", Type: types.String}}, result.fields...)
	}
	return result, nil
}

func (s *sqlStmt) run(ctx context.Context, script engine.Script) (changed int64, err error) {
	session := s.conn.session
	if s.runs.Add(1) == 2 {
		// A session of its own keeps a failure from the transaction. The text then runs as it did before.
		prepared, _ := session.Share().Prepare(ctx, s.query, nil)
		s.prepared.Store(prepared)
	}
	if prepared := s.prepared.Load(); prepared != nil {
		outcome := session.Execute(ctx, prepared, script.Args, script.Output)
		return outcome.Changed, outcome.Err
	}
	return session.Exec(ctx, script)
}

func numbered(values []driver.Value) []driver.NamedValue {
	args := make([]driver.NamedValue, len(values))
	for i, value := range values {
		args[i] = driver.NamedValue{Ordinal: i + 1, Value: value}
	}
	return args
}

func plain(args []driver.NamedValue) []any {
	values := make([]any, len(args))
	for i, arg := range args {
		values[i] = arg.Value
	}
	return values
}

// sqlRows shows a streaming result with a first column, op.
type sqlRows struct {
	rows   *Rows
	fields []types.Field
}

func (r sqlRows) Close() error { return r.rows.Close() }

func (r sqlRows) Columns() []string {
	names := make([]string, len(r.fields))
	for i, field := range r.fields {
		names[i] = field.Name
	}
	return names
}

func (r sqlRows) ColumnTypeDatabaseTypeName(column int) string {
	return r.fields[column].Type.Kind.String()
}

func (r sqlRows) Next(dest []driver.Value) error {
	if !r.rows.Next() {
		if err := r.rows.Err(); err != nil {
			return err
		}
		return io.EOF
	}
	header, batch, row := r.rows.header, r.rows.batch, r.rows.row
	if header.Changelog {
		dest[0], dest = batch.Kind(row).String(), dest[1:]
	}
	for i, field := range header.Fields {
		dest[i] = driverValue(field.Type, batch.Columns[i].Value(row), header.TimeZone)
	}
	return nil
}

// driverValue spells as text the values that database/sql has no type for, other than collections.
func driverValue(t types.Type, value types.Value, zone *time.Location) driver.Value {
	if value.Null {
		return nil
	}
	if converted := goValue(t, value, zone); driver.IsValue(converted) || t.IsCollection() {
		return converted
	}
	return text.Format(t, value, zone)
}
