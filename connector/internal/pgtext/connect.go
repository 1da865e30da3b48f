package pgtext

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// printing fixes how a session prints values, whatever the server's and the user's defaults are.
var printing = map[string]string{
	"client_encoding": "UTF8", "DateStyle": "ISO", "IntervalStyle": "postgres", "TimeZone": "UTC",
	"extra_float_digits": "3", "bytea_output": "hex", "standard_conforming_strings": "on",
}

// Login says where and as whom to connect. The process's own PGPASSWORD and .pgpass are never
// used, since a client of the server could have them sent to any host.
type Login struct {
	Address, Database string
	User, Password    string
	// Security has sslmode and the parameters that go with it.
	Security url.Values
	Timeout  time.Duration
}

// ErrInvalidLogin says that a Login cannot work, whatever the server.
var ErrInvalidLogin = errors.New("the connection options are not valid")

// Connect opens a session, with some settings of the caller's, whose values this package can read.
func Connect(ctx context.Context, login Login, settings map[string]string) (*pgconn.PgConn, error) {
	location := url.URL{
		Scheme: "postgres", User: url.User(login.User), Host: login.Address, Path: "/" + login.Database,
		RawQuery: login.Security.Encode(),
	}
	config, err := pgconn.ParseConfig(location.String())
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidLogin, errors.Unwrap(err)) // err itself has the URL
	}
	config.Password = login.Password
	config.ConnectTimeout, config.RuntimeParams["application_name"] = login.Timeout, "streamsql"
	maps.Copy(config.RuntimeParams, printing)
	maps.Copy(config.RuntimeParams, settings)
	return pgconn.ConnectConfig(ctx, config)
}

// Close ends a session, without waiting long for a server that does not answer.
func Close(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx) // the socket is closed whatever happens
}

// QuoteName spells a name so that it stays one, whatever it holds.
func QuoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
