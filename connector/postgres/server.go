package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/streamsql/streamsql/connector/internal/pgtext"
	"github.com/streamsql/streamsql/internal/connector"
)

// server is a database and how to log in to it.
type server struct {
	address, database string
	user, password    string
	tls               url.Values
	// patience is how long a query that has read nothing yet waits for the server to come up.
	patience time.Duration
}

func newServer(options *connector.Options) server {
	s := server{
		address:  net.JoinHostPort(options.Required("hostname"), strconv.FormatInt(options.Int("port", 5432, 1), 10)),
		database: options.Required("database-name"),
		user:     options.Required("username"), password: options.String("password", ""),
		tls: url.Values{}, patience: options.Duration("connect.timeout", 10*time.Second),
	}
	for _, key := range []string{"sslmode", "sslrootcert", "sslcert", "sslkey", "sslpassword"} {
		if value, given := options.Lookup("debezium.database." + key); given {
			s.tls.Set(key, value)
		}
	}
	return s
}

func (s server) String() string {
	return fmt.Sprintf("the PostgreSQL database %s at %s", s.database, s.address)
}

// purpose says what a connection is for.
type purpose uint8

const (
	ordinary purpose = iota
	replication
)

// session is a connection to the server. One goroutine uses it at a time.
type session struct{ *pgconn.PgConn }

func (s server) connect(ctx context.Context, use purpose) (session, error) {
	// A snapshot may take long, and a slow sink may keep the log from being read. A policy that would hide
	// rows from the snapshot is an error, since the log has them all.
	settings := map[string]string{
		"statement_timeout": "0", "idle_in_transaction_session_timeout": "0", "wal_sender_timeout": "0",
		"row_security": "off",
	}
	if use == replication {
		settings["replication"] = "database"
	}
	conn, err := pgtext.Connect(ctx, pgtext.Login{
		Address: s.address, Database: s.database, User: s.user, Password: s.password, Security: s.tls,
		Timeout: s.patience,
	}, settings)
	if errors.Is(err, pgtext.ErrInvalidLogin) {
		return session{}, lasting("%v", err)
	}
	return session{conn}, err
}

func (s session) close() { pgtext.Close(s.PgConn) }

// query runs a statement with its parameters on an ordinary session, and returns the rows as text.
func (s session) query(ctx context.Context, sql string, args ...string) ([][]string, error) {
	parameters := make([][]byte, len(args))
	for i, arg := range args {
		parameters[i] = []byte(arg)
	}
	result := s.ExecParams(ctx, sql, parameters, nil, nil, nil).Read()
	rows := make([][]string, len(result.Rows))
	for i, row := range result.Rows {
		for _, value := range row {
			rows[i] = append(rows[i], string(value))
		}
	}
	return rows, result.Err
}

// run runs a statement that has neither parameters nor a result.
func (s session) run(ctx context.Context, sql string) error { return s.Exec(ctx, sql).Close() }

// SQLSTATEs that the capture tells apart.
const (
	insufficientPrivilege = "42501"
	duplicateObject       = "42710"
	undefinedObject       = "42704"
	objectInUse           = "55006"
	limitExceeded         = "53400"
)

func hasState(err error, state string) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.Code == state
}

// lastingError is a fault that trying again cannot mend. Its text gives the fix.
type lastingError struct{ message string }

func lasting(format string, args ...any) error { return &lastingError{fmt.Sprintf(format, args...)} }

func (e *lastingError) Error() string { return e.message }

// isPassing reports whether trying again may help: the server is down, starting, stopping or busy, or has
// yet to notice that the slot's last reader has gone.
func isPassing(err error) bool {
	_, known := errors.AsType[*lastingError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return slices.Contains([]string{"08", "40", "53", "57"}, refusal.Code[:2]) && refusal.Code != limitExceeded ||
			refusal.Code == objectInUse
	}
	return !known && !untrusted
}

// explain names the server in an error, and adds the fix where that is known.
func (s server) explain(err error) error {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		if failure, ok := errors.AsType[*net.OpError](err); ok {
			err = failure
		}
		return fmt.Errorf("%s: %w", s, err)
	}
	fix := refusal.Hint
	switch {
	case strings.HasPrefix(refusal.Code, "28"):
		fix = "check 'username' and 'password', and that pg_hba.conf lets this machine in"
	case refusal.Code == "3D000":
		fix = "check 'database-name'"
	case refusal.Code == objectInUse:
		fix = "if another program reads this slot, choose another 'slot.name'"
	}
	return fmt.Errorf("%s: %s", s, strings.TrimSuffix(refusal.Message+"; "+fix, "; "))
}

// checkSetup makes sure that the server offers logical replication to this user, and returns what
// identifies the database among all servers.
func (s server) checkSetup(ctx context.Context, admin session) (identifier string, err error) {
	rows, err := admin.query(ctx, `
		SELECT current_setting('wal_level'),
		       rolsuper OR rolreplication OR EXISTS (
		         SELECT FROM pg_roles g WHERE g.rolname = 'rds_replication' AND pg_has_role(g.oid, 'USAGE')),
		       system_identifier || '.' || d.oid
		FROM pg_roles, pg_control_system(), pg_database d
		WHERE rolname = current_user AND datname = current_database()`)
	switch {
	case err != nil:
		return "", err
	case rows[0][0] != "logical":
		return "", lasting("wal_level is %s, and capturing changes needs logical; "+
			"run ALTER SYSTEM SET wal_level = logical, and restart PostgreSQL", rows[0][0])
	case rows[0][1] != "t":
		return "", lasting("the user may not read the log; as a superuser, run ALTER ROLE %s REPLICATION",
			pgtext.QuoteName(s.user))
	}
	return rows[0][2], nil
}
